"""Making `import decord` give pydecode's own objects, so that the two share all state."""

from __future__ import annotations

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import pydecode
from pydecode import bridge, logging, ndarray
from pydecode.compat.finder import StandIn, make_modules, reach_subprocesses
from pydecode.context import DECORDContext
from pydecode.errors import DECORDError, DECORDLimitReachedError

DECORD_VERSION = "0.6.0"
# An installed `decord` in miniature, for processes that have not called `alias_as_decord`.
SHIM = Path(__file__).resolve().with_name("shim")
METADATA = SHIM / f"decord-{DECORD_VERSION}.dist-info"


def _exports(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


def _contents() -> dict[str, dict[str, Any]]:
    version = {"__version__": DECORD_VERSION}
    errors = {"DECORDError": DECORDError, "DECORDLimitReachedError": DECORDLimitReachedError}
    return {
        "decord": _exports(pydecode) | version,
        "decord._ffi": {},
        "decord._ffi.base": errors | version,
        "decord._ffi.ndarray": _exports(ndarray),
        "decord._ffi.runtime_ctypes": {"DECORDContext": DECORDContext},
        "decord.audio_reader": {"AudioReader": pydecode.AudioReader},
        "decord.av_reader": {"AVReader": pydecode.AVReader},
        "decord.base": {"ALL": pydecode.ALL, "DECORDError": DECORDError},
        "decord.bridge": _exports(bridge),
        "decord.bridge.mxnet": vars(bridge.mxnet),
        "decord.bridge.tf": vars(bridge.tf),
        "decord.bridge.torchdl": vars(bridge.torchdl),
        "decord.bridge.tvm": vars(bridge.tvm),
        "decord.logging": _exports(logging),
        "decord.ndarray": _exports(ndarray),
        "decord.video_loader": {"VideoLoader": pydecode.VideoLoader},
        "decord.video_reader": {"VideoReader": pydecode.VideoReader},
    }


MODULES = make_modules(_contents())
vars(MODULES["decord"])["nd"] = MODULES["decord.ndarray"]
_stand_in = StandIn(MODULES, METADATA)


def install(subprocesses: bool) -> None:
    loaded = sys.modules.get("decord")
    if loaded not in (None, pydecode, MODULES["decord"]):
        raise RuntimeError(
            f"another decord is already imported ({getattr(loaded, '__file__', loaded)}), and its"
            " users would keep it: call pydecode.alias_as_decord() before they are imported"
        )
    _stand_in.install()
    if subprocesses:
        reach_subprocesses(SHIM)
