"""What NVDEC cannot do, or gets wrong, is decoded on the CPU, and never in silence."""

import warnings
from pathlib import Path

import numpy as np
import pytest

from bench.gpu.kit import limited_to
from pydecode import FrameFormat, PydecodeError, VideoReader
from tests.corpus import encode, video, x265
from tests.gpu.suite.helpers import (
    allowing_fallback,
    assert_frames,
    counting,
    distance,
    expected,
    open_gpu,
    open_without_nvdec,
)
from tests.helpers import write_depth

FRAMES = [3, 30, 31, 77]


def read_with_one_warning(source, reason, decoder):
    with pytest.warns(RuntimeWarning, match=reason) as caught:  # noqa: PT031
        reader = open_gpu(source)
        first, second = reader[FRAMES], reader[FRAMES[::-1]]
    assert [Path(warning.filename).parent for warning in caught] == [Path(__file__).parent]
    assert reader.stats.decoder == decoder
    assert_frames(first, source, FRAMES)
    assert_frames(second, source, FRAMES[::-1])
    return reader


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("mpeg4_bframes", "does not use NVDEC for mpeg4"),
        ("h264_422", "pixel format yuv422p"),
        ("concat_colour", "H.264 profile 244"),
        ("av1_short_gop", "PYDECODE_NVDEC_CODECS"),
    ],
)
def test_streams_that_belong_on_the_cpu(name, reason):
    reader = read_with_one_warning(name, reason, "cpu")
    assert distance(reader[FRAMES], VideoReader(video(name))[FRAMES]) < 2.5


def test_streams_that_this_gpu_cannot_take(driver, tmp_path):
    encode(tmp_path / "small.mp4", x265(), (96, 64))
    with counting(driver, "cuvidCreateVideoParser") as calls:
        read_with_one_warning("h264_10bit", "Hopper cannot decode 10-bit 4:2:0 h264", "cpu")
        read_with_one_warning(tmp_path / "small.mp4", "only from 144x144", "cpu")
    assert calls["cuvidCreateVideoParser"] == 0


def test_a_dataset_of_such_files_gets_one_warning():
    # Made first: whatever touches the warning filters makes Python forget what it has shown.
    paths = [video(name) for name in ("mpeg4_bframes", "avi_xvid_packed")]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for path in paths:
            open_gpu(path, index=False)
    assert len(caught) == 1


def test_a_misspelt_codec_is_refused(monkeypatch):
    monkeypatch.setenv("PYDECODE_NVDEC_CODECS", "h264,h265")
    with pytest.raises(ValueError, match=r"PYDECODE_NVDEC_CODECS may name .* not h265"):
        open_gpu("h264_plain")


def test_an_obstacle_that_only_the_parser_finds_moves_the_reader_for_good(driver):
    driver["interlaced sequences"] = 1
    reader = read_with_one_warning("hevc_open_gop", "interlaced", "cpu")
    assert_frames(reader[60], "hevc_open_gop", 60)
    assert reader.stats.recoveries == 0
    assert driver["live parsers"] == 0


def test_a_stream_that_shrinks_below_nvdecs_minimum(tmp_path):
    path = tmp_path / "shrinks.hevc"
    parts = [encode(None, f"{x265()} -f hevc", size, 40) for size in ((192, 144), (96, 72))]
    path.write_bytes(b"".join(parts))
    # With more, the second part's lane may find the obstacle before the first has begun.
    with limited_to(1):
        read_with_one_warning(path, "only from", "nvdec+cpu")


@pytest.mark.parametrize("name", ["paff_pairs", "paff_ts", "paff_mixed"])
def test_field_pictures_never_reach_nvdec(name, any_size):
    with pytest.warns(RuntimeWarning, match="fields as pictures of their own"):
        frames = (reader := open_gpu(name))[:]
    assert_frames(frames, name, slice(None))
    assert reader.stats.recoveries == 0


def test_a_decoder_that_cannot_be_created(driver):
    driver.fail("cuvidCreateDecoder", 801, times=99)
    read_with_one_warning("h264_bpyramid", "cannot create an NVDEC decoder", "cpu")


@pytest.mark.parametrize(
    ("name", "setting", "value", "reason"),
    [
        ("vp9_altref", "drop picture", 3, "did not find every picture"),
        ("vp8_altref", "drop picture", 2, "did not find every picture"),
        ("h264_bpyramid", "drop picture", 2, "did not find one picture"),
        # The first picture is wanted by nobody, and only spoils the others.
        ("hevc_open_gop", "damage picture", 1, "damaged picture"),
    ],
)
def test_a_run_that_nvdec_gets_wrong_is_done_again(name, setting, value, reason, driver):
    driver[setting] = value
    message = f"{video(name).name} again on the CPU: .*{reason}"
    assert read_with_one_warning(name, message, "nvdec+cpu").stats.recoveries > 0


def test_a_failure_that_repeats_moves_the_stream(driver):
    driver["ignore picture ends"] = 1
    reader = read_with_one_warning("h264_bpyramid", "one picture .*, more than once", "cpu")
    with counting(driver, "cuvidCreateVideoParser") as calls:
        assert_frames(reader[::9], "h264_bpyramid", slice(None, None, 9))
    assert not any(calls.values())


@pytest.mark.parametrize("victim", range(1, 20, 3))
@pytest.mark.parametrize("setting", ["lowest surface", "slow engines"])
def test_damage_is_seen_though_its_surface_is_reused_before_it_is_decoded(victim, setting, driver):
    expected("h264_plain")
    driver["damage picture"], driver[setting] = victim, 1
    with pytest.warns(RuntimeWarning, match="damaged picture"):
        assert_frames(open_gpu("h264_plain")[23], "h264_plain", 23)


@pytest.mark.slow
def test_an_engine_that_never_finishes_is_not_waited_for_for_ever(driver):
    driver["stuck engines"] = 1
    with pytest.warns(RuntimeWarning, match="did not finish a picture"):
        assert_frames(open_gpu("h264_plain")[2], "h264_plain", 2)


@pytest.mark.parametrize("name", ["zeroed_mp4", "h264_flipped"])
def test_damage_is_handled_as_on_the_cpu(name):
    chosen = FrameFormat(dtype="float32", layout="CHW", mean=0.5, std=1 / 255)
    with allowing_fallback():
        for policy in ("repeat", "black"):
            on_cpu = VideoReader(video(name), format=chosen, on_error=policy)
            reader = open_gpu(name, format=chosen, on_error=policy)
            assert distance(reader[::3], on_cpu[::3]) < 2.5
            assert reader.stats.substituted == on_cpu.stats.substituted != ()
        lost = reader.stats.substituted[-1]
        assert np.array_equal(reader[lost], on_cpu[lost])
        with pytest.raises(PydecodeError, match=f"frame {lost} of .*{name}"):
            open_gpu(name)[lost]


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_gray_keeps_its_codes(bits, tmp_path):
    path, codes = write_depth(tmp_path, bits, "-color_range tv")
    reader = open_without_nvdec(path, format=FrameFormat(dtype="uint16", channels="gray"))
    assert np.array_equal(np.rint(reader[:].asnumpy()[..., 0] / 65535 * (2**bits - 1)), codes)
