"""The wheel's frames and samples are ffmpeg's, and those of the build that made the kit."""

import importlib
import os
import random
from pathlib import Path

import numpy as np
import pytest

import pydecode
from pydecode import AudioReader, OpenError, PydecodeError, VideoReader
from pydecode._devices import cpu
from pydecode._ext.converting.kernel import VERSIONS
from tests.converter.recorded import mismatches
from tests.wheels.expected import CONTENTS, IS_FREE, IS_SAME_MACHINE, KIT, VIDEOS, frames_of
from tests.wheels.observing import MACHINE, checksums, observe

MEAN_ERROR_LIMIT = 2.0
# Their standards leave no room for rounding.
EXACT_CODECS = "h264", "hevc", "av1", "vp8", "vp9", "ffv1"
FREE_CODECS = "av1", "vp8", "vp9", "theora", "mpeg1video", "mpeg2video", "mjpeg", "ffv1", "png"


def codec_of(name):
    return VIDEOS[name]["observed"].get("metadata", {}).get("codec")


NAMES = [
    name
    for name, its in VIDEOS.items()
    if its["is_main"] or not os.environ.get("WHEEL_MAIN_CASES_ONLY")
    if codec_of(name) in FREE_CODECS or not IS_FREE
]


def test_every_extension_loads():
    package = Path(pydecode.__file__).parent
    files = [path for path in package.rglob("*") if path.suffix in (".so", ".pyd")]
    assert len(files) == len(list(package.glob("_ext/**/*.pyi"))) > 40
    for path in files:
        parts = path.relative_to(package.parent).parts
        importlib.import_module(".".join([*parts[:-1], parts[-1].partition(".")[0]]))


@pytest.mark.parametrize("name", [name for name in NAMES if "ffmpeg" in VIDEOS[name]])
def test_every_way_to_a_frame_gives_ffmpegs_bytes(name):
    path = KIT / VIDEOS[name]["file"]
    frames = frames_of(path)
    assert len(frames) == len(VIDEOS[name]["ffmpeg"])
    if IS_SAME_MACHINE:
        assert checksums(frames) == VIDEOS[name]["ffmpeg"]
    elif VIDEOS[name]["is_main"]:
        (wanted,) = np.load(path.with_suffix(".npz")).values()
        errors = np.abs(frames.astype(np.int16) - wanted).mean(axis=(1, 2, 3))
        shifted = np.abs(frames[1:].astype(np.int16) - wanted[:-1]).mean(axis=(1, 2, 3))
        assert errors.max() <= MEAN_ERROR_LIMIT
        assert (errors[1:] <= shifted).all()
    picks = random.Random(name).choices(range(len(frames)), k=12)
    for options in {"index": path.with_suffix(".pdx")}, {"index": False, "scan": "quick"}:
        reader = VideoReader(path, num_threads=3, **options)
        assert np.array_equal(reader[picks], frames[picks])
        assert np.array_equal([reader[pick] for pick in picks], frames[picks])


@pytest.mark.parametrize("name", NAMES)
def test_times_damage_and_resized_frames_are_as_recorded(name):
    found, wanted = observe(KIT / VIDEOS[name]["file"]), dict(VIDEOS[name]["observed"])
    is_exact = codec_of(name) in EXACT_CODECS and "ffmpeg" in VIDEOS[name]
    if not (IS_SAME_MACHINE or is_exact):
        for each in found, wanted:
            each["frames"] = [isinstance(its, str) and its for its in each.get("frames", ())]
    assert found == wanted


@pytest.mark.parametrize("version", VERSIONS)
def test_the_converter_gives_its_recorded_checksums(version, monkeypatch):
    assert {"x86_64": "sse4", "aarch64": "neon"}[MACHINE] in VERSIONS
    monkeypatch.setattr(cpu, "KERNEL_VERSION", version)
    assert mismatches() == []


@pytest.mark.parametrize("name", [s for s in CONTENTS["sounds"] if not (IS_FREE and "aac" in s)])
def test_sound_is_ffmpegs(name):
    wanted = np.load((KIT / name).with_suffix(".npy"))[:, :96000]
    audio = AudioReader(KIT / name, mono=False)
    assert audio.shape == wanted.shape
    assert np.abs(np.asarray(audio[50000:60000]) - wanted[:, 50000:60000]).max() < 0.01
    assert np.abs(np.asarray(audio) - wanted).max() < 1e-4


if IS_FREE:

    @pytest.mark.parametrize(
        "name", [n for n in VIDEOS if codec_of(n) in ("h264", "hevc", "mpeg4", "prores", "wmv2")]
    )
    @pytest.mark.parametrize("scan", ["full", "quick"])
    def test_a_patented_codec_is_refused_with_the_reason(name, scan):
        reason = f"{VIDEOS[name]['file']}.*'{codec_of(name)}'.*CODECS=free"
        with pytest.raises(OpenError, match=reason):
            VideoReader(KIT / VIDEOS[name]["file"], index=False, scan=scan)

    def test_so_it_is_with_another_builds_index_and_for_sound():
        path = KIT / VIDEOS["h264_bpyramid"]["file"]
        with pytest.raises(PydecodeError, match=r"'h264'.*CODECS=free"):
            VideoReader(path, index=path.with_suffix(".pdx"))[0]
        with pytest.raises(OpenError, match=r"'aac'.*CODECS=free"):
            AudioReader(KIT / "aac.m4a")
