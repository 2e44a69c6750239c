"""Word times on tiny models with random weights, whose durations are real but mean nothing."""

import pickle
import unicodedata
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT
from voxkiln.runtime import InputError, load
from voxkiln.runtime.text.kokoro.languages import language_of
from voxkiln.runtime.words.matching import WordMatcher

LANGUAGES = ("en-us", "en-gb", "es", "fr-fr", "hi", "it", "ja", "pt-br", "zh")
AMONG_THE_WORDS = [
    "$12.50",
    "3.5%",
    "1984",
    "10:30",
    "**{}**",
    "[{}](http://a.b)",
    "\n\n# {}\n\n",
    "\n\n- {}\n\n",
    "({})",
]
AMONG_THE_WORDS += ["[pause:0.2s]", "{}—", "“{}”"]


@pytest.fixture(scope="module")
def vits(tiny_voice):
    with load(tiny_voice) as speaker:
        yield speaker


@pytest.fixture(scope="module")
def kokoro(kokoro_build):
    with load(kokoro_build("source=stand-in", "format=onnx", "fast=false")) as speaker:
        yield speaker


def texts_of(speech):
    return [word.text for word in speech.words]


def sounds(symbols):
    return [symbol for symbol in symbols if unicodedata.category(symbol)[0] not in "PZ"]


