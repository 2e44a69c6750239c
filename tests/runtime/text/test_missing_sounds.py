"""No word and no sound is dropped in silence."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import damaged_copy
from tests.support.vits import fake_whisper
from voxkiln.runtime import InputError, load
from voxkiln.runtime.text.kokoro import front_end
from voxkiln.runtime.text.nearest import nearest
from voxkiln.runtime.text.phonemizers import phonemizer

ENGLISH = set("pbtdkɡfvszʃhmnlɹwjiɪeɛæaɑɔoʊuəʌ ,.ˈ")


def readers():
    return [lambda text: " ".join(phonemizer("espeak", "en-us").read(text)), front_end("en-us")]


@pytest.mark.parametrize(
    ("text", "sound", "count"),
    [
        ("777777777 " * 15, "sˈɛvən", 135),
        ("777-" * 60, "sˈɛvən", 180),
        ("7" * 100 + " ", "ɛvən", 100),
        ("3." + "7" * 40 + " ", "ɛvən", 40),
        ("go " * 310, "ɡ", 311),
        ("ba" * 200 + " ", "b", 201),
    ],
    ids=["numbers", "joined", "digits", "decimals", "words", "letters"],
)
def test_a_long_clause_or_word_keeps_its_end(text, sound, count):
    for read in readers():
        symbols = read(text + "and then goodbye.")
        assert symbols.replace("ˌ", "ˈ").count(sound) == count and "ʊdbˈ" in symbols


@given(st.integers(1, 120), st.sampled_from([" ", "-", "/", ", "]), st.sampled_from(["7", "77", "7777777"]))
def test_no_seven_is_lost(count, joint, number):
    for read in readers():
        assert read(joint.join([number] * count)).count("ɛvən") == count * len(number)


def test_a_voice_speaks_the_end_of_a_list_of_numbers(tiny_voice):
    with load(tiny_voice) as speaker:
        short, long = (speaker.speak("777777777 " * count, noise_w=0, seed=0).seconds for count in (5, 25))
    assert long == pytest.approx(5 * short, rel=0.1)


@pytest.mark.parametrize(
    ("symbol", "said"),
    [
        *(("ʒ", "z"), ("θ", "f"), ("ŋ", "n"), ("r", "ɹ"), ("ʧ", "tʃ"), ("ɚ", "əɹ"), ("ᵻ", "ɪ"), ("y", "i")),
        *(("?", "."), (";", ","), ("ː", ""), ("\u0303", ""), ("“", ""), ("😀", "")),
        *(("ǃ", None), ("ж", None), ("7", None), ("%", None), ("ि", None)),
    ],
)
def test_the_nearest_sound(symbol, said):
    assert nearest(symbol, ENGLISH, ipa=True) == said


def test_a_letter_is_only_ever_another_form_of_itself():
    assert [nearest(letter, set("kaes"), ipa=False) for letter in "KéÉzq"] == ["k", "e", "e", None, None]


def test_a_sound_that_a_voice_lacks_is_said_as_its_nearest(tiny_voice):
    with load(tiny_voice) as speaker:
        assert (speaker.speak("Thin.", seed=0).samples == speaker.speak("Fin.", seed=0).samples).all()


@pytest.fixture
def letters_voice(tiny_voice, tmp_path):
    def read_letters(copy):
        content = json.loads((copy / "model.onnx.json").read_text())
        (copy / "model.onnx.json").write_text(json.dumps(content | {"voxkiln": {"phonemizer": "graphemes"}}))

    return damaged_copy(tiny_voice, tmp_path, read_letters)


def test_with_nothing_near_the_word_is_named_and_eval_counts_its_sentence(
    voxkiln, letters_voice, tmp_path, monkeypatch
):
    voxkiln("say", letters_voice, "so is жук.", "-o", tmp_path / "a.wav").refused("'жук'", "unknown_characters=skip")
    assert voxkiln("say", letters_voice, "so is жук.", "unknown_characters=skip", "-o", tmp_path / "a.wav").code == 0

    monkeypatch.setattr("voxkiln.eval.scorers.suite.Whisper", lambda *_: fake_whisper(lambda _: "so is"))
    (tmp_path / "set.txt").write_text("so is жук\nso is\n")
    keys = (f"sentences={tmp_path / 'set.txt'}", f"out={tmp_path}", "dnsmos=false", "distill_mos=false")
    outcome = voxkiln("eval", letters_voice, *keys)
    (result,) = json.loads((tmp_path / "report.json").read_text())["results"]
    assert "says the words" in outcome.err and result["wer"] == 3 / 5 and "жук" in result["sentences"][0]["refusal"]


def test_damaged_weights_do_not_speak(tiny_voice, tmp_path):
    copy = shutil.copytree(tiny_voice, tmp_path / "copy")
    content = bytearray((copy / "model.onnx").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 64] = bytes(64)
    (copy / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.onnx is damaged: its hash"):
        load(copy)
