"""Frames by time."""

import bisect
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pydecode import Frames, VideoReader, bridge
from pydecode._read.video import Video
from pydecode.sampling import frames_at
from tests.corpus import encode, timestamps, video, x264
from tests.helpers import numbers

NAME = "h264_bpyramid"


@pytest.fixture
def reader():
    return VideoReader(video(NAME), num_threads=1)


def test_the_frame_on_screen(reader):
    frames = reader.get_frames_played_at([1.039, 0, 1.04, 3.999, 1.04])
    assert isinstance(frames, Frames)
    assert len(frames) == 5
    assert numbers(frames.data) == frames.indices.tolist() == [25, 0, 26, 99, 26]
    assert frames.times.tolist() == [1, 0, 1.04, 3.96, 1.04]
    assert reader.get_frames_played_at(Fraction(1, 2)).indices.tolist() == [12]
    assert reader.get_frames_played_at([]).data.shape == (0, 144, 192, 3)


def test_a_variable_rate_follows_the_timestamps():
    path = video("variable_rate")
    reader, ticks = VideoReader(path), sorted(timestamps(path))
    per_second = round((ticks[1] - ticks[0]) / 0.04)
    frames = reader.sample(every=0.1)
    moments = [ticks[0] + Fraction(i, 10) * per_second for i in range(len(frames))]
    assert numbers(frames.data) == [bisect.bisect_right(ticks, tick) - 1 for tick in moments]
    assert len(frames) == np.ceil(reader.metadata.duration * 10)


def test_a_frames_own_time_finds_it_an_hour_in(tmp_path):
    path = tmp_path / "late.mp4"
    timing = "-vf \"settb=1/30000,setpts='1001*(N+108000*gte(N,1))'\" -enc_time_base 1/30000"
    encode(path, f"{timing} -fps_mode passthrough {x264('bframes=0')}")
    reader, everything = VideoReader(path), list(range(100))
    exact = reader.frame_index.times
    computed = [0] + [(108000 + i) / (30000 / 1001) for i in range(1, 100)]
    rounded = reader.get_frame_timestamp(everything)[:, 0]
    for times in (exact, computed, rounded, rounded.tolist(), exact.round(6)):
        assert reader.get_frames_played_at(times).indices.tolist() == everything
    assert reader.get_frames_played_at(exact[1:] - 1e-3).indices.tolist() == everything[:-1]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"every": 1}, [0, 25, 50, 75]),
        ({"every": 1, "start": 0.5, "end": 2.5}, [12, 37]),
        ({"fps": 2.5, "start": 3}, [75, 85, 95]),
        ({"fps": 25}, list(range(100))),
        ({"fps": 50, "end": 0.1}, [0, 0, 1, 1, 2]),
        ({"count": 4}, [0, 33, 66, 99]),
        ({"count": 3, "start": 1, "end": 2}, [25, 37, 49]),
        ({"count": 1}, [0]),
        ({"count": 2, "start": 1.01, "end": 1.02}, [25, 25]),
        ({"start": 1.01, "end": 1.2}, [26, 27, 28, 29]),
        ({"start": 3.9, "end": 60}, [98, 99]),
        ({"start": 1, "end": 1}, []),
    ],
)
def test_sample(reader, arguments, expected):
    frames = reader.sample(**arguments)
    assert numbers(frames.data) == frames.indices.tolist() == expected
    batches = list(reader.iter_batches(3, **arguments))
    assert [number for batch in batches for number in numbers(batch.data)] == expected
    assert all(len(batch) == 3 for batch in batches[:-1])


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"every": 1, "fps": 1}, ValueError, "every and fps"),
        ({"every": 0}, ValueError, "positive"),
        ({"every": 1e-12}, ValueError, "limit"),
        ({"fps": float("nan")}, ValueError, "NaN"),
        ({"count": 2.5}, TypeError, "integer"),
        ({"count": 0}, ValueError, "positive"),
        ({"start": 2, "end": 1}, ValueError, "before start"),
        ({"start": 4}, ValueError, f"outside .*{NAME}.* 0 to 4 s"),
        ({"start": -1}, ValueError, "outside"),
        ({"start": "1:30"}, TypeError, "number"),
        ({"tolerance": -1}, ValueError, "negative"),
    ],
)
def test_bad_arguments_raise_at_the_call(reader, arguments, error, text):
    with pytest.raises(error, match=text):
        reader.sample(**arguments)
    with pytest.raises(error, match=text):
        reader.iter_batches(4, **arguments)


