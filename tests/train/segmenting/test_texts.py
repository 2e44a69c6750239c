"""Which words of a script or of subtitles are taken as spoken. The texts are model-written."""

import csv
import io
import zipfile

import pysubs2
import pytest

from voxkiln.runtime.errors import InputError
from voxkiln.train.segmenting import script
from voxkiln.train.segmenting.script import joined, read_words


def srt(*cues):
    return "".join(
        f"{n + 1}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 1:02},500\n{cue}\n\n" for n, cue in enumerate(cues)
    )


def vtt(*cues):
    return "WEBVTT\n\n" + "".join(f"00:{a:06.3f} --> 00:{b:06.3f} align:start\n{text}\n\n" for a, b, text in cues)


@pytest.fixture
def words(tmp_path):
    def read(content, name="text"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_words(tmp_path / name, None)

    return read


@pytest.mark.parametrize("as_file", [srt, lambda *lines: "\n".join(lines)], ids=["subtitles", "script"])
@pytest.mark.parametrize(
    "line",
    [
        "MARY:\nCome in.",
        "MARY: Come in.",
        "- JOHN: Come in.",
        ">> ANN: Come in.",
        "Speaker 2: Come in.",
        "SPEAKER_01: Come in.",
        "DR. O'NEIL (V.O.): Come in.",
        "ÉLODIE : Come in.",
        "ИВАН: Come in.",
        "(laughs) Come in.",
        "Come (LAUGHING) in.",
        "Come in (rires).",
        "[door opens] ANN: Come in.",
        "Come in. <unk>",
        "*sighs* Come in.",
        "Come in. ♫",
        "♫ la la ♫ Come in.",
    ],
)
def test_names_and_sounds_are_left_out(words, as_file, line):
    assert joined(words(as_file("Who is it?", line, "Thank you."))) == "Who is it? Come in. Thank you."


@pytest.mark.parametrize("as_file", [srt, lambda *lines: "\n".join(lines)], ids=["subtitles", "script"])
@pytest.mark.parametrize(
    "line",
    [
        "HERE IS THE RULE: be kind.",
        "WARNING: it is hot.",
        "Chapter 2: The kiln.",
        "Paris: a large city.",
        "-5 degrees is cold.",
        "- 5 degrees is cold.",
        "Take 10\n- 4 and go on.",
        "If x < 5 and y > 3 we stop.",
        "If x<5 and y\n> 3 we stop.",
        "The answer is\n42",
        "The answer is\n3",
        "1984",
        "1, 2, 3, go.",
        "1,000,000 people came.",
        "From 0:10:30.500 to 0:11:00.000 we wait.",
        "It is f(x) at R&D (which is the name of our own lab) today.",
    ],
)
def test_spoken_words_are_kept(words, as_file, line):
    for lines in (("Listen.", line, "Good."), ("Listen.", line)):
        assert joined(words(as_file(*lines))).split() == " ".join(lines).split()


def test_a_name_that_comes_back_is_a_name_in_any_letters(words):
    found = words("Mary: One.\nJohn Lee: Two.\nMary: Three.\nMary: Four.\n")
    assert [(word.text, word.starts_turn) for word in found] == [
        ("One. ", False),
        ("Two. ", True),
        ("Three. ", True),
        ("Four. ", False),
    ]
    assert joined(words("田中：はい。\n山田：いいえ。\n田中：そう。")) == "はい。いいえ。そう。"


@pytest.mark.parametrize(
    "cue", ["- One.\n- Two.", "-One.\n-Two.", "One. >> Two.", "One.\n&gt;&gt; Two.", "<v Ann>One.</v> <v.a Bo>Two."]
)
def test_marks_of_another_speaker(words, cue):
    assert [(word.text, word.starts_turn) for word in words(vtt((1, 2, cue)))] == [("One. ", False), ("Two. ", True)]


def test_rolling_captions_with_inline_times(words):
    """As YouTube writes them. A line of three words holds two times."""
    three, two = "we<00:00:01.300><c> went</c><00:00:01.600><c> home</c>", "and<00:00:02.500><c> slept</c>"
    content = vtt(
        (1, 2, f" \n{three}"),
        (2, 2.01, "we went home\n "),
        (2.01, 3, f"we went home\n{two}"),
        (3, 3.01, "and slept\n "),
        (3.01, 5, "and slept\n[Music]"),
        (5, 5.01, "[Music]\n "),
        (5.01, 6, f"[Music]\n{two}"),
        (6, 6.01, "and slept\n "),
        (6.01, 7, f"and slept\n{two}"),
    )
    assert joined(words(content)) == "we went home and slept and slept and slept"


def test_three_rolling_lines_and_a_spoken_repeat(words):
    assert joined(words(srt("a", "a\nb", "a\nb\nc", "b\nc\n[Music]", "c\n[Music]\nd"))) == "a b c d"
    cues = ("No.", "No.\nI will not.", "You must\ngo now.", "Then I\nwill go.")
    assert joined(words(srt(*cues))).split() == " ".join(cues).split()


CUES = [(1.0, 2.5, "Ann", 'Say "yes", José.'), (3.0, 4.0, "Bo", "No; it is 5.")]


def substation(format):
    file = pysubs2.SSAFile()
    for start, end, name, text in CUES:
        styled = "{\\i1}" + text.replace(" ", "{\\i0}\\N", 1)
        file += [pysubs2.SSAEvent(int(start * 1000), int(end * 1000), styled, layer=n, name=name) for n in (0, 1)]
    file += [pysubs2.SSAEvent(0, 1, "A remark", type="Comment"), pysubs2.SSAEvent(0, 1, "{\\p1}m 0 0 l 9 9")]
    return file.to_string(format)


def textgrid(tiers, short=False):
    lines = ["xmin = 0", "xmax = 4", "tiers? <exists>", f"size = {len(tiers) + 1}", "item []:", "item [1]:"]
    lines += ['class = "TextTier"', 'name = "bell"', "xmin = 0", "xmax = 4", "points: size = 1", "number = 1"]
    lines += ['mark = "ding"']
    for name, intervals in tiers.items():
        lines += ["item [2]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0", "xmax = 4"]
        lines += [f"intervals: size = {len(intervals)}"]
        for start, end, text in intervals:
            quoted = text.replace('"', '""')
            lines += ["intervals [1]:", f"xmin = {start}", f"xmax = {end}", f'text = "{quoted}" ']
    lines = [line.split(" = ")[-1] for line in lines if not line.endswith(":")] if short else lines
    return 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + "\n".join(lines) + "\n"


def labels_from_a_spreadsheet(delimiter, point):
    rows = [(f"{a}".replace(".", point), f"{b}".replace(".", point), text) for a, b, _, text in CUES]
    csv.writer(file := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
    return file.getvalue()


INTERVALS = [(0, 1, ""), *((start, end, text) for start, end, _, text in CUES)]
FORMATS = {
    "ASS": substation("ass"),
    "SSA": substation("ssa"),
    "SBV": "".join(f"0:00:{a:06.3f},0:00:{b:06.3f}\n{text}\n\n" for a, b, _, text in CUES),
    "labels": "".join(f"{a:f}\t{b:f}\t{text}\n\\\t100.0\t2000.0\n" for a, b, _, text in CUES),
    "labels with commas": labels_from_a_spreadsheet(",", "."),
    "labels with semicolons": labels_from_a_spreadsheet(";", ","),
    "TextGrid": textgrid({"phones": [(1, 2, "s")], "words": INTERVALS}),
    "short TextGrid": textgrid({name: [(a, b, text)] for a, b, name, text in CUES}, short=True),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_timed_format_as_people_save_it(words, name):
    clean = FORMATS[name]
    for saved in (clean, clean.replace("\n", "\r\n").encode("utf-8-sig"), clean.replace("\n", " \n").encode("utf-16")):
        found = words(saved)
        assert joined(found) == 'Say "yes", José. No; it is 5.'
        assert [word.seconds for word in found[::3]] == [1.25, 3.125, 3.875]
        assert found[3].starts_turn == (name in ("ASS", "SSA", "short TextGrid"))


def test_tiers_that_overlap_have_to_be_chosen_from(words, tmp_path):
    with pytest.raises(InputError, match=r"'spoken', 'gloss'.*tier="):
        words(textgrid({"spoken": [(0, 1, "Oui.")], "gloss": [(0, 1, "Yes.")]}))
    assert joined(script.read_script(tmp_path / "text", None, "spoken").words) == "Oui."
    with pytest.raises(InputError, match="cut off"):
        words(FORMATS["TextGrid"][:-30])


def word_file():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "<a/>")
    return content.getvalue()


def by_pysubs2(format):
    return pysubs2.SSAFile.from_string(srt("One.", "Two.", "Three.")).to_string(format, fps=25)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("TTML", by_pysubs2("ttml")),
        ("JSON", by_pysubs2("json")),
        ("MicroDVD", by_pysubs2("microdvd")),
        ("MPL2", by_pysubs2("mpl2")),
        ("times among its words", by_pysubs2("tmp")),
        ("times among its words", "0:01\nOne.\n0:04\nTwo.\n"),
        ("times among its words", "[00:00.000 --> 00:02.000] One.\n[00:02.000 --> 00:04.000] Two.\n"),
        ("times among its words", "Ann Lee  0:01\nOne.\nBo  0:04\nTwo.\n"),
        ("LRC", "[ar:Ann]\n[00:01.00]One.\n[00:02.00]Two.\n"),
        ("SAMI", "<SAMI><BODY><SYNC Start=1><P>One."),
        ("HTML", "<!DOCTYPE html>\n<p>One."),
        ("ELAN", '<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT>'),
        ("RTF", "{\\rtf1\\ansi One.}"),
        ("CTM", "talk 1 0.10 0.30 one\ntalk 1 0.40 0.30 two\n"),
        ("table", "a1|One.\na2|Two.\n"),
        ("PDF", "%PDF-1.7"),
        ("Word", word_file()),
        ("damaged times", srt("One.") + "2\n00:00:03,000 --> 00:0\nTwo.\n"),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_other_markup_is_refused_by_name(words, name, content):
    with pytest.raises(InputError, match=name):
        words(content)
