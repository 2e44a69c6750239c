"""A build from end to end: compose its keys, plan its stages, run them, and deliver the result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from voxkiln.eval.report.writing import write_report
from voxkiln.eval.scores import Scores
from voxkiln.export.plan import EXPORT, Plan
from voxkiln.pipeline import recipes
from voxkiln.pipeline.config.compose import Config, as_yaml, compose, leaves
from voxkiln.pipeline.output.delivery import BUNDLE, FAILED, check_replaceable, deliver, withdraw
from voxkiln.pipeline.output.outcome import Outcome
from voxkiln.pipeline.output.overlap import check_build_out, paths_in
from voxkiln.pipeline.recipes._keys import BuildKeys, with_backend_keys
from voxkiln.pipeline.running.cache import Cache, locked
from voxkiln.pipeline.running.runner import run_stages
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse
from voxkiln.runtime.plugins import find_plugin
from voxkiln.runtime.storage import cache_folder, replacing
from voxkiln.runtime.verification.checks import failed, read_checks
from voxkiln.runtime.verification.contents import audible_check
from voxkiln.runtime.verification.verdict import Verification
from voxkiln.train.distributed.ranks import node_number

SAVED_CONFIG = ".hydra/config.yaml"


def recipe_named(name: str) -> ModuleType:
    return find_plugin(recipes.__name__, "recipe", name)


def keys_of(recipe: str) -> type[BuildKeys]:
    return with_backend_keys(recipe_named(recipe).Keys)


def compose_recipe(name: str, given: Mapping[str, object], config_dir: Path | None = None) -> Config:
    return compose("main", keys_of(name), given, config_dir, [f"recipe={name}"])


def plan_build(name: str, given: Mapping[str, object], config_dir: Path | None = None) -> Plan:
    """Check the keys and list the stages, without writing anything."""
    config = compose_recipe(name, given, config_dir)
    if name == "voice" and config["data"] is None and config["teacher"] is None and "experiment" not in given:
        note("No data= was given, so this is the demo.")
        config = compose_recipe(name, {"experiment": "demo", **given}, config_dir)
    if given.get("data") and given.get("teacher"):
        raise InputError("data= gives recordings, and teacher= synthesises a corpus instead. Leave one out.")
    keys = parse(keys_of(name), config)
    recorded = dict(leaves(keys.model_dump(exclude=keys.unrecorded)))
    plan = Plan(name, keys.out.expanduser(), require=keys.require, keys=recorded, config=as_yaml(config))
    recipe_named(name).stages(keys.with_speaking_of_source(), plan)
    return plan.until(keys.until)


def preflight(plan: Plan) -> None:
    check_build_out(plan.out, paths_in([stage.options for stage in plan.stages]))
    for out in (plan.out, plan.out / FAILED):
        check_replaceable(out / BUNDLE)
    for check in plan.preflight:
        check()


def run_build(plan: Plan) -> Outcome:
    cache = Cache(cache_folder())
    for index, stage in enumerate(plan.stages):
        if node_number(stage.nodes):
            with cache.workspace() as workspace:
                run_stages(replace(plan, stages=plan.stages[: index + 1]), cache, workspace)
            return Outcome("This machine's part is done. The first machine writes the bundle.")
    # The lock is in `out`, since builds with different caches still share that folder's checkpoints.
    with locked(plan.out / ".lock", f"another build into {plan.out}"), cache.workspace() as workspace:
        with replacing(plan.out / SAVED_CONFIG) as scratch:
            scratch.write_text(plan.config, "utf-8")
        outputs = run_stages(plan, cache, workspace)
        if EXPORT in outputs:
            return _conclude(plan, outputs, cache, workspace / "report")
    stopped = "Stopped before there was a bundle. Run again without until= to go on from here."
    return Outcome(stopped, required=plan.require, unmeasured=_never_scored(plan))


def _never_scored(plan: Plan) -> list[str]:
    return [f"{measure}: until= stopped before eval" for measure in plan.measures]


def _conclude(plan: Plan, outputs: dict[str, Path], cache: Cache, report: Path) -> Outcome:
    bundle = Bundle.open(outputs[EXPORT])
    checks = [check for folder in outputs.values() for check in read_checks(folder)]
    verification = Verification(bundle, read_checks(outputs["verify"])) if "verify" in outputs else None
    # This check is cheap, so it runs even under until=, and keeps a silent bundle from replacing a voice.
    checks += [] if verification else failed([audible_check(bundle)])
    verdict = Verification(bundle, failed(checks) or (verification.checks if verification else [])).verdict
    written = write_report(
        report, scores=outputs.get("eval"), bundle=bundle, checks=checks, verdict=verdict, name=plan.out.resolve().name
    )
    scores = Scores.open(outputs["eval"]) if "eval" in outputs else Scores(unmeasured=_never_scored(plan))
    unproven = bool(scores.unmeasured) or any(
        verification is None or not verification.ran_on(target) for target in plan.require
    )
    out = plan.out / FAILED if failed(checks) or (unproven and (plan.out / BUNDLE).is_dir()) else plan.out
    deliver(out, bundle.folder, report, cache)
    if out == plan.out and verification:
        withdraw(out / FAILED)
    files = {label: out / path.name for label, path in {"bundle": Path(BUNDLE), **written}.items()}
    if plan.beside_bundle and out == plan.out:
        files |= plan.beside_bundle(out, Bundle.open(out / BUNDLE))
    return Outcome(
        f"{bundle.label}: {verdict}", verdict, files, checks, verification, plan.require, scores.unmeasured, scores
    )
