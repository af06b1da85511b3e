"""Adjust a library before its first use, without being the one to import it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def after_import(name: str, adjust: Callable[[Any], None]) -> None:
    """Call `adjust` with the module `name` as soon as that has been imported."""
    if name in sys.modules:
        adjust(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, adjust))


@dataclass(frozen=True)
class _Finder:
    name: str
    adjust: Callable[[Any], None]

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == self.name else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_adjust(module: ModuleType) -> None:
                execute(module)
                self.adjust(module)

            spec.loader.exec_module = execute_and_adjust
        return spec
