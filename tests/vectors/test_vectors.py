import pickle
import runpy
import shutil
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pydecode import DecodeError, FrameFormat, LostFrameError, VideoReader
from pydecode._devices import cpu
from pydecode.video import core_of
from tests.corpus import GOP, SIZE, encode, ffmpeg, quote, video, x264
from tests.corpus.mp4 import set_matrix
from tests.helpers import ROOT
from tests.vectors import oracle
from tests.vectors.oracle import FIELDS, as_rows

CASES = [
    *("h264_bpyramid", "h264_open_gop", "h264_intra_refresh", "h264_mbaff", "paff_fields"),
    *("mpeg1", "mpeg2_open_gop", "cat_program_streams", "mpeg4_bframes", "avi_xvid_packed"),
    *("avi_mpeg4_interlaced", "mpeg4_simple_bframes"),
]


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    program = oracle.build(tmp_path_factory.mktemp("oracle"))
    return lambda path: oracle.exported(program, path)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Each frame is predicted from the one before."""
    path = tmp_path_factory.mktemp("plain") / "plain.mp4"
    encode(path, x264("bframes=0", "ref=1", "partitions=all"), count=6)
    return path


def assert_same(found, expected):
    assert [len(vectors) for vectors in found] == [len(rows) for rows in expected]
    assert_array_equal(as_rows(np.concatenate(found)), np.concatenate(expected))


@pytest.mark.parametrize("case", CASES)
def test_any_order_of_reading_gives_a_sequential_decode_s(exported, case):
    path = video(case)
    is_mpeg4 = VideoReader(path).metadata.codec == "mpeg4"
    expected = [rows[:0] if is_mpeg4 and kind == "B" else rows for kind, rows in exported(path)]
    assert sum(map(len, expected)) > 1000
    count, random = len(expected), np.random.default_rng(0)
    for threads, scan, batches in [
        (4, "full", [range(count)]),
        (1, "full", [[i] for i in range(count)]),
        (4, "quick", [[i] for i in reversed(range(count))]),
        (3, "quick", random.integers(0, count, (12, 5))),
    ]:
        reader = VideoReader(path, num_threads=threads, scan=scan, index=False)
        found = [vectors for batch in batches for vectors in reader.get_motion_vectors(batch)]
        assert_same(found, [expected[i] for batch in batches for i in batch])
        assert reader.stats.recoveries == 0
    alone = [VideoReader(path).get_motion_vectors([i])[0] for i in range(count)]
    assert_same(alone, expected)


def test_they_cost_the_packets_that_frames_do_and_no_conversion(monkeypatch):
    frames, path = [70, 5, 33], video("h264_bpyramid")
    for_frames, for_vectors = (VideoReader(path, num_threads=1) for _ in range(2))
    for_frames.get_batch(frames)
    monkeypatch.setattr(cpu, "SwscaleConverter", None)
    for_vectors.get_motion_vectors(frames)
    assert for_vectors.stats == for_frames.stats
    assert 0 < for_vectors.stats.packets < 40


def test_reads_of_frames_and_of_vectors_leave_each_other_alone(exported, torch):
    path = video("h264_bpyramid")
    expected, frames = exported(path), VideoReader(path, width=40, height=30)[:30]
    reader = VideoReader(path, width=40, height=30, output="torch")
    for i in range(30):
        assert_array_equal(reader.next(), frames[i])
        assert_same(reader.get_motion_vectors([i + 1]), [expected[i + 1][1]])
    copy = pickle.loads(pickle.dumps(reader))
    assert_same(copy.get_motion_vectors([-2]), [expected[-2][1]])
    assert reader.get_motion_vectors([]) == []
    with pytest.raises(IndexError):
        reader.get_motion_vectors([100])


def test_results_share_no_memory_and_the_pool_takes_back_what_is_kept(exported):
    path = video("h264_bpyramid")
    reader, rows = VideoReader(path), exported(path)[9][1]
    for _ in range(4):
        first, again, _ = reader.get_motion_vectors([9, 9, 10])
        first["motion_x"] = 999
        assert_same([again], [rows])
    assert reader.stats.hits > 0
    core = core_of(reader)[0]
    core.evict()
    for session in core.sessions.values():
        assert session.usage().size == 0
    assert [s.device.space.found for s in core.sessions.values() if s.cache.hits] == [{}]


@pytest.mark.parametrize(
    "matrix",
    [(a, 0, 0, d) for a in (1, -1) for d in (1, -1)]
    + [(0, b, c, 0) for b in (1, -1) for c in (1, -1)],
)
def test_coordinates_are_those_of_the_upright_cropped_picture(exported, plain, tmp_path, matrix):
    path, (left, right, top, bottom) = tmp_path / "turned.mp4", (6, 20, 10, 2)
    crop = f"crop_left={left}:crop_right={right}:crop_top={top}:crop_bottom={bottom}"
    ffmpeg(f"-i {quote(plain)} -c copy -bsf:v h264_metadata={crop}", path)
    set_matrix(path, *matrix)
    turn = np.reshape(matrix, (2, 2))
    corner = np.minimum(np.array([SIZE[0] - left - right, SIZE[1] - top - bottom]) @ turn, 0)
    coded = dict(zip(FIELDS, exported(plain)[3][1].T, strict=True))
    reader = VideoReader(path, format=FrameFormat(channels="gray"))
    [vectors] = reader.get_motion_vectors([3])

    def pairs(source, x, y):
        return np.stack([source[x], source[y]], axis=1)

    for names in ("src_x", "src_y"), ("dst_x", "dst_y"):
        expected = (pairs(coded, *names) - (left, top)) @ turn - corner
        assert_array_equal(pairs(vectors, *names), expected)
    motion = "motion_x", "motion_y"
    assert_array_equal(pairs(vectors, *motion), pairs(coded, *motion) @ turn)
    assert_array_equal(pairs(vectors, "w", "h"), pairs(coded, "w", "h") @ abs(turn))

    # And they do lead from a place in the reader's frame to its like in the frame before.
    before, frame = reader[2:4][..., 0].astype(int)
    places = np.hstack([pairs(vectors, "dst_y", "dst_x"), pairs(vectors, "src_y", "src_x")])
    y, x, from_y, from_x = places[((places >= 0) & (places < frame.shape * 2)).all(axis=1)].T
    change = abs(frame[y, x] - before[y, x]).mean()
    assert abs(frame[y, x] - before[from_y, from_x]).mean() < change / 3


def test_after_a_change_of_size_they_fit_the_frames_that_the_reader_gives(exported):
    path = video("ts_resolution_change")
    coded = dict(zip(FIELDS, exported(path)[52][1].T, strict=True))
    scale = SIZE[0] / (coded["dst_x"] + coded["w"] // 2).max()
    assert scale != 1
    [vectors] = VideoReader(path).get_motion_vectors([52])
    for name in "dst_x", "w", "motion_x":
        assert vectors[name] == pytest.approx(coded[name] * scale, abs=0.5)


def test_a_lost_frame_raises_unless_the_reader_has_a_substitute():
    path, sound = video("h264_key_zeroed"), VideoReader(video("h264_bpyramid"))
    with pytest.raises(LostFrameError, match=f"frame {GOP + 1} of"):
        VideoReader(path).get_motion_vectors([2, GOP + 1])
    [last] = sound.get_motion_vectors([GOP - 1])
    for policy, stand_in in ("repeat", last), ("black", last[:0]):
        reader = VideoReader(path, on_error=policy)
        found = reader.get_motion_vectors([GOP + 1, GOP - 1, GOP + 1])
        assert_same(found, [as_rows(vectors) for vectors in (stand_in, last, stand_in)])
        assert reader.stats.substituted == (GOP + 1,)


def test_a_quick_index_that_meets_damage_is_replaced_during_the_read():
    path = video("h264_tail_zeroed")
    quick, full = (
        VideoReader(path, scan=scan, index=False, on_error="black") for scan in ("quick", "full")
    )
    assert core_of(quick)[0].index.is_quick
    expected = [as_rows(vectors) for vectors in full.get_motion_vectors(range(100))]
    assert_same(quick.get_motion_vectors(range(100)), expected)
    assert not core_of(quick)[0].index.is_quick


@pytest.mark.parametrize(("case", "codec"), [("hevc_open_gop", "hevc"), ("mjpeg", "mjpeg")])
def test_another_codec_is_refused_by_name(case, codec):
    reader = VideoReader(video(case))
    with pytest.raises(DecodeError, match=rf"motion vectors of .*{case}.*codec is {codec}.*H\.264"):
        reader.get_motion_vectors([1])
    assert reader[1].any()


@pytest.mark.parametrize("words", [[], ["plain.mp4", "--frame", "3"]])
def test_the_example_draws_them(plain, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    shutil.copy(plain, tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", *words])
    runpy.run_path(str(ROOT / "examples/motion_vectors.py"), run_name="__main__")
    with Image.open("motion_vectors.png") as image:
        assert (np.asarray(image) == (0, 255, 102)).all(axis=2).sum() > 1000
