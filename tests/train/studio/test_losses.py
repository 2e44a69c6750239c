"""A kill, a full disk, a second tab and an editor lose nothing. Another origin can do nothing."""

import errno
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from voxkiln.runtime.storage import files_under, sha256
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.studio.editing import table
from voxkiln.train.studio.editing.history import HISTORY


def texts(corpus):
    return [row.text for row in read_corpus(corpus).rows]


@contextmanager
def copied_at_each_line(corpus, into):
    """The states in which a kill could leave the folder: a copy after each line of code that changed it."""
    states = {}

    def look(frame, *_):
        if "editing" not in frame.f_code.co_filename and "storage" not in frame.f_code.co_filename:
            return None
        if frame.f_code.co_name in ("replaced", "_as_read", "add", "replacing", "_make", "_stored"):
            state = tuple((name, path.stat().st_size, path.stat().st_ino) for name, path in files_under(corpus).items())
            if state not in states:
                states[state] = shutil.copytree(corpus, into / str(len(states)))
        return look

    earlier = sys.gettrace()
    sys.settrace(look)
    try:
        yield states.values()
    finally:
        sys.settrace(earlier)


@pytest.mark.parametrize("action", ["leave-out", "undo"])
def test_a_kill_at_any_point_of_a_save_leaves_each_row_in_or_left_out(corpus, open_studio, tmp_path, action):
    original, tab = (corpus / "metadata.csv").read_bytes(), open_studio(corpus)
    clip = tab.clips()["c1"]
    if action == "undo":
        tab.edit(clip, "leave-out")
    with copied_at_each_line(corpus, tmp_path / "killed") as folders:
        tab.studio.undo(1) if action == "undo" else tab.studio.edit("leave-out", clip["key"], clip["text"], "")
    outcomes = []
    for folder in folders:
        tab = open_studio(folder)
        outcomes.append(list(tab.clips("left-out")))
        assert sorted([*tab.clips(), *outcomes[-1]]) == ["c0", "c1", "c2"]
        # A later change does not confuse the history.
        tab.edit(tab.clips()["c0"], "edit", "Later.")
        while tab.state()["undo"]:
            assert tab.undo().status_code == 200
        assert (folder / "metadata.csv").read_bytes() == original
    assert len(outcomes) >= 5 and [] in outcomes and ["c1"] in outcomes


def test_half_a_line_of_history_is_passed_over(corpus, open_studio):
    (corpus / HISTORY).write_text('{"action":"edit","summ')
    tab = open_studio(corpus)
    tab.edit(tab.clips()["c1"], "leave-out")
    assert list(open_studio(corpus).clips("left-out")) == ["c1"]


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_a_full_disk_changes_nothing_and_the_take_can_be_sent_again(corpus, open_studio, monkeypatch, failing):
    """The disk is a fake, which fills at the recording, at the transcript file, or at the history."""
    before, tab, calls = texts(corpus), open_studio(corpus), []

    def fsync(_):
        calls.append(None)
        if len(calls) == failing + 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert "The disk is full" in tab.take("Now.").json()["error"]["message"]
    assert texts(corpus) == before and tab.state()["undo"] is None and not list(corpus.glob(".partial-*"))
    assert tab.take("Now.").status_code == 200 and texts(corpus) == [*before, "Now."]
    assert tab.undo().status_code == 200 and texts(corpus) == before and tab.state()["undo"] is None


def test_of_two_studios_that_edit_one_row_the_second_is_told(corpus, open_studio):
    tabs = [open_studio(corpus), open_studio(corpus)]
    clip = tabs[0].clips()["c1"]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda number: tabs[number].edit(clip, "edit", f"Tab {number}."), range(2)))
    winner, loser = sorted(replies, key=lambda reply: reply.status_code)
    assert loser.status_code == 409 and winner.json()["text"] in loser.json()["error"]["message"]
    assert texts(corpus)[1] == winner.json()["text"]
    for action in ("leave-out", "approve"):
        assert tabs[0].edit(clip, action).status_code == 409
    assert tabs[0].take("Go on!", again=clip).status_code == 409
    # Each undoes only the change that it was shown.
    shown = tabs[0].state()["undo"]["number"]
    tabs[1].edit(tabs[1].clips()["c2"], "edit", "Other row.")
    assert tabs[0].post("undo", params={"number": shown}).status_code == 409 and texts(corpus)[2] == "Other row."


def test_an_edit_made_outside_is_kept(corpus, open_studio, monkeypatch):
    file, tab = corpus / "metadata.csv", open_studio(corpus)
    clips = tab.clips()
    file.write_text("c2|Moved and changed.\nc0|Hi, you.\nc1|Go on!\n")
    assert tab.edit(clips["c2"], "edit", "Mine.").status_code == 409
    assert tab.edit(clips["c1"], "edit", "Mine.").status_code == 200
    assert file.read_text() == "c2|Moved and changed.\nc0|Hi, you.\nc1|Mine.\n"

    file.write_text(outside := "c0|Hi, you.\nc1|Theirs again.\n")
    assert tab.undo().status_code == 409 and file.read_text() == outside

    def saved_meanwhile(*arguments):
        file.write_text("c0|At the last moment.\n")
        return read_corpus(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(table, "read_corpus", saved_meanwhile)
        assert tab.edit(clips["c0"], "edit", "Mine.").status_code == 409
    assert texts(corpus) == ["At the last moment."] and tab.state()["undo"] is None

    file.write_bytes(b"c0|\xff\n")
    assert "not UTF-8" in tab.state()["problem"] and tab.take("Now.").status_code == 400


def test_only_the_studios_own_page_can_do_anything(corpus, open_studio):
    tab = open_studio(corpus)
    clip, before = tab.clips()["c1"], {name: sha256(path) for name, path in files_under(corpus).items()}
    body = {"action": "leave-out", "key": clip["key"], "seen": clip["text"]}
    routes = [(method, path) for route in tab.app.routes for method in route.methods for path in [route.path[1:]]]
    assert ("POST", "edit") in routes
    for prefix, headers in [
        ("http://127.0.0.1:8001/", {}),
        ("http://127.0.0.1:8001/0123abce/", {}),
        ("", {"Origin": "http://127.0.0.1:8002"}),
        ("", {"Origin": "null"}),
        ("", {"Sec-Fetch-Site": "same-site"}),
        ("", {"Host": "rebound.example:8001", "Origin": "http://rebound.example:8001"}),
    ]:
        for method, path in routes:
            reply = tab.request(method, prefix + path, json=body, headers=headers)
            assert reply.status_code == 403 and "access-control-allow-origin" not in reply.headers, (path, headers)
    assert {name: sha256(path) for name, path in files_under(corpus).items()} == before
    assert "frame-ancestors 'none'" in tab.get("").headers["content-security-policy"]
    assert tab.get("audio", params={"key": "../metadata.csv"}).status_code == 409
    assert "<title>voxkiln studio" in tab.get("http://127.0.0.1:8001/0123abcd").text
    assert tab.get("app.py").status_code == 404
    own = {"Origin": "http://127.0.0.1:8001", "Sec-Fetch-Site": "same-origin"}
    assert tab.post("edit", json=body, headers=own).status_code == 200
