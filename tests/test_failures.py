"""A failure of the machine gives an error or the exact frames, and is never taken for damage."""

import sys

import pytest

from pydecode import OpenError, OutOfMemoryError, PydecodeError, VideoReader
from tests.corpus import encode, video, x264
from tests.failures import ERRORS, FAILURES, Failing, check_failing_opens, check_failing_reads
from tests.helpers import run_python, truth

CONTAINERS = ["h264_bpyramid", "ts_h264", "mkv_piped", "avi_mpeg4_bframes", "raw_hevc"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_failure_at_any_point_of_a_read(name, failure):
    errors = check_failing_reads(name, failure, truth(name))
    assert errors or failure not in ERRORS


@pytest.mark.parametrize("failure", [*ERRORS, "truncation"])
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_failure_at_any_point_of_an_open(name, failure, tmp_path, monkeypatch):
    check_failing_opens(name, failure, truth(name), tmp_path, monkeypatch)


def test_a_slot_that_no_lane_wrote_raises(monkeypatch):
    for step in ("_Decoding.decode", "recover"):
        monkeypatch.setattr(f"pydecode._read.execute.{step}", lambda *arguments: None)
    with pytest.raises(PydecodeError, match="frame 7 was not written"):
        VideoReader(video("h264_plain"), on_error="black")[7]


@on_linux
@pytest.mark.parametrize(("name", "options"), [("a.ts", x264()), ("a.wmv", "-c:v wmv2")])
def test_a_lack_of_memory_is_never_stored(name, options, tmp_path):
    encode(tmp_path / name, f"-vf scale=1920:1080 {options} -g 4", count=8)
    program = """
        import os, resource, sys
        from pydecode import VideoReader

        def look(spare_bytes):
            if spare_bytes:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes,) * 2)
            try:
                reader = VideoReader(sys.argv[1], width=32, height=32, on_error="black")
                frames = reader[:]
            except MemoryError:
                return "short"
            return "whole" if len(frames) == 8 and not reader.stats.substituted else "wrong"

        for megabytes in range(2, 26, 3):
            os.environ["PYDECODE_CACHE_DIR"] = f"{sys.argv[1]}.{megabytes}"
            for spare in (megabytes << 20, 0):
                if not os.fork():
                    print(look(spare), flush=True)
                    os._exit(0)
                os.wait()
    """
    outcomes = run_python(program, tmp_path / name).split()
    assert "short" in outcomes[::2]
    assert "wrong" not in outcomes
    assert outcomes[1::2] == ["whole"] * 8


SHARING = """
    import ctypes, sys
    from pydecode import PydecodeError, VideoReader

    mapped = next(line for line in open("/proc/self/maps") if "libavutil" in line)
    avutil, heard = ctypes.CDLL(mapped.split()[-1]), []
    kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
    other_log = kind(lambda sender, level, text, arguments: heard.append(text))

    def lost(reader):
        frames = []
        for i in range(2, len(reader)):
            try:
                reader[i]
            except PydecodeError:
                frames.append(i)
        return frames
"""


@on_linux
@pytest.mark.parametrize("name", ["h264_flipped", "mjpeg_flipped"])
def test_damage_is_seen_after_another_library_takes_the_log(name):
    program = """
    alone = lost(VideoReader(sys.argv[1], index=False, num_threads=1))
    reader = VideoReader(sys.argv[1], index=False, num_threads=1)
    reader[0], reader[1]
    avutil.av_log_set_callback(other_log)
    assert alone and lost(reader) == alone
    assert heard == [b"%s"]
    """
    run_python(SHARING + program, video(name))


@on_linux
def test_ffmpegs_level_and_cpu_flags_are_left_alone():
    program = """
    import pydecode
    level, flags = avutil.av_log_get_level(), avutil.av_get_cpu_flags()
    pydecode.logging.set_level(pydecode.logging.PANIC)
    VideoReader(sys.argv[1], width=50, height=40)[[3, 60]]
    assert flags == avutil.av_get_cpu_flags()
    avutil.av_force_cpu_flags(-1)  # They are detected again.
    print(level, avutil.av_log_get_level(), flags == avutil.av_get_cpu_flags())
    """
    assert run_python(SHARING + program, video("h264_plain")).split() == ["32", "32", "True"]


def test_a_lack_of_memory_in_a_read_is_no_open_error():
    file = Failing("h264_plain", "memory")
    reader = file.open(index=False)
    file.fail_at(1)
    with pytest.raises(OutOfMemoryError, match="bytes: out of memory") as caught:
        reader[3]
    assert not isinstance(caught.value, OpenError)
    file.fail_at(1)
    with pytest.raises(OutOfMemoryError) as caught:
        file.open(index=False)
    assert isinstance(caught.value, OpenError)
