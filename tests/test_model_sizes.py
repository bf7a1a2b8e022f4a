"""`max_pixels`, `multiple_of` and `fit`."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pydecode import Clip, FrameFormat, VideoReader, read_clips
from pydecode.data import ClipView, SpatialViews
from pydecode.format import Orientation, plan_conversion
from tests.corpus import video

SIDES = st.integers(1, 5000)
NORMALISED = {"dtype": "float32", "mean": (0.4, 0.5, 0.6), "std": 0.25}
OPTIONS = [
    {},
    {"converter": "swscale"},
    {"channels": "bgr", "layout": "CHW", "flip": True},
    {"channels": "gray", "dtype": "uint16"},
    {"region": (3, 5, 100, 41)},
    {**NORMALISED, "layout": "CHW"},
    {**NORMALISED, "dtype": "float16", "flip": True},
]


def size_of(own, **options):
    return plan_conversion(FrameFormat(**options), Orientation(), own, (-1, -1)).shape[:2]


@pytest.mark.parametrize(
    ("own", "options", "expected"),
    [
        # What Qwen-VL's processors make of these. tests/clients calls them on many more.
        ((1080, 1920), {"max_pixels": 768 * 28 * 28, "multiple_of": 28}, (560, 1008)),
        ((1920, 1080), {"max_pixels": 128 * 32 * 32, "multiple_of": 32}, (480, 256)),
        ((240, 426), {"max_pixels": 10**6, "multiple_of": 28}, (252, 420)),
        ((70, 98), {"multiple_of": 28}, (56, 112)),
        ((1080, 1920), {"max_pixels": 360 * 640}, (360, 640)),
        ((1080, 1920), {"max_pixels": 10**7}, (1080, 1920)),
        ((1080, 1920), {"short_side": 250, "multiple_of": 16}, (256, 448)),
        ((1080, 1920), {"size": 100, "multiple_of": 32, "fit": "pad"}, (96, 96)),
        ((8, 4000), {"max_pixels": 28 * 280, "multiple_of": 28}, (28, 280)),
    ],
)
def test_sizes(own, options, expected):
    assert size_of(own, **options) == expected


@given(SIDES, SIDES, st.integers(1, 64), st.integers(1, 10**5))
def test_a_size_is_within_its_budget_and_is_not_resized_again(height, width, step, cells):
    options = {"max_pixels": cells * step**2, "multiple_of": step}
    tall, wide = size_of((height, width), **options)
    assert (tall % step, wide % step) == (0, 0)
    assert 0 < tall * wide <= options["max_pixels"]
    assert size_of((tall, wide), **options) == (tall, wide)


def test_a_budget_is_a_resize_by_our_converter_and_replaces_the_readers_size():
    reader = VideoReader(video("rotate_90"), width=32, height=32)
    found = reader.get_batch([7], format=FrameFormat(max_pixels=10_000, multiple_of=28))
    assert np.array_equal(found, reader.get_batch([7], format=FrameFormat(size=(112, 84))))


def resized_to(box, fit, options):
    own = options.get("region", (0, 0, 144, 192))[2:]
    scale = (max if fit == "cover" else min)(np.divide(box, own))
    return tuple(int(side * scale + 0.5) for side in own)


@pytest.mark.parametrize("box", [(64, 64), (33, 120), (201, 50), (144, 201), (100, 77)])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_cover_cuts_the_middle_and_pad_adds_black_bars(box, options):
    reader = VideoReader(video("h264_plain"))

    def read(**more):
        return reader.get_batch([9, 3, 9], format=FrameFormat(**options | more))

    covering = read(size=resized_to(box, "cover", options), crop=box)
    assert np.array_equal(read(size=box, fit="cover"), covering)

    inner = read(size=(size := resized_to(box, "pad", options)), layout="HWC", flip=False)
    black = -np.array(options.get("mean", 0)) / options.get("std", 1)
    expected = np.full((3, *box, inner.shape[3]), black, inner.dtype)
    top, left = (box[0] - size[0]) // 2, (box[1] - size[1]) // 2
    expected[:, top : top + size[0], left : left + size[1]] = inner
    for crop in (0, 0, *box), (1, 2, 30, 40), (0, 0, 2, 3):
        part = expected[:, crop[0] : crop[0] + crop[2], crop[1] : crop[1] + crop[3]]
        part = part[:, :, ::-1] if options.get("flip") else part
        part = part.transpose(0, 3, 1, 2) if options.get("layout") == "CHW" else part
        assert np.array_equal(read(size=box, fit="pad", crop=crop), part)


@pytest.mark.parametrize("fit", ["cover", "pad"])
def test_videos_of_any_shape_share_a_batch(fit):
    frame_format = FrameFormat(size=(60, 100), fit=fit, square_pixels=True)
    paths = [video(name) for name in ("rotate_90", "anamorphic", "resolution_change")]
    batch = read_clips([Clip(path, [0, 99]) for path in paths], format=frame_format)
    for path, clip in zip(paths, batch, strict=True):
        assert np.array_equal(clip, VideoReader(path, format=frame_format)[[0, 99]])
    assert batch[0, :, :, :27].any() == (fit == "cover")


@pytest.mark.parametrize("fit", ["cover", "pad"])
def test_views_are_crops_of_the_fitted_frame(fit):
    fitted = FrameFormat(size=(40, 100), fit=fit, crop=40)
    views = [SpatialViews(fitted)(ClipView(144, 192, aug_index=i)) for i in range(3)]
    assert views == [replace(fitted, crop=(0, left, 40, 40)) for left in (0, 30, 60)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fit": "pad"}, "needs a size"),
        ({"fit": "contain", "size": 8}, "fit must be one of cover, pad"),
        ({"multiple_of": 0}, "multiple_of must be positive"),
        ({"max_pixels": 700, "multiple_of": 28}, "at least 28x28"),
        ({"max_pixels": "1M"}, "max_pixels must be an integer"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        FrameFormat(**options)
