"""Text as people type it, and the words that it should become."""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT
from tests.support.text import CASES, hard_sentences
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.normaliser.cldr.__main__ import FOLDER, LOCALES, as_text, extract
from voxkiln.runtime.text.normaliser.language import language_for
from voxkiln.runtime.text.traced import Traced

ENGLISH = Normaliser("en-us", tags=("<laugh>", "[laughter]"))
LANGUAGES = ["en-us", "de", "es", "fr", "it", "pt-br", "nl", "hi", "ru", "pl"]


@pytest.mark.parametrize(("language", "typed", "said"), CASES)
def test_the_words_for(language, typed, said):
    assert Normaliser(language)(typed) == said


@pytest.mark.parametrize(
    ("language", "typed", "said"),
    [
        ("ja", "2つ、1人、4月1日、-5度、10分", "ふたつ、ひとり、しがつついたち、マイナスごど、じゅっぷん"),
        ("zh", "2024年3月5日，12:30，-3℃，大约3/4", "二零二四年三月五日，十二点三十分，负三摄氏度，大约四分之三"),
        ("zh", "有3[pause:1s]个", "有三[pause:1s]个"),
    ],
)
def test_the_words_in_chinese_and_japanese(language, typed, said):
    assert Normaliser(language)(typed) == said


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("## Title\n**bold** [text](https://example.com)\n- item\n- more!", "Title.\n\nbold text\n\nitem.\n\nmore!"),
        ("2 * 3, 2*3*4, 2**8 and f**k", "2 times 3, 2 times 3 times 4, 2 to the power of eight and f**k"),
        (">5 people, List<String> and a<b or c>d", "greater than 5 people, List<String> and a<b or c>d"),
        ("1. One\n2. Two\n\n| a | b |\n|--|--|\n| c | d | e |", "1, One.\n\n2, Two.\n\na, b.\n\nc, d, e."),
        ("Name | Free\n--|--\nAnn | ✓\nBob | ❌\nCy | [x]", "Name, Free.\n\nAnn, yes.\n\nBob, no.\n\nCy, yes."),
        ("[kiln](/kˈɪln/) [guide](/docs/) [café](/café/) [[1]](https://a.b)", "[[kˈɪln]] guide café [1]"),
        ("<laugh> *so* [laughter] <b>true</b>", "<laugh> so [laughter] true"),
        ("One <!-- not\n\nthis --> two <script>nor();</script>", "One two"),
        ('<details open><summary>More</summary><img src="a.png"/>here</details> <note>too</note>', "More here too"),
        ("Run:\n```sh\nls -l\n```\nSalt &amp; \\* pepper", "Run:\n\nls -l\n\nSalt and * pepper"),
        (">" * 40 + " deep", ">" * 40 + " deep"),
    ],
)
def test_the_words_for_markdown(typed, said):
    assert ENGLISH(typed) == said


def test_code_blocks_can_be_skipped():
    assert Normaliser("en", skips_code=True)("Run `this`:\n```sh\nls\n\ncd\n```\nDone.") == "Run this:\n\nDone."


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_hard_sentences_become_their_spoken_forms(language):
    assert len(hard_sentences(language)) == {"en": 100, "zh": 30}[language]
    normalise = Normaliser(language.replace("en", "en-us"), spells_numbers=True)
    for typed, spoken in hard_sentences(language):
        assert re.sub(r"\W", "", normalise(typed)) == re.sub(r"\W", "", spoken)


def test_ordinary_text_is_left_alone_in_every_language():
    for file in (ROOT / "configs" / "sentences").glob("??.txt"):
        for line in file.read_text("utf-8").splitlines():
            assert re.search(r"\d", line) or Normaliser(file.stem)(line) == unicodedata.normalize("NFC", line)


def test_it_can_be_switched_off():
    assert Normaliser("en", enabled=False)("**$5** [a](/ˈeɪ/)") == "**$5** [[ˈeɪ]]"


@pytest.mark.parametrize("locale", LOCALES)
def test_the_stored_words_are_those_of_the_installed_babel(locale):
    assert (FOLDER / f"{locale}.json").read_text("utf-8") == as_text(extract(locale))


def spelt_out_words(language):
    """The words that the table's cases come out as, and the language's ordinary sentences."""
    texts = [said for code, _, said in CASES if code[:2] == language[:2]]
    texts += (ROOT / "configs" / "sentences" / f"{language[:2]}.txt").read_text("utf-8").splitlines()
    words = (word for text in texts for word in text.split() if re.fullmatch(r"[^\d\W_¹²³]{3,}|[\u0900-\u0963]+", word))
    return sorted(word for word in set(words) if not word.isupper())


@pytest.mark.parametrize("language", LANGUAGES)
@given(data=st.data())
def test_text_that_is_spelt_out_is_left_alone(language, data):
    words = st.tuples(st.sampled_from(spelt_out_words(language)), st.sampled_from([" ", " ", " ", ", ", ". ", "? "]))
    text = "".join(word + gap for word, gap in data.draw(st.lists(words, min_size=1, max_size=12))).strip()
    assert Normaliser(language)(text) == unicodedata.normalize("NFC", text)


