"""Clones of seven real speakers with default settings, each judged against three recordings that it was not given.

A gate that is not reached is an expected failure, with its threshold unchanged. docs/cloning.md gives the figures.
VOXKILN_TEST_CLONES=FOLDER keeps the builds and their figures there, so that a run can be stopped and taken up again.
"""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support import ROOT, build
from tests.support.kokoro import verify
from tests.support.page import spoken, visit
from tests.support.speaker_models import campplus_file
from tests.support.speakers import SPEAKERS, recorded_speaker
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.campplus import CamPlusPlus
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.similarity import passages
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.pipeline.cli import main
from voxkiln.pipeline.stages.eval import sentence_set
from voxkiln.runtime import Speech, load
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.storage import remembered

pytestmark = pytest.mark.acceptance

ENGLISH = [name for name in SPEAKERS if name != "asterisk-it"]
NOISE_DB = 20
GATES = ("likeness", "naturalness", "sentences", "short utterances")
NOT_REACHED = {
    ("mean",),
    ("1998", "likeness"),
    ("2033", "naturalness"),
    ("3331", "naturalness"),
    ("asterisk-it", "naturalness"),
    ("asterisk-it", "short utterances"),
}


class Judge:
    def __init__(self, shared_data, folder):
        self.folder, self.scorers = folder, Scorers(EvalOptions())
        # The aims were set by senko's form of the network. Users get the makers', so both are given.
        self.models = {"share": CamPlusPlus(campplus_file(rectified=True)), "makers": CamPlusPlus(campplus_file())}
        self.speaker = cache(lambda name: recorded_speaker(name, shared_data, folder / "speakers" / name))
        self.references = cache(self._references)
        self.recorded_naturalness = cache(
            lambda name: self.naturalness(Speech(*read_audio(file)) for file in self.speaker(name).withheld)
        )

    def built(self, recipe, label, *keys):
        out = self.folder / label
        return out / "bundle" if (out / "report.json").exists() else build(recipe, out, "until=export", *keys)

    def clone(self, name, label=None, data=None):
        speaker = self.speaker(name)
        keys = f"data={data or speaker.data}", f"language={speaker.language}", "npm_voices=true"
        return self.built("clone", label or name, *keys)

    def adapted(self, name):
        corpus = self.speaker(name).data
        if not (corpus / "metadata.csv").exists():
            recordings, corpus = corpus, corpus.with_name("corpus")
            assert corpus.exists() or main(["segment", str(recordings), "language=en-us", f"out={corpus}"]) == 0
        # LJ Speech's own voice was trained on her, so she is adapted to from another.
        base = "en_US-ljspeech-medium" if name in ("1998", "3331", "asterisk-en") else "en_US-john-medium"
        base = "en_US-kristin-medium" if name == "ljspeech" else base
        keys = f"data={corpus}", "language=en-us", "mode=adapt", f"base={base}", "sherpa_words=0", "eval.whisper=null"
        return self.built("voice", f"{name}-adapt", *keys)

    def stock(self):
        return self.built("kokoro", "stock", "format=onnx", "npm_voices=true", "languages=en,it")

    def embeddings(self, clips):
        return {key: np.array([model.score(clip) for clip in clips]) for key, model in self.models.items()}

    def _references(self, name):
        """The embeddings of the withheld recordings, and what the speaker's given recordings score against them."""
        speaker = self.speaker(name)
        withheld = self.embeddings([Speech(*read_audio(file)) for file in speaker.withheld])
        sentences = [file for file in speaker.given if soundfile.info(file).duration > 3][:14]
        given = self.embeddings(passages(Speech(*read_audio(file)) for file in sentences))
        return withheld, {key: (given[key] @ withheld[key].T).mean() for key in given}

    def shares(self, name, embeddings):
        withheld, own = self.references(name)
        return {key: float((np.array(embeddings[key]) @ withheld[key].T).mean() / own[key]) for key in own}

    def figures(self, name, label, bundle, voice=None):
        """On the built-in sentences and short utterances, which no speaker's recordings hold."""
        language = self.speaker(name).language

        def measure():
            texts, whisper = sentence_set(EvalOptions()), self.scorers.recogniser_for(language)
            found = {}
            with load(bundle) as speaker:
                for key, lines in (("words", texts.short_utterances(language)), ("wer", texts.sentences(language))):
                    clips = [speaker.speak(line, voice=voice, seed=0) for line in lines]
                    heard = self.scorers.heard_each(whisper, clips, language)
                    found[key] = pooled_rate(word_errors(*pair, language) for pair in zip(lines, heard, strict=True))
            embeddings = {key: rows.tolist() for key, rows in self.embeddings(passages(clips)).items()}
            return found | {"mos": self.naturalness(clips), "embeddings": embeddings}

        found = dict(remembered(self.folder / "figures" / f"{label}.json", measure))
        found |= self.shares(name, found.pop("embeddings"))
        print(name, label, json.dumps({key: round(value, 3) for key, value in found.items()}))
        return found

    def naturalness(self, clips):
        return float(np.mean([self.scorers.distill_mos.score(clip) for clip in clips]))

    def nearest_stock_voice(self, name):
        language = self.speaker(name).language

        def listen():
            text = " ".join(sentence_set(EvalOptions()).sentences(language)[:2])
            with load(self.stock()) as speaker:
                voices = [voice for voice in speaker.voices if voice[0] in ("i" if language == "it" else "ab")]
                found = {voice: self.embeddings([speaker.speak(text, voice=voice)]) for voice in voices}
            return {voice: {key: rows.tolist() for key, rows in both.items()} for voice, both in found.items()}

        voices = remembered(self.folder / "figures" / f"stock-{language}.json", listen)
        voice = max(voices, key=lambda voice: self.shares(name, voices[voice])["share"])
        return self.figures(name, voice, self.stock(), voice)