@pytest.mark.parametrize("time", [-0.01, 4, float("inf"), float("nan")])
def test_a_time_outside_the_video_raises(reader, time):
    with pytest.raises(ValueError, match="outside"):
        reader.get_frames_played_at([1, time])


def test_a_tolerance_of_half_the_interval_takes_one_packet_a_frame(reader):
    frames = reader.sample(every=1, tolerance=0.5)
    assert numbers(frames.data) == frames.indices.tolist() == [0, 24, 48, 72]
    assert frames.times.tolist() == [0, 0.96, 1.92, 2.88]
    assert reader.stats.packets == 4


def test_tolerance_stays_put_where_nothing_is_cheaper():
    frames = VideoReader(video("mjpeg")).get_frames_played_at([1, 2, 2.04], tolerance=1)
    assert frames.indices.tolist() == [25, 50, 51]


def test_tolerance_stays_inside_the_span(reader):
    assert reader.sample(every=1, start=1, end=1.5, tolerance=1).indices.min() >= 25


@settings(max_examples=300)
@given(
    st.sampled_from([NAME, "variable_rate", "hevc_short_gop", "duplicate_pts"]),
    st.lists(st.floats(0, 3.9), min_size=1, max_size=30),
    st.floats(0, 5),
)
def test_tolerance_never_merges_frames_or_strays(name, times, tolerance):
    index = (opened := Video.open(video(name))).index
    exact, chosen = (frames_at(opened, times, within) for within in (0, tolerance))
    quick = Video.open(video(name), index=False, scan="quick")
    assert np.array_equal(frames_at(quick, times, tolerance), chosen)
    assert np.array_equal(np.sign(exact[:, None] - exact), np.sign(chosen[:, None] - chosen))
    assert ((chosen == exact) | (abs(index.times[chosen] - times) <= tolerance + 1e-6)).all()


def test_tolerance_finds_a_keyframe_for_every_time_that_can_have_one(reader):
    chosen = reader.sample(every=0.8, tolerance=3).indices
    assert chosen.tolist() == reader.get_key_indices()


@pytest.mark.parametrize("threads", [1, 3])
def test_streaming_the_file_decodes_it_once(threads):
    reader = VideoReader(video("h264_single_keyframe"), num_threads=threads)
    assert [i for batch in reader.iter_batches(5) for i in numbers(batch.data)] == list(range(200))
    assert reader.stats.packets <= 205


def test_batches_follow_the_callers_bridge(reader, torch):
    with bridge.use_torch():
        assert all(isinstance(batch.data, torch.Tensor) for batch in reader.iter_batches(40))


def test_nearest_forgives_times_that_fall_just_short(reader):
    times = reader.frame_index.times
    for shift in (-0.019, -1e-4, 0, 0.019):
        assert reader.get_frames_nearest(times + shift, 0.02).indices.tolist() == list(range(100))
    with pytest.raises(ValueError, match=rf"no frame of .*{NAME}.* within 0\.001 s of 1\.01 s"):
        reader.get_frames_nearest([1, 1.01], within=0.001)
    for time in (4.5, float("nan")):
        with pytest.raises(IndexError):
            reader.get_frames_nearest([time])


@pytest.mark.parametrize("output", [None, "numpy", "torch"])
def test_frames_are_an_array_of_their_data(output):
    if output == "torch":
        pytest.importorskip("torch")
    frames = VideoReader(video("h264_plain"), output=output).sample(count=3)
    array = np.asarray(frames)
    assert (type(array), array.shape, array.dtype) == (np.ndarray, (3, 144, 192, 3), np.uint8)
    assert np.shares_memory(array, np.asarray(frames.data))
    assert not np.shares_memory(array, np.array(frames))
    assert np.array_equal(np.asarray(frames, np.float32), array)
    with pytest.raises(ValueError, match="uncopied"):
        frames.__array__(np.float32, copy=False)
