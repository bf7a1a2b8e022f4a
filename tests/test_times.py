"""Rates and times follow the frames, whatever the header says."""

from fractions import Fraction

import numpy as np
import pytest

from pydecode import VideoReader
from tests.corpus import encode, ffmpeg, quote, video, x264
from tests.corpus.mp4 import replace_box
from tests.corpus.mp4_writer import table

DEFAULT_DURATION = b"\x23\xe3\x83\x84"


@pytest.mark.parametrize("container", ["mp4", "mkv", "ts", "flv", "avi"])
@pytest.mark.parametrize("rate", ["30000/1001", "24", "60"])
def test_a_header_that_agrees_gives_its_exact_rate(container, rate, tmp_path):
    path = tmp_path / f"a.{container}"
    ffmpeg(f"-f lavfi -i testsrc2=s=64x48:r={rate} -frames:v 47 {x264()}", path)
    reader, error = VideoReader(path), 1e-4 if container == "flv" else 0
    assert reader.get_avg_fps() == reader.metadata.fps
    assert reader.metadata.fps == pytest.approx(float(Fraction(rate)), rel=error, abs=0)


@pytest.mark.parametrize("milliseconds", [1, 20, 100])
def test_a_wrong_rate_in_the_header_is_ignored(milliseconds, tmp_path):
    encode(tmp_path / "a.mkv", x264())
    data = bytearray((tmp_path / "a.mkv").read_bytes())
    at = data.index(DEFAULT_DURATION) + 4
    data[at : at + 4] = (milliseconds * 10**6).to_bytes(4)
    metadata = VideoReader(data).metadata
    assert (metadata.fps, metadata.duration) == pytest.approx((25, 4))


@pytest.mark.parametrize("container", ["mp4", "mkv", "ts", "flv"])
def test_a_camera_that_drops_frames_has_its_true_average(container, tmp_path):
    path = tmp_path / f"a.{container}"
    kept = "'select=lt(n\\,20)+not(mod(n\\,3))'"
    encode(path, f"-vf {kept} -fps_mode passthrough {x264('bframes=0')}")
    reader = VideoReader(path)
    assert reader.get_avg_fps() == pytest.approx(47 / 4, rel=0.03)


def test_times_after_an_edit_that_ends_inside_a_frame(tmp_path):
    path = tmp_path / "a.mp4"
    encode(path, f"{x264('bframes=0', 'keyint=50')} -video_track_timescale 1000")
    edits = [(1010, 0, 1 << 16), (1000, 2000, 1 << 16)]
    replace_box(path, "moov/trak/edts/elst", table("elst", edits))
    wanted = np.append(np.arange(26) / 25, 1.01 + np.arange(25) / 25)
    assert VideoReader(path).frame_index.times == pytest.approx(wanted)


@pytest.mark.parametrize("container", ["mp4", "mkv", "flv"])
def test_start_time_is_the_containers_time_of_frame_0(container, tmp_path):
    path = tmp_path / f"a.{container}"
    ffmpeg(f"-i {quote(video('h264_plain'))} -c copy -output_ts_offset 1.5", path)
    reader = VideoReader(path)
    assert (reader.metadata.start_time, reader.frame_index.times[0]) == (1.5, 0)