@pytest.fixture(scope="module")
def judge(shared_data, tmp_path_factory):
    return Judge(shared_data, Path(os.environ.get("VOXKILN_TEST_CLONES") or tmp_path_factory.mktemp("clones")))


def missed(*names):
    return pytest.mark.xfail(
        names in NOT_REACHED, reason="docs/cloning.md lists this aim as not reached", raises=AssertionError
    )


@pytest.mark.parametrize(
    ("name", "gate"), [pytest.param(name, gate, marks=missed(name, gate)) for name in SPEAKERS for gate in GATES]
)
def test_a_clone_sounds_like_its_speaker_and_says_the_words(judge, name, gate):
    ours, stock = judge.figures(name, name, judge.clone(name)), judge.nearest_stock_voice(name)
    recorded = judge.recorded_naturalness(name)
    print(name, f"recordings: Distill-MOS {recorded:.2f}, own similarity", judge.references(name)[1])
    met = {
        "likeness": ours["share"] >= 0.85,
        "naturalness": ours["mos"] >= min(4.2, recorded),
        "sentences": ours["wer"] <= stock["wer"] + 0.01,
        "short utterances": ours["words"] <= stock["words"] + 0.05,
    }
    assert met[gate]


@missed("mean")
def test_the_mean_likeness_of_the_seven(judge):
    assert np.mean([judge.figures(name, name, judge.clone(name))["share"] for name in SPEAKERS]) >= 0.92


@pytest.mark.parametrize("name", ENGLISH)
def test_a_clone_is_more_alike_than_an_adapted_voice(judge, name):
    adapted = judge.figures(name, f"{name}-adapt", judge.adapted(name))
    assert judge.figures(name, name, judge.clone(name))["share"] > adapted["share"]


