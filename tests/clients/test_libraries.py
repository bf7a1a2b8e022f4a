"""Libraries that import decord, unchanged: once on decord, and once on pydecode under its name."""

import os
import pickle
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import numbers, run_python

# Some libraries fall back to another reader silently, so the frames that ours gives are counted.
ALIAS = """
import pydecode
pydecode.alias_as_decord()
served, fetch = [], pydecode._read.video.Video.read
def counting(self, frames, *rest):
    batch = fetch(self, frames, *rest)
    served.extend(frames)
    return batch
pydecode._read.video.Video.read = counting
"""


@pytest.fixture
def run_twice(film, tmp_path):
    """Return a program's `result` on pydecode, on decord, and the frames that pydecode served."""

    def run(prelude, program, variables):
        head = f"import pickle, sys\npath = sys.argv[1]\n{prelude}\n"
        tail = """
assert sys.modules["decord"].VideoReader.__module__.startswith("pydecode" if served else "decord")
with open(sys.argv[2], "wb") as file:
    pickle.dump((result, served), file)
"""
        environment = {**os.environ, "HF_HUB_OFFLINE": "1", "USE_TF": "0", **variables}
        output = tmp_path / "result"
        run_python(
            head + textwrap.dedent(program) + tail, film, output, env=environment, timeout=500
        )
        return pickle.loads(output.read_bytes())

    def twice(program, **variables):
        ours, served = run(ALIAS, program, variables)
        return ours, run("served = []", program, variables)[0], served

    return twice


def test_transformers(run_twice):
    ours, theirs, served = run_twice("""
        import io
        from transformers.utils import is_decord_available
        from transformers.video_utils import load_video, read_video_decord

        assert is_decord_available()
        frames, metadata = load_video(path, num_frames=5, backend="decord")
        with open(path, "rb") as file:
            more, _ = read_video_decord(io.BytesIO(file.read()), lambda metadata: [99])
        result = frames, more, [metadata[key] for key in ("fps", "duration", "height", "width")]
    """)
    assert served == [*numbers(ours[0]), 99] == [0, 20, 40, 60, 80, 99]
    for mine, other in zip(ours, theirs, strict=True):
        assert_array_equal(mine, other, strict=True)


def test_qwen_vl_utils(run_twice):
    program = """
        from qwen_vl_utils import fetch_video, vision_process

        assert vision_process.is_decord_available()
        asked = [{"video": path}, {"video": f"file://{path}", "video_start": 2, "nframes": 2}]
        result = [fetch_video(request).numpy() for request in asked]
    """
    ours, theirs, served = run_twice(program, FORCE_QWENVL_VIDEO_READER="decord")
    assert served == [0, 14, 28, 42, 57, 71, 85, 99, 50, 99]
    for mine, other in zip(ours, theirs, strict=True):
        assert_array_equal(mine, other, strict=True)


def test_pytorchvideo(run_twice):
    ours, theirs, served = run_twice("""
        from pytorchvideo.data import LabeledVideoDataset, make_clip_sampler
        from pytorchvideo.data.encoded_video import EncodedVideo

        silent = EncodedVideo.from_path(path, decode_audio=False, decoder="decord")
        clips = LabeledVideoDataset([(path, {})], make_clip_sampler("uniform", 2), decoder="decord")
        result = silent.duration, silent.get_clip(1, 1.2)["video"].numpy(), [
            (clip["video"].numpy(), clip["audio"].numpy()) for clip in clips
        ]
    """)
    assert served == [*range(25, 30), *range(100)]
    assert ours[0] == theirs[0] == 4
    assert_array_equal(ours[1], theirs[1], strict=True)
    for (frames, sound), (other_frames, other_sound) in zip(ours[2], theirs[2], strict=True):
        assert_array_equal(frames, other_frames, strict=True)
        assert (sound.shape, sound.dtype) == ((88200,), np.float32)
        assert_allclose(sound, other_sound, atol=1e-5)
