"""What the first screen, the card and the last lines say of short utterances and of measures that got worse."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import ROOT
from tests.support.eval import RATE
from tests.support.vits import fake_whisper
from voxkiln.eval.evaluation import Baseline
from voxkiln.eval.report.writing import write_report
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.utterances import Utterance
from voxkiln.pipeline.output.outcome import Outcome

SENTENCES = ROOT / "configs" / "sentences"
SHORT = (SENTENCES / "en.short.txt").read_text("utf-8").splitlines()


def with_short(stage, name, misheard):
    """Its sentences are all heard right, and its first `misheard` short utterances as a longer phrase."""
    speech_set = stage.speech_set(name, [0] * 6)
    for index, text in enumerate(SHORT):
        file = stage.folder / f"{name}-short{index}.npy"
        np.save(file, stage.clip("ppp kkk ppp kkk ppp" if index < misheard else text, 0))
        speech_set.short_utterances.append(Utterance(text=text, file=file, sample_rate=RATE))
    return speech_set


def everywhere(stage):
    """The page above its first player, the card above its first table, and the last lines."""
    write_report(stage.folder, scores=stage.folder / "scores", checks=[])
    lines = []
    Outcome(scores=stage.scores).tell(lines.append)
    page, card = ((stage.folder / name).read_text("utf-8") for name in ("report.html", "model-card.md"))
    return page.partition("<audio")[0], card.partition("\n## ")[0], "\n".join(lines)


def test_garbled_words_get_a_rate_beside_the_baselines_and_fail_only_a_gate_that_is_set(stage):
    sets = with_short(stage, "voice", 9), with_short(stage, "float", 1)
    assert set(stage.run(*sets).values()) == {"passed"} and stage.scores.intelligible
    for text in everywhere(stage):
        assert "CER 75.0% for voice en, where float has 8.3%" in text
        assert "voice against float in en: error rate on short utterances by 66.7 points" in text
    assert "<ins>ppp kkk" in (stage.folder / "report.html").read_text("utf-8")
    statuses = [stage.run(*sets, max_short_cer=limit)["voice says short utterances in en"] for limit in (0.7, 0.8)]
    assert statuses == ["failed", "passed"]


def test_without_a_baseline_the_reference_is_espeak(stage):
    stage.dropped_by_espeak = 0
    stage.run(with_short(stage, "voice", 3))
    assert "CER 25.0% for voice en, where eSpeak has 0.0%" in everywhere(stage)[2]


def test_a_gate_on_short_utterances_that_were_not_heard_does_not_pass(stage):
    checks = stage.run(stage.speech_set("voice", [0]), max_short_cer=0.5, require=["short_cer"])
    assert checks["voice says short utterances in en"] == "not_run" and "short_cer" in stage.scores.unmeasured[0]


def test_a_gate_on_short_utterances_needs_them(voxkiln, tmp_path):
    voxkiln("build", "vits", f"out={tmp_path}", "eval.short=false", "eval.max_short_cer=0.2").refused("eval.short")


def test_every_language_with_sentences_has_a_dozen_short_utterances():
    for language in {file.name.partition(".")[0] for file in SENTENCES.iterdir()}:
        lines = (SENTENCES / f"{language}.short.txt").read_text("utf-8").splitlines()
        assert len(set(lines)) == 12 and all(len(line.split()) <= 2 for line in lines), language


def test_by_default_a_bundle_says_the_dozen_and_distill_mos_rates_it(voxkiln, tiny_voice, tmp_path, monkeypatch):
    monkeypatch.setattr(Scorers, "whisper", fake_whisper(lambda _: "Friday", "a fake that hears Friday"))
    fake = SimpleNamespace(description="fake Distill-MOS", score=lambda _: 3.25)
    monkeypatch.setattr("voxkiln.eval.scorers.suite.DistillMos", lambda: fake)
    outcome = voxkiln("eval", tiny_voice, "count=1", "dnsmos=false", f"out={tmp_path}")
    (result,) = json.loads((tmp_path / "report.json").read_text())["results"]
    assert [score["text"] for score in result["short_utterances"]] == SHORT and len(result["sentences"]) == 1
    assert f"short utterances: CER {result['short_cer']:.1%}" in outcome.out and result["distill_mos"] == 3.25


@pytest.mark.parametrize("measure", ["DNSMOS P.808", "Distill-MOS"])
def test_a_measure_that_is_measurably_worse_is_named(stage, measure):
    worse, better = stage.speech_set("voice", [0] * 8), stage.speech_set("float", [0] * 8)
    good = {utterance.speech().samples.tobytes() for utterance in better.utterances}

    def rating(clip, name):
        return 4.0 if name != measure or clip.samples.tobytes() in good else 3.5

    fakes = {
        "dnsmos": SimpleNamespace(description="fake DNSMOS", score=lambda clip: (3.0, rating(clip, "DNSMOS P.808"))),
        "distill_mos": SimpleNamespace(description="fake", score=lambda clip: rating(clip, "Distill-MOS")),
    }
    assert set(stage.run(worse, better, scorers=fakes).values()) == {"passed"}
    for text in everywhere(stage):
        assert f"easurably worse: voice against float in en: {measure} by 0.500" in text
    # A gain is not named there.
    stage.run(better, worse, baseline=Baseline("voice"), scorers=fakes)
    assert not any("easurably worse" in text for text in everywhere(stage))
