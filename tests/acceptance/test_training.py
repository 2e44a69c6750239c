"""`mode=train` with default settings on three real corpora, judged on sentences and recordings that no build saw.

VOXKILN_TEST_TRAINED=FOLDER keeps the runs there, so that one can be stopped and taken up again.
"""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support import build
from tests.support.speaker_models import campplus_file
from tests.support.speakers import recorded_speaker
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.campplus import CamPlusPlus
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.similarity import likeness_of
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.pipeline.stages.eval import sentence_set
from voxkiln.runtime import Speech, load
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.storage import digest
from voxkiln.runtime.verification.verdict import verify
from voxkiln.train.loop.checkpoints import Checkpoints

pytestmark = pytest.mark.acceptance

MOST_SECONDS, SHORTEST_SECONDS = 12 * 60, 1.5
# Harvard sentences that played no part in finding the recipe.
HARVARD = slice(70, 100)
HARDER = [("ljspeech", "en_US-kristin-medium"), ("asterisk-it", "en_US-john-medium")]


def corpus_of(speaker, folder):
    """At most twelve minutes of the speaker's clips, without tones and stage directions."""
    texts = dict(line.split("|", 1) for line in (speaker.data / "metadata.csv").read_text("utf-8").splitlines())
    folder.mkdir(parents=True, exist_ok=True)
    rows, seconds = [], 0
    for file in sorted(speaker.given, key=lambda file: digest(file.stem)):
        length, text = soundfile.info(file).duration, texts[file.stem]
        if seconds < MOST_SECONDS and SHORTEST_SECONDS <= length <= 15 and not set("[(<") & set(text):
            shutil.copyfile(file, folder / file.name)
            rows.append(f"{file.stem}|{text}\n")
            seconds += length
    (folder / "metadata.csv").write_text("".join(rows), "utf-8")
    return folder


def trained(name, base, shared_data, folder, *keys):
    speaker, out = recorded_speaker(name, shared_data, folder / "speaker"), folder / "out"
    corpus = corpus_of(speaker, folder / "corpus")
    keys += (f"data={corpus}", f"language={speaker.language}", f"base={base}", f"eval.speaker_model={campplus_file()}")
    return speaker, build("voice", out, *keys, "until=export")


def figures(name, base, shared_data, folder, *keys):
    speaker, bundle = trained(name, base, shared_data, folder, *keys)
    record, scorers = Checkpoints(bundle.parent / "checkpoints").summary().record, Scorers(EvalOptions())
    is_english = speaker.language == "en-us"
    lines = (shared_data / "sentences" / "en.txt").read_text().splitlines()[HARVARD]
    lines = lines if is_english else sentence_set(EvalOptions()).sentences(speaker.language)

    def recordings(files):
        return [Speech(*read_audio(file)) for file in files]

    withheld = recordings(speaker.withheld)
    given = recordings([file for file in speaker.given if soundfile.info(file).duration > 3][:14])
    # senko's form of CAM++ ends in a ReLU, and the makers' does not. The aim was set by senko's.
    models = {"likeness": CamPlusPlus(campplus_file(rectified=True)), "makers": CamPlusPlus(campplus_file())}

    def judged(voice):
        with load(voice) as reader:
            clips = [reader.speak(line, seed=0) for line in lines]
        heard = scorers.heard_each(scorers.recogniser_for(speaker.language), clips, speaker.language)
        found = {"wer": pooled_rate(word_errors(*pair, speaker.language) for pair in zip(lines, heard, strict=True))}
        found["naturalness"] = float(np.mean([scorers.distill_mos.score(clip) for clip in clips]))
        for key, model in models.items():
            found[key] = likeness_of(withheld, clips, given, model=model, scorers=scorers).share
        return found

    found = {"voice": judged(bundle), "base": judged(base) if is_english else None, "steps": record.steps}
    found |= {"minutes": record.seconds / 60, "recordings": np.mean([*map(scorers.distill_mos.score, withheld)])}
    print(name, json.dumps(found), json.dumps(record.model_dump(include={"curve", "references"})), sep="\n")
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Path(os.environ.get("VOXKILN_TEST_TRAINED") or tmp_path_factory.mktemp("trained"))


@pytest.fixture(scope="module")
def twelve_minutes(shared_data, folder):
    return figures("asterisk-en", "en_US-ljspeech-medium", shared_data, folder / "asterisk-en")


def test_twelve_minutes_give_the_speaker(twelve_minutes):
    assert twelve_minutes["voice"]["likeness"] >= 0.8 and twelve_minutes["voice"]["naturalness"] >= 3.8


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="docs/training.md#figures: it is 3.07 points above")
def test_twelve_minutes_keep_the_word_errors_within_3_points_of_the_bases(twelve_minutes):
    assert twelve_minutes["voice"]["wer"] <= twelve_minutes["base"]["wer"] + 0.03


@pytest.mark.parametrize("keys", [(), ("trainer.max_time=60m",)], ids=["default", "hour"])
@pytest.mark.parametrize(("name", "base"), HARDER)
def test_the_same_recipe_on_a_smaller_corpus_and_in_another_language(shared_data, folder, name, base, keys):
    """The figures are only reported. The hour goes on from the default run, and shows whether more time helps."""
    assert figures(name, base, shared_data, folder / name, *keys)["voice"]["wer"] < 0.5


@pytest.mark.parametrize(
    ("keys", "target"),
    [
        (("precision=fp16",), "native"),
        (("precision=int8",), "native"),
        (("precision=auto",), "native"),
        (("format=webgpu", "precision=fp16"), "webgpu"),
        (("format=pulsar2", "pulsar2="), "cpu"),
    ],
)
@pytest.mark.parametrize(("name", "base"), HARDER)
def test_every_back_end_takes_a_real_voice(shared_data, folder, tmp_path, name, base, keys, target):
    source = trained(name, base, shared_data, folder / name)[1]
    bundle = build("vits", tmp_path, f"source={source}", "sherpa_words=0", "until=export", *keys)
    checks = verify(bundle, list(dict.fromkeys(["cpu", target]))).checks
    assert {check.status for check in checks if check.target in ("cpu", target)} == {"passed"}, checks
