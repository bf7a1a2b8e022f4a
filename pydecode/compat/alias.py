"""Making the import system, and package metadata, answer for decord."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from types import ModuleType

import pydecode
from pydecode.compat.modules import DECORD_VERSION, decord_modules

# An installed `decord` in miniature, for processes that have not called `alias_as_decord`.
SHIM = Path(__file__).resolve().with_name("shim")
METADATA = SHIM / f"decord-{DECORD_VERSION}.dist-info"


class _Finder(DistributionFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        module = decord_modules().get(fullname)
        if module is None:
            return None
        is_package = hasattr(module, "__path__")
        return ModuleSpec(fullname, self, origin=module.__file__, is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return decord_modules()[spec.name]

    def exec_module(self, module: ModuleType) -> None:
        pass

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterable[Distribution]:
        context = context or DistributionFinder.Context()
        if (context.name or "decord").lower() == "decord" and context.path == sys.path:
            yield Distribution.at(METADATA)


_finder = _Finder()


def _reach_subprocesses() -> None:
    # multiprocessing hands sys.path to its workers; any other Python reads the variable.
    if str(SHIM) not in sys.path:
        sys.path.insert(0, str(SHIM))
    listed = os.environ.get("PYTHONPATH", "")
    if str(SHIM) not in listed.split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SHIM), listed]))


def install(subprocesses: bool) -> None:
    modules = decord_modules()
    loaded = sys.modules.get("decord")
    if loaded not in (None, pydecode, modules["decord"]):
        raise RuntimeError(
            f"another decord is already imported ({getattr(loaded, '__file__', loaded)}), and its"
            " users would keep it: call pydecode.alias_as_decord() before they are imported"
        )
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    for name, module in modules.items():
        module.__spec__, module.__loader__ = _finder.find_spec(name), _finder
        module.__package__ = name if hasattr(module, "__path__") else name.rpartition(".")[0]
    sys.modules.update(modules)
    if subprocesses:
        _reach_subprocesses()
