"""Running code of ours just after the script has imported a module."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportWatcher:
    """A finder for `sys.meta_path`, which lets the others find the module and adds `action` to its loading."""

    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self._name, self._action, self._is_asking = name, action, False

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name and self in sys.meta_path:  # one loader may serve a whole archive
                sys.meta_path.remove(self)
                self._action(module)

        spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


class FixedFinder:
    """A finder for `sys.meta_path`, by which one module comes from one file, wherever else there may be a copy."""

    def __init__(self, name: str, file: str) -> None:
        self._name, self._file = name, file

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self._file) if name == self._name else None


def after_import(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with the module of that name, as soon as there is one."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, ImportWatcher(name, action))
