"""Keeps the import paths and `python -m` entries of earlier releases working, from moved.txt."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_LINES = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
MOVED = {
    f"shelftune.{old}": f"shelftune.{new}"
    for old, new in (line.split() for line in _LINES if line and not line.startswith("#"))
}
_LOST_A_NAME = {old.partition(":")[0] for old in MOVED}


def _look_up(module: str, name: str) -> Any:
    if target := MOVED.get(f"{module}:{name}"):
        home, _, new_name = target.partition(":")
        return getattr(import_module(home), new_name)
    if module in MOVED and not name.startswith("__"):
        return getattr(import_module(MOVED[module]), name)
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _MovedModule(InspectLoader):
    def get_source(self, fullname: str) -> str:
        """What `python -m` runs."""
        return f"import runpy; runpy.run_module({MOVED[fullname]!r}, None, '__main__', True)"

    def is_package(self, fullname: str) -> bool:
        return False

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_look_up, module.__name__)


class _ModuleWithMovedNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_look_up, module.__name__)


class _Finder(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in _LOST_A_NAME:
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec and spec.origin:
            spec.loader = _ModuleWithMovedNames(fullname, spec.origin)
        return spec or ModuleSpec(fullname, _MovedModule())


def keep_old_paths() -> None:
    sys.meta_path.insert(0, _Finder())
