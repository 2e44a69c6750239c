"""Choosing a phonemizer, trusting a class, and noticing drift and untrained symbols."""

import json
import sys
from types import SimpleNamespace

import pytest

from tests.support import damaged_copy
from voxkiln.export.vits.description import write_description
from voxkiln.runtime import InputError, verify
from voxkiln.runtime.engines.vits.reader import VitsReader
from voxkiln.runtime.engines.vits.voice import Voice, read_voice
from voxkiln.runtime.text import espeak, phonemizers, phoonnx
from voxkiln.runtime.text.inventory import ReadingSettings
from voxkiln.runtime.text.phonemizers import phonemizer
from voxkiln.train.corpus.conventions import prepare_options
from voxkiln.train.corpus.options import TrainingCorpus
from voxkiln.train.data.alphabet import FIRST_SYMBOLS, voice_for
from voxkiln.train.data.prepared import Clip, Prepared

OWN_CLASS = """
class Shout:
    version = "1"

    def __init__(self, language):
        pass

    def sentences(self, text):
        return [text.upper()]
"""


@pytest.fixture
def own_class(tmp_path, monkeypatch):
    (tmp_path / "own_front_end.py").write_text(OWN_CLASS)
    monkeypatch.syspath_prepend(tmp_path)
    yield "own_front_end.Shout"
    sys.modules.pop("own_front_end", None)
    phonemizers._loaded.cache_clear()


def prepared(tmp_path, *texts, language="en-us", name="espeak"):
    """The last clip is held out."""
    front_end = phonemizer(name, language)
    clips = [
        Clip(id="", text=t, symbols=" ".join(front_end.sentences(t)), audio="", samples=1, held_out=t == texts[-1])
        for t in texts
    ]
    return Prepared(
        folder=tmp_path, sample_rate=1, language=language, phonemizer=name, phonemizer_language=language, clips=clips
    )


def test_ready_made_phonemes_are_taken_as_they_are():
    assert phonemizer("phonemes", "mwl").sentences("/ˈbõ ˈdiɐ./ [[ˈs̺i]]") == ["ˈbo\u0303 ˈdiɐ.", "ˈs̺i"]


def test_a_language_that_espeak_lacks_gets_the_values_that_fit(voxkiln, tiny_corpus):
    voxkiln("check", tiny_corpus, "language=mwl").refused("phonemizer= fit", "graphemes", "phonemes", "mwl_phonemizer")


def test_a_phonemizer_of_phoonnxs_names_the_extra(monkeypatch):
    monkeypatch.setattr(phoonnx, "installed", lambda: False)
    monkeypatch.setattr(phoonnx, "names", list)
    with pytest.raises(InputError, match=r"voxkiln\[phoonnx\]"):
        phonemizer("gruut", "de")


def test_a_voice_cannot_name_a_file_for_a_phonemizer_to_load(monkeypatch, tmp_path):
    monkeypatch.delenv(phoonnx.MODEL_FILE, raising=False)
    assert phoonnx.model_for("ahotts", "classic") == "classic" and phoonnx.model_for("ahotts", "../x.pt") is None
    with pytest.raises(InputError, match=phoonnx.MODEL_FILE):
        phoonnx.model_for("deepphonemizer", __file__)


def test_a_class_that_a_voice_names_is_not_even_imported_until_the_user_allows_it(
    voxkiln, tiny_voice, tmp_path, own_class, monkeypatch
):
    def name_the_class(copy):
        config = json.loads((copy / "model.onnx.json").read_text())
        (copy / "model.onnx.json").write_text(json.dumps(config | {"voxkiln": {"phonemizer": own_class}}))

    bundle = damaged_copy(tiny_voice, tmp_path, name_the_class)
    for voice in (bundle, bundle / "model.onnx"):
        voxkiln("say", voice, "hi", "-o", tmp_path / "a.wav").refused(f"VOXKILN_PHONEMIZERS={own_class}")
    corpus = TrainingCorpus(data=None, language="en", phonemizer=own_class)
    for refused in (lambda: verify(bundle), lambda: prepare_options(corpus, has_base=False)):
        with pytest.raises(InputError, match="unasked"):
            refused()
    assert "own_front_end" not in sys.modules

    monkeypatch.setenv("VOXKILN_PHONEMIZERS", f"other.Class,{own_class}")
    assert read_voice(bundle / "model.onnx.json").front_end().sentences("hi") == ["HI"]
    assert prepare_options(corpus, has_base=False).phonemizer_version == f"{own_class} 1"


