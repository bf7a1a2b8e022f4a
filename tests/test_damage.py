"""Damaged videos give exact frames or raise, and files that are no videos are refused."""

import random
import re
import tracemalloc
from functools import lru_cache
from itertools import product

import numpy as np
import pytest

from pydecode import DECORDLimitReachedError, FrameFormat, FrameIndex, PydecodeError, VideoReader
from tests.corpus import CASES, GOP, encode, ffmpeg, packets, quote, video, x265
from tests.oracle import reference_frames

DAMAGED = [name for name, case in CASES.items() if case.damaged and case.original]
NOT_VIDEOS = {
    "no_moov": "moov atom not found",
    "empty": "empty",
    "audio_only": "cannot find video stream",
    "text": "not in any video format",
    "playlist": "playlist or script|not in any video format",
    "concat_script": "playlist or script",
    "all_zeroed": "no frame that can be decoded",
}
# The scan sees the first kind of damage, and only a decoder the second.
SEEN_AND_DECODED = ["zeroed_mp4", "h264_flipped"]


@lru_cache(maxsize=2)
def undamaged(name):
    return reference_frames(video(name))


def read_or_none(reader, frames):
    """Return each frame's bytes, or None where reading it raises, in the order of the video."""
    results = {}
    for frame in frames:
        try:
            results[frame] = reader[frame].tobytes()
        except PydecodeError:
            results[frame] = None
    return [results[frame] for frame in sorted(results)]


def lost_frames(name):
    reader = VideoReader(video(name), index=False)
    results = read_or_none(reader, range(len(reader)))
    return [frame for frame, result in enumerate(results) if result is None]


def test_every_file_that_is_no_video_is_tried():
    assert set(NOT_VIDEOS) == {name for name, case in CASES.items() if case.damaged} - set(DAMAGED)


@pytest.mark.parametrize(("name", "cause"), NOT_VIDEOS.items())
def test_a_file_that_is_no_video_raises_at_open(name, cause):
    path = video(name)
    with pytest.raises(PydecodeError) as raised:
        VideoReader(path, index=False)
    assert isinstance(raised.value, RuntimeError)
    _, named, rest = str(raised.value).partition(str(path))
    assert named
    assert re.search(cause, rest)


@pytest.mark.parametrize("name", DAMAGED)
def test_a_frame_is_exact_or_raises_however_it_is_reached(name, tmp_path):
    case = CASES[name]
    path = video(name)
    whole = [frame.tobytes() for frame in undamaged(case.original)]
    reader = VideoReader(path, index=False, num_threads=1)
    frames = list(range(len(reader)))
    results = read_or_none(reader, frames)

    before, after = case.spoiled.start, len(whole) - case.spoiled.stop
    numbers = [whole.index(r) if r in whole else r and "wrong" for r in results]
    assert numbers[:before] == list(range(before))
    assert numbers[len(numbers) - after :] == list(range(case.spoiled.stop, len(whole)))
    if case.keeps_numbers:
        assert len(numbers) == len(whole)
        assert [i for i, number in enumerate(numbers) if number not in (i, None, "wrong")] == []
    if case.detectable:
        assert "wrong" not in numbers
        exact = [number for number in numbers if number is not None]
        assert exact == sorted(set(exact))

    reader.frame_index.save(tmp_path / "index")
    rng = random.Random(name)
    for threads, index in ((1, FrameIndex.load(tmp_path / "index")), (4, False)):
        for order in (frames, frames[::-1], rng.sample(frames, len(frames))):
            again = read_or_none(VideoReader(path, index=index, num_threads=threads), order)
            assert [i for i in frames if again[i] != results[i]] == [], (threads, order[:3])
        reader = VideoReader(path, index=index, num_threads=threads, on_error="black")
        batch = [frame.tobytes() for frame in reader[:]]
        assert [i for i in frames if batch[i] != (results[i] or bytes(len(whole[0])))] == []
        assert list(reader.stats.substituted) == [i for i in frames if results[i] is None]


@pytest.mark.parametrize(
    "name",
    [
        *("avi_xvid_open_gop", "avi_mpeg4_bframes", "avi_mpeg2", "avi_h264_bframes"),
        *("av1_hidden_frames", "h264_open_gop", "hevc_open_gop"),
    ],
)
def test_no_run_of_zeros_renumbers_the_frames_of_a_listed_file(name):
    data, listed = video(name).read_bytes(), packets(video(name))
    numbers = {frame.tobytes(): number for number, frame in enumerate(undamaged(name))}
    for row, share, length in product(range(GOP - 4, GOP + 5), (0.02, 0.5), (1, 4)):
        start = int(listed[row]["pos"]) + int(share * int(listed[row]["size"]))
        stop = int(listed[row + length]["pos"]) + 5
        reader = VideoReader(data[:start].ljust(stop, b"\0") + data[stop:], index=False)
        assert len(reader) == len(numbers), (row, share, length)
        results = read_or_none(reader, [*range(GOP - 8, GOP + 8), len(reader) - 1])
        found = [numbers.get(result, "wrong") if result else None for result in results]
        assert found[-1] == len(numbers) - 1
        strangers = [n for i, n in enumerate(found[:-1], GOP - 8) if n not in (i, None)]
        assert not strangers, (row, share, length)


