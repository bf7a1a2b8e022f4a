"""Making the import system, and package metadata, answer for another package."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from types import ModuleType
from typing import Any


def make_modules(contents: Mapping[str, Mapping[str, Any]]) -> dict[str, ModuleType]:
    """By name, parents first. Each is an attribute of its parent; none is in `sys.modules` yet."""
    modules: dict[str, ModuleType] = {}
    for name, names in contents.items():
        module = modules[name] = ModuleType(name, f"pydecode, standing in for {name}.")
        vars(module).update(names, __file__=__file__)
        parent, _, child = name.rpartition(".")
        if parent:
            # Empty, so that no submodule is ever loaded from the installed package.
            vars(modules[parent]).update({child: module, "__path__": []})
    return modules


class StandIn(DistributionFinder, Loader):
    """`metadata` is a dist-info folder."""

    def __init__(self, modules: Mapping[str, ModuleType], metadata: Path) -> None:
        self.modules, self.metadata, self.name = modules, metadata, next(iter(modules))

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        module = self.modules.get(fullname)
        if module is None:
            return None
        is_package = hasattr(module, "__path__")
        return ModuleSpec(fullname, self, origin=module.__file__, is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.modules[spec.name]

    def exec_module(self, module: ModuleType) -> None:
        pass

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterable[Distribution]:
        context = context or DistributionFinder.Context()
        if (context.name or self.name).lower() == self.name and context.path == sys.path:
            yield Distribution.at(self.metadata)

    def install(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        for name, module in self.modules.items():
            module.__spec__, module.__loader__ = self.find_spec(name), self
            module.__package__ = name if hasattr(module, "__path__") else name.rpartition(".")[0]
        sys.modules.update(self.modules)


def reach_subprocesses(shim: Path) -> None:
    # multiprocessing hands sys.path to its workers; any other Python reads the variable.
    if str(shim) not in sys.path:
        sys.path.insert(0, str(shim))
    listed = os.environ.get("PYTHONPATH", "")
    if str(shim) not in listed.split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(shim), listed]))


def import_past_shim(name: str, shim: Path) -> ModuleType:
    """The installed package. The shim is off the path meanwhile, since cv2 imports itself again."""
    hidden = [(at, path) for at, path in enumerate(sys.path) if Path(path).resolve() == shim]
    for _, path in hidden:
        sys.path.remove(path)
    try:
        return import_module(name)
    finally:
        for at, path in hidden:
            sys.path.insert(at, path)
