"""The keys that every recipe has, and the stages that every build ends with."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import field_validator

from voxkiln.eval.options import EvalOptions
from voxkiln.export.plan import EXPORT, Deferred, Plan, Stage
from voxkiln.export.speaking import SpeakingKeys
from voxkiln.pipeline.stages import eval as evaluation
from voxkiln.pipeline.stages import verify
from voxkiln.pipeline.stages.precision_options import REDUCED, Budget, PrecisionOptions
from voxkiln.runtime.bundle.history import ReleaseKeys
from voxkiln.runtime.bundle.manifest import LEXICON, Bundle, Manifest
from voxkiln.runtime.engines import engine_class, place
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ListOf, narrowed
from voxkiln.train.speaking import Speaking

if TYPE_CHECKING:
    from voxkiln.pipeline.stages import precision
else:
    precision = Deferred("voxkiln.pipeline.stages.precision")


class BuildKeys(SpeakingKeys):
    family: ClassVar[str]
    # These say where and how far to build, and so stay out of the manifest.
    unrecorded: ClassVar[set[str]] = {"out", "until", "require", "eval"}
    # Formats that other families have and this one cannot, each with the reason and the cure.
    impossible_formats: ClassVar[dict[str, str]] = {}

    out: Path
    until: str | None
    require: ListOf[str]
    eval: EvalOptions
    release: ReleaseKeys = ReleaseKeys()

    @field_validator("format", mode="before", check_fields=False)
    @classmethod
    def _format_is_possible(cls, format: object) -> object:
        if reason := cls.impossible_formats.get(str(format)):
            raise ValueError(reason)
        return format


def with_speaking_of_source(keys: BuildKeys) -> BuildKeys:
    """Where `source=` is a bundle's folder, its lexicon and its pace stand in for the keys that were not given."""
    source = dict(keys).get("source")
    # A VITS voice also comes as a checkpoint or from the hub, so its exporter sees to this.
    if keys.family == "vits" or not isinstance(source, Path):
        return keys
    try:
        bundle = Bundle.open(source if source.is_dir() else source.parent)
    except InputError:
        return keys
    if bundle.manifest.family != keys.family:
        return keys
    Speaking.of(bundle).tell_what_is_kept(keys.lexicon, keys.speed)
    lexicon = keys.lexicon or (bundle.file(LEXICON) if bundle.manifest.lexicon else None)
    return keys.model_copy(update={"lexicon": lexicon, "speed": keys.speed or bundle.manifest.speed})


def export_stage(wanted: str | None) -> Stage:
    """Where the precision stage follows, that takes the name `export`, so that until=export includes it."""
    return Stage("float" if wanted in REDUCED else EXPORT, "export")


def reduced(plan: Plan, bundle: Path, wanted: str | None, budget: Budget) -> Path:
    if wanted not in REDUCED:
        return bundle
    options = narrowed(PrecisionOptions, budget, precision=wanted)
    return plan.add(Stage(EXPORT, "export")).runs(precision.run, options, bundle=bundle)


def score_and_verify(
    plan: Plan,
    keys: BuildKeys,
    format: str,
    bundle: Path,
    baseline: Path | None,
    *,
    baseline_name: str = "float source",
    prepared: Path | None = None,
    start: Path | None = None,
    full_fit: Path | None = None,
    commands: dict[str, str] | None = None,
) -> None:
    _check_speaking(keys, format)
    release = None
    if keys.eval.baseline is not None:
        # First of all, so that a mistake in it costs no wait.
        plan.stages.insert(0, finding := Stage("release", cache="never", only_for="eval"))
        release = finding.runs(evaluation.find_release, evaluation.ReleaseOptions(baseline=keys.eval.baseline))
    plan.measures = keys.eval.require or ()
    options = narrowed(evaluation.EvalStageOptions, keys.eval, baseline_name=baseline_name, commands=commands or {})
    scoring = Stage("eval", "eval", ("ja", "similarity", "distillmos"), stale_if=evaluation.can_measure_more)
    plan.add(scoring).runs(
        evaluation.run,
        options,
        bundle=bundle,
        baseline=baseline,
        prepared=prepared,
        release=release,
        start=start,
        full_fit=full_fit,
    )
    required = verify.VerifyOptions(require=keys.require, commands=commands or {})
    plan.add(Stage("verify", cache="passed")).runs(verify.run, required, bundle=bundle)


def _check_speaking(keys: BuildKeys, format: str) -> None:
    """A family and a format say where and how fast a bundle will run, long before there is one."""
    manifest = Manifest(
        family=keys.family, format=format, precision="", sample_rate=1, weights="real", source={}, licences=[]
    )
    slowest, fastest = engine_class(Bundle(keys.out, manifest)).speeds
    if keys.speed and not slowest <= keys.speed <= fastest:
        raise InputError(f"speed={keys.speed:g} is out of range for {keys.family}. Use {slowest} to {fastest}.")
    for target in filter(None, (*keys.require, keys.eval.target)):
        place(Bundle(keys.out, manifest), target)
