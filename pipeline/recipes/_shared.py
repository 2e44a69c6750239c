"""The stages that every build ends with: a back end's, the one that names the bundle, scoring and verification."""

from collections.abc import Callable
from pathlib import Path

from voxkiln.export.finalising import Finaliser
from voxkiln.export.plan import EXPORT, Plan, Stage
from voxkiln.export.speaking import FinaliseOptions
from voxkiln.pipeline.recipes._keys import BuildKeys, planned_bundle
from voxkiln.pipeline.stages import eval as evaluation
from voxkiln.pipeline.stages import verify
from voxkiln.runtime.bundle.manifest import LEXICON, Bundle
from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.engines import family_of, place
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import narrowed


def finished(
    plan: Plan, keys: BuildKeys, graphs: Path, finalise: Callable[..., None] = Finaliser.run, *, inherits: bool = False
) -> Path:
    """Take a family's graphs through the format's back end, if it has one, and then name the bundle.

    `inherits` says that the family itself has noted the source's history, lexicon and pace beside its graphs.
    """
    bundle = keys.backend.add_stages(plan, keys, keys.family, graphs) if keys.backend else graphs
    options = narrowed(FinaliseOptions, keys if inherits else _with_speaking_of_source(keys))
    return plan.add(Stage(EXPORT, "export")).runs(finalise, options, bundle=bundle, floats=graphs if inherits else None)


def _with_speaking_of_source(keys: BuildKeys) -> BuildKeys:
    """Where `source=` is a bundle's folder, its lexicon and its pace stand in for the keys that were not given."""
    if not isinstance(source := dict(keys).get("source"), Path):
        return keys
    try:
        bundle = Bundle.open(source if source.is_dir() else source.parent)
    except InputError:
        return keys
    if bundle.manifest.family != keys.family.name:
        return keys
    Speaking.of(bundle).tell_what_is_kept(keys.lexicon, keys.speed)
    lexicon = keys.lexicon or (bundle.file(LEXICON) if bundle.manifest.lexicon else None)
    return keys.model_copy(update={"lexicon": lexicon, "speed": keys.speed or bundle.manifest.speed})


def score_and_verify(
    plan: Plan,
    keys: BuildKeys,
    bundle: Path,
    baseline: Path | None,
    *,
    baseline_name: str = "float source",
    prepared: Path | None = None,
    start: Path | None = None,
    full_fit: Path | None = None,
) -> None:
    _check_speed_and_targets(keys)
    release, commands = None, keys.backend.commands(keys) if keys.backend else {}
    if keys.eval.baseline is not None:
        # This stage comes first, so that a mistake in eval.baseline costs no wait.
        plan.stages.insert(0, finding := Stage("release", cache="never", only_for="eval"))
        release = finding.runs(evaluation.find_release, evaluation.ReleaseOptions(baseline=keys.eval.baseline))
    plan.measures = keys.eval.require or ()
    options = narrowed(evaluation.EvalStageOptions, keys.eval, baseline_name=baseline_name, commands=commands)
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
    required = verify.VerifyOptions(require=keys.require, commands=commands)
    plan.add(Stage("verify", cache="passed")).runs(verify.run, required, bundle=bundle)


def _check_speed_and_targets(keys: BuildKeys) -> None:
    bundle = planned_bundle(keys.family, keys.format)
    slowest, fastest = family_of(bundle).speeds
    if keys.speed and not slowest <= keys.speed <= fastest:
        raise InputError(f"speed={keys.speed:g} is out of range for {keys.family.name}. Use {slowest} to {fastest}.")
    for target in filter(None, (*keys.require, keys.eval.target)):
        place(bundle, target)
