"""Users' YAML as a source for Hydra. Its values stay text, as on the command line, so `language: no` is Norwegian."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import require_size
from voxkiln.runtime.text.files import decode

LARGEST_BYTES, DEEPEST, MOST_ALIASES, MOST_VALUES = 100_000, 5, 20, 2000
EXPERIMENT = "experiment"
# Keys that choose a file rather than set a value.
GROUPS = ("model", "trainer")
# Keys that only hold other keys.
SECTIONS = (*GROUPS, "adapt", "audio", "clone", "demo", "eval", "metadata", "release", "stand_in")
# Keys that hold a `_target_` and whatever arguments that class takes.
PLUGINS = ("callbacks", "logger")
_FORM = "Write one `key: value` a line, with the keys that `voxkiln build voice --show` prints."
_NULLS = ("", "~", "null", "Null", "NULL")


class UserFiles(ConfigSource):
    """A folder of config groups. If the path ends in `*`, the folder itself is the group of experiments."""

    @staticmethod
    def scheme() -> str:
        return "voxkiln"

    def _place(self, name: str) -> Path | None:
        if not self.path.endswith("*"):
            return Path(self.path, name)
        group, _, inner = name.partition("/")
        return Path(self.path.removesuffix("*"), inner) if group == EXPERIMENT else None

    def _file(self, name: str) -> Path | None:
        names = (f"{name.removesuffix('.yaml')}{suffix}" for suffix in (".yaml", ".yml", ""))
        # Users' files never supply Hydra's own settings, since those can name code to run.
        places = () if name.startswith("hydra/") else map(self._place, names)
        return next((place for place in places if place and place.is_file()), None)

    def available(self) -> bool:
        return True

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return (place := self._place(config_path)) is not None and place.is_dir()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        place = self._place(config_path)
        return sorted(file.stem for file in place.glob("*.y*ml")) if place else []

    def load_config(self, config_path: str) -> ConfigResult:
        file = self._file(config_path)
        assert file is not None
        group = config_path.rpartition("/")[0].partition("/")[0]
        return ConfigResult(
            config=OmegaConf.create(read_config(file, is_group=group in GROUPS)),
            path=str(file),
            provider=self.provider,
            header={"package": None if group in GROUPS else "_global_"},
        )


def read_config(path: Path, *, is_group: bool) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for count, (key, value, line) in enumerate(_entries(path, _parsed(path), ())):
        if key in values:
            raise InputError(f"{path}, line {line}: {key} is set twice. Keep one.")
        if count > MOST_VALUES:
            raise InputError(f"{path} has too many keys; the limit is {MOST_VALUES}. {_FORM}")
        values[key] = value
    defaults = values.pop("defaults", None) or []
    if not isinstance(defaults, list):
        raise InputError(f"{path}: defaults has to be a list, with a `- ` before each entry.")
    if not is_group:
        defaults += [{group: values.pop(group)} for group in GROUPS if isinstance(values.get(group), str)]
        defaults = _with_overrides_last(defaults)
    tree: dict[str, Any] = {"defaults": defaults if "_self_" in defaults else [*defaults, "_self_"]}
    for key, value in values.items():
        # A section whose keys are all commented out.
        if not (value is None and key in SECTIONS):
            set_key(tree, key, value)
    return tree


def set_key(tree: dict[str, Any], key: str, value: object) -> None:
    # Hydra users name a class as `phonemizer._target_`. Here the name itself is the value.
    *sections, leaf = (key if key.partition(".")[0] in PLUGINS else key.removesuffix("._target_")).split(".")
    for section in sections:
        if not isinstance(tree.get(section), dict):
            tree[section] = {}
        tree = tree[section]
    tree[leaf] = value


def _with_overrides_last(defaults: list[Any]) -> list[Any]:
    """The recipe has chosen from each group already, so every way of writing a choice means `override /GROUP`."""
    others, chosen = [], {}
    for entry in defaults:
        if isinstance(entry, str):
            key, _, choice = entry.rpartition("/")
        else:
            key, choice = next(iter(entry.items())) if isinstance(entry, dict) and len(entry) == 1 else ("", "")
        if (group := key.removeprefix("override").strip(" /")) in GROUPS:
            chosen[f"override /{group}"] = choice
        else:
            others.append(entry)
    return [*others, *({key: choice} for key, choice in chosen.items())]


def _parsed(path: Path) -> yaml.MappingNode:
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
    return tree


def _check_limits(path: Path, text: str) -> None:
    """Checks the parser's events, before deep nesting can overflow the stack or aliases can multiply the data."""
    depth = aliases = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        place = f"{path}, line {getattr(event.start_mark, 'line', 0) + 1}"
        if depth > DEEPEST:
            raise InputError(f"{place} is nested too deeply; the limit is {DEEPEST}. {_FORM}")
        if aliases > MOST_ALIASES:
            raise InputError(f"{place} has one alias too many; the limit is {MOST_ALIASES}. {_FORM}")


def _entries(path: Path, tree: yaml.MappingNode, parents: tuple[str, ...]) -> Iterator[tuple[str, Any, int]]:
    for name, node in tree.value:
        line = name.start_mark.line + 1
        if not isinstance(name, yaml.ScalarNode) or len(parents) >= DEEPEST:
            raise InputError(f"{path}, line {line} is nested too deeply. {_FORM}")
        if isinstance(node, yaml.MappingNode):
            yield from _entries(path, node, (*parents, name.value))
        else:
            yield ".".join((*parents, name.value)), _value(path, node, 0), line


def _value(path: Path, node: yaml.Node, depth: int) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return None if node.value in _NULLS and (not node.style or node.value in ("", "null")) else _literal(node.value)
    if depth == 2:
        raise InputError(f"{path}, line {node.start_mark.line + 1} is nested too deeply. {_FORM}")
    if isinstance(node, yaml.SequenceNode):
        return [_value(path, item, depth + 1) for item in node.value]
    return {str(name.value): _value(path, item, 2) for name, item in node.value}


def _literal(text: str) -> str:
    """Escape `${`, and the backslashes before it, so that OmegaConf leaves the text alone."""
    return re.sub(r"(\\*)\$\{", lambda match: match.group(1) * 2 + r"\${", text)