@pytest.mark.parametrize("seconds", [20, 60])
def test_less_speech_still_gives_a_likeness(judge, seconds):
    """One recording with no text. The default build of this speaker uses five minutes."""
    sentences = [file for file in judge.speaker("asterisk-en").given if 3 < soundfile.info(file).duration < 12]
    joined = np.concatenate([np.pad(read_audio(file)[0], (0, 4000)) for file in sentences[:30]])
    soundfile.write(recording := judge.folder / f"{seconds}.wav", joined[: seconds * 16_000], 16_000)
    label = f"asterisk-en-{seconds}"
    ours = judge.figures("asterisk-en", label, judge.clone("asterisk-en", label, recording))
    assert ours["share"] > judge.nearest_stock_voice("asterisk-en")["share"]


def test_a_clone_does_not_learn_the_rooms_noise(judge):
    """Hiss and mains hum, together 20 dB below the speech."""
    speaker, generator = judge.speaker("ljspeech"), np.random.default_rng(0)
    noisy = replace(speaker, data=judge.folder / "noisy-corpus")
    shutil.copytree(speaker.data, noisy.data, dirs_exist_ok=True)
    for file in speaker.given:
        audio, rate = read_audio(file)
        hum = sum(np.sin(2 * np.pi * hertz * np.arange(len(audio)) / rate) for hertz in (50, 100, 150))
        noise = generator.normal(size=len(audio)) + hum / hum.std()
        soundfile.write(noisy.data / file.name, audio + noise * audio.std() / noise.std() / 10 ** (NOISE_DB / 20), rate)
    bundle = judge.clone("ljspeech", "ljspeech-noisy", noisy.data)
    with load(bundle) as voice:
        lines = sentence_set(EvalOptions()).sentences("en-us")[:8]
        clips = [
            voice.speak(f"{first[:-1]}; {second}").samples
            for first, second in zip(lines[::2], lines[1::2], strict=True)
        ]
    # The silence at either end would pass in any voice, so the pause is the quietest 0.1 s between the clauses.
    middles = (clip[len(clip) // 4 : -len(clip) // 4] for clip in clips)
    pauses = [np.convolve(np.square(middle), np.ones(2400) / 2400, "valid").min() for middle in middles]
    below_the_speech = 10 * np.log10(np.concatenate(clips).var() / np.mean(pauses))
    print(f"the clone's pauses are {below_the_speech:.1f} dB below its speech, and the recordings' {NOISE_DB}")
    lost = judge.figures("ljspeech", "ljspeech", judge.clone("ljspeech"))["share"]
    lost -= judge.figures("ljspeech", "ljspeech-noisy", bundle)["share"]
    assert below_the_speech - NOISE_DB >= 15 and lost < 0.10


def test_one_clone_is_verified_on_ggml_and_webgpu(judge, voxkiln):
    fitted = judge.clone("ljspeech").parent / "fitted"
    for format, target in (("crispasr", "ggml"), ("webgpu", "webgpu")):
        bundle = judge.built("kokoro", f"ljspeech-{format}", f"source={fitted}", f"format={format}")
        assert verify(voxkiln, bundle, "--target", target)[1] == f"verified on {target}"
    with visit(bundle, query="?provider=wasm") as page:
        speech = spoken(page, text := "The bread is ready.")
    assert word_errors(text, judge.scorers.whisper.transcribe(speech, "en"), "en").edits == 0


def test_one_clone_is_heard_word_for_word_in_kokoro_onnx(judge, peer_python, tmp_path):
    bundle, texts = judge.clone("ljspeech"), sentence_set(EvalOptions()).sentences("en-us")[:5]
    # The script asks for the voice by this name.
    np.savez(tmp_path / "voices.npz", af_heart=np.fromfile(bundle / "voices/af_clone.bin", "<f4").reshape(-1, 1, 256))
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    files = bundle / "model.onnx", tmp_path / "voices.npz", tmp_path / "texts.txt", tmp_path
    subprocess.run([peer_python("bench"), ROOT / "tests/peers/speak_lines.py", "kokoro", *files], check=True)
    for number, text in enumerate(texts):
        heard = judge.scorers.whisper.transcribe(Speech(np.load(tmp_path / f"{number}.npy"), 24_000), "en")
        assert word_errors(text, heard, "en").edits == 0, heard
