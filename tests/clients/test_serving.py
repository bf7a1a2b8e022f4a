"""What docs/serving.md says of Qwen-VL, transformers and vLLM."""

import os

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.clients.test_frameworks import OFFLINE, VLLM, run  # noqa: F401
from tests.corpus import ffmpeg
from tests.helpers import examples_in
from tests.test_model_sizes import size_of

os.environ.update(OFFLINE)
SIDES = st.integers(64, 4400)


@settings(max_examples=2000)
@given(SIDES, SIDES, st.sampled_from([28, 32]), st.integers(128 * 28 * 28, 10**7))
def test_sizes_are_those_of_qwens_own_rule(height, width, step, budget):
    from qwen_vl_utils import smart_resize
    from transformers.models.qwen2_vl import video_processing_qwen2_vl as processing

    assume(max(height, width) < 60 * min(height, width))
    size = size_of((height, width), max_pixels=budget, multiple_of=step)
    assert size == smart_resize(height, width, step, max_pixels=budget)
    assert size == processing.smart_resize(height, width, step, max_pixels=budget)


@pytest.mark.parametrize("fps", [2, 3])
def test_the_recipe_gives_the_processors_own_tensors(tmp_path, fps):
    from transformers import Qwen2VLVideoProcessor

    ffmpeg("-f lavfi -i testsrc2=s=640x360:d=5 -pix_fmt yuv420p", path := tmp_path / "video.mp4")
    [recipe] = [code for code in examples_in("serving.md") if "def video_inputs" in code]
    exec(recipe, names := {})
    processor, size = Qwen2VLVideoProcessor(), {"shortest_edge": 3136, "longest_edge": 100_000}
    found = names["video_inputs"](path.read_bytes(), processor, fps, 100_000)
    expected = processor(videos=[str(path)], do_sample_frames=True, fps=fps, size=size)
    assert found.keys() == expected.keys()
    assert np.array_equal(found["video_grid_thw"], expected["video_grid_thw"])
    levels = 255 * 0.27 * (found["pixel_values_videos"] - expected["pixel_values_videos"]).abs()
    assert levels.mean() < 1.5


def test_a_processor_takes_resized_frames_as_they_are(film):
    from transformers import Qwen2VLVideoProcessor

    [recipe] = [code for code in examples_in("serving.md") if "def resized_inputs" in code]
    exec(recipe, names := {})
    inputs = names["resized_inputs"](film.read_bytes(), Qwen2VLVideoProcessor())
    assert inputs["video_grid_thw"].tolist() == [[4, 10, 14]]
    assert inputs["pixel_values_videos"].shape == (560, 1176)


def test_vllms_plugin_takes_a_budget_and_a_tolerance(run):  # noqa: F811
    program = """
    from vllm.multimodal import video_decoders as vllm
    from pydecode import FrameFormat, VideoReader
    from pydecode.plugins.vllm import register
    register()
    for name in "pydecode", "pydecode_qwen3_vl":
        load = loaders.load(name).load_bytes
        exact = load(data, 8)[1]["frames_indices"]
        with vllm.charging_sampled_frames(charge := vllm.SampledFramesCharge(int)):
            result, about = load(data, 8, max_pixels=10_000, multiple_of=28, tolerance=0.2)
        taken, size = about["frames_indices"], FrameFormat(size=(84, 112), interpolation="bicubic")
        assert charge.charged_bytes == result.nbytes
        assert np.array_equal(result, VideoReader(data, format=size)[taken])
        assert 0 < np.abs(np.subtract(taken, exact)).max() <= 5
    """
    assert run("real", VLLM + program)[0].shape[1:] == (84, 112, 3)


def test_vllms_limits_come_before_any_decoding(run):  # noqa: F811
    program = """
    os.environ["VLLM_MAX_IMAGE_PIXELS"] = "20000"
    from pydecode.index import obtain
    from pydecode.plugins.vllm import register
    register()
    obtain.build_index = None
    try:
        loaders.load("pydecode").load_bytes(data, 8)
    except ValueError as error:
        result = str(error)
    """
    assert "192x144 (27648 pixels) exceed" in run("real", VLLM + program)[0]


def test_vllms_plugin_takes_a_bad_upload_for_a_bad_request(run):  # noqa: F811
    program = """
    from pydecode.plugins.vllm import register
    register()
    result = []
    for upload in b"", b"no video" * 100, data[:100]:
        try:
            loaders.load("pydecode").load_bytes(upload, 8)
        except ValueError as error:
            result.append(str(error))
    """
    assert [text.startswith("Error reading") for text in run("real", VLLM + program)[0]] == [
        True
    ] * 3
