"""FrameFormat on the CPU. tests/converter has more for pydecode's own converter."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pydecode import FrameFormat, VideoReader
from tests.corpus import encode, ffmpeg, video, x264
from tests.helpers import write_depth
from tests.oracle import reference_frames

NAME = "h264_bpyramid"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def read(name=NAME, size=(-1, -1), **options):
    reader = VideoReader(video(name), "cpu", *size, format=FrameFormat(**options))
    return reader[[15, 2]].asnumpy()


@given(
    st.sampled_from([NAME, "rotate_270", "odd_size_420"]),
    st.sampled_from([None, 64, 101, 200]),
    st.sampled_from([None, 48, (33, 64), (7, 3, 20, 41)]),
    st.sampled_from(["rgb", "bgr"]),
    st.sampled_from(["uint8", "uint16", "float16", "float32"]),
    st.sampled_from(["HWC", "CHW"]),
)
def test_every_format_is_the_resized_frame_rearranged(name, side, crop, channels, dtype, layout):
    expected = read(name, short_side=side, converter="swscale").astype(np.float64)
    height, width = expected.shape[1:3]
    if crop:
        *corner, rows, columns = (crop, crop) if isinstance(crop, int) else crop
        top, left = corner or ((height - rows) // 2, (width - columns) // 2)
        expected = expected[:, top : top + rows, left : left + columns]
    expected = expected[..., ::-1] if channels == "bgr" else expected
    options = {"mean": MEAN, "std": STD} if "float" in dtype else {}
    expected = (expected / 255 - MEAN) / STD if options else expected * (np.iinfo(dtype).max // 255)
    expected = expected.transpose(0, 3, 1, 2) if layout == "CHW" else expected
    options["converter"] = "swscale"
    got = read(
        name, short_side=side, crop=crop, channels=channels, dtype=dtype, layout=layout, **options
    )
    assert got.dtype == dtype
    assert got.flags.c_contiguous
    assert np.array_equal(got, expected.astype(dtype))


def test_short_side_rounds_the_long_side_down():
    assert read(short_side=101).shape == (2, 101, 134, 3)
    assert read("rotate_90", short_side=101).shape == (2, 134, 101, 3)


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic", "area"])
def test_interpolations_are_swscales(interpolation):
    flags = {"nearest": "neighbor"}.get(interpolation, interpolation)
    expected = reference_frames(video(NAME), size=(80, 60), interpolation=flags)[[15, 2]]
    assert np.array_equal(
        read(short_side=60, interpolation=interpolation, converter="swscale"), expected
    )


@pytest.mark.parametrize("mode", ["nearest-exact", "bilinear", "bicubic", "area"])
def test_resizing_is_close_to_torchs_antialiased(mode, torch):
    options = {"dtype": "float32", "layout": "CHW"}
    full = torch.from_numpy(read("odd_size_444", **options))
    antialias = mode.startswith("bi")
    expected = torch.nn.functional.interpolate(full, (48, 64), mode=mode, antialias=antialias)
    got = read("odd_size_444", (64, 48), interpolation=mode.split("-")[0], **options)
    assert 255 * np.abs(got - expected.clamp(0, 1).numpy()).mean() < 2.5


@pytest.mark.parametrize("name", [NAME, "full_range_vp9", "hevc_10bit", "rotate_90", "mov_png"])
def test_gray_is_luma_over_the_full_range(name):
    gray = read(name, channels="gray", dtype="float32", layout="CHW")
    luma = read(name) @ [0.299, 0.587, 0.114]
    assert gray.shape == (2, 1, *luma.shape[1:])
    assert np.abs(255 * gray[:, 0] - luma).mean() < 1.5


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_deep_sources_keep_their_depth(dtype, tmp_path):
    ramp = np.arange(4096, dtype="<u2").reshape(64, 64)
    ffmpeg(
        "-f rawvideo -pix_fmt gray12le -s 64x64 -i - -c:v ffv1", tmp_path / "a.mkv", ramp.tobytes()
    )
    full = 65535 if dtype == "uint16" else 1
    frame = VideoReader(tmp_path / "a.mkv", format=FrameFormat(channels="gray", dtype=dtype))[0]
    assert np.array_equal(np.rint(frame[..., 0] / full * 4095), ramp)
    colour = read("hevc_10bit", dtype=dtype)
    assert len(np.unique(colour)) > 2000
    assert np.abs(colour / full * 255 - read("hevc_10bit")).mean() < 1.5


def test_black_is_normalised_like_any_frame():
    frame_format = FrameFormat(dtype="float32", layout="CHW", mean=MEAN, std=STD)
    reader = VideoReader(video("zeroed_mp4"), format=frame_format, on_error="black")
    black = reader[:][reader.stats.substituted[0]]
    assert np.allclose(black, (-np.array(MEAN) / STD)[:, None, None])


def test_formats_are_plain_values(torch):
    spelled = FrameFormat(crop=[8, 9], dtype=torch.float16, mean=np.float32(0.5))
    assert spelled == FrameFormat(crop=(8, 9), dtype=np.float16, mean=(0.5, 0.5, 0.5))
    assert len({spelled, FrameFormat()}) == 2


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"short_side": 0}, ValueError, "short_side"),
        ({"short_side": 2.5}, TypeError, "short_side"),
        ({"short_side": 64, "size": (64, -1)}, ValueError, "either short_side"),
        ({"crop": 150}, ValueError, "does not fit"),
        ({"crop": (100, 0, 45, 10)}, ValueError, "does not fit"),
        ({"crop": (1, 2, 3)}, ValueError, "crop must"),
        ({"interpolation": "lanczos"}, ValueError, "interpolation"),
        ({"channels": "yuv"}, ValueError, "channels"),
        ({"dtype": "int8"}, ValueError, "dtype"),
        ({"layout": "NCHW"}, ValueError, "layout"),
        ({"mean": MEAN}, ValueError, "needs dtype float"),
        ({"mean": MEAN, "dtype": "float32", "channels": "gray"}, ValueError, "per channel"),
        ({"std": 0, "dtype": "float32"}, ValueError, "std"),
    ],
)
def test_bad_formats(options, error, text):
    with pytest.raises(error, match=text):
        read(**options)


@pytest.mark.parametrize("tag", ["", "-color_range tv", "-color_range pc"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_gray_keeps_its_codes(bits, tag, tmp_path):
    path, codes = write_depth(tmp_path, bits, tag)
    for dtype, white in (("uint16", 65535), ("float32", 1)):
        frames = VideoReader(path, format=FrameFormat(dtype=dtype, channels="gray"))[:]
        assert (frames.min(), frames.max()) == (0, white)
        assert np.array_equal(np.rint(frames[..., 0] / white * (2**bits - 1)), codes)


def test_a_quarter_turn_inverts_the_pixel_aspect(tmp_path):
    encode(tmp_path / "a.mp4", f"-vf setsar=2 {x264()}", count=2)
    data = (tmp_path / "a.mp4").read_bytes()
    at = data.index(b"tkhd") + 44
    turned = data[:at] + struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0) + data[at + 20 :]
    found = [VideoReader(each).metadata for each in (data, turned)]
    assert [(m.rotation, m.sample_aspect_ratio) for m in found] == [(0, 2), (90, 0.5)]
