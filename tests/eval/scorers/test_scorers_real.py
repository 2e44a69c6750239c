"""The scorers on real speech, and the report in a real browser."""

import json
import os
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import build
from tests.support.vits import QUICK, write_corpus
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.dnsmos import Dnsmos
from voxkiln.eval.scorers.listening import token_limit
from voxkiln.eval.scorers.speaker import SpeakerEncoder
from voxkiln.eval.scorers.suite import side_by_side
from voxkiln.eval.scorers.utmos import Utmos
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.eval.utterances import Utterance
from voxkiln.pipeline.stages.train import PenaltyScorer
from voxkiln.runtime import InputError, Speech, load
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.loop.run import SpokenText, ValidationSample

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def clips(shared_data):
    rows = read_corpus(shared_data / "ljspeech-mini").rows[:7]
    return [(row.text, Utterance(text="", file=row.audio).speech()) for row in rows]


def noisy(speech):
    noise = np.random.default_rng(0).standard_normal(len(speech.samples), np.float32)
    return Speech(speech.samples + 0.3 * speech.samples.std() * noise, speech.sample_rate)


def test_the_judge_of_checkpoints_ranks_worse_speech_lower(clips):
    text, recorded = clips[1]
    judge = PenaltyScorer(EvalOptions(whisper="base", utmos=None, dnsmos=False, distill_mos=False), "en")
    backwards = Speech(recorded.samples[::-1].copy(), recorded.sample_rate)
    same, hissing, garbled = (
        judge.penalties([ValidationSample(text, spoken, recorded, None)], 256)
        | judge.measures([SpokenText(text, spoken)], []).penalties
        for spoken in (recorded, noisy(recorded), backwards)
    )
    assert sum(same.values()) < sum(hissing.values()) and sum(same.values()) < 0.2 < sum(garbled.values())
    assert same["words"] < 0.1 and garbled["words"] > 0.5


def test_a_clip_over_30_seconds_is_heard_whole(clips):
    speech = Speech(np.concatenate([speech.samples for _, speech in clips]), 22050)
    heard = Whisper("base").transcribe(speech, "en")
    assert speech.seconds > 45
    assert pooled_rate([word_errors(" ".join(text for text, _ in clips), heard, "en")]) < 0.15


def test_faint_noise_after_the_speech_is_not_heard_as_words(clips):
    (_, speech), whisper = clips[1], Whisper("base")
    hiss = np.random.default_rng(0).normal(0, 0.002, 40 * speech.sample_rate).astype(np.float32)
    heard = whisper.transcribe(Speech(np.concatenate([speech.samples, hiss]), speech.sample_rate), "en")
    assert word_errors(whisper.transcribe(speech, "en"), heard, "en").edits == 0


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ka", "დღეს ძალიან კარგი ამინდია და ჩვენ ზღვაზე მივდივართ."),
        ("ml", "ഇന്ന് നല്ല കാലാവസ്ഥയാണ്, ഞങ്ങൾ കടൽത്തീരത്തേക്ക് പോകുന്നു."),
    ],
)
def test_a_right_transcript_fits_the_token_limit(language, text):
    (speech,), tokenizer = espeak_speech([text], language), Whisper("base")._loaded[0].tokenizer
    brisk = resample(speech.samples, speech.sample_rate, 16000)[: round(speech.seconds * 16000 / 1.3)]
    assert 16 + 24 * len(brisk) / 16000 < len(tokenizer.encode(text)) < token_limit(brisk, language)


def test_the_fast_kernels_give_what_torchs_own_do(clips, monkeypatch):
    fast, features = Whisper("base"), torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0))
    encoder = fast._loaded[1].get_encoder()
    monkeypatch.setattr("voxkiln.eval.scorers.cpu_kernels.speed_up", lambda _: None)
    plain = Whisper("base")
    (ours,) = side_by_side(encoder, [features])
    assert (
        snr_db(plain._loaded[1].get_encoder()(features).last_hidden_state.numpy(), ours.last_hidden_state.numpy()) > 80
    )
    assert fast.transcribe(clips[1][1], "en") == plain.transcribe(clips[1][1], "en")


