"""How many packets a read takes."""

from unittest import mock

import numpy as np
import pytest

from pydecode import VideoReader
from pydecode._read import plan
from tests.corpus import GOP, packets, video
from tests.corpus.inspection import syntax
from tests.helpers import numbers, truth


def cost(name, frames, threads=1):
    reader = VideoReader(video(name), num_threads=threads)
    assert np.array_equal(reader.get_batch(frames), truth(name)[frames])
    assert reader.stats.recoveries == 0
    return reader.stats.packets


def test_opening_counts_nothing():
    stats = VideoReader(video("h264_plain"), index=False).stats
    assert (stats.packets, stats.seeks, stats.bytes_read, stats.recoveries) == (0, 0, 0, 0)
    assert (stats.substituted, stats.decoder) == ((), "cpu")


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    "name",
    [
        "h264_bpyramid",
        "h264_open_gop",
        "hevc_open_gop",
        "vp9_altref",
        "av1_hidden_frames",
        "ts_mpeg2",
        "ts_h264",
        "mp4_no_stss",
        "mp4_wrong_stss",
        "ffv1",
        "avi_mpeg4_wrong_clock",
    ],
)
def test_a_keyframe_is_one_packet(name, threads):
    keys = VideoReader(video(name)).get_key_indices()
    assert 2 < len(keys) < 12
    assert cost(name, keys, threads) == len(keys)
    assert cost(name, keys[-1:], threads) == 1


@pytest.mark.parametrize("threads", [1, 4])
def test_a_run_goes_from_the_keyframe_to_the_last_wanted_frame(threads):
    assert cost("h264_plain", [GOP + 10], threads) == 11
    assert cost("h264_plain", [GOP + 10, GOP + 3, GOP + 10, 3 * GOP + 1], threads) == 11 + 2


def test_h264_sends_only_references():
    path = video("h264_bpyramid")
    kinds, references = syntax(path, "nal_unit_type"), syntax(path, "nal_ref_idc")
    is_reference = [ref > 0 for kind, ref in zip(kinds, references, strict=True) if kind in (1, 5)]
    rows = np.argsort([packet["pts"] for packet in packets(path)])
    assert not all(is_reference)
    for frame in range(GOP, 2 * GOP):
        assert cost("h264_bpyramid", [frame]) == sum(is_reference[GOP : rows[frame]]) + 1


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("hevc_open_gop", 0.7),
        ("ts_mpeg2", 0.6),
        ("mpeg4_bframes", 0.55),
        ("av1_hidden_frames", 0.7),
    ],
)
def test_other_codecs_skip_too(name, share):
    keys = VideoReader(video(name)).get_key_indices()
    last = keys[2] - 4
    assert cost(name, [last]) <= share * (last - keys[1] + 1)


@pytest.mark.parametrize("name", ["mjpeg", "prores", "huffyuv"])
def test_intra_only_codecs_take_one_packet_a_frame(name):
    assert cost(name, [17, 3, 4, 9], threads=2) == 4


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ["h264_bpyramid", "vp9_altref", "av1_hidden_frames"])
def test_the_whole_file_takes_each_packet_once(name, threads):
    assert cost(name, list(range(100)), threads) == 100


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("step", [1, 2, 7])
@pytest.mark.parametrize("name", ["h264_single_keyframe", "hevc_open_gop", "ts_mpeg2", "wmv"])
def test_ascending_single_reads_are_linear(name, step, threads):
    reader = VideoReader(video(name), num_threads=threads)
    frames = range(0, len(reader), step)
    assert numbers([reader[i] for i in frames]) == list(frames)
    assert reader.stats.packets <= len(reader) + 16


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ["h264_open_gop", "ts_mpeg2", "av1_hidden_frames", "mjpeg"])
def test_a_loop_over_every_frame_plans_only_at_its_ends(name, threads):
    reader = VideoReader(video(name), num_threads=threads)
    with mock.patch.object(plan, "plan_runs", wraps=plan.plan_runs) as plan_runs:
        assert np.array_equal(list(reader), truth(name))
    # Frames that are decoded ahead are planned eight at a time, once the loop has grown.
    assert plan_runs.call_count <= (4 if threads == 1 else len(reader) // 8 + 12)
    assert reader.stats.packets <= len(reader) + 1
    assert reader.stats.recoveries == 0


def test_ascending_reads_with_wide_steps_still_skip():
    reader = VideoReader(video("h264_single_keyframe"), num_threads=1)
    assert numbers([reader[i] for i in range(0, 200, 25)]) == list(range(0, 200, 25))
    assert reader.stats.packets < 125


@pytest.mark.parametrize("threads", [1, 3])
def test_consecutive_batches_go_on_without_seeking(threads):
    reader = VideoReader(video("h264_single_keyframe"), num_threads=threads)
    for start in range(0, 200, 10):
        assert numbers(reader[start : start + 10]) == list(range(start, start + 10))
    assert reader.stats.packets <= 200 + 13
    assert reader.stats.seeks <= 1


def test_reading_a_frame_again_is_free():
    reader = VideoReader(video("h264_bpyramid"))
    first, before = reader[30], reader.stats
    again = reader[30]
    assert reader.stats == before
    assert np.array_equal(first, again)
    assert not np.shares_memory(first, again)


def test_seeks_and_bytes_are_counted():
    path = video("h264_plain")
    reader = VideoReader(path, num_threads=1)
    reader.get_batch([0, 2 * GOP, 2 * GOP + 1])
    sizes = [int(packet["size"]) for packet in packets(path)]
    assert reader.stats.seeks == 1
    assert reader.stats.bytes_read == sizes[0] + sizes[2 * GOP] + sizes[2 * GOP + 1]


def test_a_frame_that_does_not_come_out_is_recovered_and_counted(monkeypatch):
    monkeypatch.setattr(plan, "_needed", lambda table, start, rows: b"\1")
    reader = VideoReader(video("h264_bpyramid"), num_threads=1)
    assert np.array_equal(reader[GOP + 9], truth("h264_bpyramid")[GOP + 9])
    assert reader.stats.recoveries == 1


@pytest.mark.parametrize(("false_entries", "recoveries"), [([30], 2), ([28, 30], 3)])
def test_a_false_entry_point_is_stepped_over(false_entries, recoveries):
    """One false entry takes the earlier one; two in a row take the start of the file."""
    reader = VideoReader(video("vp8_altref"), num_threads=1, index=False)
    table = reader.frame_index._inner.table
    for row in false_entries:
        table.entry[row:38] = row
    frame = int(table.frame[35])
    assert np.array_equal(reader[frame], truth("vp8_altref")[frame])
    assert reader.stats.recoveries == recoveries
