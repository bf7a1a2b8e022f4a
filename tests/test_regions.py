"""A format for each call; and `size`, `long_side`, `region` and `flip`."""

import numpy as np
import pytest
from PIL import Image

from pydecode import FrameFormat, VideoReader
from tests.corpus import ffmpeg, video
from tests.helpers import truth

NAME = "h264_bpyramid"
REGIONS = [
    (10, 20, 60, 80),
    (11, 21, 60, 80),
    (11, 20, 61, 79),
    (0, 1, 143, 191),
    (83, 111, 61, 81),
]


def first(path, **fields):
    return VideoReader(path).get_batch([0], format=FrameFormat(**fields))[0]


def waves(folder, pixel_format):
    """Smooth, and so steep in both luma and chroma that a shift by half a pixel shows."""
    y, x = np.mgrid[:144, :192]
    picture = np.stack([np.sin(x / 5), np.sin(y / 5), np.cos((x + y) / 7)], -1) * 90 + 128
    codec = "ffv1" if pixel_format.endswith(("p", "le")) else "rawvideo"
    source = "-f rawvideo -pix_fmt rgb24 -s 192x144 -i pipe:0"
    path = folder / f"{pixel_format}.nut"
    ffmpeg(f"{source} -c:v {codec} -pix_fmt {pixel_format}", path, picture.astype("u1").tobytes())
    return path


@pytest.mark.parametrize(
    ("fields", "shape"),
    [
        ({"size": (30, 50)}, (30, 50)),
        ({"size": 40}, (40, 40)),
        ({"long_side": 100}, (75, 100)),
        ({"long_side": 1}, (1, 1)),
        ({"region": (0, 0, 100, 50), "long_side": 40}, (40, 20)),
        ({"region": (0, 0, 100, 50), "short_side": 40, "crop": 32}, (32, 32)),
        ({"region": (143, 191, 1, 1), "size": 9}, (9, 9)),
    ],
)
def test_sizes(fields, shape):
    assert first(video(NAME), **fields).shape == (*shape, 3)


def test_size_gives_the_pixels_of_width_and_height():
    assert np.array_equal(
        first(video(NAME), size=(30, 50), converter="swscale"),
        VideoReader(video(NAME), "cpu", 50, 30)[0],
    )


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv422p", "yuv420p10le", "yuyv422", "bgr24"])
def test_an_unscaled_region_is_a_slice_of_the_frame(pixel_format, region, tmp_path):
    path, (top, left, height, width) = waves(tmp_path, pixel_format), region
    whole = first(path)[top : top + height, left : left + width]
    assert np.array_equal(first(path, region=region), whole)
    assert np.array_equal(first(path, region=region, crop=(3, 5, 20, 30)), whole[3:23, 5:35])


def error_beside(whole, frame, region):
    top, left, height, width = region
    part = Image.fromarray(np.array(whole[top : top + height, left : left + width]))
    return np.abs(np.asarray(part.resize(frame.shape[1::-1], Image.BILINEAR), float) - frame).mean()


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv411p", "yuv420p10le", "yuyv422", "pal8"])
def test_a_scaled_region_lies_where_it_should(pixel_format, region, tmp_path):
    path, (top, left, height, width) = waves(tmp_path, pixel_format), region
    whole, frame = first(path), first(path, region=region, size=(50, 64))
    error = error_beside(whole, frame, region)
    for y, x in (top - 1, left), (top + 1, left), (top, left - 1), (top, left + 1):
        if 0 <= y <= 144 - height and 0 <= x <= 192 - width:
            assert error < error_beside(whole, frame, (y, x, height, width)), (y, x)


@pytest.mark.parametrize("name", ["rotate_90", "rotate_180", "rotate_270"])
def test_a_region_is_of_the_upright_picture(name):
    region = 11, 21, 70, 60
    frame = first(video(name), region=region, size=(35, 30))
    assert error_beside(truth(name)[0], frame, region) < 6


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"crop": (1, 3, 20, 31), "channels": "bgr"},
        {"region": (1, 3, 50, 51), "size": 33, "channels": "gray"},
        {"short_side": 50, "crop": 41, "dtype": "float32", "layout": "CHW", "mean": (0, 0.1, 0.2)},
    ],
)
def test_flip_mirrors_the_finished_frame(fields):
    plain, axis = first(video("rotate_90"), **fields), 2 if "layout" in fields else 1
    assert np.array_equal(first(video("rotate_90"), flip=True, **fields), np.flip(plain, axis))


def test_every_read_takes_a_format_for_that_call_alone():
    gray = FrameFormat(channels="gray")
    reader = VideoReader(video(NAME), width=64, height=48, format=FrameFormat(dtype="float32"))
    expected = VideoReader(video(NAME), width=64, height=48, format=gray)[[25]]
    reader.seek_accurate(25)
    for result in (
        reader.next(format=gray)[None],
        reader.get_batch([25], format=gray),
        reader.get_frames_played_at([1], format=gray).data,
        reader.get_frames_played_at([1.03], format=gray).data,
        reader.get_frames_nearest([0.99], format=gray).data,
        reader.sample(count=1, start=1, format=gray).data,
        next(reader.iter_batches(1, start=1, format=gray)).data,
    ):
        assert np.array_equal(result, expected)
    assert reader.get_batch([0], format=FrameFormat(size=8)).shape == (1, 8, 8, 3)
    assert (reader[0].shape, reader[0].dtype) == ((48, 64, 3), np.float32)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"size": 5, "long_side": 5}, "not long_side and size"),
        ({"size": (1, 2, 3)}, r"size must be a side or \(height, width\)"),
        ({"region": 5}, r"region must be \(top, left, height, width\)"),
        ({"region": (-1, 0, 5, 5)}, "must not be negative"),
        ({"region": (100, 0, 45, 5)}, "does not fit in a picture of height 144"),
    ],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(ValueError, match=message):
        first(video(NAME), **fields)
