"""An experiment is a YAML file of the same keys and values that the command line takes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import require_size
from voxkiln.runtime.text.files import decode

LARGEST_BYTES, DEEPEST, MOST_ALIASES = 100_000, 5, 20
_FORM = "Write one `key: value` a line, with the keys that `voxkiln build voice --show` prints."
_NULLS = ("~", "null", "Null", "NULL")

Value = str | list[str]


def read_experiment(path: Path) -> dict[str, Value]:
    """Values stay text until their key's type is known, so that `language: no` is Norwegian."""
    require_size(path, LARGEST_BYTES, _FORM)
    text = decode(path.read_bytes(), str(path))
    try:
        _check_limits(path, text)
        tree = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a character is not allowed")
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {problem}. {_FORM}") from None
    if not isinstance(tree, yaml.MappingNode):
        raise InputError(f"{path} holds no keys. {_FORM}")
    values: dict[str, Value] = {}
    for key, value, line in _entries(path, tree, ()):
        if key in values:
            raise InputError(f"{path}, line {line}: {key} is set twice. Keep one.")
        values[key] = value
    return values


def _check_limits(path: Path, text: str) -> None:
    """On the stream of events, before anything recurses or multiplies."""
    depth = aliases = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > DEEPEST or aliases > MOST_ALIASES:
            fault = (
                f"is nested too deeply; the limit is {DEEPEST}"
                if depth > DEEPEST
                else f"has alias {aliases}; the limit is {MOST_ALIASES}"
            )
            raise InputError(f"{path}, line {getattr(event.start_mark, 'line', 0) + 1} {fault}. {_FORM}")


def _entries(path: Path, tree: yaml.MappingNode, parents: tuple[Any, ...]) -> Iterator[tuple[str, Value, int]]:
    for name, node in tree.value:
        names, line = (*parents, name.value), name.start_mark.line + 1
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if isinstance(name, yaml.ScalarNode) and isinstance(node, yaml.MappingNode) and len(names) < 4:
            yield from _entries(path, node, names)
        elif not all(isinstance(item, yaml.ScalarNode) for item in (name, *items)):
            raise InputError(f"{path}, line {line} is nested too deeply. {_FORM}")
        elif isinstance(node, yaml.SequenceNode):
            yield ".".join(names), [item.value for item in items], line
        else:
            yield ".".join(names), "null" if node.value in _NULLS and not node.style else node.value, line
