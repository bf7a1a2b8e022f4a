"""Making `import decord` give pydecode."""

from __future__ import annotations

import sys
from pathlib import Path

import pydecode
from pydecode.compat.finder import StandIn, reach_subprocesses
from pydecode.compat.modules import DECORD_VERSION, decord_modules

# An installed `decord` in miniature, for processes that have not called `alias_as_decord`.
SHIM = Path(__file__).resolve().with_name("shim")
METADATA = SHIM / f"decord-{DECORD_VERSION}.dist-info"


_stand_in = StandIn(decord_modules(), METADATA)


def install(subprocesses: bool) -> None:
    modules = decord_modules()
    loaded = sys.modules.get("decord")
    if loaded not in (None, pydecode, modules["decord"]):
        raise RuntimeError(
            f"another decord is already imported ({getattr(loaded, '__file__', loaded)}), and its"
            " users would keep it: call pydecode.alias_as_decord() before they are imported"
        )
    _stand_in.install()
    if subprocesses:
        reach_subprocesses(SHIM)
