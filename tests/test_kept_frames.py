"""Reads that come back decode once, and those that do not pay nothing."""

import random

import numpy as np
import pytest

from pydecode import FrameFormat, LostFrameError, VideoReader
from pydecode._read import memory_budget
from pydecode.video import core_of
from tests.corpus import encode, video, x264
from tests.helpers import truth
from tests.oracle import reference_frames
from tests.quick import planting

COUNT, LONG_GOP = 240, 80
FRAME_BYTES = 192 * 144 * 3


@pytest.fixture(scope="module")
def long_gops(tmp_path_factory):
    path = tmp_path_factory.mktemp("kept") / "long_gops.mp4"
    encode(path, x264(f"keyint={LONG_GOP}"), count=COUNT)
    return path, reference_frames(path)


def kept_bytes(reader):
    core, settings = core_of(reader)
    return core.session(settings.ctx).cache.size


def run(reader, expected, reads):
    for frames in reads:
        result = reader[frames]
        assert np.array_equal(result, expected[frames]), frames
        result[...] = 7
    return reader.stats


def windows(starts, stride=2):
    return [slice(start, start + 16 * stride, stride) for start in starts]


PATTERNS = {
    "sliding": (windows(range(40, 100, 2)), 1),
    "interleaved": (windows(range(40, 100), 4), 2.5),
    "sliding back": (windows(range(100, 40, -2)), 1.5),
    "walking back": (list(range(150, 30, -1)), 1.5),
    "striding back": (list(range(230, 0, -5)), 1.5),
    "shuffled": (random.Random(0).sample(range(COUNT), COUNT), 3),
    "again and again": ([[10, 100, 200]] * 30, 0.6),
}


@pytest.mark.parametrize("scan", ["full", "quick"])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_reader_that_comes_back_decodes_little_twice(long_gops, pattern, threads, scan):
    (path, expected), (reads, passes) = long_gops, PATTERNS[pattern]
    stats = run(VideoReader(path, num_threads=threads, index=False, scan=scan), expected, reads)
    assert stats.packets <= passes * COUNT
    assert stats.hits >= len(reads) * 0.75


@pytest.mark.parametrize(
    "reads",
    [
        list(range(COUNT)),
        list(range(0, COUNT, 7)),
        [slice(start, start + 17) for start in range(0, COUNT - 17, 16)],
        [200, 30, 120, 10, 170, 60],
    ],
)
def test_a_single_pass_and_a_few_jumps_keep_nothing(long_gops, reads):
    reader = VideoReader(long_gops[0])
    assert run(reader, long_gops[1], reads).hits == kept_bytes(reader) == 0


def test_pairs_in_reverse_order_are_taken_for_a_walk_only_once(long_gops):
    reader = VideoReader(long_gops[0])
    run(reader, long_gops[1], [70, 69])
    size = kept_bytes(reader)
    run(reader, long_gops[1], [230, 229, 150, 149])
    assert kept_bytes(reader) == size > 0


@pytest.mark.parametrize("name", ["h264_bpyramid", "hevc_starts_on_cra", "wmv", "xvid_packed"])
def test_reversed_decodes_each_gop_about_once(name):
    reader = VideoReader(video(name), num_threads=1)
    assert np.array_equal(list(reversed(reader)), truth(name)[::-1])
    assert reader.stats.packets < 2 * len(reader)


@pytest.mark.parametrize("bound", [0, 2**20, 2**23])
@pytest.mark.parametrize("pattern", ["sliding", "walking back"])
def test_the_bound_holds(long_gops, monkeypatch, bound, pattern):
    monkeypatch.setenv(memory_budget.VARIABLE, str(bound))
    reader = VideoReader(long_gops[0], num_threads=1)
    for frames in PATTERNS[pattern][0][:40]:
        run(reader, long_gops[1], [frames])
        assert sum(usage.size for usage in memory_budget.host.usages.values()) <= bound
        assert kept_bytes(reader) <= bound


def test_closing_lets_go_of_them(long_gops):
    reader = VideoReader(long_gops[0])
    run(reader, long_gops[1], [70, 69])
    assert kept_bytes(reader) > 10 * FRAME_BYTES
    reader.close()
    assert kept_bytes(reader) == 0


def test_each_format_has_its_own(long_gops):
    (path, expected), flipped = long_gops, FrameFormat(flip=True)
    reader = VideoReader(path)
    for frame in range(70, 40, -1):
        assert np.array_equal(reader[frame], expected[frame])
        assert np.array_equal(
            reader.get_batch([frame], format=flipped)[0], expected[frame, :, ::-1]
        )
    assert reader.stats.hits > 50


@pytest.mark.parametrize("fault", [planting.zeroed_sample, planting.cut_sample])
@pytest.mark.parametrize("on_error", ["raise", "black", "repeat"])
def test_damage_is_met_as_by_a_fresh_reader(fault, on_error, tmp_path):
    def outcome(reader, frame):
        try:
            return reader[frame].tobytes()
        except LostFrameError:
            return None

    path = planting.plant(fault, tmp_path)
    reader = VideoReader(path, on_error=on_error)
    for frame in [*range(80, 40, -1)] * 2:
        assert outcome(reader, frame) == outcome(VideoReader(path, on_error=on_error), frame), frame
    assert reader.stats.hits


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("views", [2, 3])
def test_a_loop_that_takes_each_clip_in_several_formats_stays_linear(long_gops, views, threads):
    path, expected = long_gops
    reader = VideoReader(path, num_threads=threads)
    for start in range(0, COUNT, 4):
        for view in range(views):
            top = (start + 7 * view) % 50
            crop = FrameFormat(crop=(top, 0, 32, 32))
            clip = reader.get_batch(range(start, start + 4), format=crop)
            assert np.array_equal(clip, expected[start : start + 4, top : top + 32, :32])
    assert reader.stats.packets < 1.2 * views * COUNT
