from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.text import espeak
from voxkiln.runtime.text.phonemizers import phonemizer
from voxkiln.runtime.text.splitting import PROSE_SENTENCE_END, split_after, split_to_fit


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Hi, you.", ["hˈaɪ, juː."]),
        ('He said, "stop." Really?! No', ["hiː sˈɛd, stˈɑːp.", "ɹˈiəli?", "nˈoʊ"]),
        ("Wait... go", ["wˈeɪt ɡˈoʊ"]),
        ("the evening", ["ðɪʲ ˈiːvnɪŋ"]),
        ("one\x00two", ["wˈʌn tˈuː"]),
        ("?!", []),
    ],
)
def test_english(text, sentences):
    assert phonemizer("espeak", "en-us").sentences(text) == sentences


def test_graphemes_keep_the_letters():
    assert phonemizer("graphemes", "mwl").sentences("Yê  assi. Sí?") == ["Ye\u0302 assi.", "Si\u0301?"]


def test_ids_follow_pipers_order():
    voice = Voice(sample_rate=1, language="en", phonemizer_language="en", symbols={"_": 0, "^": 1, "$": 2, "a": 14})
    assert voice.ids("axa") == [1, 0, 14, 0, 14, 0, 2]


@pytest.mark.parametrize(("code", "voice"), [("en_GB", "en"), ("EN-us", "en-us"), ("de-DE", "de"), ("no", "nb")])
def test_language_codes_as_people_write_them(code, voice):
    assert espeak.voice_for(code) == voice


def test_threads_do_not_mix_languages():
    jobs = [("Hotel 21, bitte.", language) for language in ("de", "fr", "en-us", "es")] * 20
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: espeak.clauses(*job), jobs))
    assert together == [espeak.clauses(*job) for job in jobs]


@given(st.text('ab é,.?!;"…。\n', max_size=40))
def test_clauses_cover_the_text(text):
    assert "".join(clause.text for clause in espeak.clauses(text, "en-us")) == text


@given(st.text("ab ,.。\n", max_size=200), st.integers(1, 30))
def test_splitting_loses_nothing_and_every_piece_fits(text, limit):
    pieces = list(split_to_fit(text, lambda piece: len(piece) <= limit))
    assert "".join(pieces) == text and all(len(piece) <= limit for piece in pieces)


def test_splitting_prefers_sentences_to_clauses():
    pieces = split_to_fit("Yes. One two, three four", lambda piece: len(piece) <= 20)
    assert list(pieces) == ["Yes. ", "One two, three four"]


def test_a_title_or_an_initial_ends_no_sentence():
    pieces = split_after("Prof.  J.\nLee came. Plan B! So did I. Ask the Dr.\n\nYes.", PROSE_SENTENCE_END)
    assert pieces == ["Prof.  J.\nLee came. ", "Plan B! ", "So did I. ", "Ask the Dr.\n\n", "Yes."]
