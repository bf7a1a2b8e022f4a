"""The converter on the CPU: right by the formulas, and the same in every version."""

import platform
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

from pydecode import Clip, FrameFormat, VideoReader, read_clips
from pydecode._devices import cpu
from pydecode._ext.converting.kernel import VERSIONS
from tests.converter import formulas
from tests.converter.noise import SUBSAMPLING, Noise
from tests.converter.recorded import mismatches
from tests.converter.strategies import ANY_CONVERSION, conversions
from tests.corpus import encode, video
from tests.oracle import reference_frames


def using(version):
    return mock.patch.object(cpu, "KERNEL_VERSION", version)


def test_the_cpus_widest_vectors_are_used():
    flags = Path("/proc/cpuinfo").read_text().split() if platform.system() == "Linux" else []
    widest = [("avx512_vbmi2", "avx512"), ("avx2", "avx2"), ("asimd", "neon")]
    for version in [version for flag, version in widest if flag in flags][:1]:
        assert version == cpu.KERNEL_VERSION
    assert VERSIONS[-1] == "c"


@settings(max_examples=400)
@given(ANY_CONVERSION)
def test_every_version_gives_the_references_bytes(conversion):
    picture, frame_format = conversion
    with using("c"):
        wanted = picture.read(frame_format).tobytes()
    for version in VERSIONS[:-1]:
        with using(version):
            assert picture.read(frame_format).tobytes() == wanted, version


@pytest.mark.parametrize("version", VERSIONS)
def test_recorded_checksums_hold(version):
    with using(version):
        assert mismatches() == []


@pytest.mark.parametrize(
    "pixel_format", ["nv12", "yuyv422", "rgb24", "bgra", "rgb48le", "gbrp10le", "pal8", "ya8"]
)
def test_components_that_share_a_plane(pixel_format, tmp_path):
    path = tmp_path / "raw.nut"
    encode(path, f"-c:v rawvideo -pix_fmt {pixel_format}", count=1)
    frames = []
    for version in VERSIONS:
        with using(version):
            frames.append(VideoReader(path, format=FrameFormat(size=(50, 77)))[0])
    assert all(np.array_equal(frame, frames[-1]) for frame in frames)
    wanted = formulas.resize(reference_frames(path)[0].astype(float), 50, 77)
    # swscale is up to 2 levels too dark.
    assert np.abs(frames[0] - wanted).mean() < 2.5


def one_field(plane, scan):
    rows, own = plane.astype(float), "tb".find(scan)
    if own >= 0 and len(rows) > 1:
        padded = np.pad(rows, ((1, 1), (0, 0)), "reflect")
        rows[1 - own :: 2] = ((padded[:-2] + padded[2:]) / 2)[1 - own :: 2]
    return rows


def by_the_formulas(picture, chosen, resize=formulas.resize):
    """From 0 to 1, in HWC."""
    luma, *chroma = (one_field(plane, picture.scan) for plane in picture.planes())
    down, across = SUBSAMPLING[picture.chroma] or (1, 1)
    chroma = [
        p.repeat(down, 0).repeat(across, 1)[: picture.height, : picture.width] for p in chroma
    ]
    planes = np.dstack([luma, *(chroma or [np.full_like(luma, 2 ** (picture.depth - 1))] * 2)])
    keeps_codes = not chroma and picture.depth > 8
    keeps_codes &= chosen.channels == "gray" and chosen.dtype != "uint8"
    rgb = formulas.to_rgb(planes, picture.depth, "bt470bg", picture.full_range or keeps_codes)
    turn = picture.orientation
    rgb = rgb.swapaxes(0, 1) if turn.transpose else rgb
    rgb = rgb[:: -1 if turn.mirror_y else 1, :: -1 if turn.mirror_x else 1]

    def cut(image, box):
        return image[box[0] : box[0] + box[2], box[1] : box[1] + box[3]] if box else image

    rgb = cut(resize(cut(rgb, chosen.region), *chosen.size, chosen.interpolation), chosen.crop)
    rgb = rgb[:, ::-1] if chosen.flip else rgb
    gray = rgb @ [[0.299], [0.587], [0.114]]
    return {"rgb": rgb, "bgr": rgb[..., ::-1], "gray": gray}[chosen.channels].clip(0, 1)


