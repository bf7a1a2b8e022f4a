"""`square_pixels=True`: every size and place refers to the stretched, upright picture."""

import numpy as np
import pytest

from pydecode import FrameFormat, VideoReader
from tests import pictures
from tests.corpus import encode, ffmpeg, quote, video, x264

SIZE = 144, 96


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Shown at 192 by 96."""
    path = tmp_path_factory.mktemp("wide") / "wide.mp4"
    encode(path, f"-vf setsar=4/3 {x264()}", SIZE, 2)
    return path


def resized(path, *size):
    return VideoReader(path, format=FrameFormat(size=size))[0]


def first(path, width=-1, height=-1, **options):
    square = FrameFormat(square_pixels=True, **options)
    return VideoReader(path, width=width, height=height, format=square)[0]


@pytest.mark.parametrize(
    ("name", "options", "width"),
    [
        ("bitstream.h264", f"-vf setsar=32/27 {x264()}", 171),
        ("bitstream.ts", "-vf setdar=16/9 -c:v mpeg2video", 171),
        ("narrow.avi", "-vf setsar=8/9 -c:v mpeg4", 128),
        ("container.mkv", "-aspect 2:1 -c:v ffvhuff", 192),
        ("container.webm", "-aspect 1:1 -c:v libvpx-vp9", 96),
    ],
)
def test_the_aspect_comes_from_the_container_or_the_bitstream(name, options, width, tmp_path):
    encode(path := tmp_path / name, options, SIZE, 2)
    assert np.array_equal(first(path), resized(path, 96, width))
    assert VideoReader(path)[0].shape == (96, 144, 3)


def test_the_container_overrules_the_bitstream(wide, tmp_path):
    ffmpeg(f"-i {quote(wide)} -c copy -aspect 3:1", path := tmp_path / "wider.mkv")
    assert first(path).shape == (96, 288, 3)


def test_sizes_are_worked_out_afterwards(wide):
    assert np.array_equal(first(wide, short_side=48), resized(wide, 48, 96))
    assert first(wide, long_side=64).shape == (32, 64, 3)
    assert first(wide, height=40).shape == (40, 192, 3)
    assert np.array_equal(first(wide, size=40), resized(wide, 40, 40))
    assert np.array_equal(first(wide, crop=90), first(wide)[3:93, 51:141])


def test_a_region_is_of_the_stretched_picture(wide):
    assert np.array_equal(first(wide, region=(9, 150, 40, 42)), first(wide)[9:49, 150:])
    stored = VideoReader(wide, format=FrameFormat(region=(8, 90, 40, 54), size=32))[0]
    assert np.array_equal(first(wide, region=(8, 120, 40, 72), size=32), stored)
    assert first(wide, region=(95, 191, 1, 1), size=4).shape == (4, 4, 3)
    with pytest.raises(ValueError, match="height 96, width 192"):
        first(wide, region=(0, 150, 40, 43))


def test_a_turned_picture_is_stretched_along_its_stored_width(wide):
    turned = pictures.rotated(wide)
    assert np.array_equal(first(turned), resized(turned, 192, 96))
    assert first(turned, short_side=48).shape == (96, 48, 3)


def test_square_pixels_are_untouched():
    assert np.array_equal(first(video("bt709")), VideoReader(video("bt709"))[0])


def test_a_datasets_regions_and_views_cover_the_stretched_picture(wide, torch):
    from pydecode.data import ClipDataset, RandomResizedCrop, SpatialViews, make_clip_sampler

    def clips(choice):
        sampler = make_clip_sampler("constant_clips_per_video", 0.04, 1, 3)
        dataset = ClipDataset([(wide, {})], sampler, num_frames=1, format=choice)
        return [sample["video"][:, 0].permute(1, 2, 0).numpy() for sample in dataset]

    views = clips(SpatialViews(FrameFormat(crop=96, square_pixels=True)))
    assert np.array_equal(views, [first(wide)[:, left : left + 96] for left in (0, 48, 96)])
    whole = RandomResizedCrop(FrameFormat(size=32, square_pixels=True), (1, 1), (2, 2), flip=0)
    assert np.array_equal(clips(whole)[0], first(wide, size=32))


@pytest.mark.parametrize("name", ["square_pixels", "tone_map", "deinterlace"])
def test_a_treatment_is_on_or_off(name):
    assert getattr(FrameFormat(**{name: np.True_}), name) is True
    with pytest.raises(TypeError, match=f"{name} must be True or False"):
        FrameFormat(**{name: "yes"})
