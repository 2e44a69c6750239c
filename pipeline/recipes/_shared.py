"""The stages that every build ends with: a back end's, the one that names the bundle, scoring and verification."""

from collections.abc import Callable
from pathlib import Path

from voxkiln.export.finalising import Finaliser, check_lexicon
from voxkiln.export.plan import EXPORT, Plan, Stage
from voxkiln.export.speaking import FinaliseOptions
from voxkiln.pipeline.recipes._keys import BuildKeys, planned_bundle
from voxkiln.pipeline.stages import eval as evaluation
from voxkiln.pipeline.stages import verify
from voxkiln.runtime.engines import family_of, place
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import narrowed


def finished(plan: Plan, keys: BuildKeys, graphs: Path, finalise: Callable[..., None] = Finaliser.run) -> Path:
    """Take a family's graphs through the format's back end, if it has one, and then name the bundle."""
    options, bundle = narrowed(FinaliseOptions, keys), graphs
    if keys.backend:
        if keys.lexicon:
            # A back end may take hours, so a phoneme that the voice lacks is found first.
            plan.add(Stage("check_lexicon")).runs(check_lexicon, options, bundle=graphs)
        bundle = keys.backend.add_stages(plan, keys, keys.family, graphs)
    return plan.add(Stage(EXPORT, "export")).runs(finalise, options, bundle=bundle, graphs=graphs)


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
