"""Kokoro's English, and homographs in both families."""

import json

import pytest

from tests.support import damaged_copy
from voxkiln.runtime import verify
from voxkiln.runtime.text import homographs
from voxkiln.runtime.text.kokoro import english, front_end, misaki_lexicon
from voxkiln.runtime.text.phonemizers import phonemizer
from voxkiln.train.homographs.__main__ import as_case, fit
from voxkiln.train.homographs.examples import everyday
from voxkiln.train.kokoro.config import VOCABULARY

# What misaki 0.9.4 gives with spaCy's en_core_web_sm.
AS_MISAKI_READS = [
    ("en-us", "I always lock the door.", "ˌI ˈɔlwˌAz lˈɑk ðə dˈɔɹ."),
    (
        "en-us",
        "The old man gave an apple to a child, and I am glad to ask.",
        "ði ˈOld mˈæn ɡˈAv ɐn ˈæpᵊl tə ɐ ʧˈIld, ænd ˌI ɐm ɡlˈæd tʊ ˈæsk.",
    ),
    ("en-us", "Hello world, a little button there.", "həlˈO wˈɜɹld, ɐ lˈɪTᵊl bˈʌtn ðˈɛɹ."),
    ("en-us", "What is it made of?", "wˌʌt ɪz ɪt mˌAd ʌv?"),
    (
        "en-us",
        "She hopped, skated and kissed the well-known horses.",
        "ʃˌi hˈɑpt, skˈATᵻd ænd kˈɪst ðə wˌɛlnˈOn hˈɔɹsᵻz.",
    ),
    ("en-us", 'He said "that is mine" to NASA and the BBC.', "hˌi sˈɛd “ðˈæt ɪz mˈIn” tə nˈæsə ænd ðə bˌibˌisˈi."),
    ("en-us", "It took 21 days.", "ˌɪt tˈʊk twˈɛnti wˈʌn dˈAz."),
    ("en-gb", "I always lock the door.", "ˌI ˈɔːlwAz lˈɒk ðə dˈɔː."),
    (
        "en-gb",
        "She hopped, skated and kissed the well-known horses.",
        "ʃˌiː hˈɒpt, skˈAtɪd and kˈɪst ðə wˌɛlnˈQn hˈɔːsɪz.",
    ),
]


@pytest.mark.parametrize(("language", "text", "symbols"), AS_MISAKI_READS)
def test_kokoro_reads_english_as_misaki_does(language, text, symbols):
    assert front_end(language)(text) == symbols


@pytest.mark.parametrize(
    ("text", "in_vits", "in_kokoro"),
    [
        ("Please close the door", "klˈoʊz", "klˈOz"),
        ("The shop is close to us", "klˈoʊs", "klˈOs"),
        ("Yesterday she read it", "ɹˈɛd", "ɹˈɛd"),
        ("You must read it", "ɹˈiːd", "ɹˈid"),
        ("We used to swim", "jˈuːst", "jˈust"),
        ("A saw is used to cut logs", "jˈuːzd", "jˈuzd"),
        ("The roof is made of lead", "lˈɛd", "lˈɛd"),
        ("They subject it to heat", "səbdʒˈɛkt", "səbʤˈɛkt"),
    ],
)
def test_a_homograph_gets_the_reading_of_its_sentence(text, in_vits, in_kokoro):
    assert in_vits in phonemizer("espeak", "en-us").read(text)[0].split()
    assert in_kokoro in front_end("en-us")(text).split()


@pytest.mark.parametrize(
    ("text", "symbol"),
    [('He said, "A dog."', "“ɐ"), ("Once Upon A Time", "ɐ"), ("A and B left.", "ˈA"), ("It was an A then.", "ˈA")],
)
def test_a_capital_a_is_the_article_or_the_letter(text, symbol):
    assert symbol in front_end("en-us")(text).split()


def test_a_new_reading_fails_no_released_bundle_and_a_changed_vocabulary_does(stored, tmp_path, monkeypatch):
    def front_end_statuses(bundle):
        return {check.status for check in verify(bundle).checks if check.name.endswith("front end")}

    def swap_two_symbols(copy):
        config = json.loads((copy / "config.json").read_text("utf-8"))
        config["vocab"] |= {"k": config["vocab"]["ð"], "ð": config["vocab"]["k"]}
        (copy / "config.json").write_text(json.dumps(config))

    bundle = next(stored("bundle-1-kokoro-int8").rglob("manifest.json")).parent
    monkeypatch.setattr(english, "phonemes", lambda text, language: "ɐ nˈu ɹˈidɪŋ")
    assert front_end("en-us")("The kettle") == "ɐ nˈu ɹˈidɪŋ"
    assert front_end_statuses(bundle) == {"passed"}
    assert "failed" in front_end_statuses(damaged_copy(bundle, tmp_path, swap_two_symbols))


def test_a_sentence_that_espeak_reads_rightly_is_left_as_piper_reads_it():
    espeak = phonemizer("espeak", "en-us")
    assert espeak.read(text := "We live in a house of the old kind.") == espeak.sentences(text)


@pytest.mark.parametrize(("text", "mark"), [("so - no", "—"), ("so – no", "—"), ("so--no", "—"), ("so…no", "... ")])
def test_kokoro_gets_a_mark_that_it_pauses_at(text, mark):
    assert front_end("en-us")(text) == f"sˌO{mark}nˈO" and mark in front_end("es")(text)


@pytest.mark.parametrize("language", ["en-us", "en-gb"])
def test_every_reading_differs_from_its_twin_and_is_in_kokoros_vocabulary(language):
    for word, readings in homographs.readings().items():
        symbols = [english._homograph(word, reading, language) for reading in readings]
        assert set("".join(symbols)) <= VOCABULARY.keys() and len(set(symbols)) > 1, word


@pytest.mark.parametrize("language", ["en-us", "en-gb"])
def test_the_search_finds_what_parsing_the_lexicon_finds(language):
    gold, silver = (json.loads(file.read_bytes()) for file in misaki_lexicon.files(language))
    for words in map(list, (gold, silver)):
        for word in (*words[::97], words[-1]):
            assert misaki_lexicon.entry(word, language) == (gold.get(word) or silver[word])
    assert [misaki_lexicon.entry(word, language) for word in ("", "!", "DEFAULT", "zzzzz", "kilnn")] == [None] * 5


def test_the_table_is_small_and_its_script_learns():
    assert homographs.WEIGHTS.stat().st_size < 500_000
    cases = [as_case(example) for example in everyday() if example.word in ("close", "use")]
    weights = fit(cases)
    right = [homographs.best_reading(tokens, index, weights).name == name for tokens, index, name in cases]
    assert sum(right) > 0.9 * len(right)
