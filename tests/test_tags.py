"""`metadata.tags` are those of the file that is being read, wherever its index came from."""

import dataclasses
import gc
import json
import pickle
import shutil
import weakref

import pytest

from pydecode import ClosedError, OpenError, VideoReader
from pydecode.video import core_of
from tests.corpus import ffmpeg, quote, video
from tests.helpers import ROOT, count_scans
from tests.remote.server import Server

CREATED = "2024-05-01T12:00:00.000000Z"


def tagged(path, options="", source=None):
    options = f"-metadata creation_time={CREATED} -metadata comment=café {options}"
    ffmpeg(f"-i {quote(source or video('h264_bpyramid'))} -c copy {options}", path)
    return path


@pytest.mark.parametrize("ending", ["mp4", "mov", "mkv"])
def test_creation_time_and_timecode(ending, tmp_path):
    path = tagged(tmp_path / f"a.{ending}", "-timecode 10:00:00:05")
    for source in path, path.read_bytes():
        tags = VideoReader(source).metadata.tags
        assert (tags["creation_time"], tags["timecode"]) == (CREATED, "10:00:00:05")
        assert tags["comment"] == "café"


def test_a_container_that_has_its_tags_among_the_packets(tmp_path):
    assert VideoReader(tagged(tmp_path / "a.flv")).metadata.tags["comment"] == "café"


def test_the_chosen_streams_tags_win_over_the_containers(tmp_path):
    options = "-map 0 -map 0 -metadata title=file -metadata:s:1 title=right"
    path = tagged(tmp_path / "a.mkv", options)
    titles = [VideoReader(path, stream_index=n).metadata.tags["title"] for n in (0, 1)]
    assert titles == ["file", "right"]


def test_bytes_that_are_no_text_are_replaced(tmp_path):
    data = tagged(tmp_path / "a.mp4").read_bytes().replace("café".encode(), b"caf\xff\xfe")
    assert VideoReader(data).metadata.tags["comment"] == "caf\ufffd\ufffd"


def test_a_retagged_copy_that_shares_the_index_has_its_own(long_video, tmp_path, monkeypatch):
    """The tag lies behind a long table, far from both ends of the file."""
    path = tagged(tmp_path / "a.mp4", "-movflags faststart", long_video)
    (tmp_path / "b.mp4").write_bytes(path.read_bytes().replace("café".encode(), b"other"))
    index, scans = VideoReader(path, scan="full").frame_index, count_scans(monkeypatch)
    assert VideoReader(path).metadata.tags["comment"] == "café"
    copy = VideoReader(tmp_path / "b.mp4", index=index)
    for reader in copy, pickle.loads(pickle.dumps(copy)):
        assert reader.metadata.tags["comment"] == "other"
    assert not scans


@pytest.mark.parametrize("release", ["0.1.0", "0.1.0-d00b1bb"])
def test_with_an_earlier_releases_index(release):
    path = ROOT / "tests/released" / release / "h264.mp4"
    assert VideoReader(path, index=f"{path}.pdx").metadata.tags["handler_name"] == "VideoHandler"


def test_metadata_outlives_its_file_and_stays_plain(tmp_path):
    with VideoReader(path := tagged(tmp_path / "a.mp4")) as reader:
        metadata = reader.metadata
        reader.metadata.tags.clear()
    path.unlink()
    assert json.loads(json.dumps(dataclasses.asdict(metadata)))["tags"]["comment"] == "café"
    for same in (
        pickle.loads(pickle.dumps(metadata)),
        dataclasses.replace(metadata),
        reader.metadata,
    ):
        assert (same, hash(same), same.tags) == (metadata, hash(metadata), metadata.tags)
    assert not hasattr(metadata, "tag")


def test_after_close_they_are_right_or_raise(tmp_path):
    path = tagged(tmp_path / "a.mp4")
    first, second, of_bytes = readers = [VideoReader(s) for s in (path, path, path.read_bytes())]
    for reader in readers:
        reader.close()
    assert first.metadata.tags["comment"] == "café"
    shutil.copy(video("h264_plain"), path)
    for reader, error in (second, OpenError), (of_bytes, ClosedError):
        assert "num_frames=100" in repr(reader.metadata)
        with pytest.raises(error, match="tags"):
            _ = reader.metadata.tags


def test_a_urls_tags_cost_no_request_until_they_are_used(long_video, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    path = tagged(tmp_path / "a.mp4", source=long_video)
    with Server() as server:
        reader = VideoReader(server.put(path), index=VideoReader(path).frame_index)
        server.forget()
        metadata, core = reader.metadata, weakref.ref(core_of(reader).video)
        assert (metadata.num_frames, server.requests) == (90_000, [])
        del reader
        gc.collect()
        assert core() is None
        assert pickle.loads(data := pickle.dumps(metadata)).tags["comment"] == "café"
        assert b"127.0.0.1" not in data
