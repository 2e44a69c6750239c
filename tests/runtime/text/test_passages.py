"""A text in pieces, as passages and pauses."""

import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.text import CASES, hard_sentences, passages, read
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.lexicon import Lexicon, LexiconEntry
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import PassageReader, as_paragraphs
from voxkiln.runtime.text.settling import Settler

ENGLISH = Normaliser("en-us")
SENTENCES = [typed for typed, _ in hard_sentences("en")] + [typed for code, typed, _ in CASES if code == "en-us"]
SENTENCES += ["```\nA. B\n\nC\n```", "<!-- A. B\n\nC -->", "**One. Two.**", "1. One\n2. Two", "[A. Bee](a.b)"]
SENTENCES += [
    "## Today",
    "Steps:\n1. One\n2. Two",
    "Buy:\n- tea",
    "😊 Done!",
    "Prices vary*.",
    "12 came.",
    "3. Go.",
    "(So.)",
    "*One. Two*",
]
TEXTS = st.lists(st.tuples(st.sampled_from(SENTENCES), st.sampled_from([" ", " ", "\n", "\n\n"])), max_size=5).map(
    lambda parts: "".join(sentence + gap for sentence, gap in parts)
)


def reader(most=8000, normaliser=ENGLISH):
    return PassageReader(lambda *_: normaliser, most)


def texts(found):
    return [passage.text for passage in found]


@given(TEXTS, st.lists(st.integers(0, 400), max_size=30), st.sampled_from([8000, 150]))
def test_the_passages_are_the_same_wherever_the_pieces_were_cut(text, cuts, most):
    whole, in_pieces = reader(most), reader(most)
    pieces = [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text) + 400])]
    found = [passage for piece in pieces for passage in in_pieces.feed(piece)]
    assert [*found, *in_pieces.finish()] == [*whole.feed(text), *whole.finish()]


@given(TEXTS)
def test_reading_by_sentences_gives_the_words_of_reading_the_whole(text):
    def words(said):
        return [word.strip(".").lower() for word in said.replace("[pause:1s]", " ").split()]

    assert words(" ".join(texts(read(text)))) == words(ENGLISH(text))


@given(TEXTS)
def test_spans_are_in_order_and_cover_every_word(text):
    found = read(text)
    for first, second in pairwise(span for passage in found for span in passage.words.spans()):
        assert 0 <= first.start < first.end <= second.end <= len(text) and first.start <= second.start
    for passage in found:
        assert all(passage.text[span.position :].startswith(span.words) for span in passage.words.spans())
        letters = [each for span in passage.words.spans() for each in span.words if each.isalnum()]
        assert letters == list(filter(str.isalnum, passage.text))


def test_a_sentence_is_settled_by_the_first_word_of_the_next():
    text, each, seen = "Dr. Lee paid $5. Then J. Hill left at 9 a.m. We did not.\n\n- One. Two\n- Three", reader(), []
    for index, character in enumerate(text, start=1):
        seen += [(passage.text, text[: each.settled], text[each.settled : index]) for passage in each.feed(character)]
    assert [(said, typed[-8:], held) for said, typed, held in seen] == [
        ("Doctor Lee paid five dollars.", "aid $5. ", "Then "),
        ("Then J Hill left at nine AM.", " 9 a.m. ", "We "),
        ("We did not.", "d not.\n\n", ""),
        ("One. Two.", "ne. Two\n", "- T"),
    ]
    assert texts(each.finish()) == ["Three."] and each.settled == len(text)


