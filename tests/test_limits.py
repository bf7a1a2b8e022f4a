"""Past a limit comes a quick, clear refusal, even under a memory cap."""

import shutil
import struct
import sys

import pytest

from pydecode import PydecodeError, VideoReader
from pydecode.index.build import scanning
from pydecode.index.quick import samples
from tests.corpus import ffmpeg, video
from tests.corpus.mp4 import patch_box
from tests.helpers import run_python

CAPPED = """
    import os, resource, sys
    from pydecode import PydecodeError, VideoReader
    used = int(open("/proc/self/statm").read().split()[0]) * 4096
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
    try:
        reader = VideoReader(sys.argv[1], num_threads=1, index=False)
        reader[:]
    except MemoryError as error:
        print(error, reader[-1].shape)
    except PydecodeError as error:
        print(error)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")


@linux
def test_a_whole_film_is_refused_with_advice(long_video):
    message = run_python(CAPPED, long_video)
    assert "90,000 frames of" in message
    assert "hour.mp4 need 7.0 GiB" in message
    assert "iter_batches" in message
    assert message.endswith("(144, 192, 3)\n")


def test_a_batch_larger_than_the_machine_is_refused_before_it_is_promised(long_video):
    reader = VideoReader(long_video, width=8000, height=8000)
    with pytest.raises(MemoryError, match="iter_batches"):
        reader[:]


@linux
def test_a_header_that_claims_a_giant_picture_is_refused(tmp_path):
    path = tmp_path / "giant.y4m"
    path.write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(1000))
    assert "giant.y4m: its 16000x16000 pictures pass the limit" in run_python(CAPPED, path)


@linux
def test_a_bitstream_that_claims_a_giant_picture_is_refused(tmp_path):
    data = video("vp8_altref").read_bytes()
    start = b"\x9d\x01\x2a"
    path = tmp_path / "giant.webm"
    path.write_bytes(data.replace(start + struct.pack("<HH", 192, 144), start + b"\x80\x3e" * 2))
    message = run_python(CAPPED, path)
    assert "giant.webm" in message
    assert "16000x16000" in message


def test_8k_is_within_the_limits(tmp_path):
    ffmpeg("-f lavfi -i color=red:8192x4320 -frames:v 1 -c:v mjpeg", tmp_path / "8k.avi")
    frame = VideoReader(tmp_path / "8k.avi")[0]
    assert frame.shape == (4320, 8192, 3)
    assert frame[-1, -1, 0] > 240


def test_too_many_packets_are_refused(long_video, monkeypatch):
    assert scanning.MAX_PACKETS > 24 * 3600 * 60
    for module in (scanning, samples):
        monkeypatch.setattr(module, "MAX_PACKETS", 5000)
    with pytest.raises(PydecodeError, match=r"hour\.mp4.*more packets than the limit of 5,000"):
        VideoReader(long_video, index=False, scan="quick")


def test_a_table_of_absurd_size_is_an_open_error(tmp_path):
    path = shutil.copy(video("h264_plain"), tmp_path / "absurd.mp4")
    patch_box(path, "moov/trak/mdia/minf/stbl/stsz", 12, struct.pack(">II", 1, 2**31 - 1))
    patch_box(path, "moov/trak/mdia/minf/stbl/stco", 12, struct.pack(">I", 2**28))
    with pytest.raises(PydecodeError, match=r"absurd\.mp4"):
        VideoReader(path)
