"""The names that earlier releases wrote into pickles, each with the place where it is today."""

from __future__ import annotations

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from pydecode._read.core import Video, reopen
from pydecode.source.opening import Source
from pydecode.source.ranges import cut

OPENERS = {
    "_open_bytes": "source.memory:open_bytes",
    "_open_lazily": "source.file_objects:open_lazily",
    "_open_path": "source.files:open_path",
    "_reopen_part": "_released:_reopen_part",
    "_reopen_url": "source.remote.opening:reopen_url",
}
MOVED = {
    "audio_track": {"_reopen": "audio.track:_reopen"},
    "cuda": {},
    "cuda.array": {"_from_host": "_devices.cuda.array:from_host"},
    "cuda.errors": {"GpuError": "errors:GpuError", "GpuMemoryError": "errors:GpuMemoryError"},
    "fetch": {
        "_reopen": "_released:_reopen_with_settings",
        "Settings": "_read.filling:Settings",
        "Stats": "metadata:Stats",
    },
    "source": OPENERS,
    "source.opening": OPENERS,
}


def _reopen_with_settings(source: Any, index: Any, settings: Any) -> tuple[Video, Any]:
    return reopen(source, index), settings


def _reopen_part(open_whole: Any, arguments: tuple[Any, ...], offset: int, size: int) -> Source:
    return cut(open_whole(*arguments), offset, size)


def _find(module: str, name: str) -> Any:
    if name not in MOVED[module]:
        raise AttributeError(f"module 'pydecode.{module}' has no attribute {name!r}")
    return resolve_name(f"pydecode.{MOVED[module][name]}")


def keep_names() -> None:
    """Nothing is loaded until a pickle asks for it."""
    for name in MOVED:
        module = sys.modules.setdefault(f"pydecode.{name}", ModuleType(f"pydecode.{name}"))
        vars(module)["__getattr__"] = partial(_find, name)
