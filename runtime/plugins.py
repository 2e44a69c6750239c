"""Families, back ends, targets and recipes are found by module name, so adding one edits no list."""

import importlib
import pkgutil
from types import ModuleType

from voxkiln.runtime.errors import unknown


def plugin_names(package: str) -> list[str]:
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [module.name for module in modules if not module.name.startswith("_")]


def find_plugin(package: str, kind: str, name: str) -> ModuleType:
    if name not in (known := plugin_names(package)):
        raise unknown(kind, name, known)
    return importlib.import_module(f"{package}.{name}")
