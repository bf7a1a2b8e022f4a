"""When a file opens quickly, what that costs, and what completes the scan."""

import io
import pickle
import shutil

import numpy as np
import pytest

from pydecode import FrameIndex, VideoReader
from pydecode.index.build import builder
from pydecode.source import opening
from tests.corpus import GOP, encode, video, x264
from tests.corpus.mp4 import patch_box, sample_description
from tests.corpus.mp4_writer import write_mp4
from tests.helpers import numbers, truth
from tests.oracle import reference_frames
from tests.quick.planting import NAME, samples_of


class Counted(io.BytesIO):
    count = 0

    def read(self, size=-1):
        self.count += len(data := super().read(size))
        return data


def test_auto_is_quick_for_a_large_file_alone(long_video, scans):
    assert long_video.stat().st_size > opening.QUICK_LOCAL_BYTES
    assert numbers(VideoReader(long_video)[[45_678, 50_099, 89_999]]) == [78, 99, 99]
    assert not scans
    VideoReader(video(NAME))
    assert len(scans) == 1


def test_opening_reads_the_table_and_not_the_media(long_video):
    data = long_video.read_bytes()
    reader = VideoReader(file := Counted(data), lazy=True, index=False)
    assert numbers(reader[[60_010]]) == [10]
    table = len(data) - data.rindex(b"moov")
    assert file.count < 2 * table + 2**19 < len(data) / 10


def test_a_second_open_reads_no_table(long_video, scans):
    first, second = (Counted(long_video.read_bytes()) for _ in range(2))
    VideoReader(first, lazy=True)
    assert numbers(VideoReader(second, lazy=True)[[60_010]]) == [10]
    assert second.count < 2**17 < first.count / 4


def test_a_stored_full_index_is_preferred_and_a_quick_one_is_not_enough(scans):
    for scan, count in ("quick", 0), ("full", 1), ("full", 1):
        VideoReader(video(NAME), scan=scan)
        assert len(scans) == count
    assert VideoReader(video(NAME), scan="quick").get_key_indices()
    assert len(scans) == 1


@pytest.mark.parametrize("is_closed", [False, True])
def test_keyframes_and_save_complete_the_scan(is_closed, scans, tmp_path):
    reader = VideoReader(video(NAME), scan="quick", index=False)
    index = reader.frame_index
    assert (len(index), index.times[25], scans) == (100, 1, [])
    if is_closed:
        reader.close()
    assert index.keyframes.tolist() == list(range(0, 100, GOP))
    saved = FrameIndex.load(index.save(tmp_path / "saved"))
    assert np.array_equal(VideoReader(video(NAME), index=saved, scan="full")[:], truth(NAME))
    assert len(scans) == 1


def test_pickling_does_not(scans):
    reader = VideoReader(video(NAME), scan="quick", index=False)
    copy, index = pickle.loads(pickle.dumps((reader, reader.frame_index)))
    assert numbers(copy[[70]]) == numbers(VideoReader(video(NAME), index=index)[[70]]) == [70]
    assert not scans
    assert len(index.keyframes) == 5


@pytest.mark.parametrize("name", ["mp4_truncated", "duplicate_pts", "mkv_mpeg2"])
def test_a_file_that_something_speaks_against_is_scanned(name, scans):
    VideoReader(video(name), scan="quick")
    assert len(scans) == 1


def test_a_loop_proves_each_packet_a_few_times_at_most(tmp_path):
    encode(tmp_path / "one.mp4", x264("keyint=1000"), count=600)
    data = (tmp_path / "one.mp4").read_bytes()
    reader = VideoReader(file := Counted(data), lazy=True, index=False, scan="quick")
    assert len(list(reader)) == 600
    assert reader.stats.packets <= 601
    assert file.count < 6 * len(data)


def test_scan_is_checked():
    with pytest.raises(ValueError, match="scan must be one of auto, full, quick"):
        VideoReader(video(NAME), scan="fast")


def without_offsets(folder):
    path = shutil.copy(video(NAME), folder / "no_ctts.mp4")
    patch_box(path, "moov/trak/mdia/minf/stbl/ctts", 4, b"free")
    patch_box(path, "moov/trak/edts", 4, b"free")
    return path


def keyframes_out_of_order(folder):
    encode(folder / "intra.mp4", x264("keyint=1"), count=4)
    encode(folder / "rest.mp4", x264("repeat-headers=1"), count=30, first=4)
    first, rest = samples_of(folder / "intra.mp4"), samples_of(folder / "rest.mp4")
    first[1].pts, first[2].pts = first[2].pts, first[1].pts
    for sample in rest:
        sample.pts += 160
    write_mp4(folder / "joined.mp4", [sample_description(folder / "intra.mp4")], first + rest)
    return folder / "joined.mp4"


@pytest.mark.parametrize("scan", ["full", "quick"])
@pytest.mark.parametrize(
    "make", [without_offsets, keyframes_out_of_order, lambda folder: video("msmpeg4")]
)
def test_these_need_no_decode_to_be_indexed(make, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "learn_yield", lambda trials: pytest.fail("a learning decode"))
    path = make(tmp_path)
    reader, expected = VideoReader(path, index=False, scan=scan), reference_frames(path)
    assert np.array_equal(reader[:], expected)
    assert np.array_equal(reader[-2], expected[-2])
