"""Making `import torchcodec` give pydecode's decoders: in the real package, or in its place."""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from pydecode import torchcodec as face
from pydecode._ext.demuxing.header import ffmpeg_major_version
from pydecode.compat import torchcodec_media as media
from pydecode.compat.finder import StandIn, import_past_shim, make_modules, reach_subprocesses
from pydecode.torchcodec import frames

NAME = "torchcodec"
# No other satisfies transformers, LeRobot, vLLM and SGLang together.
VERSION = "0.17.0"
HERE = Path(__file__).resolve().parent
SHIM = HERE / "torchcodec_shim"
METADATA = HERE / "torchcodec_metadata" / f"{NAME}-{VERSION}.dist-info"
RESULTS = ("Frame", "FrameBatch", "AudioSamples")


def _named(module: ModuleType, *names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names}


@cache
def _stand_in() -> StandIn:
    ffmpeg = {"ffmpeg_major_version": ffmpeg_major_version()}
    decoders = [name for name in face.__all__ if name.endswith(("Decoder", "Metadata", "Status"))]
    decoders += ["get_container_metadata", "set_cuda_backend"]
    images = _named(
        media, "ImageReadMode", "decode_image", "decode_jpeg", "decode_png", "decode_webp"
    )
    contents = {
        NAME: {**_named(face, *RESULTS), **ffmpeg, "__version__": VERSION},
        f"{NAME}._core": ffmpeg,
        f"{NAME}.decoders": _named(face, *decoders) | images,
        f"{NAME}.encoders": _named(media, "AudioEncoder"),
        f"{NAME}.samplers": _named(face, *(n for n in face.__all__ if n.startswith("clips_at"))),
        f"{NAME}.transforms": _named(
            face, "DecoderTransform", "Resize", "CenterCrop", "RandomCrop"
        ),
    }
    return StandIn(make_modules(contents), METADATA)


def _loaded_modules() -> dict[str, ModuleType]:
    return {name: its for name, its in sys.modules.copy().items() if name.partition(".")[0] == NAME}


def _import_real() -> ModuleType | None:
    """None if it is not installed, or fails to load."""
    # It raises OSError, RuntimeError or ImportError, by what is missing.
    with suppress(Exception):
        module = import_past_shim(NAME, SHIM)
        # Recent releases import without FFmpeg's libraries, and then cannot decode.
        if getattr(module, "ffmpeg_major_version", 0) is not None and hasattr(module, "decoders"):
            return module
    for name in _loaded_modules():
        del sys.modules[name]
    return None


def _replace_decoders(real: ModuleType) -> None:
    theirs = {name: getattr(real.decoders, name) for name in ("VideoDecoder", "AudioDecoder")}
    for module in _loaded_modules().values():
        for name, value in list(vars(module).items()):
            for decoder, original in theirs.items():
                if value is original:
                    setattr(module, name, getattr(face, decoder))
    # So that results pass `isinstance`, whichever package the class is taken from.
    for module in (frames, face):
        vars(module).update(_named(real, *RESULTS))


def _adopt_metadata(real: ModuleType) -> None:
    """Make our classes subclasses of torchcodec's.

    Its own classes cannot take their place, as its results do, because each release has other
    fields. This way, too, a decoder's pickle loads where there is no torchcodec.
    """
    for name in ("VideoStreamMetadata", "AudioStreamMetadata"):
        ours, theirs = getattr(face, name), getattr(real.decoders, name)
        if not issubclass(ours, theirs):
            ours.__bases__ += (theirs,)


def install(subprocesses: bool) -> None:
    if real := _import_real():
        _replace_decoders(real)
        _adopt_metadata(real)
    else:
        _stand_in().install()
    if subprocesses:
        reach_subprocesses(SHIM)
