"""The frames are right even where the driver is not as pydecode assumes."""

import itertools
import os
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from bench.gpu.kit import Trust
from pydecode import Clip, FrameFormat, LimitError, Limits, VideoReader, gpu, read_clips
from pydecode._devices.cuda.gpu import get_gpu
from pydecode._devices.cuda.verdicts import MAX_TRIES, Verdicts
from pydecode._read import trial
from pydecode.cli.main import main
from pydecode.index import cache
from tests.corpus import AV1, VP9, encode, packets, video, x264
from tests.gpu.suite.helpers import allowing_fallback, counting, open_gpu, path_of
from tests.helpers import run_python

DECODE, LAUNCH = "cuvidDecodePicture", "cuLaunchKernel"
OURS = FrameFormat(converter="pydecode")
PLAIN, FRAMES = "h264_bpyramid", [3, 30, 31, 77]


@pytest.fixture(autouse=True)
def unchecked(trust, driver, tmp_path, monkeypatch):
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(get_gpu(0), "verdicts", Verdicts("Hopper", b""))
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
    decoder, [warning] = read(grainy)
    assert decoder.endswith("cpu")
    assert "only libavcodec adds the stream's film grain" in warning
    assert read(plain) == ("nvdec", [])


def test_av1_with_film_grain_has_a_check_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("PYDECODE_NVDEC_CODECS", "av1")
    monkeypatch.setattr(get_gpu(1), "verdicts", verdicts := Verdicts("Ada", b""))
    encode(tmp_path / "grainy.mp4", f"{AV1}:film-grain=10", count=10)
    for source, has_grain in (("av1_short_gop", False), (tmp_path / "grainy.mp4", True)):
        open_gpu(source, 1)[5]
        assert any("film grain" in str(each) for each in verdicts.known) == has_grain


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
    assert report.count("profile 100: the same bytes") <= 1


@pytest.fixture
def trials(monkeypatch):
    """The device of each decode that a check makes."""
    made, decode = [], trial._decode

    def noting(session, device, *arguments):
        made.append(type(device))
        return decode(session, device, *arguments)

    monkeypatch.setattr(trial, "_decode", noting)
    return made


def test_a_session_that_was_resized_long_ago_vouches_for_no_resize(driver):
    with mock.patch.object(get_gpu(0).verdicts, "known", Trust()):
        open_gpu("unaligned_width")[0], open_gpu(PLAIN)[0]
    driver["stale after a resize"] = 1
    read(PLAIN, [0, 5])
    read("unaligned_width", [0, 5])
    read(PLAIN, [0, 5])


@pytest.mark.parametrize("name", ["mp4_edit_list", "mp4_empty_edit", "cut_h264", "cut_hevc"])
def test_a_video_that_hides_its_first_pictures_is_checked(name, any_size):
    assert read(name, [0, 1]) == ("nvdec", [])


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_very_short_video_is_checked(count, is_wrong, driver, tmp_path):
    encode(tmp_path / "short.mp4", x264(), count=count)
    driver["shifted planes"] = is_wrong
    assert read(tmp_path / "short.mp4", [count - 1])[0] == ("cpu" if is_wrong else "nvdec")


@pytest.mark.parametrize("black", [30, 100], ids=["at first", "throughout"])
def test_black_frames_vouch_for_nothing(black, driver, tmp_path):
    driver["stretched pictures"] = 1
    encode(path := tmp_path / "dark.webm", f"-vf fade=in:{black}:1 {VP9}", (191, 143))
    read(path, [0, 60])
    assert_distrusted("odd_size_420", "an odd size")


def test_a_check_of_a_later_part_does_not_vouch_for_the_first(driver, tmp_path):
    sizes = (191, 143), (192, 144)
    first, second = (encode(None, f"{VP9} -f ivf", size, 12) for size in sizes)
    (path := tmp_path / "two.ivf").write_bytes(first + second[32:])
    driver["stretched pictures"] = 1
    with allowing_fallback():
        reader = open_gpu(path, format=OURS)
        for frame in (12, 0):
            get_gpu(0).trim()
            assert np.array_equal(reader[frame], on_cpu(path, frame))


