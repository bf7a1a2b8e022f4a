"""The workers' side of `read_videos`, without Ray. tests/cluster runs it on a real one."""

import pickle
import shutil
import subprocess
import sys
from collections.abc import Collection
from dataclasses import is_dataclass

import numpy as np
import pytest

from pydecode import FrameFormat, PydecodeError, VideoReader
from pydecode.index import obtain
from pydecode.ray import read_videos, split
from pydecode.ray.paths import expand
from pydecode.ray.split import split_at_entry_points
from pydecode.ray.tasks import Job, decode_pieces, plan_videos
from pydecode.sampling import Sampling
from pydecode.source.remote import origin, outage
from tests.corpus import GOP, read_counter, video
from tests.helpers import count_scans
from tests.remote.server import Server

CASES = ["h264_bpyramid", "h264_open_gop", "hevc_open_gop", "ts_mpeg2", "av1_hidden_frames"]


def job(on_error="raise", packets=1, batch_bytes=2**20, options=(), **sampling):
    return Job(Sampling(**sampling), on_error, packets, batch_bytes, dict(options))


def plan(paths, job):
    names = [str(path) for path in paths]
    batches = plan_videos({"path": names, "location": names}, job)
    return [piece for batch in batches for piece in batch["piece"]]


def read(paths, job):
    return list(decode_pieces({"piece": plan(paths, job)}, job))


def column(batches, name):
    return np.concatenate([batch[name] for batch in batches])


def test_pieces_begin_at_keyframes_and_have_the_size_asked_for():
    table = VideoReader(video("h264_bpyramid")).frame_index._inner.table
    for packets, starts in ((1, [0, 24, 48, 72, 96]), (GOP + 1, [0, 48, 96]), (100, [0])):
        assert [p[0] for p in split_at_entry_points(table, np.arange(100), packets)] == starts
    assert len(split_at_entry_points(table, np.arange(0, 100, GOP), 5)) == 1
    assert split_at_entry_points(table, np.arange(0), 1) == []


def test_the_number_of_pieces_is_bounded(monkeypatch):
    monkeypatch.setattr(split, "MAX_PIECES", 3)
    table = VideoReader(video("mjpeg")).frame_index._inner.table
    assert [len(p) for p in split_at_entry_points(table, np.arange(100), 1)] == [34, 34, 32]


@pytest.mark.parametrize("name", CASES)
def test_splitting_adds_next_to_no_decoding(name):
    def packets(pieces):
        readers = [VideoReader(video(name), num_threads=1) for _ in pieces]
        for reader, piece in zip(readers, pieces, strict=True):
            reader.get_batch(piece)
        return sum(reader.stats.packets for reader in readers)

    frames = np.arange(100)
    pieces = split_at_entry_points(VideoReader(video(name)).frame_index._inner.table, frames, 1)
    assert len(pieces) > 1
    # In an open GOP, both sides of a cut need the keyframe and a reference that leads it.
    assert packets(pieces) <= packets([frames]) + 2 * (len(pieces) - 1)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "sampling",
    [{}, {"fps": 60, "start": 0.7, "end": 2.2}, {"count": 7}, {"every": 0.5, "tolerance": 0.2}],
)
def test_the_pieces_together_are_the_sample(name, sampling):
    batches = read([video(name)], job(**sampling))
    expected = VideoReader(video(name)).sample(**sampling)
    np.testing.assert_array_equal(column(batches, "frame_index"), expected.indices)
    np.testing.assert_array_equal(column(batches, "time"), expected.times)
    assert np.array_equal(column(batches, "frame"), expected.data)
    assert set(column(batches, "path")) == {str(video(name))}


def test_a_video_is_scanned_once(monkeypatch):
    scans, build = [], obtain.build_index
    monkeypatch.setattr(obtain, "build_index", lambda *a: scans.append(a) or build(*a))
    assert len(read([video("ts_h264")], job(options={"index": False}))) > 4
    assert len(scans) == 1


@pytest.mark.parametrize(("limit", "frames"), [(100_000, 3), (1, 1)])
def test_batches_are_bounded(limit, frames):
    options = {"format": FrameFormat(crop=50, dtype="float32")}
    batches = read([video("h264_bpyramid")], job(batch_bytes=limit, options=options))
    assert max(batch["frame"].nbytes for batch in batches) == frames * 50 * 50 * 3 * 4


@pytest.mark.parametrize(
    ("on_error", "middle"), [("skip", []), ("repeat", [23] * GOP), ("black", [None] * GOP)]
)
def test_policies_for_broken_files(on_error, middle, caplog):
    batches = read([video("text"), video("h264_key_zeroed"), "absent.mp4"], job(on_error))
    shown = [read_counter(frame) for frame in column(batches, "frame")]
    assert shown == [*range(GOP), *middle, *range(2 * GOP, 100)]
    assert len(column(batches, "frame_index")) == len(shown)
    for text in ("text.mp4", "absent.mp4", "24 frames from 24 to 47 are damaged"):
        assert text in caplog.text