def test_an_experiment_file_names_a_class_by_target(voxkiln, tiny_corpus, tmp_path, own_class, monkeypatch):
    monkeypatch.setenv("VOXKILN_PHONEMIZERS", own_class)
    (tmp_path / "mine.yaml").write_text(f"language: xx\nphonemizer:\n  _target_: {own_class}\n")
    outcome = voxkiln("check", tiny_corpus, "--json", "whisper=null", f"experiment={tmp_path / 'mine.yaml'}")
    assert "H" in json.loads(outcome.out)["coverage"]["counts"]


def test_verify_notices_a_phonemizer_that_has_drifted(tiny_voice, monkeypatch):
    def front_end_check():
        return next(check for check in verify(tiny_voice).checks if check.name == "front end")

    monkeypatch.setattr(espeak, "version", lambda: "9.9")
    harmless = front_end_check()
    assert harmless.status == "passed" and "9.9 here, eSpeak NG 1.5" in harmless.reason
    # A stand-in for an upgrade that changes only a linking sound, which numbers alone would not show.
    glides = espeak.clauses_with_glides
    monkeypatch.setattr(
        espeak, "clauses_with_glides", lambda text, code: glides(text.replace("the O", "thee, O"), code)
    )
    drifted = front_end_check()
    assert drifted.status == "failed" and "October" in drifted.reason and "9.9 here" in drifted.reason


def test_another_language_keeps_shared_symbols_adds_new_ones_and_avoids_the_untrained(tmp_path):
    symbols = FIRST_SYMBOLS | {symbol: index for index, symbol in enumerate("ʒ?.ˈaeo", start=10)}
    base = Voice(sample_rate=1, language="en-us", phonemizer_language="en-us", symbols=symbols)
    voice = voice_for(prepared(tmp_path, "Etxe ona.", "Bai.", language="eu"), base, {})
    assert voice.symbols.items() >= base.symbols.items() and voice.symbols["ʃ"] > 16
    assert len(set(voice.symbols.values())) == len(voice.symbols)
    assert {"ʒ", "?", "b"} <= set(voice.untrained) and "ʃ" not in voice.untrained
    assert "ʒ" not in voice_for(prepared(tmp_path, "One.", "Two."), base, {}).untrained

    (tmp_path / "voice.json").write_text(
        json.dumps(voice.as_piper_json(embedding_rows=99, speaker_count=1, hop_length=1))
    )
    reader = VitsReader(read_voice(tmp_path / "voice.json"))
    assert reader.pieces("Etxe ona?", ReadingSettings()) == reader.pieces("Etxe ona.", ReadingSettings())


def test_tokens_txt_leaves_out_symbols_that_would_stop_sherpa_onnx(tmp_path):
    voice = Voice(sample_rate=1, language="en", phonemizer_language="en", symbols=FIRST_SYMBOLS | {"zh": 40, "a": 41})
    write_description(voice, SimpleNamespace(symbols=42, speakers=1, hop_length=256), tmp_path)
    assert (tmp_path / "tokens.txt").read_text() == "_ 0\n^ 1\n$ 2\n  3\na 41\n"
    assert read_voice(tmp_path / "model.onnx.json").symbols["zh"] == 40


def test_a_dollar_sign_in_the_text_does_not_end_the_sentence(tmp_path):
    reader = VitsReader(voice_for(prepared(tmp_path, "a$b", "a", name="graphemes"), None, {}))
    skipping = ReadingSettings(unknown_characters="skip")
    assert reader.pieces("a$b", skipping) == reader.pieces("ab", skipping)
    with pytest.raises(InputError, match=r"'a\$b'"):
        reader.pieces("a$b", ReadingSettings())
