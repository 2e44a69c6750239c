"""Turn a composed recipe into stages with typed options, refusing bad ones before any work starts."""

import pkgutil
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from voxkiln.pipeline.compose import Config
from voxkiln.runtime.errors import unknown
from voxkiln.runtime.extras import installed_versions, require_extra
from voxkiln.runtime.options import ListOf, Options, parse
from voxkiln.runtime.targets import Placement
from voxkiln.train.ranks import node_number

_INTERPOLATION = re.compile(r"\$\{([\w.]+)\}")


class Declaration(Options):
    """One entry of a recipe's `stages`."""

    name: str
    # A function (options, out, **inputs). It is imported only if the stage has to run.
    run: str
    # `_target_` names their Options class, whose module must be quick to import.
    options: dict[str, Any]
    # Argument name -> the output of an earlier stage. One that was skipped is left out.
    inputs: dict[str, str] = Field(default_factory=dict)
    # The name that later stages know its folder by, when not `name`. The last `bundle` is delivered.
    output: str | None = None
    extra: str = "build"
    # Extras that it uses if they are there. Installing one makes it run again.
    optional_extras: tuple[str, ...] = ()
    # A later stage that this one only prepares for, so that it is skipped when until= stops before that.
    only_for: str | None = None
    # `passed` reuses a result only if all its checks passed, so a target installed since gets its turn.
    cache: Literal["always", "passed", "never"] = "always"
    # A function (options, stored folder): whether what could not be downloaded then can be now.
    stale_if: str | None = None
    # False for a stage that `voxkiln reproduce` leaves out, since its files are beyond our control.
    reproducible: bool = True
    # For a stage that `voxkiln reproduce` never runs again: the recipe that takes its checkpoint as `source=`.
    exported_by: str | None = None
    # How many machines share this stage. Each runs the recipe up to here, and only the first goes on.
    nodes: Any = 1
    # The stage runs only if `when` is set, and `when_equal` holds two equal values.
    when: Any = True
    when_equal: tuple[Any, Any] = (None, None)


class BuildOptions(Options):
    out: Path
    until: str | None
    require: ListOf[str]


@dataclass(frozen=True)
class Stage:
    declared: Declaration
    options: Options
    versions: dict[str, str]

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def output(self) -> str:
        return self.declared.output or self.name


@dataclass(frozen=True)
class Recipe:
    name: str
    stages: list[Stage]
    out: Path
    require: tuple[str, ...]
    # Targets take their settings from the environment, so this is how a recipe's key reaches one.
    environment: dict[str, str]

    def assistants_part(self) -> "Recipe | None":
        """What this machine runs, if it only assists the first of several."""
        for index, stage in enumerate(self.stages):
            if node_number(int(stage.declared.nodes)):
                return replace(self, stages=self.stages[: index + 1])
        return None


def plan(name: str, config: Config) -> Recipe:
    build = parse(BuildOptions, {key: config.values[key] for key in BuildOptions.model_fields})
    for target in build.require:
        Placement(target, "cpu")
    declared = [Declaration.model_validate(entry) for entry in config.values["stages"]]
    names = [entry.name for entry in declared]
    if build.until is not None and build.until not in names:
        raise unknown("stage for until=", build.until, names)
    last = names.index(build.until) if build.until else len(names)
    stages = []
    for index, entry in enumerate(declared):
        if entry.when in (None, False) or entry.when_equal[0] != entry.when_equal[1]:
            continue
        runs = max(index, names.index(entry.only_for or entry.name)) <= last
        versions = require_extra(entry.extra, f"The {entry.name} stage") if runs else {}
        # Also for a stage that will not run, so that a mistake in its keys shows now.
        options = stage_options(config, index)
        if runs:
            for extra in entry.optional_extras:
                versions |= installed_versions(extra)
            stages.append(Stage(entry, options, versions))
    environment = {key: str(value) for key, value in config.values.get("environment", {}).items() if value is not None}
    return Recipe(name, stages, build.out.expanduser(), build.require, environment)


def stage_options(config: Config, index: int) -> Options:
    values = dict(config.values["stages"][index]["options"])
    kind: type[Options] = pkgutil.resolve_name(values.pop("_target_"))
    return parse(kind, values, lambda field: typed_key(config, index, field))


def typed_key(config: Config, index: int, field: str) -> str:
    """Follow a stage option back through its interpolations to the key that the user sets."""
    node: Any = config.written
    steps: list[Any] = ["stages", index, "options", *field.split(".")]
    walked: list[Any] = []
    while steps and isinstance(node, dict | list):
        if isinstance(node, dict) and steps[0] not in node:
            break
        walked.append(steps.pop(0))
        node = node[walked[-1]]
        if isinstance(node, str) and (match := _INTERPOLATION.fullmatch(node)):
            node, steps, walked = config.written, [*match.group(1).split("."), *steps], []
    return field if walked[0] in ("stages", "stage") else ".".join(walked)