@settings(max_examples=300)
@given(conversions())
def test_any_conversion_is_within_a_level_of_the_formulas(conversion):
    picture, chosen = conversion
    frame = picture.read(chosen).astype(np.float64)
    frame = frame.transpose(1, 2, 0) if chosen.layout == "CHW" else frame
    frame = frame * chosen.std + chosen.mean if chosen.std else frame / np.iinfo(chosen.dtype).max
    wanted = by_the_formulas(picture, chosen)
    assert frame.shape == wanted.shape
    # Rounding to a byte accounts for half a level.
    assert 255 * np.abs(frame - wanted).max() < (0.65 if chosen.dtype == "uint8" else 0.2)


@pytest.mark.parametrize("size", [(224, 224), (500, 701), (9, 8)])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_resizing_is_torchs_antialiased(mode, size, torch):
    def resize(image, height, width, mode):
        planar = torch.from_numpy(image.copy()).permute(2, 0, 1)[None]
        resized = torch.nn.functional.interpolate(planar, size, mode=mode, antialias=True)
        return resized[0].permute(1, 2, 0).numpy()

    picture, chosen = Noise(360, 640), FrameFormat(size=size, interpolation=mode)
    assert (
        np.abs(picture.read(chosen) - 255 * by_the_formulas(picture, chosen, resize)).max() < 0.65
    )


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_deep_gray_keeps_every_code_without_a_resize(interpolation):
    picture = Noise(40, 50, "mono", 16)
    chosen = FrameFormat(40, None, interpolation, "gray", "uint16")
    assert np.array_equal(picture.read(chosen)[..., 0], next(picture.planes()))


@pytest.mark.parametrize(
    ("fields", "size", "converter"),
    [
        ({"size": 64}, {}, "pydecode"),
        ({"long_side": 64}, {}, "pydecode"),
        # This video has that size already, and must look like the dataset's others.
        ({"short_side": 144, "crop": 64}, {}, "pydecode"),
        ({}, {}, "swscale"),
        ({"crop": 64, "dtype": "float32"}, {}, "swscale"),
        ({"region": (2, 2, 40, 40), "tone_map": True, "square_pixels": True}, {}, "swscale"),
        ({"channels": "bgr"}, {"width": 64, "height": 48}, "swscale"),
    ],
)
def test_which_converter_is_the_default(fields, size, converter):
    def read(**more):
        return VideoReader(video("h264_bpyramid"), format=FrameFormat(**fields, **more), **size)[5]

    other = {"pydecode": "swscale", "swscale": "pydecode"}[converter]
    assert np.array_equal(read(), read(converter=converter))
    assert 0 < np.abs(read() - read(converter=other).astype(float)).mean() < 3


def test_one_pass_serves_both_converters():
    path, ours = video("h264_bpyramid"), FrameFormat(size=64)
    formats = ours, replace(ours, converter="swscale")
    batch = read_clips([Clip(path, [5, 9], each) for each in formats])
    for frames, each in zip(batch, formats, strict=True):
        assert np.array_equal(frames, VideoReader(path, format=each)[[5, 9]])


def test_an_unknown_converter_is_refused():
    with pytest.raises(ValueError, match=r"converter must be .*swscale.*'zimg'"):
        FrameFormat(converter="zimg")


@pytest.mark.parametrize("size", [{}, {"width": 64, "height": 48}, {"width": 201, "height": 177}])
@pytest.mark.parametrize(
    "name",
    [
        "h264_bpyramid",
        "h264_10bit",
        "mjpeg",
        "rotate_90",
        "odd_size_420",
        "gif",
        "ffv1",
        "odd_size_444",
        "qtrle",
        "grey",
        "mov_png",
        "unaligned_width",
        "dv",
    ],
)
def test_swscales_bgr_is_its_rgb_reversed(name, size):
    reader = VideoReader(video(name), **size)
    assert np.array_equal(
        reader.get_batch([3], format=FrameFormat(channels="bgr")), reader[[3]][..., ::-1]
    )
