"""`FrameIndex.durations` and `sizes`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pydecode import FrameIndex, VideoReader
from tests.corpus import packets, video
from tests.helpers import count_scans
from tests.released import RELEASES


def shown_packets(path):
    listed = [packet for packet in packets(path) if "D" not in packet["flags"]]
    return sorted(listed, key=lambda packet: packet["pts"])


@pytest.mark.parametrize("scan", ["full", "quick"])
@pytest.mark.parametrize(
    "case", ["h264_bpyramid", "variable_rate", "screen_pauses", "mp4_edit_list", "hevc_open_gop"]
)
def test_they_are_the_container_s_and_need_no_scan_or_decoding(case, scan, monkeypatch):
    scans, listed = count_scans(monkeypatch), shown_packets(video(case))
    reader = VideoReader(video(case), scan=scan, index=False)
    gaps = np.diff([float(packet["pts_time"]) for packet in listed])
    for index in reader.frame_index, pickle.loads(pickle.dumps(reader.frame_index)):
        assert index.sizes.tolist() == [int(packet["size"]) for packet in listed]
        assert index.durations[:-1] == pytest.approx(gaps, abs=2e-6)
        assert index.durations.sum() == pytest.approx(reader.metadata.duration)
        assert (index.sizes.dtype, index.durations.dtype) == (np.int64, np.float64)
        assert not index.sizes.flags.writeable
        assert not index.durations.flags.writeable
    assert (len(scans), reader.stats.packets) == (scan == "full", 0)


def test_a_frame_s_size_has_both_its_fields():
    sizes = [int(packet["size"]) for packet in packets(video("paff_fields"))]
    index = VideoReader(video("paff_fields")).frame_index
    assert_array_equal(np.sort(index.sizes), np.sort(np.reshape(sizes, (-1, 2)).sum(axis=1)))


def test_a_packet_that_yields_two_frames_counts_once():
    path = video("mpeg4_simple_bframes")
    sizes = VideoReader(path).frame_index.sizes
    assert (sizes.sum(), np.count_nonzero(sizes == 0)) == (path.stat().st_size, 1)


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_release_s_indexes_have_them(folder):
    paths = sorted(folder.glob("*.pdx"))
    assert paths
    for path in paths:
        stored, fresh = FrameIndex.load(path), VideoReader(path.with_suffix("")).frame_index
        assert stored.durations == pytest.approx([1 / 25] * 30)
        assert_array_equal(stored.sizes, fresh.sizes)
