"""Build and score from Python. The rest of this folder is the command line, and what the two stand on."""

from pathlib import Path
from typing import TYPE_CHECKING

from voxkiln.pipeline.sharing import share_the_machine

if TYPE_CHECKING:
    from voxkiln.pipeline.output.outcome import Outcome

__all__ = ["build", "evaluate"]


def build(recipe: str, /, *, config_dir: str | Path | None = None, **keys: object) -> "Outcome":
    """Run a recipe with the command line's keys. A failed check is the verdict `failed`, and not an exception."""
    share_the_machine()
    # Imports wait until here, so that `voxkiln --help` is instant and a plain install can import this.
    from voxkiln.runtime.extras import require_extra

    require_extra("build", "Building")
    from voxkiln.pipeline.building import plan_build, preflight, run_build

    plan = plan_build(recipe, keys, Path(config_dir).expanduser() if config_dir else None)
    preflight(plan)
    outcome = run_build(plan)
    # It raises if a required target did not run.
    outcome.exit_code()
    return outcome


def evaluate(*subjects: str | Path, **keys: object) -> "Outcome":
    """Score bundles, voices or corpora side by side, with the keys of `voxkiln eval`."""
    share_the_machine()
    from voxkiln.runtime.extras import require_extra

    require_extra("eval", "Scoring")
    from voxkiln.pipeline.evaluating import run_eval

    outcome = run_eval(list(map(str, subjects)), keys)
    # It raises if a required measure was not taken.
    outcome.exit_code()
    return outcome
