"""`voxkiln build`: run a recipe, then deliver its bundle and report."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from omegaconf import OmegaConf

from voxkiln.eval.report.writing import write_report
from voxkiln.pipeline.assignments import assignments, sweep
from voxkiln.pipeline.cache import Cache, locked
from voxkiln.pipeline.compose import compose_recipe
from voxkiln.pipeline.delivery import BUNDLE, FAILED, check_replaceable, deliver, withdraw
from voxkiln.pipeline.launchers import split_launch
from voxkiln.pipeline.outcome import check_line, exit_code
from voxkiln.pipeline.overlap import check_build_out, check_out, paths_in
from voxkiln.pipeline.recipe import Recipe, plan
from voxkiln.pipeline.runner import run_stages
from voxkiln.runtime.bundle import Bundle
from voxkiln.runtime.checks import failed, read_checks
from voxkiln.runtime.console import note
from voxkiln.runtime.storage import cache_folder
from voxkiln.runtime.verification import Verification


def run(arguments: Namespace) -> int:
    launch, given = split_launch(assignments(arguments.words))
    jobs = dict(sweep(given)) if arguments.multirun else {"": given}
    config = compose_recipe(arguments.recipe, next(iter(jobs.values())), allow_demo=not arguments.show)
    if arguments.show:
        print(OmegaConf.to_yaml(config.settings), end="")
        return 0
    configs = [config]
    if len(jobs) > 1:
        out = config.values["out"]
        configs = [compose_recipe(arguments.recipe, job | {"out": f"{out}/{name}"}) for name, job in jobs.items()]
    # Plan them all first, so that a bad value in the last one does not cost the wait.
    recipes = [plan(arguments.recipe, each) for each in configs]
    if launch is None:
        return max([build(recipe) for recipe in recipes])
    check_out(out := Path(config.values["out"]).expanduser())
    codes = launch.run([partial(build, recipe) for recipe in recipes], out / "jobs")
    for recipe, code in zip(recipes, codes, strict=True):
        print(f"{recipe.out}: exit code {code}")
    return max(codes)


def build(recipe: Recipe) -> int:
    cache = Cache(cache_folder())
    if part := recipe.assistants_part():
        with cache.workspace() as workspace:
            run_stages(part, cache, workspace)
        print("This machine's part is done. The first machine writes the bundle.")
        return 0
    check_build_out(recipe.out, paths_in([stage.options for stage in recipe.stages]))
    for out in (recipe.out, recipe.out / FAILED):
        check_replaceable(out / BUNDLE)
    # In `out`, since builds with different caches also share its checkpoints.
    with locked(recipe.out / ".lock", f"another build into {recipe.out}"), cache.workspace() as workspace:
        outputs = run_stages(recipe, cache, workspace)
        if "bundle" not in outputs:
            print("Stopped before there was a bundle. Run again without until= to go on from here.")
            return exit_code([], None, recipe.require)
        return _conclude(recipe, outputs, cache, workspace / "report")


def _conclude(recipe: Recipe, outputs: dict[str, Path], cache: Cache, report: Path) -> int:
    bundle = Bundle.open(outputs["bundle"])
    checks = [check for name, folder in outputs.items() if name != "bundle" for check in read_checks(folder)]
    verification = Verification(bundle, read_checks(outputs["verify"])) if "verify" in outputs else None
    verdict = Verification(bundle, failed(checks) or (verification.checks if verification else [])).verdict
    written = write_report(report, scores=outputs.get("eval"), bundle=bundle, checks=checks, verdict=verdict)
    unproven = any(verification is None or not verification.ran_on(target) for target in recipe.require)
    out = recipe.out / FAILED if failed(checks) or (unproven and (recipe.out / BUNDLE).is_dir()) else recipe.out
    deliver(out, bundle.folder, report, cache)
    if out == recipe.out and verification:
        withdraw(out / FAILED)
    for check in checks:
        if check.status != "passed":
            note(check_line(check))
    print(f"{bundle.label}: {verdict}")
    for label, path in {"bundle": Path(BUNDLE), **written}.items():
        print(f"{label}: {out / path.name}")
    return exit_code(checks, verification, recipe.require)