def test_damage_where_a_read_begins_costs_no_use_of_the_gpu(tmp_path):
    encode(path := tmp_path / "damaged.mp4", x264())
    data, packet = bytearray(path.read_bytes()), packets(path)[1]
    middle = int(packet["pos"]) + int(packet["size"]) // 4
    data[middle : middle + int(packet["size"]) // 2] = b"\xff" * (int(packet["size"]) // 2)
    path.write_bytes(data)
    assert read(path, [0, 60]) == ("nvdec", [])


@pytest.mark.parametrize(
    "options", [x264("crop-rect=6,4,10,2"), f"-vf fade=in:100:1 {x264()}"], ids=["offset", "black"]
)
def test_checks_that_give_no_verdict_come_to_an_end(options, trials, tmp_path):
    encode(path := tmp_path / "video.mp4", options)
    for _ in range(MAX_TRIES + 1):
        trials.clear()
        assert read(path) == ("nvdec", [])
    assert not trials


def test_a_kind_that_fails_in_video_after_video_costs_no_more_sessions(driver):
    driver.fail("cuvidMapVideoFrame64", 999, times=10**6)
    with counting(driver, "cuvidCreateDecoder") as calls:
        for _ in range(MAX_TRIES + 2):
            decoder, [warning] = read(PLAIN)
    assert (decoder, calls["cuvidCreateDecoder"]) == ("cpu", MAX_TRIES)
    assert "could not map a picture" in warning


def test_a_status_that_only_mapping_moves_on_is_waited_for_once(driver):
    driver["stuck unless mapped"] = 1
    read(PLAIN)
    with counting(driver, "cuvidGetDecodeStatus") as calls:
        read(PLAIN)
    assert calls["cuvidGetDecodeStatus"] < 100


def test_an_open_reader_follows_what_another_has_found(driver):
    reader = open_gpu(PLAIN, format=OURS)
    reader[FRAMES]
    driver["stale after a resize"] = 1
    open_gpu("unaligned_width")[0]
    assert_distrusted(PLAIN, "h264")
    with pytest.warns(RuntimeWarning, match="other frames than the CPU"):
        assert np.array_equal(reader[[50, 99]], on_cpu(PLAIN, [50, 99]))


def test_a_fallback_that_is_an_error_is_not_lost_while_decoding_ahead(driver):
    frames = iter(open_gpu("h264_plain"))
    next(frames)
    driver["damage picture"] = 50
    with pytest.raises(RuntimeWarning, match="damaged picture"):
        list(frames)


def test_threads_that_start_together_share_one_check(trials):
    open_gpu(PLAIN, index=False)[FRAMES]
    alone, get_gpu(0).verdicts.known = len(trials), {}
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda reader: reader[FRAMES], [open_gpu(PLAIN) for _ in range(6)]))
    assert len(trials) == 2 * alone


def test_a_limit_ends_the_wait_for_another_readers_check(monkeypatch):
    began, may_end, decode = threading.Event(), threading.Event(), trial._decode

    def stalling(*arguments):
        began.set()
        assert may_end.wait(20)
        return decode(*arguments)

    monkeypatch.setattr(trial, "_decode", stalling)
    waiting = open_gpu(PLAIN, limits=Limits(seconds=0.3))
    with ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(open_gpu(PLAIN).get_batch, FRAMES)
        began.wait()
        with pytest.raises(LimitError):
            waiting[3]
        may_end.set()
        stalled.result()


@pytest.mark.parametrize("survived", range(4))
def test_an_interrupted_check_is_made_again(survived, driver, monkeypatch):
    driver["shifted planes"], calls, decode = 1, itertools.count(), trial._decode

    def interrupted(*arguments):
        if next(calls) == survived:
            raise KeyboardInterrupt
        return decode(*arguments)

    monkeypatch.setattr(trial, "_decode", interrupted)
    reader = open_gpu(PLAIN, format=OURS)
    with pytest.raises(KeyboardInterrupt):
        reader[FRAMES]
    with pytest.warns(RuntimeWarning, match="other frames than the CPU"):
        assert np.array_equal(reader[FRAMES], on_cpu(PLAIN))


@pytest.mark.parametrize("fault", ["wrong kernel", "shifted planes"])
@pytest.mark.parametrize(
    "fields",
    [
        {"size": (60, 40), "fit": "pad"},
        {"max_pixels": 2000},
        {"channels": "rgba", "converter": "pydecode"},
        {"size": (40, 90), "fit": "pad", "channels": "rgba", "layout": "CHW", "dtype": "float32"},
    ],
)
def test_frames_with_bars_or_alpha_are_right_too(fields, fault, driver):
    driver[fault] = 1
    assert read(PLAIN, format=FrameFormat(**fields))[0] == "cpu"
