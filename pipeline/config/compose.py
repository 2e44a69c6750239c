"""Compose a configuration with Hydra from voxkiln's defaults, the user's groups, an experiment and typed values."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, cast

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel

from voxkiln.pipeline.config.user_files import EXPERIMENT, GROUPS, PLUGINS, SECTIONS, UserFiles, set_key
from voxkiln.runtime.errors import InputError, first_line, unknown
from voxkiln.runtime.options import Options

CONFIGS = "voxkiln.configs"

Config = dict[str, Any]


def choices(group: str, config_dir: Path | None = None) -> list[str]:
    folders = [_own_folder(), *([config_dir] if config_dir else [])]
    return sorted({file.stem for folder in folders for file in (folder / group).glob("*.y*ml")})


def compose(
    name: str,
    kind: type[Options],
    given: Mapping[str, object],
    config_dir: Path | None = None,
    chosen: Sequence[str] = (),
    ignored: Collection[str] = (),
) -> Config:
    """`kind` says which keys there are. The values are not yet checked against their types.

    A file may also hold the `ignored` keys and sections.
    """
    if config_dir and not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder. Check the path.")
    typed = {key: None if value in ("", "null") else value for key, value in leaves(given)}
    overrides, sources = [*chosen], [*([str(config_dir)] if config_dir else []), _own_experiments()]
    for group in GROUPS:
        if group in kind.model_fields and (choice := typed.pop(group, None)):
            if choice not in choices(group, config_dir):
                raise unknown(group, str(choice), choices(group, config_dir))
            overrides.append(f"{group}={quoted(str(choice))}")
    if experiment := str(typed.pop(EXPERIMENT, None) or ""):
        if experiment not in (known := choices(EXPERIMENT, config_dir)):
            if not (file := Path(experiment).expanduser()).is_file():
                raise InputError(f"experiment={experiment} is neither a file nor one of {', '.join(known)}.")
            experiment, sources = file.name, [f"{file.parent}*", *sources]
        overrides.append(f"+{EXPERIMENT}={quoted(experiment)}")

    config, keys = _composed(name, overrides, sources, config_dir), list(_keys_of(kind))
    for key in (*(key for key, _ in leaves(config) if key.partition(".")[0] not in ignored), *typed):
        section = key.partition(".")[0]
        _check_known(section if section in PLUGINS else key.removesuffix("._target_"), keys)
    for key, value in typed.items():
        set_key(config, key, value)
    return config


def as_yaml(config: Config) -> str:
    """The configuration as YAML, in a form that can be given back as an experiment file."""

    def plain(value: object) -> object:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        for kind in (int, float):
            with suppress(ValueError):
                if isinstance(value, str) and value[-1:].isdigit() and str(kind(value)) == value:
                    return kind(value)
        return {"true": True, "false": False}.get(str(value), str(value)) if isinstance(value, str | Path) else value

    return yaml.safe_dump(plain(config), allow_unicode=True, sort_keys=False)


def leaves(tree: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value of a nested mapping, with its dotted key."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", leaf) for inner, leaf in leaves(value))
        else:
            yield key, value


def config_loader(*user_sources: str) -> ConfigLoaderImpl:
    """A new config loader, since the calling program may be using Hydra's global loader."""
    Plugins.instance()
    SourcesRegistry.instance().register(UserFiles)
    search = ConfigSearchPathImpl()
    search.append("hydra", "pkg://hydra.conf")
    for source in user_sources:
        search.append("user", f"{UserFiles.scheme()}://{source}")
    search.append("main", f"pkg://{CONFIGS}")
    search.append("schema", "structured://")
    return ConfigLoaderImpl(search)


def quoted(value: str) -> str:
    """Quote a value for Hydra's override grammar."""
    return "'" + value.replace("'", "\\'") + "'"


def _composed(name: str, overrides: list[str], sources: list[str], config_dir: Path | None) -> Config:
    try:
        # A user's files may change while a process lives, and ours do not.
        load = _loaded_once if sources == [_own_experiments()] else _loaded
        config = load(name, tuple(overrides), tuple(sources))
        return cast(Config, OmegaConf.to_container(config, resolve=True))
    except MissingConfigException as error:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        raise unknown(f"{group or 'config'} in a defaults list", choice, choices(group, config_dir)) from None
    except RecursionError:
        raise InputError("A defaults list includes its own file. Remove that entry.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise InputError(
            f"Hydra cannot compose the configuration: {first_line(error)}. Check its defaults lists."
        ) from None


def _loaded(name: str, overrides: tuple[str, ...], sources: tuple[str, ...]) -> DictConfig:
    config = config_loader(*sources).load_configuration(name, list(overrides), RunMode.RUN, from_shell=False)
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


_loaded_once = cache(_loaded)


def _own_experiments() -> str:
    return f"{_own_folder() / EXPERIMENT}*"


def _own_folder() -> Path:
    return Path(str(resources.files(CONFIGS)))


def _keys_of(kind: type[BaseModel]) -> Iterator[str]:
    for name, field in kind.model_fields.items():
        if name in SECTIONS and isinstance(field.annotation, type):
            yield from (f"{name}.{inner}" for inner in _keys_of(field.annotation))
        else:
            yield name


def _check_known(key: str, keys: list[str]) -> None:
    if key in keys:
        return
    if children := [leaf for leaf in keys if leaf.startswith(f"{key}.")]:
        raise InputError(f"{key} is a group of keys. Set one of: {', '.join(children)}.")
    # `max_steps` for `trainer.max_steps` is too far off for a spelling match.
    if nested := [known for known in keys if known.endswith(f".{key}")]:
        raise InputError(f"Unknown key {key!r}. Did you mean {' or '.join(nested)}?")
    raise unknown("key", key, keys)
