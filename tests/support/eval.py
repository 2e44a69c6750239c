"""An evaluation with a fake recogniser, which hears what the test tells it to."""

import numpy as np

from tests.support.vits import tones
from voxkiln.eval.evaluation import Baseline, evaluate
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.utterances import SpeechSet, Utterance
from voxkiln.runtime.verification.checks import read_checks

RATE = 22050
TEXTS = [f"{letter}o red fox ran far off to its own den" for letter in "bcdfghjklmnpqrstvwxz"]


class FakeWhisper:
    name = description = "fake recogniser"

    def __init__(self):
        self.heard, self.calls = {}, 0

    def knows(self, language):
        return language != "mwl"

    def transcribe(self, speech, language):
        self.calls += 1
        return self.heard[speech.samples.tobytes()]


class Stage:
    def __init__(self, folder):
        self.folder, self.whisper = folder, FakeWhisper()
        # How many words of each sentence are lost when eSpeak says it.
        self.dropped_by_espeak = 10

    def clip(self, text, dropped, audio=None):
        """It is heard without the last `dropped` of its ten words."""
        samples = tones(len(self.whisper.heard), 0.2) if audio is None else audio.astype(np.float32)
        self.whisper.heard[samples.tobytes()] = " ".join(text.split()[: 10 - dropped])
        return samples

    def speech_set(self, name, dropped, audio=None, texts=TEXTS, **fields):
        utterances = []
        for index, (text, count) in enumerate(zip(texts, dropped, strict=False)):
            np.save(file := self.folder / f"{name}{index}.npy", self.clip(text, count, audio))
            utterances.append(Utterance(text=text, file=file, sample_rate=RATE))
        return SpeechSet(name=name, label=name, utterances=utterances, **{"language": "en", "target": "cpu", **fields})

    def run(self, *speech_sets, baseline=None, scorers=None, **options):
        """The first set is the one that is judged. Returns each check's status."""
        given = Scorers(EvalOptions(utmos=None, dnsmos=False, distill_mos=False, **options))
        vars(given).update({"whisper": self.whisper} | (scorers or {}))
        out, judged = self.folder / "scores", [speech_sets[0].name]
        self.scores = evaluate(speech_sets, given, out, [baseline or Baseline("float")], judged)
        return {check.name: check.status for check in read_checks(out)}
