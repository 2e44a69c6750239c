"""Compose a recipe's configuration with Hydra, then lay the user's values over it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, cast

import hydra
from omegaconf import DictConfig, OmegaConf

from voxkiln.pipeline.experiments import Value, read_experiment
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError, unknown

CONFIGS = "voxkiln.configs"
# Keys that choose a YAML file rather than set a value.
GROUPS = ("model", "trainer")
# How a recipe is put together, which is not for the command line to change.
STRUCTURE = ("stages", "stage", "demo_without", "environment")


@dataclass(frozen=True)
class Config:
    values: dict[str, Any]
    # The same with `${...}` unresolved, which shows the key that each stage option came from.
    written: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.values.items() if key not in STRUCTURE}


def choices(group: str) -> list[str]:
    files = (resources.files(CONFIGS) / group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def compose_recipe(recipe: str, given: Mapping[str, str], *, allow_demo: bool = True) -> Config:
    if recipe not in choices("recipe"):
        raise unknown("recipe", recipe, choices("recipe"))
    config = compose(f"recipe/{recipe}", with_experiment(given))
    key = config.values.get("demo_without")
    if allow_demo and key and config.values[key] is None and "experiment" not in given:
        note(f"No {key}= was given, so this is the demo.")
        return compose(f"recipe/{recipe}", with_experiment({"experiment": "demo", **given}))
    return config


def with_experiment(given: Mapping[str, str]) -> Mapping[str, Value]:
    """The keys of `experiment=NAME` or `experiment=FILE`, with the command line's over them."""
    rest = {key: value for key, value in given.items() if key != "experiment"}
    if (choice := given.get("experiment", "")) in ("", "null"):
        return rest
    if choice in choices("experiment"):
        return read_experiment(Path(str(resources.files(CONFIGS) / "experiment" / f"{choice}.yaml"))) | rest
    if not (path := Path(choice).expanduser()).is_file():
        raise InputError(f"experiment={choice} is neither a file nor one of {', '.join(choices('experiment'))}.")
    return read_experiment(path) | rest


def compose(name: str, given: Mapping[str, Value]) -> Config:
    # Hydra users name a class as `phonemizer._target_`. Here the name itself is the value.
    given = {key.removesuffix("._target_"): value for key, value in given.items()}
    with hydra.initialize_config_module(CONFIGS, version_base="1.3"):
        config = hydra.compose(name)
        chosen = {group: str(given[group]) for group in GROUPS if group in given and group in config}
        for group, choice in chosen.items():
            if choice not in choices(group):
                raise unknown(group, choice, choices(group))
        if chosen:
            config = hydra.compose(name, [f"{group}={choice}" for group, choice in chosen.items()])
    keys = list(_leaves({key: value for key, value in _plain(config).items() if key not in STRUCTURE}))
    for key, value in given.items():
        if key in chosen:
            continue
        if key not in keys:
            if children := [leaf for leaf in keys if leaf.startswith(f"{key}.")]:
                raise InputError(f"{key} is a group of keys. Set one of: {', '.join(children)}.")
            raise _unknown_key(key, keys)
        plain = list(map(_literal, value)) if isinstance(value, list) else _literal(value)
        OmegaConf.update(config, key, None if value in ("", "null") else plain, merge=False)
    return Config(_plain(config, resolve=True), _plain(config))


def _unknown_key(key: str, keys: list[str]) -> InputError:
    # `max_steps` for `trainer.max_steps` is too far off for a spelling match.
    if nested := [known for known in keys if known.endswith(f".{key}")]:
        return InputError(f"Unknown key {key!r}. Did you mean {' or '.join(nested)}?")
    return unknown("key", key, keys)


def _literal(text: str) -> str:
    """Escape `${`, and the backslashes before it, so that OmegaConf leaves the text alone."""
    return re.sub(r"(\\*)\$\{", lambda match: match.group(1) * 2 + r"\${", text)


def _plain(config: DictConfig, *, resolve: bool = False) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=resolve))


def _leaves(tree: Mapping[str, Any]) -> Iterator[str]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from (f"{key}.{leaf}" for leaf in _leaves(value))
        else:
            yield key
