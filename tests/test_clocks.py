"""The same packets give the same frames at the same times, whatever clock their container has."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pydecode import TimeError, VideoReader
from pydecode.cli.main import main
from pydecode.index.rounding import find_rounding
from tests.corpus import ffmpeg, quote, video, x264

RATES = ["30", "30000/1001", "24000/1001", "60000/1001", "240", "15/2"]
COUNT = 121
# The last is Matroska's milliseconds again, on a finer clock.
COPIES = {"a.mkv": "a.mp4", "a.flv": "a.mp4", "a.ts": "a.mp4", "again.mp4": "a.mkv"}


def write_copies(folder, source):
    ffmpeg(f"-f lavfi -i {source} -fps_mode passthrough {x264()}", folder / "a.mp4")
    for name, original in COPIES.items():
        ffmpeg(f"-i {quote(folder / original)} -c copy", folder / name)
    return folder


@pytest.fixture(scope="module", params=RATES)
def copies(request, tmp_path_factory):
    source = f"testsrc2=s=32x32:r={request.param},trim=end_frame={COUNT}"
    return float(Fraction(request.param)), write_copies(tmp_path_factory.mktemp("clocks"), source)


@pytest.mark.parametrize("name", COPIES)
def test_every_container_samples_alike(copies, name):
    rate, folder = copies
    exact, reader = VideoReader(folder / "a.mp4"), VideoReader(folder / name)
    assert reader.sample(fps=rate).indices.tolist() == list(range(COUNT))
    assert np.array_equal(reader.frame_index.times, exact.frame_index.times)
    assert reader.frame_index.durations == pytest.approx(exact.frame_index.durations)
    assert (reader.metadata.duration, reader.metadata.fps) == pytest.approx((COUNT / rate, rate))
    span = {"start": 10 / rate, "end": 41 / rate}
    for how in {"fps": rate / 2}, {"every": 0.1}, {"fps": 24}, {"count": COUNT}, {"count": 7}, span:
        assert np.array_equal(reader.sample(**how).indices, exact.sample(**how).indices), how
    times = np.arange(500) / 1000
    for read in VideoReader.get_frames_played_at, VideoReader.get_frames_nearest:
        assert np.array_equal(read(reader, times).indices, read(exact, times).indices)
    own = reader.get_frame_timestamp(range(COUNT))[:, 0]
    assert reader.get_frames_played_at(own).indices.tolist() == list(range(COUNT))


def test_the_command_line_samples_alike(copies, tmp_path):
    rate, folder = copies
    assert not main(["frames", str(folder / "a.mkv"), "--fps", repr(rate), "-o", str(tmp_path)])
    assert len(list(tmp_path.iterdir())) == COUNT


def test_the_datasets_clips_are_alike(copies, torch):
    from pydecode.data import ClipDataset, make_clip_sampler

    rate, folder = copies

    def clips(name):
        sampler = make_clip_sampler("uniform", 11 / rate)
        dataset = ClipDataset([(folder / name, {})], sampler, decode_audio=False, frame_info=True)
        return [dataset[at]["frame_indices"].tolist() for at in range(len(dataset))]

    assert clips("a.mkv") == clips("a.mp4")
    assert clips("a.mkv")[:10] == np.arange(110).reshape(10, 11).tolist()


def test_torchcodecs_face_keeps_the_stamps_but_steps_by_true_times(tmp_path, torch):
    from pydecode.torchcodec import VideoDecoder, clips_at_regular_timestamps

    decoder = VideoDecoder(write_copies(tmp_path, "testsrc2=s=32x32:r=30:d=2") / "a.mkv")
    assert decoder.get_frames_played_at([0.033, 2 / 30]).pts_seconds.tolist() == [0.033, 0.033]
    assert torch.equal(decoder.get_all_frames(fps=30).data, decoder[:])
    assert torch.equal(decoder.get_frames_played_in_range(0.033, 0.5, 30).data, decoder[1:15])
    clips = clips_at_regular_timestamps(
        decoder, seconds_between_clip_starts=0.5, num_frames_per_clip=15
    )
    assert torch.equal(clips.data.flatten(0, 1), decoder[:])


@pytest.mark.parametrize(
    "timing",
    [
        "select=not(eq(mod(n\\,7)\\,3))",
        "settb=1/90000,setpts=N*3000+750*max(N-30\\,0)+1234*gt(N\\,45)",
    ],
    ids=["dropped frames", "a changing rate"],
)
def test_an_uneven_video_has_each_frame_at_its_true_time(timing, tmp_path):
    write_copies(tmp_path, f"'testsrc2=s=32x32:r=30:d=2,{timing}' -enc_time_base 1/90000")
    times = VideoReader(tmp_path / "a.mp4").frame_index.times
    assert len(set(np.diff(times).round(4))) > 1
    for name in COPIES:
        found = VideoReader(tmp_path / name).get_frames_played_at(times).indices
        assert found.tolist() == list(range(len(times))), name


@given(
    st.sampled_from([Fraction(rate) for rate in RATES[:-1]]),
    st.sampled_from([Fraction(1, 1000), Fraction(1, 600), Fraction(1, 90_000)]),
    st.fractions(0, 1),
    st.integers(300, 2000),
)
def test_a_rate_is_found_without_a_header_at_any_phase(rate, tick, phase, count):
    stamps = np.array([int(number / rate / tick + phase) for number in range(count)])
    start = stamps - stamps[0]
    times = find_rounding(start, tick, []).restore(start * float(tick))
    assert times == pytest.approx(np.arange(count) / float(rate), abs=1e-9)


def test_a_raw_stream_without_a_rate_has_25_frames_a_second_to_its_end():
    reader = VideoReader(video("raw_without_rate"), index=False)
    assert reader.frame_index.times == pytest.approx(np.arange(100) / 25)
    assert (reader.metadata.fps, reader.metadata.duration) == pytest.approx((25, 4))


def test_so_many_frames_at_a_rate():
    reader = VideoReader(video("h264_plain"))
    assert reader.sample(fps=5, count=4, start=1).indices.tolist() == [25, 30, 35, 40]
    assert reader.sample(every=1, count=4).indices.tolist() == [0, 25, 50, 75]
    assert [len(batch) for batch in reader.iter_batches(3, fps=5, count=4)] == [3, 1]
    with pytest.raises(TimeError, match=r"h264_plain\.mp4 has 4 frames at that rate; not 5"):
        reader.sample(fps=1, count=5)
    with pytest.raises(TimeError, match="has 2 frames"):
        reader.sample(fps=1, count=3, end=2)
