"""Typed options. Values arrive as the text a person typed, and the field's type decides what it means."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.storage import read_json, require_utf8


class Options(BaseModel):
    """Settings that refuse unknown keys and wrong types."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


# Where a torch model runs. `auto` is a GPU if there is one.
DeviceChoice = Literal["auto", "cpu", "cuda"]

_LIST_ITEM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)')\s*(?=,|$)|([^,]+)""")


def _as_list(value: object) -> object:
    if not isinstance(value, str):
        return value
    items = _LIST_ITEM.findall(value.strip().removeprefix("[").removesuffix("]"))
    return list(filter(None, (double or single or bare.strip() for double, single, bare in items)))


def _existing(path: Path) -> Path:
    path = path.expanduser()
    if not path.exists():
        raise ValueError(f"{path} does not exist. Check the path")
    require_utf8(path.absolute())
    return path.absolute()


def _path_if_present(value: object) -> object:
    if isinstance(value, Path):
        return _existing(value)
    if isinstance(value, str) and value and Path(value).expanduser().exists():
        return _existing(Path(value))
    return value


T = TypeVar("T")
ModelT = TypeVar("ModelT", bound=BaseModel)
OptionsT = TypeVar("OptionsT", bound=Options)

# `[a,b]`, `a,b` or a YAML list. Quotes keep a comma inside an item.
ListOf = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
# Stages are keyed on the content of a Path option, and manifests keep only its last part.
ExistingPath = Annotated[Path, AfterValidator(_existing)]
# A Path when it exists on disk; otherwise a hub id or catalogue name.
PathOrName = Annotated[str | Path, BeforeValidator(_path_if_present)]


def first_fault(error: ValidationError) -> str:
    """Where a file's content first breaks its schema, and how."""
    fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"])) or "the top level"
    return f"at {key}, {fault['msg'].removeprefix('Value error, ')}"


def read_as(kind: type[ModelT], path: Path, what: str) -> ModelT:
    """Read a JSON file as `kind`. `what` completes the error message "PATH is not WHAT"."""
    try:
        return kind.model_validate(read_json(path))
    except ValidationError as error:
        raise InputError(f"{path} is not {what}: {first_fault(error)}.") from None


def narrowed(kind: type[OptionsT], options: Options, **more: object) -> OptionsT:
    """Build a `kind` from the fields that it shares with `options`, and from `more`."""
    return parse(kind, {name: value for name, value in options if name in kind.model_fields} | more)


def parse(kind: type[OptionsT], values: Mapping[str, Any], key_for: Callable[[str], str] = str) -> OptionsT:
    """`key_for` turns a dotted field name into what the user typed."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = key_for(_key_at(values, fault["loc"]))
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            raise unknown("key", key, kind.model_fields if len(fault["loc"]) == 1 else []) from None
        if not fault["loc"]:
            raise InputError(f"{reason}.") from None
        if fault["type"] == "missing" or fault["input"] is None:
            raise InputError(f"{key} is required: add {key}=VALUE.") from None
        raise InputError(f"{key}={fault['input']}: {reason}.") from None


def _key_at(values: object, place: tuple[int | str, ...]) -> str:
    """The dotted key of an error. pydantic's path also names list items and union members, which are dropped."""
    names = []
    for name in place:
        if not isinstance(values, Mapping):
            break
        names.append(str(name))
        values = values.get(name)
    return ".".join(names)