@pytest.mark.parametrize("name", ["text", "h264_key_zeroed"])
def test_a_broken_file_raises_by_default(name):
    with pytest.raises(PydecodeError, match=name):
        read([video(name)], job())


def test_a_file_that_changes_after_planning_raises_under_any_policy(tmp_path):
    path = shutil.copy(video("h264_bpyramid"), tmp_path / "clip.mp4")
    pieces = plan([path], job("skip"))
    shutil.copy(video("h264_open_gop"), path)
    with pytest.raises(PydecodeError, match="does not fit"):
        list(decode_pieces({"piece": pieces}, job("skip")))


@pytest.mark.parametrize("on_error", ["skip", "repeat", "black"])
def test_a_read_that_fails_midway_drops_no_frames(on_error, tmp_path):
    path = tmp_path / "a.mp4"
    shutil.copy(video("h264_bpyramid"), path)
    whole = job(on_error, packets=1000, batch_bytes=1)
    batches = decode_pieces({"piece": plan([path], whole)}, whole)
    next(batches)
    path.write_bytes(b"")
    with pytest.raises(PydecodeError, match="has changed"):
        list(batches)


def test_a_short_outage_costs_no_video(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(origin, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(outage, "PAUSES_SECONDS", [0])
    whole = job("skip", packets=1000)
    with Server() as server:
        server.faults += [503] * origin.ATTEMPTS
        pieces = plan([server.put(video("h264_bpyramid"))], whole)
        server.faults += [503] * origin.ATTEMPTS
        assert len(column(decode_pieces({"piece": pieces}, whole), "frame")) == 100
        assert not server.faults


def test_a_lack_of_memory_raises_under_any_policy(monkeypatch):
    def build(*arguments):
        raise MemoryError

    monkeypatch.setattr(obtain, "build_index", build)
    monkeypatch.setattr(outage, "AMPLE_BYTES", 2**62)
    with pytest.raises(MemoryError, match="h264_bpyramid"):
        plan([video("h264_bpyramid")], job("skip", options={"index": False}))


def test_a_video_that_ends_before_start_has_no_rows(caplog):
    assert read([video("h264_bpyramid")], job(start=10)) == []
    assert "runs from 0 to 4 s" in caplog.text


def test_folders_are_listed(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.MP4", "sub/a.mkv", "notes.txt", "._b.MP4"):
        (tmp_path / name).touch()
    expected = [str(tmp_path / "b.MP4"), str(tmp_path / "sub/a.mkv"), "absent"]
    assert expand([tmp_path, "absent"], {}) == expected


def test_a_store_is_listed_through_fsspec():
    memory = pytest.importorskip("fsspec").filesystem("memory")
    for name in ("a.mp4", "sub/b.webm", "c.txt", ".d/e.mp4"):
        memory.pipe(f"/listed/{name}", b"")
    assert expand("memory://listed/", {}) == ["memory://listed/a.mp4", "memory://listed/sub/b.webm"]


@pytest.mark.parametrize(
    ("paths", "options", "error", "text"),
    [
        ([], {}, ValueError, "paths is empty"),
        (b"content", {}, TypeError, "paths or URLs"),
        ("a.mp4", {"fps": 1, "every": 2}, ValueError, "one of every and fps"),
        ("a.mp4", {"on_error": "ignore"}, ValueError, "one of raise, skip"),
        ("a.mp4", {"format": "rgb"}, TypeError, "FrameFormat"),
        ("a.mp4", {}, ImportError, "needs Ray Data"),
    ],
)
def test_mistakes_are_caught_before_ray_starts(paths, options, error, text, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setitem(sys.modules, "ray.data", None)
    with pytest.raises(error, match=text):
        read_videos(paths, **options)


def test_workers_need_neither_ray_nor_torch_to_load_a_job():
    code = "import pickle, sys; pickle.load(sys.stdin.buffer); print(*sys.modules)"
    command = [sys.executable, "-c", code]
    loaded = subprocess.check_output(command, input=pickle.dumps(job())).decode().split()
    assert "pydecode.ray.tasks" in loaded
    assert not {"ray", "torch"} & set(loaded)


def test_a_job_shows_no_credential_to_rays_event_log():
    """Ray takes dataclasses, mappings and sequences apart, and prints anything else."""
    secret = job(options={"storage_options": {"secret": "SECRET"}})
    assert not is_dataclass(secret)
    assert not isinstance(secret, Collection)
    assert "SECRET" not in str(secret)


def test_a_quick_index_travels_with_its_pieces(monkeypatch):
    scans, quick = count_scans(monkeypatch), job(options={"scan": "quick", "index": False})
    batches = read([video("h264_open_gop")], quick)
    assert list(map(read_counter, column(batches, "frame"))) == list(range(100))
    assert not scans
