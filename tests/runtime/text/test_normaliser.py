"""Text as people type it, and the words that it should become."""

import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import BLOCK_CHARACTERS, Passage, blocks, passages

ENGLISH = Normaliser("en-us", tags=("<laugh>", "[laughter]"))


@pytest.mark.parametrize(
    ("language", "typed", "said"),
    [
        ("en", "She gave $50 to 3 charities.", "She gave fifty dollars to 3 charities."),
        ("en", "From $5 to 10 million, or $5 to $8", "From five to ten million dollars, or five to eight dollars"),
        (
            "en",
            "Take vitamin C. Doctors agree on plan A. Nobody knew.",
            "Take vitamin C. Doctors agree on plan A. Nobody knew.",
        ),
        ("en", "Doses of 250-1250 mg", "Doses of 250 to 1250 milligrams"),
        ("en", "at 10:30:15 AM", "at ten thirty AM and fifteen seconds"),
        ("en", "1920x1080", "1920 by 1080"),
        ("en", ">5 people", "greater than 5 people"),
        ("en", "See [[Main Page]] or df[['name']], not [[h'aI]]", "See Main Page or df 'name', not [[h'aI]]"),
        ("de", "Es kamen über 1250 Leute im Mai 1989", "Es kamen über 1250 Leute im Mai 19 hundert 89"),
        ("en", "It costs $12.50.", "It costs twelve dollars and fifty cents."),
        ("en", "£0.01, 12€ or $1.5 million", "one penny, twelve euros or one point five million dollars"),
        ("en", "in 1987, the 1990s, at 12:00", "in nineteen eighty-seven, the nineteen nineties, at twelve o'clock"),
        ("en", "1234 items, but in 1905 scientists", "1234 items, but in nineteen oh five scientists"),
        ("en", "Add .5 litres at 9 a.m., see example.com", "Add point five litres at nine AM, see example dot com"),
        ("en", "We met at 9 a.m. Then we left.", "We met at nine AM. Then we left."),
        ("en", "Dr. Lee, Mrs. Hill and J. R. Ward", "Doctor Lee, Missus Hill and J R Ward"),
        ("en", "Try plan B. Then rest on Elm Dr. It is quiet.", "Try plan B. Then rest on Elm Drive. It is quiet."),
        ("en-us", "3/4/2020", "March fourth, twenty twenty"),
        ("en-gb", "3/4/2020", "the third of April twenty twenty"),
        (
            "en",
            "## Title\n**bold** [text](https://example.com)\n- item\n- more!",
            "Title.\n\nbold text\n\nitem.\n\nmore!",
        ),
        ("en", "2 * 3, 2*3*4 and C#", "2 times 3, 2 times 3 times 4 and C sharp"),
        ("en", "1. One\n2. Two\n\n| a | b |\n|--|--|\n| c | d | e |", "1, One.\n\n2, Two.\n\na, b.\n\nc, d, e."),
        ("en", "[kiln](/kˈɪln/) [guide](/docs/) [café](/café/) [[1]](https://a.b)", "[[kˈɪln]] guide café [1]"),
        ("en", "a\xa0cafe\u0301 with\r\nsoft\xadware", "a café with software"),
        ("en", "<laugh> *so* [laughter] <b>true</b>", "<laugh> so [laughter] true"),
        ("en", ">" * 40 + " deep", ">" * 40 + " deep"),
        ("es", "El Sr. Pérez pagó 12,50 €.", "El señor Pérez pagó 12 euros con 50 céntimos."),
        ("de", "am 3. Mai 1987", "am dritten Mai 19 hundert 87"),
        ("fr", "M. Dupont, à 12h30", "monsieur Dupont, à 12 heures 30"),
        ("ru", "А. С. Пушкин, $5", "А С Пушкин, 5 $"),
        ("ja", "2つ、1人、4月1日、-5度、10分", "ふたつ、ひとり、しがつついたち、マイナスごど、じゅっぷん"),
        ("zh", "2024年3月5日，12:30，-3℃，大约3/4", "二零二四年三月五日，十二点三十分，负三摄氏度，大约四分之三"),
    ],
)
def test_the_words_for(language, typed, said):
    assert Normaliser(language, tags=ENGLISH.tags)(typed) == said


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_hard_sentences_become_their_spoken_forms(language):
    lines = (ROOT / "configs" / "sentences" / f"{language}.hard.txt").read_text("utf-8").splitlines()
    assert len(lines) == {"en": 100, "zh": 30}[language]
    normalise = Normaliser(language.replace("en", "en-us"), spells_numbers=True)
    for typed, spoken in (line.split("\t") for line in lines):
        assert re.sub(r"\W", "", normalise(typed)) == re.sub(r"\W", "", spoken)