@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("Here are the steps:\n1. Open the door.\n2. L", ["Here are the steps:", "1, Open the door."]),
        ("Buy:\n- tea\n- m", ["Buy:", "tea."]),
        ("## Weather\nIt is warm today. Tomorrow ", ["Weather.", "It is warm today."]),
        ("Sure! 😊 The light is on. 😊 Anything ", ["Sure!", "😊 The light is on."]),
        ("Prices vary*. Five * three is odd. Next ", ["Prices vary*.", "Five * three is odd."]),
        ("It is late. 12 came. (One left.) $5 ", ["It is late.", "12 came.", "(One left.)"]),
        ("It was in\n1984 or so. Or in No. 5 or ", ["It was in nineteen eighty-four or so."]),
    ],
)
def test_a_chat_models_answer_is_settled_as_it_comes(start, said):
    each = reader()
    assert texts(passage for character in start for passage in each.feed(character)) == said


@pytest.mark.parametrize(
    "text", ["Done!\nBuy it.", "It is.\n**One. Two.** Go.", "# Why?\nSo. Go.", "So.\n12 came. Go."]
)
def test_a_line_end_after_a_stop_is_the_same_cut_in_pieces(text):
    whole, in_pieces = reader(), reader()
    found = [passage for character in text for passage in in_pieces.feed(character)]
    assert [*found, *in_pieces.finish()] == [*whole.feed(text), *whole.finish()]


def test_a_stop_inside_a_span_or_a_phrase_settles_nothing():
    assert texts(read("Das war ihr 3. Anlauf. Er kam.", language="de")) == ["Das war ihr dritter Anlauf.", "Er kam."]
    lexicon = Lexicon([LexiconEntry("Panic! At The Disco", "the band", "")])
    assert texts(read("I saw Panic! At The Disco play.", lexicon=lexicon)) == ["I saw the band play."]


def test_sentences_join_back_into_their_paragraphs():
    assert texts(as_paragraphs(read("One. Two.\n\nThree! Four"))) == ["One. Two.", "Three! Four."]
    assert texts(as_paragraphs(read("你好。再见。", language="zh"))) == ["你好。再见。"]


def test_a_code_block_longer_than_a_block_is_skipped_whole():
    each = reader(100, Normaliser("en", skips_code=True))
    assert texts([*each.feed("Run:\n\n```\n" + "ls -l\n\n" * 100 + "```\n\nDone."), *each.finish()]) == [
        "Run:",
        "Done.",
    ]


UNITS = ["[", "(", "[[a", "](", "1", "1,", "*", "*a ", "<", "$1.", "a.", "|", "-", "> ", "1:", "A. ", "1 km ", "<s>"]


@pytest.mark.parametrize("unit", UNITS)
def test_work_grows_in_proportion_to_the_text(unit):
    """Counted in calls. No regular expression sees more than a block, which bounds the time inside one."""

    def calls(length):
        count, each = [0], reader(250)
        sys.setprofile(lambda *_: count.__setitem__(0, count[0] + 1))
        try:
            [*each.feed(unit * (length // len(unit))), *each.finish()]
        finally:
            sys.setprofile(None)
        return count[0]

    calls(10)
    assert calls(2000) < 5 * calls(500)


@given(st.lists(st.text("aB .\n[]", max_size=60), max_size=6))
def test_the_settled_parts_join_back_into_the_text(pieces):
    settler = Settler(lambda *_: True, 20)
    parts = [each.text.text for each in [*(each for piece in pieces for each in settler.feed(piece)), settler.finish()]]
    assert "".join(parts) == "".join(pieces) and max(map(len, parts)) <= 20


def test_an_endless_text_is_read_only_as_far_as_it_is_spoken():
    taken = []
    endless = (taken.append(1) or "One more. " for _ in iter(int, 1))
    assert next(passages(endless, lambda *_: ENGLISH)).text == "One more."
    assert len(taken) == 2


def test_pauses_and_a_lone_letter():
    found = as_paragraphs(read("[pause:1s]L[pause:500ms] [pause:0.25]So did I. A [pause:2s]"))
    assert [(each.text, each.pause) for each in found] == [("L.", 1), ("So did I. A.", 0.75), ("", 2)]


@pytest.mark.parametrize(("text", "message"), [("[pause:long]", "gives no length"), ("[pause:40s]" * 2, "at most 60")])
def test_a_bad_pause_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