# No two share a digit, and a text has each at most once, so that one's word cannot stand in for another's.
NUMBERS = ["7", "13", "4,6", "5.9", "⅛"]
SIGNS = ["$", "€", "£", "₹", "%", "−", "+", "=", "≤", "±", "×", "°C", "km"]
GAPS = ["", "", " ", " ", "-", " - ", "/", ":", ", ", "(", " kiln "]
PARTS = st.tuples(st.sampled_from(NUMBERS) | st.sampled_from(SIGNS), st.sampled_from(GAPS))


def words_for(part, language):
    """Patterns for the ways to say each number or sign in this part, by their stems. Its own characters count too."""
    words = language_for(language)
    if part in ("4,6", "5.9", "⅛"):
        return [each for digit in ("8" if part == "⅛" else part[::2]) for each in words_for(digit, language)]
    if part.isdecimal():
        forms = {"cardinal", "year", *words.rule_sets, *(case["becomes"] for case in words.agreement)}
        names = [words.spell(part, form) for form in forms] + words.months[int(part) - 1 : int(part)]
        # 5.9 dollars has ninety cents.
        names += [words.spell(f"{part}0")] * (part in "69")
    else:
        nouns = words.currencies.get(part) or words.units.get(part) or {}
        names = [name for key, name in nouns.items() if key in ("one", "few", "many", "other")]
        names += filter(None, [words.tables["sign"].get(part), part == "−" and words.minus])
        names += words.cents.get(nouns.get("code"), {}).values()
    return [(part, "|".join(map(re.escape, [part, "⅛" * (part == "8") or part, *names])))]


@pytest.mark.parametrize("language", LANGUAGES)
@settings(max_examples=120)
@given(st.lists(PARTS, min_size=1, max_size=5, unique_by=lambda part: part[0]))
def test_no_digit_sign_or_currency_is_lost(language, parts):
    text = "kiln "
    for part, gap in parts:
        # Two numbers with nothing between them would be a third, and a unit needs a number's end before it.
        text += " " * (text[-1].isalnum() and part[0].isalnum()) + part + gap
    said = Normaliser(language)(text)
    for part, pattern in (each for typed, _ in parts for each in words_for(typed, language)):
        assert re.search(pattern, said, re.IGNORECASE), f"{part} of {text!r} is not in {said!r}"


@pytest.mark.parametrize("language", LANGUAGES)
@given(st.integers(1, 10**12), st.sampled_from(["{} km", "{} €", "€{}", "-{}", "{} %", "-{} °C"]))
def test_an_amount_keeps_its_value(language, amount, form):
    """The genders of a number differ only in the words for one, two and the hundreds."""
    words = language_for(language)
    said = Normaliser(language)(form.format(amount))
    assert any(words.spell(amount, gender) in said for gender in ("cardinal", "cardinal-masculine"))
    assert said.startswith(words.minus + " ") == form.startswith("-")


BITS = [*"$£€%*_`#-.,:/)[]<>|~&\\ \n", " ", " ", "\n\n", "Dr. ", "May ", "a.m.", "**", "- ", "1. ", "km", "é"]


@given(st.lists(st.tuples(st.sampled_from(BITS), st.booleans()), max_size=12))
def test_markdown_loses_no_word_or_digit(parts):
    """A link's address and a tag are left out on purpose, so the text has neither."""
    text = "".join(f"{mark}{' 7 ' if digit else 'Zebra '}" for mark, digit in parts)
    said, digits = ENGLISH(text), sum(digit for _, digit in parts)
    assert said.count("Zebra") == len(parts) - digits
    assert len(re.findall("7|[Ss]even", said)) == digits


def test_each_span_has_its_kind_and_its_offsets_as_typed():
    typed = "## The ﬁt\ncom-\n  mittee\n\n- **Dr. Lee** paid [$12.50](a.b/c) on 3/4/2020 &amp; ran 5\xa0km.²"
    found = [span for paragraph in ENGLISH.paragraphs(Traced.typed(typed)) for span in paragraph.spans()]
    assert [(span.kind, typed[span.start : span.end], span.words) for span in found] == [
        ("word", "The", "The"),
        ("word", "ﬁt", "fit"),
        ("word", "com-\n  mittee", "committee"),
        ("abbreviation", "Dr.", "Doctor"),
        ("word", "Lee", "Lee"),
        ("word", "paid", "paid"),
        ("money", "$12.50", "twelve dollars and fifty cents"),
        ("word", "on", "on"),
        ("date", "3/4/2020", "March fourth, twenty twenty"),
        ("sign", "&amp;", "and"),
        ("word", "ran", "ran"),
        ("measure", "5\xa0km", "five kilometers"),
    ]
