"""Motion vectors and a notebook's sheet, from a reader on the GPU."""

import io

import numpy as np
from PIL import Image

from pydecode import VideoReader
from pydecode._display.contact_sheet import HEADING, MARGIN
from tests.corpus import SIZE, video
from tests.gpu.suite.helpers import assert_frames, open_gpu

NAME = "h264_bpyramid"


def test_vectors_come_from_the_cpu_and_frames_still_from_the_gpu():
    reader, frames = open_gpu(NAME), [50, 3, 50]
    assert_frames(reader.get_batch([1]), NAME, [1])
    decoder = reader.stats.decoder
    found, expected = (r.get_motion_vectors(frames) for r in (reader, VideoReader(video(NAME))))
    assert all(len(a) and np.array_equal(a, b) for a, b in zip(found, expected, strict=True))
    assert_frames(reader.get_batch([2]), NAME, [2])
    assert reader.stats.decoder == decoder != "cpu"


def test_frames_on_the_gpu_show_in_a_notebook():
    frames = open_gpu(NAME).get_frames_played_at([1, 2])
    assert "shape (2, 144, 192, 3), uint8" in repr(frames)
    with Image.open(io.BytesIO(frames._repr_png_())) as sheet:
        tile = np.asarray(sheet)[MARGIN + HEADING :, MARGIN:][: SIZE[1], : SIZE[0]]
    assert np.array_equal(tile, frames.data.asnumpy()[0])
