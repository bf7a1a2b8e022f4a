"""Frameworks that call torchcodec, unchanged: on it, on pydecode inside it, and without it."""

import os
import pickle
import sys
import textwrap

import numpy as np
import pytest

from tests.helpers import ROOT, run_python

SERVERS = ROOT / "build/clients/servers"
LEROBOT = ROOT / "build/clients/lerobot/bin/python"
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "USE_TF": "0",
}
COUNT = """
import pydecode
served, read = [], pydecode._read.video.Video.read
def counting(self, frames, *rest):
    served.extend(frames)
    return read(self, frames, *rest)
pydecode._read.video.Video.read = counting
"""
WAYS = {
    "real": "",
    "inside": "pydecode.alias_as_torchcodec()",
    # As when its libraries do not load.
    "instead": "sys.path.insert(0, sys.argv[3]); pydecode.alias_as_torchcodec()",
}
# The servers' own packages import their whole engines.
BARE = """
import types
def bare(*names):
    for name in names:
        sys.modules[name] = module = types.ModuleType(name)
        module.__path__ = [os.path.join(sys.argv[4], *name.split("."))]
"""
VLLM = """
    bare("vllm", "vllm.multimodal")
    sys.modules["vllm.platforms"] = types.SimpleNamespace(current_platform=None)
    from vllm.multimodal.video import VIDEO_LOADER_REGISTRY as loaders
    data = open(path, "rb").read()
"""
PROGRAMS = {
    "transformers": """
        from transformers import Qwen2VLVideoProcessor
        processor = Qwen2VLVideoProcessor()
        found = processor(videos=[path], do_sample_frames=True, num_frames=8, fps=None)
        result = np.asarray(found["pixel_values_videos"])
    """,
    "datasets": """
        import datasets
        rows = datasets.Dataset.from_dict({"video": [path]}).cast_column("video", datasets.Video())
        decoder = rows.with_format("torch")[0]["video"]
        result = decoder.get_frames_in_range(10, 90, 20).data.numpy()
    """,
    "qwen-vl-utils": """
        from qwen_vl_utils import fetch_video
        result = fetch_video({"video": path, "nframes": 8}).numpy()
    """,
    "sglang": """
        bare("sglang", "sglang.srt", "sglang.srt.utils", "sglang.srt.multimodal")
        budget = types.SimpleNamespace(check_decoded_bytes=int)
        sys.modules["sglang.srt.multimodal.media_budget"] = budget
        from sglang.srt.utils.video_decoder import VideoDecoderWrapper
        wrapper = VideoDecoderWrapper(open(path, "rb").read(), num_decode_threads=16)
        result = wrapper.get_frames_as_tensor(list(range(0, 96, 3))).numpy()
    """,
    "lerobot": """
        from lerobot.datasets.video_utils import decode_video_frames
        result = decode_video_frames(path, [0.4, 0.44, 3.0], tolerance_s=1e-4).numpy()
    """,
    "vllm": VLLM
    + """
    result, _ = loaders.load("opencv").load_bytes(data, num_frames=8, backend="torchcodec")
    """,
}


@pytest.fixture
def run(film, tmp_path):
    """Return a program's `result`, and the frames that pydecode served it."""
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/torchcodec.py").write_text("raise RuntimeError('no libtorchcodec')")

    def run(way, program):
        head = "import os, pickle, sys\nimport numpy as np\npath = sys.argv[1]"
        tail = "pickle.dump((result, served), open(sys.argv[2], 'wb'))"
        whole = "\n".join([head, BARE, COUNT, WAYS[way], textwrap.dedent(program), tail])
        environment = {**os.environ, **OFFLINE, "HF_HOME": str(tmp_path / "hub")}
        arguments = film, tmp_path / "result", tmp_path / "broken", SERVERS
        python = LEROBOT if "lerobot" in program else sys.executable
        run_python(whole, *arguments, env=environment, timeout=500, python=python)
        return pickle.loads((tmp_path / "result").read_bytes())

    return run


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_framework_gets_the_same_from_ours(run, name):
    expected, served = run("real", PROGRAMS[name])
    assert not served
    for way in ("inside", "instead"):
        result, served = run(way, PROGRAMS[name])
        assert served, way
        assert np.array_equal(result, expected), way


def test_images_and_audio_load_without_torchcodec(run):
    program = """
        import datasets, PIL.Image
        from transformers.audio_utils import load_audio
        from transformers.image_utils import load_image_as_tensor
        PIL.Image.radial_gradient("L").save(picture := sys.argv[2] + ".png")
        sound = {"array": np.sin(np.arange(800) / 9).astype("f4") / 2, "sampling_rate": 8000}
        rows = datasets.Dataset.from_dict({"a": [sound]}, datasets.Features(a=datasets.Audio()))
        result = [load_image_as_tensor(picture).numpy(), rows[0]["a"]["array"]]
        result.append(load_audio(path, backend="torchcodec")[:60000])
    """
    for found, expected in zip(run("instead", program)[0], run("real", program)[0], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_vllms_plugin_changes_nothing_until_it_is_chosen(run):
    program = (
        VLLM
        + """
    from pydecode.plugins.vllm import register
    before = dict(loaders.name2class), dict(loaders.processor2backend)
    register()
    assert before[0].items() <= loaders.name2class.items()
    assert before[1] == loaders.processor2backend
    for own, theirs in ("pydecode", "opencv"), ("pydecode_qwen3_vl", "qwen3_vl"):
        expected, about = loaders.load(theirs).load_bytes(data, 8, backend="torchcodec")
        served.clear()
        result, metadata = loaders.load(own).load_bytes(data, 8)
        assert np.array_equal(result, expected) and served == about["frames_indices"]
        assert metadata == {**about, "video_backend": "pydecode"}
    """
    )
    assert len(run("real", program)[1])


def test_webdataset_takes_the_handler(run):
    program = """
        import webdataset
        from pydecode.plugins.webdataset import VideoHandler
        with webdataset.TarWriter(shard := sys.argv[2] + ".tar") as writer:
            writer.write({"__key__": "a", "mp4": open(path, "rb").read(), "cls": 3})
        [sample] = webdataset.WebDataset(shard, shardshuffle=False).decode(VideoHandler(count=4))
        result = sample["mp4"].shape, sample["cls"]
    """
    assert run("real", program) == (((4, 144, 192, 3), 3), [0, 33, 66, 99])
