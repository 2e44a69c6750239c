"""From a minute or so of one person's speech to a Kokoro bundle in that voice."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from voxkiln.export.kokoro.options import StockOptions
from voxkiln.export.plan import PRIVATE_KEYS, Deferred, Plan, Stage
from voxkiln.pipeline.recipes._shared import score_and_verify
from voxkiln.pipeline.recipes.kokoro import KokoroKeys, exported
from voxkiln.pipeline.stages.clone_options import FITTED, FoldOptions, KeepOptions
from voxkiln.pipeline.stages.eval import ForecastOptions, forecast
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.options import narrowed
from voxkiln.train.clone.options import CloneSettings, FitOptions, PrepareOptions, RecordingKeys

if TYPE_CHECKING:
    from voxkiln.export.kokoro import fetch
    from voxkiln.pipeline.stages import clone
    from voxkiln.train.clone import prepare
else:
    fetch, clone = Deferred("voxkiln.export.kokoro.fetch"), Deferred("voxkiln.pipeline.stages.clone")
    prepare = Deferred("voxkiln.train.clone.prepare")


class Keys(KokoroKeys, RecordingKeys):
    unrecorded = KokoroKeys.unrecorded | PRIVATE_KEYS | {"metadata"}

    clone: CloneSettings


def stages(keys: Keys, plan: Plan) -> None:
    keys = keys.scoring_on(keys.clone.device)
    plan.preflight.append(partial(require_extra, "similarity", "A clone"))
    # First, so that recordings that cannot be cloned cost no download.
    prepared = plan.add(Stage("prepare", "train", ("eval", "similarity"))).runs(
        prepare.prepare,
        narrowed(PrepareOptions, keys, **keys.clone.model_dump(include={"max_minutes", "check_speakers", "device"})),
    )
    stock = plan.add(Stage("fetch_stock", cache="never")).runs(fetch.fetch_every_voice, narrowed(StockOptions, keys))
    plan.add(Stage("forecast", "eval", only_for="eval")).runs(forecast, narrowed(ForecastOptions, keys))
    fitting = narrowed(FitOptions, keys.clone, checkpoints=keys.out / "checkpoints")
    fit = plan.add(Stage("fit", "train", ("similarity",))).runs(clone.fit, fitting, prepared=prepared, stock=stock)
    folding = narrowed(FoldOptions, keys, name=keys.release.name)
    folded = plan.add(Stage("fold", "train")).runs(clone.fold, folding, fit=fit, stock=stock)
    keeping = narrowed(KeepOptions, folding, folder=keys.out / FITTED)
    fetched = plan.add(Stage("fetch", "train", cache="never")).runs(clone.keep, keeping, folded=folded)
    bundle, baseline = exported(keys, plan, fetched)

    start = plan.add(Stage("start", "train")).runs(clone.starting_baseline, folding, fit=fit)
    full_fit = None
    if keys.clone.fit == "style":
        # Only a full fit of the same recordings can show how much less alike the style alone is.
        whole = fitting.model_copy(update={"fit": "full"})
        other = plan.add(Stage("fit_in_full", "train")).runs(clone.fit, whole, prepared=prepared, stock=stock)
        full_fit = plan.add(Stage("full_fit", "train")).runs(clone.fitted_baseline, folding, fit=other, stock=stock)
        plan.beside_bundle = _voice_files
    score_and_verify(plan, keys, bundle, baseline, prepared=prepared, start=start, full_fit=full_fit)


def _voice_files(out: Path, bundle: Bundle) -> dict[str, Path]:
    folder = out / FITTED / "voices"
    return {f"voice file ({suffix})": file for suffix in (".bin", ".pt") for file in folder.glob(f"*{suffix}")}
