import pytest

from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser

CLEAN = "kiln\t/kˈɪl/\nNew York\tthe city\nnew\tfresh\nC3PO\tsee 3 pee oh\ndon\tDonald\n"
CLEAN += "कम\tथोड़ा\n東京\tとうきょう\n5\tfive\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "words.tsv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Lexicon.read(tmp_path / "words.tsv")

    return read


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("The **KILN's** door, kilns, (kiln).", "The [[kˈɪl]]'s door, kilns, ([[kˈɪl]])."),
        ("new\nyork, New Yorker, new\n\nYork", "the city, fresh Yorker, fresh\n\nYork"),
        ("c3po, Don, don't", "see 3 pee oh, Donald, don't"),
        ("कम कमी 東京へ", "थोड़ा कमी とうきょうへ"),
        ("5 or 5.5 [[/kiln/]] [[kiln]] <new>", "five or 5.5 [[kiln]] [[kˈɪl]] <new>"),
    ],
)
def test_whole_words_and_phrases_match_in_any_case(read, typed, said):
    assert Normaliser("en", read(CLEAN), ("<new>",))(typed) == said


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("IT\teye tee\n", "eye tee fixed it. It is Polish polish."),
        ("IT\teye tee\nit\tthat\n", "eye tee fixed that. that is Polish polish."),
        ("it\tthat\n", "that fixed that. that is Polish polish."),
        ("Polish\tpoh lish\npolish\tpollish\n", "IT fixed it. It is poh lish pollish."),
    ],
)
def test_case_tells_two_words_apart_and_survives_being_stored(read, content, said):
    assert Normaliser("en", read(content))("IT fixed it. It is Polish polish.") == said
    assert read(content).as_text() == content


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n# Names\n" + CLEAN.replace("\n", "\t\n\n\t\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("New York", '"New\xa0York"') + "KILN\t/kˈɪl/",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(saved).as_text() == CLEAN


@pytest.mark.parametrize(
    ("line", "message"),
    [("kiln kil", "no tab"), ("a\tb\tc", "3 columns"), ("a\t/b", "two slashes"), ("ok\tokey", "reading in line 1")],
)
def test_a_bad_line_is_named(read, line, message):
    with pytest.raises(InputError, match=f"words.tsv, line 3.*{message}"):
        read(f"ok\tokay\n\n{line}\n")
