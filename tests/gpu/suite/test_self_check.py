"""The frames are right even where the driver is not as pydecode assumes."""

import os
import re
import warnings

import numpy as np
import pytest

from pydecode import Clip, FrameFormat, VideoReader, gpu, read_clips
from pydecode._devices.cuda.gpu import get_gpu
from pydecode.cli.main import main
from pydecode.index import cache
from tests.corpus import encode, video, x264
from tests.gpu.suite.helpers import counting, open_gpu, path_of
from tests.helpers import run_python

DECODE, LAUNCH = "cuvidDecodePicture", "cuLaunchKernel"
OURS = FrameFormat(converter="pydecode")
PLAIN, FRAMES = "h264_bpyramid", [3, 30, 31, 77]


@pytest.fixture(autouse=True)
def unchecked(trust, driver, tmp_path, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))
    get_gpu(0).verdicts.known = {}
    yield
    get_gpu(0).kernel_problem = ""


def on_cpu(source, frames=FRAMES, format=OURS):
    return VideoReader(path_of(source), format=format)[frames]


def read(source, frames=FRAMES, format=OURS):
    """Check the frames. Return the decoder's name, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        reader = open_gpu(source, format=format)
        for _ in range(2):
            result = reader[frames]
            assert result.__cuda_array_interface__["shape"][0] == len(frames)
            assert np.array_equal(result.asnumpy(), on_cpu(source, frames, format))
    return reader.stats.decoder, [str(each.message) for each in caught]


def assert_distrusted(source, cause, frames=FRAMES):
    decoder, [warning] = read(source, frames)
    assert decoder.endswith("cpu")
    assert re.search(f"other frames than the CPU in a check of .*{cause}.*doctor", warning)


@pytest.mark.parametrize("name", [PLAIN, "hevc_open_gop", "vp9_altref", "vp8_altref"])
def test_a_sound_gpu_is_checked_once(name, driver):
    with counting(driver, DECODE) as first:
        assert read(name) == ("nvdec", [])
    with counting(driver, DECODE) as second:
        assert read(name) == ("nvdec", [])
    assert 0 < first[DECODE] - second[DECODE] <= 32


@pytest.mark.parametrize("name", [PLAIN, "hevc_10bit", "vp9_altref"])
def test_shifted_planes(name, driver):
    driver["shifted planes"] = 1
    assert_distrusted(name, "4:2:0")


def test_a_stretched_picture_costs_only_streams_of_an_odd_size(driver):
    driver["stretched pictures"] = 1
    assert read("vp9_altref") == ("nvdec", [])
    assert_distrusted("odd_size_420", "an odd size")
    assert read("vp9_altref") == ("nvdec", [])


def test_a_stale_surface_after_a_skip(driver):
    driver["stale after a skip"] = 1
    # Nothing is skipped on the way to these.
    read(PLAIN, [0, 1])
    assert_distrusted(PLAIN, "h264", [19, 42, 67])


def test_a_stale_surface_after_a_resize(driver):
    driver["stale after a resize"] = 1
    assert read("unaligned_width", [0]) == ("nvdec", [])
    with counting(driver, "cuvidReconfigureDecoder") as calls:
        assert_distrusted(PLAIN, "h264", [0, 5])
    assert calls["cuvidReconfigureDecoder"]


@pytest.mark.parametrize("fault", ["shifted planes", "stale after a skip", "stale after a resize"])
@pytest.mark.filterwarnings("ignore:pydecode decode")
def test_clips_and_loops_are_right_too(fault, driver):
    driver[fault], small = 1, FrameFormat(size=40)
    names = PLAIN, "unaligned_width", "h264_open_gop", "hevc_open_gop"
    batch = read_clips([Clip(video(name), [0, 19, 42]) for name in names], gpu(0), format=small)
    assert np.array_equal(batch, [on_cpu(name, [0, 19, 42], small) for name in names])
    get_gpu(0).verdicts.known.clear()
    for name in names[:2]:
        reader = open_gpu(name, format=small, index=False)
        frames = [reader[n].asnumpy() for n in range(0, len(reader), 3)]
        assert np.array_equal(frames, on_cpu(name, slice(None, None, 3), small))


def test_a_status_that_only_mapping_moves_on_costs_nothing(driver):
    driver["stuck unless mapped"] = 1
    assert read(PLAIN) == ("nvdec", [])


def test_a_status_call_that_fails_costs_nothing(driver):
    driver.fail("cuvidGetDecodeStatus", 999, times=10**6)
    assert read(PLAIN) == ("nvdec", [])


@pytest.mark.slow
def test_a_status_that_is_stuck_for_good_moves_the_stream(driver):
    driver["stuck engines"] = 1
    with counting(driver, "decoders waited for") as calls:
        decoder, [warning] = read(PLAIN)
    assert (decoder, calls["decoders waited for"]) == ("cpu", 1)
    assert "did not finish a picture" in warning


@pytest.mark.parametrize("name", [PLAIN, "mpeg4_bframes"])
def test_a_wrong_kernel_gives_way_to_the_cpus_converter(name, driver):
    driver["wrong kernel"] = 1
    halves = FrameFormat(size=50, dtype="float16", layout="CHW", mean=0.5, std=0.2)
    _, found = read(name, format=halves)
    assert len(found) == 1
    assert name != PLAIN or "converts on the CPU, and uploads: the kernel gave other" in found[0]
    with counting(driver, LAUNCH) as calls:
        assert read("hevc_10bit")[0] == "cpu"
    assert not calls[LAUNCH]


@pytest.mark.parametrize("units", [rb"\x65\x41\x01", rb"\x01"], ids=["all", "some B-frames"])
def test_film_grain_that_only_libavcodec_adds(units, tmp_path):
    def golomb(number):
        return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)

    # Luma alone has grain, at every level, with a strength and two cut-off frequencies.
    bits = f"000000{2:04b}100{0:08b}{2:03b}{0:08b}{255:08b}"
    bits += "".join(golomb(2 * value - 1) for value in (200, 8, 8)) + golomb(1) + "1"
    bits += "0" * (-len(bits) % 8)
    payload = int(bits, 2).to_bytes(len(bits) // 8, "big")
    message = b"\0\0\1\x06\x13" + bytes([len(payload)]) + payload + b"\x80"
    plain, grainy = tmp_path / "plain.h264", tmp_path / "grainy.h264"
    plain.write_bytes(encode(None, f"{x264()} -f h264", count=80))
    slices = re.compile(rb"\x00\x00\x01[%b]" % units)
    grainy.write_bytes(slices.sub(lambda found: message + found[0], plain.read_bytes()))
    assert not np.array_equal(on_cpu(plain), on_cpu(grainy))
    assert read(plain) == ("nvdec", [])
    assert_distrusted(grainy, "film grain")
    assert read(plain) == ("nvdec", [])


WORKER = """
    import sys, warnings
    from tests.gpu.standin import Control
    from pydecode import VideoReader
    driver = Control()
    driver["shifted planes"] = int(sys.argv[2])
    warnings.simplefilter("ignore")
    reader = VideoReader(sys.argv[1], sys.argv[3])
    reader[0]
    print(reader.stats.decoder, driver["cuLaunchKernel"])