def test_dnsmos_equals_microsofts_package_and_hears_noise(clips):
    from speechmos import dnsmos

    speech, ours = clips[3][1], Dnsmos()
    theirs = dnsmos.run(resample(speech.samples, 22050, 16000).clip(-1, 1), 16000)
    clean = ours.score(speech)
    assert clean == pytest.approx([theirs["ovrl_mos"], theirs["p808_mos"]], abs=0.01)
    assert clean[0] == pytest.approx(theirs["ovrl_mos"], abs=1e-4)
    assert ours.score(noisy(speech))[1] < clean[1] - 0.5


def test_speaker_embeddings_equal_resemblyzers_and_tell_speakers_apart(clips, monkeypatch):
    # Its voice detector is not installed, and embedding does not call it.
    monkeypatch.setitem(sys.modules, "webrtcvad", types.ModuleType("unused"))
    from resemblyzer import VoiceEncoder

    encoder = SpeakerEncoder()
    first, second = (np.array(encoder.score(clips[index][1])) for index in (0, 2))
    assert first @ VoiceEncoder("cpu").embed_utterance(resample(clips[0][1].samples, 22050, 16000)) > 0.99
    # Played slower, she is a man.
    lower = np.array(encoder.score(Speech(clips[2][1].samples, 16000)))
    assert first @ second > first @ lower + 0.2


def test_utmos_wiring_on_a_seeded_stand_in(clips, tmp_path):
    from utmos_pytorch import UTMOSScoreTorch
    from utmos_pytorch.utmos_torch import UTMOSModel

    torch.manual_seed(0)
    state, file, speech = UTMOSModel().state_dict(), tmp_path / "stand-in.pt", clips[1][1]
    torch.save(state, file)
    theirs = UTMOSScoreTorch(str(file)).score(torch.from_numpy(resample(speech.samples, 22050, 16000)))
    assert Utmos(file).score(speech) == pytest.approx(float(theirs), abs=1e-5)
    name, _ = state.popitem()
    torch.save(state, file)
    with pytest.raises(InputError, match=name):
        Utmos(file)
    file.unlink()


@pytest.mark.parametrize("write", [lambda file: torch.save({}, file), lambda file: file.touch()])
def test_an_empty_utmos_checkpoint_is_refused_before_training(voxkiln, tiny_corpus, tmp_path, write):
    write(tmp_path / "empty.pt")
    outcome = voxkiln(
        "build", "voice", f"data={tiny_corpus}", f"out={tmp_path}", f"eval.utmos={tmp_path / 'empty.pt'}", *QUICK
    )
    outcome.refused("empty.pt")
    assert "prepare" not in outcome.err


@pytest.mark.skipif("VOXKILN_TEST_UTMOS" not in os.environ, reason="UTMOS's real weights were not supplied")
def test_utmos_real_weights_prefer_clean_speech():
    """A published voice speaks, so that the workflow's runner needs no test data."""
    utmos = Utmos(Path(os.environ["VOXKILN_TEST_UTMOS"]))
    speech = load("en_US-ljspeech-medium").speak("The baker opened her shop before the sun came up.", seed=0)
    crushed = Speech(np.round(speech.samples * 8) / 8, speech.sample_rate)
    assert utmos.score(speech) > max(3, utmos.score(noisy(speech)) + 0.5, utmos.score(crushed) + 0.5)


def test_a_voice_in_a_language_that_whisper_lacks_builds(tmp_path, capsys):
    # Any clip may be held out, so each has only letters that the others teach.
    corpus = write_corpus(tmp_path / "corpus", [f"{a} {b}." for a in ("la", "al") for b in ("ma", "am", "mal", "lam")])
    words = ("language=mwl", "phonemizer=graphemes", "eval.whisper=base", "trainer.max_steps=1")
    build("voice", tmp_path, f"data={corpus}", *QUICK, *words)
    said = capsys.readouterr().err
    assert said.index("does not know mwl") < said.index("train:")
    voice, held_out = json.loads((tmp_path / "report.json").read_text())["results"]
    assert (voice["wer"], voice["cer"]) == (None, None) and "does not know mwl" in voice["not_measured"]["WER and CER"]
    assert [s["text"] for s in voice["sentences"]] == [s["text"] for s in held_out["sentences"]]
    assert voice["speaker_similarity"] is not None
