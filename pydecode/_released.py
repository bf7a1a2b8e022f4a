"""The names that earlier releases wrote into pickles, each with the place where it is today."""

from __future__ import annotations

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from pydecode._read.core import Video, reopen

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
    "source": {
        name: f"source.opening:{name}"
        for name in ("_open_bytes", "_open_lazily", "_open_path", "_reopen_url")
    },
}


def _reopen_with_settings(source: Any, index: Any, settings: Any) -> tuple[Video, Any]:
    return reopen(source, index), settings


def _find(module: str, name: str) -> Any:
    if name not in MOVED[module]:
        raise AttributeError(f"module 'pydecode.{module}' has no attribute {name!r}")
    return resolve_name(f"pydecode.{MOVED[module][name]}")


def keep_names() -> None:
    """Nothing is loaded until a pickle asks for it."""
    for name in MOVED:
        module = sys.modules.setdefault(f"pydecode.{name}", ModuleType(f"pydecode.{name}"))
        vars(module)["__getattr__"] = partial(_find, name)
