"""The stages of one build, as a recipe and a back end lay them out before any of them runs."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import unknown
from voxkiln.runtime.extras import installed_versions, require_extra
from voxkiln.runtime.options import Options

# The stage whose folder is delivered.
EXPORT = "export"
# No manifest records these. A corpus or a recording is often named after its speaker, and a text after its subject.
PRIVATE_KEYS = {"data", "text", "sentences", "teacher_voice"}

OptionsT = TypeVar("OptionsT", bound=Options)
Inputs = ParamSpec("Inputs")


@dataclass(frozen=True)
class Deferred:
    """A module, or a function in one, that is imported only when it is called. A cached build never loads torch."""

    dotted_name: str

    def __getattr__(self, name: str) -> "Deferred":
        if name.startswith("_") or name == "dotted_name":
            raise AttributeError(name)
        return Deferred(f"{self.dotted_name}.{name}")

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return pkgutil.resolve_name(self.dotted_name)(*arguments, **keywords)


@dataclass
class Stage:
    name: str
    # The install extra that it needs.
    extra: str = "build"
    # Extras that it uses if they are there. Installing one makes it run again.
    optional_extras: tuple[str, ...] = ()
    # `passed` reuses a result only if all its checks passed, so a target installed since gets its turn.
    cache: Literal["always", "passed", "never"] = "always"
    # Given the options and the cached folder, it says whether a model that could not be downloaded then now can.
    stale_if: Callable[[Any, Path], bool] | None = None
    # A later stage that this one only prepares for, so that it is skipped when until= stops before that.
    only_for: str | None = None
    # How many machines share this stage. Each runs the recipe up to here, and only the first goes on.
    nodes: int = 1

    run: Callable[..., None] = field(init=False)
    options: Options = field(init=False)
    # Argument name -> the earlier stage whose folder it gets.
    inputs: dict[str, str] = field(init=False)
    versions: dict[str, str] = field(init=False, default_factory=dict)

    def runs(
        self,
        run: Callable[Concatenate[OptionsT, Path, Inputs], None],
        options: OptionsT,
        /,
        *_: Inputs.args,
        **inputs: Inputs.kwargs,
    ) -> Path:
        """Returns a placeholder for this stage's folder, which later stages can take as an input."""
        self.run, self.options = run, options
        self.inputs = {argument: str(folder) for argument, folder in inputs.items() if folder is not None}
        return Path(self.name)


@dataclass
class Plan:
    recipe: str
    out: Path
    stages: list[Stage] = field(default_factory=list)
    require: tuple[str, ...] = ()
    # The measures that eval is required to take.
    measures: tuple[str, ...] = ()
    # The keys that the manifest records.
    keys: Mapping[str, object] = field(default_factory=dict)
    # The composed configuration, as YAML.
    config: str = ""
    # Checks of the inputs that cost no download, but more time than planning should.
    preflight: list[Callable[[], object]] = field(default_factory=list)

    # Given `out` and the delivered bundle, it writes what another program needs beside the bundle, and lists that.
    beside_bundle: Callable[[Path, Bundle], dict[str, Path]] | None = None

    def add(self, stage: Stage) -> Stage:
        self.stages.append(stage)
        return stage

    def until(self, last: str | None) -> "Plan":
        """The stages up to the one named `last`. It raises an error if one of them lacks its install extra."""
        names = [stage.name for stage in self.stages]
        if last is not None and last not in names:
            raise unknown("stage for until=", last, names)
        names = names[: names.index(last) + 1] if last else names
        kept = [stage for stage in self.stages if stage.name in names and (stage.only_for or stage.name) in names]
        for stage in kept:
            stage.versions = require_extra(stage.extra, f"The {stage.name} stage")
            for extra in stage.optional_extras:
                stage.versions |= installed_versions(extra)
        return replace(self, stages=kept)
