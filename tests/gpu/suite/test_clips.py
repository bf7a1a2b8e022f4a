"""Regions, kept frames and many videos in one call, on the GPU."""

from dataclasses import replace

import numpy as np
import pytest

from pydecode import Clip, FrameFormat, VideoReader, gpu, read_clips
from pydecode.video import core_of
from tests.converter import formulas
from tests.corpus import video
from tests.gpu.suite.helpers import allowing_fallback, distance, expected, open_gpu

NAME = "h264_bpyramid"


@pytest.mark.parametrize("name", [NAME, "rotate_90", "rotate_180"])
@pytest.mark.parametrize("region", [(10, 20, 60, 80), (11, 21, 61, 79)])
def test_a_region_is_cut_and_then_scaled_and_mirrored(name, region):
    (top, left, height, width), reader = region, open_gpu(name)
    part = expected(name)[5, top : top + height, left : left + width]

    def read(**fields):
        return reader.get_batch([5], format=FrameFormat(region=region, **fields)).asnumpy()[0]

    assert np.array_equal(read(), part)
    scaled = read(size=(40, 50), crop=(1, 2, 30, 45))
    # Saturated colours are clipped after scaling here, and before it there.
    assert distance(scaled, formulas.resize(part, 40, 50)[1:31, 2:47]) < 0.7
    assert np.array_equal(read(size=(40, 50), crop=(1, 2, 30, 45), flip=True), scaled[:, ::-1])


def test_a_walk_backwards_takes_kept_frames():
    reader = open_gpu(NAME)
    for number, frame in zip(range(99, -1, -1), reversed(reader), strict=True):
        assert np.array_equal(frame.asnumpy(), expected(NAME)[number])
        frame.copyfrom(np.zeros(frame.shape, np.uint8))
    assert reader.stats.packets < 200
    assert reader.stats.hits > 80


def test_clips_of_any_decoder_and_format_land_in_one_array():
    names = [NAME, "hevc_short_gop", "wmv", NAME]
    formats = [FrameFormat(size=24, region=(n, n, 70, 90), flip=n % 2) for n in range(4)]
    clips = [Clip(video(name), [40, 3, 3], each) for name, each in zip(names, formats, strict=True)]
    clips.append(Clip(VideoReader(video(NAME)), [1, 2, 3], formats[0]))
    with allowing_fallback():
        batch = read_clips(clips, gpu(0))
        alone = [
            open_gpu(name).get_batch(clip.indices, format=clip.format).asnumpy()
            for name, clip in zip([*names, NAME], clips, strict=True)
        ]
    assert batch.ctx == gpu(0)
    assert np.array_equal(batch.asnumpy(), alone)


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [(10, 21, 100, 120), (50, 60), (5, 6, 30, 40), (1, 2, 20, 30)],
        [(72, 96), (8, 8, 40, 40), (20, 20)],
    ],
)
def test_torchcodecs_transforms_come_to_one_format(steps):
    transforms = pytest.importorskip("pydecode.torchcodec.transforms")
    core, settings = core_of(VideoReader(video(NAME)))
    conversion = transforms.convert_on_cpu(core.index.stream, steps, "uint8")
    on_cpu = core.read([5], replace(settings, conversion=conversion), "native")
    on_gpu = open_gpu(NAME).get_batch(
        [5], format=transforms.format_on_gpu((144, 192), steps, "uint8")
    )
    assert distance(on_gpu.asnumpy(), on_cpu) < 5