def test_ordinary_text_is_left_alone_in_every_language():
    for file in (ROOT / "configs" / "sentences").glob("??.txt"):
        for line in file.read_text("utf-8").splitlines():
            assert re.search(r"\d", line) or Normaliser(file.stem)(line) == unicodedata.normalize("NFC", line)


def test_it_can_be_switched_off():
    assert Normaliser("en", enabled=False)("**$5** [a](/ˈeɪ/)") == "**$5** [[ˈeɪ]]"


BITS = [*"$£€%*_`#-.,:/()[]<>|~&\\ \n", " ", " ", "\n\n", "Dr. ", "May ", "a.m.", "**", "](", "- ", "1. ", "km", "é"]
TEXTS = st.lists(st.sampled_from([*BITS, "0", "5", "12", "1987", "cat", "A"]), max_size=25).map("".join)


@given(st.sampled_from(["en-us", "de", "es", "ru", "zh", "ja", None]), st.booleans(), TEXTS)
def test_normalising_twice_equals_once(language, spells, text):
    normalise = Normaliser(language, spells_numbers=spells)
    assert normalise(normalise(text)) == normalise(text)


@given(
    st.lists(st.tuples(st.sampled_from([bit for bit in BITS if bit not in ("](", "(")]), st.booleans()), max_size=12)
)
def test_no_word_or_digit_is_lost(parts):
    """A link's address is left out on purpose."""
    text = "".join(f"{mark}{' 7 ' if digit else 'Zebra'}" for mark, digit in parts)
    said, digits = ENGLISH(text), sum(digit for _, digit in parts)
    assert said.count("Zebra") == len(parts) - digits
    assert len(re.findall("7|seven", said)) == digits


@pytest.mark.parametrize("unit", ["[", "(", "[[a", "](", "1", "1,", "*", "*a ", "<", "$1.", "a.", "|", "-", "> ", "1:"])
def test_work_grows_in_proportion_to_the_text(unit):
    """Counted in calls. No regular expression sees more than a block, which bounds the time inside one."""
    longest = []

    def calls(length):
        count = [0]
        sys.setprofile(lambda *_: count.__setitem__(0, count[0] + 1))
        try:
            texts = blocks([unit * (length // len(unit))], 500)
            list(passages(texts, lambda text: longest.append(len(text)) or ENGLISH(text), close=True))
        finally:
            sys.setprofile(None)
        return count[0]

    calls(10)
    assert calls(4000) < 5 * calls(1000) and max(longest) <= 500


@given(st.lists(st.text("ab .\n[]", max_size=60), max_size=6))
def test_blocks_join_back_into_the_text(pieces):
    cut = list(blocks(pieces, 20))
    assert "".join(cut) == "".join(pieces) and max(map(len, cut)) <= 20


def test_an_endless_text_is_read_only_as_far_as_it_is_spoken():
    taken = []
    endless = (taken.append(1) or "One more.\n\n" for _ in iter(int, 1))
    assert next(passages(blocks(endless), ENGLISH, close=True)) == Passage("One more.", None)
    assert len(taken) < BLOCK_CHARACTERS


def test_pauses_and_a_lone_letter():
    found = passages(["[pause:1s]L[pause:500ms] [pause:0.25]So did I. A [pause:2s]"], ENGLISH, close=True)
    assert list(found) == [Passage("L.", 1), Passage("So did I. A.", 0.75), Passage("", 2)]


@pytest.mark.parametrize(("text", "message"), [("[pause:long]", "gives no length"), ("[pause:40s]" * 2, "at most 60")])
def test_a_bad_pause_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        list(passages([text], ENGLISH, close=True))
