"""The Lightning logger and callbacks that a run was given."""

import inspect
import pkgutil
from contextlib import suppress
from typing import TypeVar

import yaml
from lightning import Callback
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger
from lightning.pytorch.loggers.logger import DummyLogger
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from voxkiln.runtime.consent import Role, loading
from voxkiln.train.options import Plugin, TrainOptions

T = TypeVar("T")


def logger_for(options: TrainOptions, *, first: bool) -> Logger:
    """Only the `first` process logs. The others get a dummy logger, since some callbacks require a logger."""
    folder = options.checkpoints.expanduser()
    if not first or options.logger is None:
        return DummyLogger()
    if isinstance(options.logger, Plugin):
        return _made("logger", options.logger, Logger)  # type: ignore[type-abstract]
    if options.logger == "csv":
        # Each start gets a new version, since CSVLogger would delete the rows that it finds.
        return CSVLogger(folder, options.logger)
    return TensorBoardLogger(folder, options.logger, version="", default_hp_metric=False)


def callbacks_for(options: TrainOptions) -> list[Callback]:
    return [_made("callback", plugin, Callback) for plugin in options.callbacks]


def _made(role: Role, plugin: Plugin, base: type[T]) -> T:
    """Build a plugin without Hydra's `instantiate`, which would also run any `_target_` among the arguments."""
    with loading(role, plugin.target):
        kind = pkgutil.resolve_name(plugin.target)
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise TypeError(f"it is not a subclass of lightning.pytorch's {base.__name__}")
        parameters = inspect.signature(kind).parameters.values()
        texts = {parameter.name for parameter in parameters if parameter.annotation in (str, str | None, "str")}
        return kind(**{name: value if name in texts else _typed(value) for name, value in plugin.arguments.items()})


def _typed(value: object) -> object:
    """Every value arrives as text. Numbers, switches and lists are read as Hydra would read them."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, str):
        with suppress(yaml.YAMLError, OmegaConfBaseException):
            read = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={value}"]))
            if isinstance(read, dict) and isinstance(read["value"], int | float | list):
                return read["value"]
    return value