def lines_in(language):
    files = sorted((ROOT / "configs/sentences").glob(f"{language[:2]}.*txt"))
    lines = (line.split("\t")[0] for file in files if "long" not in file.name for line in file.read_text().splitlines())
    return [line for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize("language", LANGUAGES)
@settings(max_examples=8)
@given(st.data())
def test_spans_are_in_order_in_the_text_and_cover_every_spoken_word(kokoro, language, data):
    assert language in map(language_of, kokoro.voices)
    lines = st.sampled_from(lines_in(language))
    parts = data.draw(st.lists(st.tuples(st.sampled_from(AMONG_THE_WORDS), lines), min_size=1, max_size=2))
    text = " ".join([data.draw(lines), *(form.format(line) for form, line in parts)])
    arguments = {"language": language, "unknown_characters": "skip"}
    speech = kokoro.speak(text, speed=data.draw(st.sampled_from([1, 2])), loudness="model", **arguments)
    for word in speech.words:
        assert word.text == text[slice(*word.span)] == word.text.strip() != ""
        assert 0 <= word.start == word.phonemes[0].start <= word.phonemes[-1].end == word.end <= speech.seconds + 0.03
        assert not any(mark in word.text for mark in ("**", "](", "[pause"))
    for first, second in pairwise(speech.words):
        assert first.span[1] <= second.span[0] and first.end <= second.start
    said = "".join(line.phonemes or "" for line in kokoro.read(text, **arguments))
    assert sounds("".join(each.symbol for word in speech.words for each in word.phonemes)) == sounds(said)
    covered = {place for word in speech.words for place in range(*word.span)}
    silent = text.replace("[pause:0.2s]", " " * 12).replace("(http://a.b)", " " * 12)
    assert all(place in covered for place, letter in enumerate(silent) if letter.isalnum())


def test_an_amount_is_one_word_and_markdown_is_in_none(kokoro):
    text = 'It costs **$12.50**, said [Ann](http://a.b)—"twice". A [kiln](/kˈɪln/).'
    words = kokoro.speak(text).words
    assert [word.text for word in words] == ["It", "costs", "$12.50", "said", "Ann", "twice", "A", "kiln"]
    assert "".join(each.symbol for each in words[2].phonemes) == "twˈɛlvdˈɑləɹzændfˈɪftisˈɛnts"
    assert [each.symbol for each in words[1].phonemes] == ["k", "ˈɔ", "s", "t", "s"]
    assert "".join(word.caption for word in words) == 'It costs $12.50, said Ann—"twice". A kiln. '


def test_a_sign_that_is_said_is_a_word_and_keeps_its_typed_spacing(kokoro):
    words = kokoro.speak(text := "Press * or #, for C++.").words
    assert [word.text for word in words][:5] == ["Press", "*", "or", "#", "for"]
    assert len(words[2].phonemes) == 2 and "".join(word.caption for word in words).strip() == text


def test_japanese_and_mandarin_are_cut_into_words(kokoro):
    assert texts_of(kokoro.speak("今天天气很好，我们去公园。", language="zh"))[-3:] == ["我们", "去", "公园"]
    assert texts_of(kokoro.speak("東京の天気", language="ja")) == ["東京", "の", "天気"]


def test_words_that_the_front_end_joins_or_repeats_get_their_own_sounds():
    matcher = WordMatcher(["wˈʌn", "wˈʌn", "ˈʌv", "ðˈiː", "wˈʌn", "ɡˈoʊ"])
    assert matcher.owners("wˈʌn wʌn ʌvðə wˈʌn.") == [
        0,
        0,
        0,
        0,
        None,
        1,
        1,
        1,
        None,
        2,
        2,
        3,
        3,
        None,
        4,
        4,
        4,
        4,
        None,
    ]
    assert matcher.owners("ɡˈoʊ!") == [5, 5, 5, 5, None]


@pytest.mark.parametrize("speed", [0.5, 1, 3])
def test_a_piece_has_the_words_that_start_in_it_counted_from_the_start_of_the_whole(vits, speed):
    text, start, found = "Go on, a red hen ran off. Is it so?[pause:2s]No way.", 0, []
    for piece in vits.stream(text, seed=0, speed=speed):
        assert all(start - 0.001 <= word.start < start + piece.seconds for word in piece.words)
        start, found = start + piece.seconds, [*found, *piece.words]
    whole = vits.speak(text, seed=0, speed=speed)
    assert tuple(found) == whole.words and len(found) == 12
    before, after = whole.words[-3:-1]
    silent = np.flatnonzero(np.convolve(whole.samples == 0, np.ones(2 * 22050), "valid") == 2 * 22050)[0] / 22050
    assert before.end <= silent + 0.03 and silent + 2 <= after.start


def test_a_mark_has_the_time_of_the_next_word_or_of_the_end_of_what_came_before(vits):
    text = (
        '<speak><mark name="a"/>Go <mark name="b"/><sub alias="no way">on</sub><mark name="c"/><break time="1s"/>'
        '<mark name="d"/>sit &amp; down.<mark name="e"/></speak>'
    )
    speech = vits.speak(text, seed=0)
    marks, (go, on, sit, _, down) = {mark.name: mark.time for mark in speech.marks}, speech.words
    assert texts_of(speech) == ["Go", "on", "sit", "&amp;", "down"] and list(marks) == [*"abcde"]
    assert (marks["a"], marks["b"], marks["d"]) == (go.start, on.start, sit.start)
    assert on.end <= marks["c"] <= sit.start - 1 and down.end <= marks["e"] == round(speech.seconds, 3)
    unmarked = "".join(part.partition("/>")[2] or part for part in text.split("<mark"))
    assert np.array_equal(vits.speak(unmarked, seed=0).samples, speech.samples)


@pytest.mark.parametrize(
    "name",
    ["bundle-1", "bundle-1-vits-fp16", "bundle-1-kokoro-int8", "bundle-2-webgpu", "bundle-2-pulsar2", "bundle-3"],
)
def test_bundles_of_earlier_releases_have_words(stored, name):
    with load(stored(name), "cpu") as speaker:
        speech = speaker.speak("Go on, sit down.", seed=0)
    assert texts_of(speech) == ["Go", "on", "sit", "down"] and speech.words[-1].end <= speech.seconds


def test_the_kernels_and_a_gguf_give_the_words_of_the_graph(kokoro_stand_in):
    with load(kokoro_stand_in("onnx"), "cpu") as plain, load(kokoro_stand_in("onnx"), "native") as native:
        expected = plain.speak("Go on, sit down.").words
        assert native.speak("Go on, sit down.").words == expected
    with load(kokoro_stand_in()) as gguf:
        assert texts_of(gguf.speak("Go on, sit down.")) == [word.text for word in expected]


def test_a_model_without_durations_has_no_words_and_says_so(supertonic_dynamic):
    with load(supertonic_dynamic) as speaker:
        speech = speaker.speak('<speak>Go <mark name="a"/>on.<mark name="b"/></speak>', language="en")
        assert speech.words is None and speech.marks is None
        with pytest.raises(InputError, match=r"--subtitles needs .* supertonic"):
            speaker.require_word_times("--subtitles")


def test_speech_can_go_to_another_process_with_its_words(vits):
    speech = vits.speak("Go on.")
    assert pickle.loads(pickle.dumps(speech)).words == speech.words != ()
