"""From recordings to a verified voice."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import model_validator

from voxkiln.export.vits.options import BaseOptions, ExportOptions, VoiceSource
from voxkiln.pipeline.recipes._shared import score_and_verify
from voxkiln.pipeline.recipes.vits import VoiceKeys, exported
from voxkiln.pipeline.running.plan import PRIVATE_KEYS, Deferred, Plan, Stage
from voxkiln.pipeline.stages import base, teach, train
from voxkiln.pipeline.stages.eval import BASE_VOICE, ForecastOptions, forecast
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ExistingPath, ListOf, narrowed
from voxkiln.train.corpus.conventions import prepare_options, with_dataset_language
from voxkiln.train.corpus.options import TrainingCorpus
from voxkiln.train.corpus.preprocessed import config_beside
from voxkiln.train.corpus.reading import find_metadata, read_corpus
from voxkiln.train.options import Training, require_consent

if TYPE_CHECKING:
    from voxkiln.export.vits import export, fetch
    from voxkiln.train.corpus import prepare
else:
    export, fetch = Deferred("voxkiln.export.vits.export"), Deferred("voxkiln.export.vits.fetch")
    prepare = Deferred("voxkiln.train.corpus.prepare")

PLAIN = ExportOptions(fast=False)


class Keys(VoiceKeys, TrainingCorpus, Training, teach.TeacherKeys):
    unrecorded = VoiceKeys.unrecorded | PRIVATE_KEYS | {"restart", "logger", "callbacks"}

    base: Literal["auto"] | VoiceSource | None
    base_speaker: str | None
    base_candidates: ListOf[VoiceSource] | None
    revision: str | None
    voice_json: ExistingPath | None
    restart: bool

    @model_validator(mode="before")
    @classmethod
    def _a_dataset_knows_its_language(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return with_dataset_language(keys, keys.get("data"))


def stages(keys: Keys, plan: Plan) -> None:
    if keys.mode == "adapt" and keys.base is None:
        raise InputError("mode=adapt moves an existing voice. Add base=auto, or base=VOICE.")
    if keys.base_speaker is not None and keys.base in (None, "auto"):
        raise InputError("base_speaker= is one of a base's speakers. Add base=VOICE.")
    plan.preflight.append(partial(require_consent, keys))
    synthesized = _corpus(keys, plan)
    start = _base(keys, plan, synthesized)
    plan.add(Stage("forecast", "eval", only_for="eval")).runs(forecast, narrowed(ForecastOptions, keys))
    prepared = plan.add(Stage("prepare", "train")).runs(
        prepare.prepare, prepare_options(keys, has_base=start is not None), base=start, synthesized=synthesized
    )
    # Before training, so that a base that does not import costs no wait.
    baseline = start and plan.add(Stage("baseline", "export")).runs(export.export, PLAIN, source=start)

    options = narrowed(
        train.TrainStageOptions, keys, checkpoints=keys.out / "checkpoints", check_fit=keys.audio.check_fit
    )
    training = Stage("train", "train", cache="never", nodes=keys.trainer.nodes)
    trained = plan.add(training).runs(train.run, options, prepared=prepared, base=start)
    bundle = exported(keys, plan, trained)
    score_and_verify(
        plan, keys, keys.format, bundle, baseline, baseline_name=BASE_VOICE, prepared=trained, commands=keys.commands
    )


def _corpus(keys: Keys, plan: Plan) -> Path | None:
    """The synthetic one, where there are no recordings."""
    if keys.data:
        plan.preflight.append(partial(read_corpus, keys.data, keys.metadata))
        return None
    if keys.teacher is None:
        raise InputError("data is required: add data=FOLDER, or teacher=BUNDLE.")
    plan.preflight.append(partial(teach.texts_for, keys.sentences, keys.language))
    options = narrowed(teach.TeachOptions, keys, whisper=keys.eval.whisper if keys.teacher_check else None)
    return plan.add(Stage("synthesize", "train", ("eval",))).runs(teach.run, options)


def _base(keys: Keys, plan: Plan, synthesized: Path | None) -> Path | None:
    if keys.base is None:
        return None
    fetching = Stage("fetch", cache="never")
    if keys.base != "auto":
        described = config_beside(find_metadata(keys.data, keys.metadata.file) if keys.data else None)
        wanted = narrowed(BaseOptions, keys, source=keys.base, dataset_json=described)
        return plan.add(fetching).runs(fetch.fetch, wanted)
    choosing = Stage("choose_base", "train", ("similarity",), stale_if=base.can_hear_more)
    options = narrowed(base.ChooseOptions, keys, candidates=keys.base_candidates)
    choice = plan.add(choosing).runs(base.choose, options, synthesized=synthesized)
    return plan.add(fetching).runs(base.fetch, options, choice=choice)
