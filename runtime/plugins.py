"""Engines and targets are found by module name, so adding one edits no list."""

import importlib
import pkgutil
from types import ModuleType

from voxkiln.runtime.errors import unknown


def find_plugin(package: str, kind: str, name: str) -> ModuleType:
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    known = [module.name for module in modules if not module.name.startswith("_")]
    if name not in known:
        raise unknown(kind, name, known)
    return importlib.import_module(f"{package}.{name}")
