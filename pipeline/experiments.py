"""An experiment is a YAML file of the same keys and values that the command line takes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.files import decode

LARGEST_BYTES = 100_000
_FORM = "Write one `key: value` a line, with the keys that `voxkiln build voice --show` prints."


def read_experiment(path: Path) -> dict[str, str]:
    """Values stay text until their key's type is known, so that `language: no` is Norwegian."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is too large to be an experiment. {_FORM}")
    try:
        tree = yaml.compose(decode(path.read_bytes(), str(path)), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a character is not allowed")
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {problem}. {_FORM}") from None
    if not isinstance(tree, yaml.MappingNode):
        raise InputError(f"{path} holds no keys. {_FORM}")
    values: dict[str, str] = {}
    for key, value, line in _entries(path, tree, ()):
        if key in values:
            raise InputError(f"{path}, line {line}: {key} is set twice. Keep one.")
        values[key] = value
    return values


def _entries(path: Path, tree: yaml.MappingNode, parents: tuple[Any, ...]) -> Iterator[tuple[str, str, int]]:
    for name, node in tree.value:
        names, line = (*parents, name.value), name.start_mark.line + 1
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if isinstance(name, yaml.ScalarNode) and isinstance(node, yaml.MappingNode) and len(names) < 4:
            yield from _entries(path, node, names)
        elif all(isinstance(item, yaml.ScalarNode) for item in (name, *items)):
            text = ",".join(item.value for item in items)
            yield ".".join(names), f"[{text}]" if isinstance(node, yaml.SequenceNode) else text, line
        else:
            raise InputError(f"{path}, line {line} is nested too deeply. {_FORM}")