@pytest.mark.parametrize("name", SEEN_AND_DECODED)
def test_a_lost_frame_raises_with_its_number_and_leaves_the_reader_usable(name):
    path, lost = video(name), lost_frames(name)[0]
    reader = VideoReader(path, index=False)
    with pytest.raises(PydecodeError, match=rf"frame {lost} of .*{path.name}.*damaged"):
        reader.get_batch([0, lost, 99])
    assert np.array_equal(reader[[0, 99]], undamaged(CASES[name].original)[[0, 99]])
    assert reader.stats.substituted == ()


@pytest.mark.parametrize("name", [*SEEN_AND_DECODED, "first_key_zeroed"])
@pytest.mark.parametrize("settings", [{"on_error": "repeat"}, {"fault_tol": 100}])
def test_repeat_gives_the_nearest_earlier_intact_frame_or_the_next(name, settings):
    whole, lost = undamaged(CASES[name].original), lost_frames(name)
    intact = [frame for frame in range(len(whole)) if frame not in lost]
    stand_ins = [max((i for i in intact if i <= f), default=intact[0]) for f in range(len(whole))]
    reader = VideoReader(video(name), index=False, **settings)
    # Backwards, so that the frame read last is never the right stand-in.
    for frame in reversed(lost):
        assert np.array_equal(reader[frame], whole[stand_ins[frame]]), frame
    assert reader.stats.substituted == tuple(lost)
    assert np.array_equal(VideoReader(video(name), index=False, **settings)[:], whole[stand_ins])


@pytest.mark.parametrize("name", SEEN_AND_DECODED)
@pytest.mark.parametrize("on_error", [None, "repeat", "black"])
@pytest.mark.parametrize("fault_tol", [3, 0.035])
def test_fault_tol_limits_the_distinct_frames_substituted(name, on_error, fault_tol):
    lost = lost_frames(name)
    reader = VideoReader(video(name), index=False, fault_tol=fault_tol, on_error=on_error)
    reader.get_batch(lost[:3] * 2)
    reader[lost[0]]
    with pytest.raises(DECORDLimitReachedError, match=video(name).name):
        reader[lost[3]]
    assert reader.stats.substituted == tuple(lost[:3])


def test_on_error_raise_overrides_fault_tol():
    reader = VideoReader(video("zeroed_mp4"), index=False, fault_tol=100, on_error="raise")
    with pytest.raises(PydecodeError, match="damaged"):
        reader[:]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("picture", "slices"), [(21, [3]), (21, [1, 2, 3]), (15, [3]), (15, [1])])
def test_an_hevc_picture_that_lacks_slices_is_never_a_frame(picture, slices, threads):
    options = x265("slices=4", "ctu=32", "bframes=0", "keyint=10", "open-gop=0", "pools=1")
    data = encode(None, f"{options} -f hevc", (256, 256), 22)
    whole = [frame.tobytes() for frame in VideoReader(data)[:]]
    units = data.split(b"\0\0\1")
    starts = [at for at, unit in enumerate(units) if len(unit) > 2 and unit[0] >> 1 < 32]
    assert len(starts) == 4 * 22
    gone = [starts[4 * picture + number] for number in slices]
    cut = b"\0\0\1".join(unit for at, unit in enumerate(units) if at not in gone)
    reader = VideoReader(cut, num_threads=threads)
    wanted = [*whole[:15], *[None] * 5, *whole[20:]] if picture == 15 else whole[:21]
    assert read_or_none(reader, range(len(reader))[::-1]) == wanted


def test_the_cost_of_damage_does_not_grow_with_the_video(tmp_path):
    path = tmp_path / "long.mp4"
    ffmpeg(f"-stream_loop 299 -i {quote(video('h264_flipped'))} -c copy", path)
    reader, lost = (
        VideoReader(path, scan="full", on_error="repeat"),
        lost_frames("h264_flipped")[-1],
    )
    reader[[lost, 100 + lost]]
    tracemalloc.start()
    try:
        reader.get_batch([200 + lost], format=FrameFormat(size=8, converter="swscale"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reader.stats.substituted == (lost, 100 + lost, 200 + lost)
    # Any pass over the table would take a byte for each frame.
    assert peak < len(reader)
