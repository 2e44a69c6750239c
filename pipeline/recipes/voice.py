"""From recordings to a verified voice."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import model_validator

from voxkiln.eval.scores import BASE_VOICE
from voxkiln.export.plan import PRIVATE_KEYS, Deferred, Plan, Stage
from voxkiln.export.speaking import FinaliseOptions
from voxkiln.export.vits.options import BaseOptions, VoiceSource
from voxkiln.pipeline.recipes._shared import score_and_verify
from voxkiln.pipeline.recipes.vits import VoiceKeys, exported, plain_baseline
from voxkiln.pipeline.stages import base, check_base, teach, train
from voxkiln.pipeline.stages.eval import ForecastOptions, forecast
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import ExistingPath, ListOf, narrowed
from voxkiln.runtime.text.language_codes import normal_code, without_region
from voxkiln.train.adapt.requirements import ONE_SPEAKER, other_language, refuse_if_adapting
from voxkiln.train.corpus.conventions import prepare_options, with_dataset_language
from voxkiln.train.corpus.metadata import find_metadata, read_corpus
from voxkiln.train.corpus.options import TrainingCorpus
from voxkiln.train.corpus.preprocessed import config_beside
from voxkiln.train.loop.inheriting import inherit
from voxkiln.train.options import InheritOptions, Training, require_consent

if TYPE_CHECKING:
    from voxkiln.export.vits import fetch
    from voxkiln.train.corpus import prepare
else:
    fetch, prepare = Deferred("voxkiln.export.vits.fetch"), Deferred("voxkiln.train.corpus.prepare")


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
    keys = keys.scoring_on(keys.trainer.device)
    if keys.mode == "adapt" and keys.base is None:
        raise InputError("mode=adapt moves an existing voice. Add base=auto, or base=VOICE.")
    if keys.base_speaker is not None and keys.base in (None, "auto"):
        raise InputError("base_speaker= is one of a base's speakers. Add base=VOICE.")
    if keys.mode == "adapt" and keys.trainer.nodes > 1:
        raise InputError("mode=adapt runs on one machine. Leave trainer.nodes= out.")
    plan.preflight.append(partial(require_consent, keys))
    if keys.base is not None:
        plan.preflight.append(partial(refuse_if_adapting, _obstacle_to_adapting(keys), keys))
    # A teacher takes minutes to speak a corpus, so a named base is checked first. base=auto has to hear the corpus.
    start = _named_base(keys, plan)
    synthesized = _corpus(keys, plan)
    start = start or _chosen_base(keys, plan, synthesized)
    checkpoints = keys.out / "checkpoints"
    inherited = plan.add(Stage("inherit", "train", cache="never")).runs(
        inherit, narrowed(InheritOptions, keys, checkpoints=checkpoints), base=start
    )
    plan.add(Stage("forecast", "eval", only_for="eval")).runs(forecast, narrowed(ForecastOptions, keys))
    prepared = plan.add(Stage("prepare", "train")).runs(
        prepare.prepare,
        prepare_options(keys, has_base=start is not None),
        base=start,
        synthesized=synthesized,
        inherited=inherited,
    )
    # The base is exported before training, so that a base that does not import costs no wait.
    baseline = start and plain_baseline(plan, start, FinaliseOptions())

    options = narrowed(train.TrainStageOptions, keys, checkpoints=checkpoints, check_fit=keys.audio.check_fit)
    training = Stage("train", "train", cache="never", nodes=keys.trainer.nodes)
    trained = plan.add(training).runs(train.run, options, prepared=prepared, base=start)
    score_and_verify(plan, keys, exported(keys, plan, trained), baseline, baseline_name=BASE_VOICE, prepared=trained)


def _corpus(keys: Keys, plan: Plan) -> Path | None:
    """The folder of the corpus that a teacher speaks, or None if the build has recordings."""
    if keys.data:
        plan.preflight.append(partial(_check_corpus, keys, keys.data))
        return None
    if keys.teacher is None:
        raise InputError("data is required: add data=FOLDER, or teacher=BUNDLE.")
    plan.preflight.append(partial(teach.texts_for, keys.sentences, keys.language))
    whisper = keys.eval.whisper if keys.teacher_check else None
    options = narrowed(teach.TeachOptions, keys, whisper=whisper, device=keys.eval.device)
    return plan.add(Stage("synthesize", "train", ("eval",))).runs(teach.run, options)


def _check_corpus(keys: Keys, data: Path) -> None:
    speakers = {row.speaker for row in read_corpus(data, keys.metadata).rows}
    if keys.base is not None and len(speakers) > 1:
        refuse_if_adapting(ONE_SPEAKER, keys)


def _obstacle_to_adapting(keys: Keys) -> str | None:
    """An obstacle that the keys alone show. The name of a catalogue voice begins with its language."""
    if keys.speaker is not None:
        return ONE_SPEAKER
    bases = keys.base_candidates or () if keys.base == "auto" else [keys.base]
    obstacles = [
        other_language(name.partition("-")[0], keys.language) if catalogue.is_name(name) else None
        for name in map(str, bases)
    ]
    return obstacles[0] if obstacles and all(obstacles) else None


def _named_base(keys: Keys, plan: Plan) -> Path | None:
    if keys.base in (None, "auto"):
        return None
    described = config_beside(find_metadata(keys.data, keys.metadata.file) if keys.data else None)
    wanted = narrowed(BaseOptions, keys, source=keys.base, dataset_json=described)
    return _checked(keys, plan, plan.add(Stage("fetch", cache="never")).runs(fetch.fetch, wanted))


def _chosen_base(keys: Keys, plan: Plan, synthesized: Path | None) -> Path | None:
    if keys.base != "auto":
        return None
    if not keys.base_candidates:
        # Without a voice in the language, English ones would be compared, and the closest then refused.
        plan.preflight.append(partial(_check_catalogue, keys))
    choosing = Stage("choose_base", "train", ("similarity",), stale_if=base.can_hear_more)
    options = narrowed(base.ChooseOptions, keys, candidates=keys.base_candidates)
    choice = plan.add(choosing).runs(base.choose, options, synthesized=synthesized)
    return _checked(keys, plan, plan.add(Stage("fetch", cache="never")).runs(base.fetch, options, choice=choice))


def _check_catalogue(keys: Keys) -> None:
    if keys.mode != "train" and not catalogue.entries(without_region(normal_code(keys.language)), keys.revision):
        obstacle = f"mode=adapt cannot teach a language, and no published voice speaks {keys.language}."
        refuse_if_adapting(f"{obstacle} Give base=VOICE, or mode=train.", keys)


def _checked(keys: Keys, plan: Plan, fetched: Path) -> Path:
    plan.add(Stage("check_base", "train")).runs(
        check_base.run, narrowed(check_base.CheckBaseOptions, keys), base=fetched
    )
    return fetched
