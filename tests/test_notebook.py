"""How `Frames` shows itself."""

import io
import pickle
from dataclasses import astuple, replace

import numpy as np
import pytest
from PIL import Image

from pydecode import FrameFormat, VideoReader
from pydecode._display.contact_sheet import HEADING, MARGIN
from pydecode._display.preview import MAX_TILES
from tests.corpus import SIZE, video
from tests.helpers import truth

NORMALISED = FrameFormat(dtype="float32", layout="CHW", mean=(0.2, 0.5, 0.7), std=(0.2, 0.3, 0.4))


@pytest.fixture
def reader():
    return VideoReader(video("h264_bpyramid"))


def first_tile(frames):
    with Image.open(io.BytesIO(frames._repr_png_())) as sheet:
        return np.asarray(sheet)[MARGIN + HEADING :, MARGIN:][: SIZE[1], : SIZE[0]].astype(int)


def test_the_repr_is_one_line(reader):
    assert repr(reader.sample(count=3)) == (
        "<Frames: 3 frames (#0 at 0.000 s to #99 at 3.960 s), shape (3, 144, 192, 3), uint8>"
    )
    assert "1 frame (#25 at 1.000 s)," in repr(reader.get_frames_played_at([1]))
    assert "0 frames," in repr(reader.get_frames_played_at([]))


def test_the_sheet_has_numbers_and_times_and_a_limit(reader, texts):
    reader.get_frames_played_at([2, 0.12])._repr_png_()
    assert texts == ["2 frames", "192x144, uint8", "#50", "0:02.000", "#3", "0:00.120"]
    texts.clear()
    reader.sample()._repr_png_()
    assert (texts[0], texts[2], texts[-2]) == (f"{MAX_TILES} of 100 frames", "#0", "#99")
    assert len(texts) == 2 + 2 * MAX_TILES


@pytest.mark.parametrize(
    "frame_format",
    [None, NORMALISED, FrameFormat(channels="bgr", dtype="uint16"), FrameFormat(dtype="float16")],
)
@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_any_format_shows_in_its_true_colours(frame_format, output, torch):
    reader = VideoReader(video("h264_bpyramid"), output=output)
    frames = reader.get_frames_played_at([1], format=frame_format)
    if output == "numpy":  # torch cannot pickle uint16.
        frames = pickle.loads(pickle.dumps(frames))
    assert abs(first_tile(frames) - truth("h264_bpyramid")[25]).max() <= 1
    assert len(astuple(frames)) == 3


def test_gray_shows_as_gray(reader):
    frames = reader.get_frames_played_at([1], format=FrameFormat(channels="gray", layout="CHW"))
    assert (first_tile(frames) == frames.data[0, 0, :, :, None]).all()


def test_a_caller_s_own_data_shows_if_it_is_pictures(reader, torch):
    frames, expected = reader.get_frames_played_at([1]), truth("h264_bpyramid")[25]
    scaled = torch.from_numpy(frames.data).permute(0, 3, 1, 2) / 255
    assert abs(first_tile(replace(frames, data=scaled.bfloat16())) - expected).max() <= 1
    stretched = first_tile(replace(frames, data=scaled * 8 - 4))
    assert np.corrcoef(stretched.ravel(), expected.ravel())[0, 1] > 0.999
    for data in None, np.zeros((1, 512)), np.zeros((1, 8, 8, 8)):
        assert replace(frames, data=data)._repr_png_() is None
        assert "1 frame" in repr(replace(frames, data=data))
    assert reader.get_frames_played_at([])._repr_png_() is None
