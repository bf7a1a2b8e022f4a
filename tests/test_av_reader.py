import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pydecode import AVReader, DECORDError, FrameFormat, TimeError, VideoReader
from tests.corpus import ffmpeg, quote, read_counter, video
from tests.helpers import numbers
from tests.sound import lag, sweeps, write_audio

RATE = 48000
PER_FRAME = RATE // 25
PLAYED = sweeps(4, RATE, 1)


def film(path, options, source="h264_bpyramid", audio_delay=0, video_delay=0, played=PLAYED):
    inputs = f"-itsoffset {video_delay} -i {quote(video(source))} -c:v copy {options}"
    # FFmpeg 9 ignores -itsoffset on raw audio from a pipe.
    return write_audio(path, played, RATE, f"{inputs} -af asetpts=PTS+{audio_delay}/TB")


def heard(reader, frames):
    return np.concatenate(reader.get_batch(frames)[0], axis=1)[0]


@pytest.mark.parametrize(
    ("name", "options", "source"),
    [
        ("a.mp4", "-c:a aac -aac_coder fast", "h264_bpyramid"),
        ("a.ts", "-c:a mp2", "h264_bpyramid"),
        ("a.mpg", "-c:a mp2", "mpeg2_open_gop"),
        ("a.webm", "-c:a libvorbis", "vp9_altref"),
        ("a.mkv", "-c:a flac -output_ts_offset 7", "h264_bpyramid"),
    ],
)
def test_audio_lines_up_with_the_frames(tmp_path, name, options, source):
    reader = AVReader(film(tmp_path / name, options, source), sample_rate=RATE)
    assert lag(heard(reader, range(50, 58)), PLAYED[0, 50 * PER_FRAME :]) == 0


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
@pytest.mark.parametrize(("audio_delay", "video_delay"), [(0.3, 0), (0, 0.2)])
def test_a_stream_that_starts_late(tmp_path, name, audio_delay, video_delay):
    path = film(tmp_path / name, "-c:a pcm_f32le", "mjpeg", audio_delay, video_delay)
    expected = np.pad(PLAYED[0], RATE)[round((1 + video_delay - audio_delay) * RATE) :]
    assert_array_equal(heard(AVReader(path, sample_rate=RATE), range(100)), expected[: 4 * RATE])


@pytest.mark.parametrize("rate", [RATE, 16000])
def test_an_edit_list_trims_both_streams_alike(tmp_path, rate):
    whole = film(tmp_path / "whole.mp4", "-c:a aac -aac_coder fast")
    ffmpeg(f"-ss 1.4 -i {quote(whole)} -c copy", tmp_path / "cut.mp4")
    reader = AVReader(tmp_path / "cut.mp4", sample_rate=rate)
    assert read_counter(reader[0][1]) == 35
    assert lag(heard(reader, range(20)), sweeps(4, rate, 1)[0, 35 * rate // 25 :]) == 0


def test_frames_share_out_the_samples_exactly(tmp_path):
    reader = AVReader(film(tmp_path / "a.mkv", "-c:a flac"), sample_rate=11111, mono=False)
    sounds, frames = reader[:]
    assert len(reader) == len(sounds) == len(frames) == 100
    assert {sound.shape for sound in sounds} == {(1, 444), (1, 445)}
    track = reader._AVReader__audio_reader[:]
    assert_array_equal(np.concatenate(sounds, axis=1), track)
    sound, frame = reader[-2]
    assert_array_equal(sound, sounds[98])
    assert read_counter(frame) == 98
    picked, batch = reader.get_batch([70, 2, 70])
    assert [read_counter(frame) for frame in batch] == [70, 2, 70]
    assert_array_equal(np.hstack(picked), np.hstack([sounds[70], sounds[2], sounds[70]]))
    assert [read_counter(frame) for _, frame in reader] == list(range(100))


def test_file_object_options_and_close(tmp_path):
    data = film(tmp_path / "a.mkv", "-c:a flac").read_bytes()
    with io.BytesIO(data) as file:
        reader = AVReader(uri=file, width=32, height=24, format=FrameFormat(layout="CHW"))
    with reader:
        assert isinstance(reader._AVReader__video_reader, VideoReader)
        assert [part.shape for part in reader[3]] == [(1, 1764), (3, 24, 32)]
        with pytest.raises(IndexError):
            reader[100]
    with pytest.raises(ValueError, match="closed"):
        reader[3]


def test_both_streams_are_required():
    with pytest.raises(DECORDError, match="Can't find audio stream"):
        AVReader(video("h264_plain"))
    with pytest.raises(DECORDError, match="cannot find video stream"):
        AVReader(video("audio_only"))


def test_frames_and_their_sound_by_time(tmp_path):
    path = film(tmp_path / "a.mov", "-c:a pcm_f32le")
    reader = AVReader(path, sample_rate=RATE)
    assert reader.metadata == VideoReader(path).metadata

    def assert_heard(sounds, spans):
        assert len(sounds) == len(spans)
        for sound, (first, stop) in zip(sounds, spans, strict=True):
            assert_array_equal(sound, PLAYED[:, first * PER_FRAME : stop * PER_FRAME])

    sounds, frames = reader.get_frames_played_at([3.99, 1.01], format=FrameFormat(size=(72, 96)))
    assert (numbers(frames.data), frames.data.shape[1:3]) == ([99, 25], (72, 96))
    assert_heard(sounds, [(99, 100), (25, 26)])
    for arguments, spans in [
        ({"start": 1, "end": 1.1}, [(25, 26), (26, 27), (27, 28)]),
        ({"fps": 1, "start": 1, "end": 2.6}, [(25, 50), (50, 65)]),
        ({"every": 3, "end": 99}, [(0, 75), (75, 100)]),
        ({"count": 2}, [(0, 99), (99, 100)]),
        ({"fps": 50, "end": 0.08}, [(0, 0), (0, 1), (1, 1), (1, 2)]),
        ({"count": 1, "start": 1.01, "end": 1.02}, [(25, 26)]),
        ({"start": 1, "end": 1}, []),
    ]:
        sounds, frames = reader.sample(**arguments)
        assert numbers(frames.data) == frames.indices.tolist() == [first for first, _ in spans]
        assert_heard(sounds, spans)
    with pytest.raises(TimeError):
        reader.get_frames_played_at([4])
