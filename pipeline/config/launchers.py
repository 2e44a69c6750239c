"""Hand builds to one of Hydra's launchers: joblib on this machine, or submitit for Slurm."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from voxkiln.pipeline.config.compose import CONFIGS, quoted
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import CheckFailed, InputError, VoxkilnError, first_line, unknown
from voxkiln.runtime.extras import require_extra

CHOICE, SETTING = "hydra/launcher", "hydra.launcher."
LAUNCHERS = ("joblib", "submitit_local", "submitit_slurm")
# A job is a whole build. It returns the build's exit code, and has to be picklable.
Job = Callable[[], int]


@dataclass(frozen=True)
class Launch:
    launcher: str
    settings: dict[str, str]

    def run(self, jobs: Sequence[Job], folder: Path) -> list[int]:
        """The jobs' exit codes. Their logs go under `folder`."""
        with hydra.initialize_config_module(CONFIGS, job_name="voxkiln", version_base="1.3"):
            loader = GlobalHydra.instance().config_loader()
            config = loader.load_configuration("launch", [f"{CHOICE}={self.launcher}"], RunMode.MULTIRUN)
            for key in self.settings:
                if (name := key.split(".")[0]) not in config.hydra.launcher or name.startswith("_"):
                    raise unknown("launcher key", name, [str(known) for known in config.hydra.launcher])
            overrides = [f"{CHOICE}={self.launcher}", f"hydra.sweep.dir={_quoted(str(folder.absolute()))}"]
            overrides += [f"++{SETTING}{key}={_quoted(value)}" for key, value in self.settings.items()]
            try:
                config = loader.load_configuration("launch", overrides, RunMode.MULTIRUN, from_shell=False)
            except HydraException as error:
                raise InputError(f"{first_line(error)}: {first_line(error.__cause__ or error)}.") from None
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=HydraContext(loader, Callbacks(config)),
                task_function=partial(_run_job, jobs),
                config=config,
            )
            note(f"{len(jobs)} job{'s' * (len(jobs) > 1)} go to {self.launcher}; their logs are under {folder}")
            try:
                return [int(job.return_value) for job in launcher.launch([[f"job={n}"] for n in range(len(jobs))], 0)]
            except RuntimeError as error:
                raise CheckFailed(f"{self.launcher} failed: {first_line(error)}") from error


def split_launch(given: Mapping[str, str]) -> tuple[Launch | None, dict[str, str]]:
    """Separate the launcher's keys from the recipe's keys."""
    settings = {key.removeprefix(SETTING): value for key, value in given.items() if key.startswith(SETTING)}
    rest = {key: value for key, value in given.items() if key != CHOICE and not key.startswith(SETTING)}
    if CHOICE not in given:
        if settings:
            raise InputError(f"{SETTING}{next(iter(settings))}= needs {CHOICE}={' or '.join(LAUNCHERS)}.")
        return None, rest
    if given[CHOICE] not in LAUNCHERS:
        raise unknown("launcher", given[CHOICE], LAUNCHERS)
    if settings.get("tasks_per_node", "1") != "1":
        raise InputError(f"A build is one task on each machine. Use trainer.devices= for {SETTING}tasks_per_node=.")
    if given[CHOICE] == "submitit_slurm" and not shutil.which("srun"):
        raise InputError(f"{CHOICE}=submitit_slurm finds no srun here. Run it on the cluster, or use submitit_local.")
    require_extra("launchers", f"{CHOICE}=")
    return Launch(given[CHOICE], settings), rest


def _quoted(value: str) -> str:
    """Lists and null keep their meaning. Anything else is text, which the launcher's own types convert."""
    if value == "null" or value.startswith("["):
        return value
    return quoted(value)


def _run_job(jobs: Sequence[Job], config: DictConfig) -> int:
    try:
        return int(jobs[config.job]())
    except (VoxkilnError, OSError) as error:
        note(f"error: {error}")
        return error.exit_code if isinstance(error, VoxkilnError) else VoxkilnError.exit_code
