"""A change touches only its own cell, in a file as people save it, and undoing it gives the same bytes again."""

import json
import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxkiln.runtime.storage import files_under, sha256
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.studio.editing.lines import FileLines

NEW = 'Say "café", then go.'
QUOTED = '"Say ""café"", then go."'
# The file with {} for the second row's text, that cell before and after, the encoding, and the row of a new take.
FILES = {
    "bars": ("c0|Hi, you.\nc1|{}\nc2|A red hen.\n", "Go on!", NEW, "utf-8", "take-0001|Now.\n"),
    "no last line end": ("c0|Hi, you.\r\nc2|A hen.\r\nc1|{}", "Go on!", NEW, "utf-8-sig", "\r\ntake-0001|Now."),
    "LJSpeech": ('c0|"Hi|"Hi\nc1|{0}|{0}\nc2|2 hens|two hens\n', "Go on!", NEW, "utf-8", "take-0001|Now.|Now.\n"),
    "spreadsheet": (
        'My clips;;\r\nnote;file;text\r\n"a;b";wavs/c0.wav;Hi, you.\r\n;;\r\n"x ""y""";wavs/c1.wav;{}\r\n',
        "Go on!",
        QUOTED,
        "cp1252",
        ";wavs/take-0001.wav;Now.\r\n",
    ),
    "a cell of two lines": ('file,text\nc0,Hi\nc1,{}\nc2,"A, hen"\n', '"Go\non!"', QUOTED, "utf-8", "take-0001,Now.\n"),
    "unquoted commas": ("c0,Hi you.\nc1,{}\nc2,A red hen.\n", "Go, go on!", QUOTED, "utf-8", "take-0001,Now.\n"),
    "speakers": (
        "id\tspeaker\ttext\tseconds\rc0\tann\tHi.\t0.8\rc1\tbob\t{}\t0.9\r",
        "Go on!",
        NEW,
        "utf-16",
        "take-0001\tbob\tNow.\t\r",
    ),
    "no text": ("c0|Hi, you.\nc1{}\nc2|A red hen.\n", "", f"|{NEW}", "utf-8", "take-0001|Now.\n"),
    "a bar too many": ("c0|Hi, you.\nc1|{}\nc2|A red hen.\n", "Go|on!", NEW, "utf-8", "take-0001|Now.\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_change_keeps_the_files_form_and_can_be_undone(corpus, open_studio, name):
    form, old, new, encoding, added = FILES[name]
    (file := corpus / "metadata.csv").write_bytes(original := form.format(old).encode(encoding))
    recordings = {path: sha256(path) for path in files_under(corpus / "wavs").values()}
    tab = open_studio(corpus, **{"metadata.encoding": encoding if encoding == "cp1252" else None})
    clip = next(clip for clip_id, clip in tab.clips().items() if "c1" in clip_id)

    clip = tab.edit(clip, "edit", f" {NEW}\n").json()
    assert clip["text"] == NEW and clip["status"] == "fine"
    assert file.read_bytes() == (edited := form.format(new).encode(encoding))
    out = tab.edit(clip, "leave-out").json()
    assert "c1" not in file.read_text(encoding) and out["status"] == "left out" and out["sound"]
    clip = tab.edit(out, "take-back").json()
    assert file.read_bytes() == edited and not tab.clips("left-out")
    assert tab.take("Now.").status_code == 200
    assert file.read_bytes() == (with_take := (form.format(new) + added).encode(encoding))
    assert tab.take(NEW, again=clip).status_code == 200
    assert file.read_bytes() == with_take.decode(encoding).replace("c1", "c1-r2").encode(encoding)

    # The history outlasts the studio.
    tab = open_studio(corpus, **{"metadata.encoding": encoding if encoding == "cp1252" else None})
    assert [tab.undo().status_code for _ in range(5)] == [200] * 5 and tab.state()["undo"] is None
    assert file.read_bytes() == original
    assert recordings.items() <= {(path, sha256(path)) for path in files_under(corpus / "wavs").values()}
    assert {"c1-r2.wav", "take-0001.wav"} <= files_under(corpus / "wavs").keys()


@given(st.text("a|é\r\n\x1a", max_size=12), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_file_gives_its_own_bytes_again(text, encoding):
    assert FileLines.of(text.encode(encoding), None).content() == text.encode(encoding)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("a|b", {}, "cannot hold '|'"),
        (" ", {}, "empty"),
        ("Łódź", {"metadata.encoding": "cp1252"}, "cp1252, which has no 'Ł'"),
    ],
)
def test_a_text_that_the_file_cannot_hold_is_refused(corpus, open_studio, text, keys, message):
    before, tab = (corpus / "metadata.csv").read_bytes(), open_studio(corpus, **keys)
    assert message in tab.edit(tab.clips()["c1"], "edit", text).json()["error"]["message"]
    assert (corpus / "metadata.csv").read_bytes() == before and tab.state()["undo"] is None


def test_a_change_that_would_have_the_file_misread_is_refused_with_the_keys_that_allow_it(corpus, open_studio):
    # A column of row numbers is recognised only while no number is missing.
    (corpus / "metadata.csv").write_text(rows := "0|c0|Hi there, you.\n1|c1|Go on now!\n2|c2|A red hen.\n")
    tab = open_studio(corpus)
    keys = "metadata.columns=skip,id,text"
    assert keys in tab.edit(tab.clips()["c1"], "leave-out").json()["error"]["message"]
    assert (corpus / "metadata.csv").read_text() == rows
    tab = open_studio(corpus, **dict([keys.split("=")]))
    assert tab.edit(tab.clips()["c1"], "leave-out").status_code == 200


@pytest.mark.parametrize("layout", ["json", "sidecars", "named lines"])
def test_a_layout_that_cannot_be_edited_is_read_only_and_says_so(corpus, open_studio, layout):
    rows = [(row.id, row.text) for row in read_corpus(corpus).rows]
    (corpus / "metadata.csv").unlink()
    files = {
        "json": {"metadata.jsonl": "".join(json.dumps({"file_name": f"{i}.wav", "text": t}) + "\n" for i, t in rows)},
        "sidecars": {f"wavs/{clip_id}.txt": text for clip_id, text in rows},
        "named lines": {"metadata.txt": "".join(f"{clip_id}: {text}\n" for clip_id, text in rows)},
    }[layout]
    for name, content in files.items():
        (corpus / name).write_text(content)
    before, tab = {name: sha256(path) for name, path in files_under(corpus).items()}, open_studio(corpus, checks=True)
    clip = next(iter(tab.clips().values()))
    assert "cannot change this corpus" in tab.state()["read_only"] and tab.state()["checked"]
    assert "<button" not in clip["html"] and tab.get(clip["sound"]).status_code == 200
    for reply in (tab.edit(clip, "edit", "New."), tab.edit(clip, "leave-out"), tab.take("New.")):
        assert "cannot change this corpus" in reply.json()["error"]["message"]
    assert {name: sha256(path) for name, path in files_under(corpus).items()} == before


@pytest.mark.skipif(os.name == "nt", reason="links and modes are POSIX's")
def test_a_linked_file_stays_a_link_with_its_mode(corpus, open_studio, tmp_path):
    target = (corpus / "metadata.csv").rename(tmp_path / "elsewhere.csv")
    target.chmod(0o640)
    (corpus / "metadata.csv").symlink_to(target)
    tab = open_studio(corpus)
    tab.edit(tab.clips()["c1"], "edit", "New.")
    assert "c1|New." in target.read_text() and stat.S_IMODE(target.stat().st_mode) == 0o640