"""


@pytest.mark.slow
@pytest.mark.parametrize(("is_wrong", "decoder"), [(0, "nvdec"), (1, "cpu")])
def test_other_processes_take_the_verdict_for_the_same_model(is_wrong, decoder):
    def work(ctx):
        name, launches = run_python(WORKER, video(PLAIN), is_wrong, ctx, env=os.environ).split()
        assert name == decoder
        return int(launches)

    assert work("cuda:0") > 1 == work("cuda:0") < work("cuda:1")


def test_a_reader_without_a_stored_index_stores_no_verdict():
    open_gpu(PLAIN, index=False)[3]
    assert get_gpu(0).verdicts.known
    assert not cache.folder().exists()


def test_a_cache_of_no_size_stores_no_verdict(monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_SIZE", "0")
    assert read(PLAIN) == ("nvdec", [])
    assert not cache.verdicts()


def test_clearing_the_cache_forgets_the_verdicts(driver, capsys):
    driver["shifted planes"] = 1
    assert_distrusted(PLAIN, "h264")
    driver["shifted planes"] = 0
    (mine := cache.folder() / "gpu/mine").write_text("mine")
    assert main(["index", "--clear-cache"]) == 0
    assert " and 2 GPU verdicts from " in capsys.readouterr().out
    assert list(mine.parent.iterdir()) == [mine]
    get_gpu(0).verdicts.known.clear()
    assert read(PLAIN) == ("nvdec", [])


def test_a_spoiled_verdict_is_checked_again(driver):
    read(PLAIN)
    for path in (paths := list((cache.folder() / "gpu").iterdir())):
        path.write_bytes(b"ri")
    get_gpu(0).verdicts.known.clear()
    driver["shifted planes"] = 1
    assert paths
    assert_distrusted(PLAIN, "h264")


@pytest.mark.parametrize(
    ("fault", "code", "result"),
    [
        (None, 0, "NVDEC decodes it"),
        ("stale after a resize", 1, "The CPU decodes: NVDEC gave other frames"),
        ("wrong kernel", 1, "The CPU decodes and converts: the kernel gave other bytes"),
    ],
)
def test_doctor_checks_a_video_whatever_was_found_before(fault, code, result, driver, capsys):
    read(PLAIN)
    if fault:
        driver[fault] = 1
    assert main(["doctor", str(video(PLAIN))]) == code
    report = capsys.readouterr().out
    assert result in report
    assert ("WRONG" in report) == bool(code)
    assert PLAIN not in report
