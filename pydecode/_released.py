"""Loading the readers and indexes that earlier releases pickled, which name private things."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import asdict, astuple
from functools import partial
from pkgutil import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any

from pydecode._read.pickling import load_settings, reopen
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.context import CPU
from pydecode.format import FrameFormat, Orientation
from pydecode.index.frame_index import FrameIndex, unwrap
from pydecode.index.index import Index
from pydecode.source.base import Recipe
from pydecode.source.opening import open_recipe


class _Opener:
    """A function that opened one kind of source."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def recipe(self, arguments: tuple[Any, ...]) -> Recipe:
        if self.kind == "range":
            return "range", arguments[0].recipe(arguments[1]), *arguments[2:]
        return self.kind, *arguments

    def __call__(self, *arguments: Any) -> Any:
        return open_recipe(self.recipe(arguments))


def _frame_index(data: bytes, name: str, completer: Any = None) -> FrameIndex:
    recipe = completer and completer.recipe[0].recipe(completer.recipe[1])
    index = FrameIndex.__new__(FrameIndex)
    index.__setstate__({"index": data, "name": name, "uses_cache": True, "source": recipe})
    return index


def _track(source: Any, rate: int, channels: int, digest: bytes, *choices: Any) -> Any:
    source.storage.close()
    options = {"sample_rate": rate, "mixed_channels": channels}
    options |= zip(("wanted", "uses_cache", "scan"), choices or (None, True, "auto"), strict=True)
    state = {"version": 1, "source": source.recipe, "digest": digest, "options": options}
    return resolve_name("pydecode.audio.track:load_track")(state)


OPENERS = {
    "_open_bytes": _Opener("bytes"),
    "_open_lazily": _Opener("file_object"),
    "_open_path": _Opener("path"),
    "_reopen_part": _Opener("range"),
    "_reopen_url": _Opener("url"),
}
# By module and name: the thing itself, or where it is today.
NAMES: dict[str, dict[str, Any]] = {
    "_read.core": {"reopen": reopen, "_Completer": SimpleNamespace},
    "_read.filling": {"Settings": SimpleNamespace},
    "audio.track": {"_reopen": _track},
    "audio_track": {"_reopen": _track},
    "cuda": {},
    "cuda.array": {"_from_host": "_devices.cuda.array:from_host"},
    "cuda.errors": {"GpuError": "errors:GpuError", "GpuMemoryError": "errors:GpuMemoryError"},
    "fetch": {
        "_reopen": lambda source, index, settings: (reopen(source, unwrap(index)), settings),
        "Settings": SimpleNamespace,
        "Stats": "metadata:Stats",
    },
    "index.inner": {"Index": Index},
    "source": OPENERS,
    "source.opening": OPENERS,
}


def _find(module: str, name: str) -> Any:
    if name not in NAMES[module]:
        raise AttributeError(f"module 'pydecode.{module}' has no attribute {name!r}")
    found = NAMES[module][name]
    return resolve_name(f"pydecode.{found}") if isinstance(found, str) else found


def keep_names() -> None:
    """Those of the modules that still exist must have been imported."""
    for name in NAMES:
        module = sys.modules.setdefault(f"pydecode.{name}", ModuleType(f"pydecode.{name}"))
        vars(module)["__getattr__"] = partial(_find, name)
    setattr(FrameIndex, "_from_bytes", staticmethod(_frame_index))  # noqa: B010


def _upgrade_settings(video: Video, old: Any) -> Settings:
    """They held the conversion alone. This finds a format that comes to the same."""
    its, is_float = old.conversion, old.conversion.dtype.startswith("float")
    frame_format = FrameFormat(
        region=its.region[:4] or None,
        square_pixels=bool(its.region) and its.region[4:] != video.index.stream.upright_size,
        size=(its.resized_height, its.resized_width),
        crop=(its.top, its.left, its.height, its.width),
        mean=its.mean if is_float else None,
        std=its.std if is_float else None,
        tone_map=bool(its.tone_map),
        **{name: getattr(its, name) for name in ("flip", "deinterlace", "interpolation")},
        **{name: getattr(its, name) for name in ("channels", "dtype", "layout")},
    )
    state = {"size": (-1, -1), **vars(old), "ctx": astuple(old.ctx), "format": asdict(frame_format)}
    del state["format"]["converter"]
    return load_settings(video, state)


def take_core(attributes: dict[str, Any]) -> tuple[Video, Settings]:
    """Out of a VideoReader's attributes."""
    video, old = attributes.pop("_VideoReader__fetcher", None) or (
        attributes.pop(f"_VideoReader__{name}") for name in ("video", "settings")
    )
    return video, _upgrade_settings(video, old)


def _torchcodec_steps(old: Any, conversion: Any) -> Iterator[tuple[int, ...]]:
    """The resizes and crops that a decoder's chain of conversions stood for."""
    if conversion.before:
        yield from _torchcodec_steps(old, conversion.before)
    if conversion.region:
        yield conversion.region[:4]
    is_resize = conversion.before and conversion.orientation == Orientation()
    if is_resize or old.ctx.device_type != CPU:
        yield conversion.resized_height, conversion.resized_width
    if (conversion.height, conversion.width) != (
        conversion.resized_height,
        conversion.resized_width,
    ):
        yield conversion.top, conversion.left, conversion.height, conversion.width


def take_decoder_core(attributes: dict[str, Any]) -> tuple[Video, Settings]:
    """Out of a VideoDecoder's attributes, which gain what it keeps today."""
    video, old = attributes.pop("_video"), attributes.pop("_settings")
    steps = list(_torchcodec_steps(old, old.conversion))
    attributes.update(_steps=steps, _dtype=old.conversion.dtype)
    return video, _upgrade_settings(video, old)
