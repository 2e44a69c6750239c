"""`voxkiln build`: one build, or a sweep of them, here or through a launcher."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from voxkiln.export.plan import Plan
from voxkiln.pipeline.building import compose_recipe, plan_build, preflight, run_build
from voxkiln.pipeline.config.assignments import assignments, sweep
from voxkiln.pipeline.config.compose import as_yaml
from voxkiln.pipeline.config.launchers import split_launch
from voxkiln.pipeline.output.outcome import conclude
from voxkiln.runtime.errors import InputError


def run(arguments: Namespace) -> int:
    launch, given = split_launch(assignments(arguments.words))
    if launch and arguments.json:
        raise InputError("--json is for builds in this process. A launcher's jobs each write their own report.json.")
    jobs = sweep(given) if arguments.multirun else {"": given}
    first = next(iter(jobs.values()))
    if arguments.show:
        print(as_yaml(compose_recipe(arguments.recipe, first, arguments.config_dir)), end="")
        return 0
    plans = [plan_build(arguments.recipe, first, arguments.config_dir)]
    out: Path = plans[0].out
    if len(jobs) > 1:
        plans = [
            plan_build(arguments.recipe, job | {"out": str(out / name)}, arguments.config_dir)
            for name, job in jobs.items()
        ]
    # Check every plan first, so that a mistake in the last is not found only after the others are built.
    for plan in plans:
        preflight(plan)
    if launch is None:
        return conclude(map(run_build, plans), as_json=arguments.json, sweep=arguments.multirun)
    codes = launch.run([partial(build, plan) for plan in plans], out / "jobs")
    for plan, code in zip(plans, codes, strict=True):
        print(f"{plan.out}: exit code {code}")
    return max(codes)


def build(plan: Plan) -> int:
    return conclude([run_build(plan)], as_json=False)
