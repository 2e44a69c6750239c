"""The studio from its first command to a voice, at full size, under real faults, and in Firefox."""

import json
import os
import random
import shutil
import signal
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import pytest
import soundfile

from tests.support.firefox import firefox
from tests.support.page import Files, chromium, fits
from tests.support.segment import join, ljspeech
from tests.support.serve import until
from tests.support.studio import press, read_aloud, running, seconds_played, tab_to, visit
from tests.support.vits import QUICK, tones, write_corpus
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.text.accuracy import word_errors
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio
from voxkiln.train.corpus.metadata import read_corpus

pytestmark = pytest.mark.acceptance
# A real build of real Kokoro, with 8 steps of the fit in place of 120, and with less scoring.
SHORT_BUILD = "clone.steps=8 eval.count=2 eval.whisper=base eval.short=false eval.dnsmos=false eval.distill_mos=false"


def ask(url, path, body=None):
    request = Request(url + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request) as reply:
        return json.load(reply)


def test_ten_takes_become_a_voice_by_the_keyboard_at_a_phones_width(shared_data, tmp_path):
    parts = sorted(ljspeech(shared_data), key=lambda part: len(part[1]))[:10]
    corpus, microphone = tmp_path / "me", tmp_path / "microphone.wav"
    # The reader says other words than the fourth sentence has.
    lines = [text for text, _ in parts]
    lines[3] = f"{lines[3].rsplit(' ', 3)[0]} on a wet Sunday morning."
    (tmp_path / "mine.txt").write_text("\n".join(lines))
    with running(corpus, f"out={tmp_path / 'out'}") as (url, _), visit(url, 360, microphone) as page:
        page.keyboard.type("en-us\n")
        page.get_by_text("Sentence 1 of").wait_for()
        tab_to(page, page.locator("#own-sentences"))
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files(tmp_path / "mine.txt")
        for number, (_, speech) in enumerate(parts):
            page.get_by_text(f"Sentence {number + 1} of 10").wait_for()
            if number == 1:
                read_aloud(page, microphone, 6 * speech, 22050)
                assert "Clipped" in page.inner_text("#last-take")
            assert page.inner_text("#prompt") == lines[number]
            read_aloud(page, microphone, 0.8 * speech, 22050)
            page.locator("#verdict:not(:has-text('listening'))").wait_for()
            print(number + 1, page.inner_text("#verdict"), page.locator("#last-take .reason").all_inner_texts())
            assert "Clipped" not in page.inner_text("#last-take")
            # This keeps a take that has a doubt.
            page.keyboard.press("Escape")
        assert "That is enough to clone" in page.inner_text("#enough")
        fits(page, tmp_path / "record.png")

        page.keyboard.press("2")
        wrong = page.locator("#clips .doubtful", has_text="Sunday")
        wrong.wait_for()
        assert "wet Sunday morning" in " ".join(wrong.locator(".text mark").all_inner_texts())
        fits(page, tmp_path / "review.png")
        press(page, wrong.get_by_role("button", name="Edit text"))
        page.keyboard.press("Control+A")
        page.keyboard.type(f"{parts[3][0]}\n")
        page.locator("#clips .changed").wait_for()
        assert [row.text for row in read_corpus(corpus).rows] == [text for text, _ in parts]
        assert len(list((corpus / "wavs").iterdir())) == 11

        page.keyboard.press("3")
        tab_to(page, page.get_by_label("Extra keys"))
        page.keyboard.type(SHORT_BUILD)
        page.locator("#command", has_text=SHORT_BUILD).wait_for()
        press(page, page.get_by_role("button", name="Build", exact=True))
        page.locator(".stages li", has_text="fit").wait_for(timeout=0)
        fits(page, tmp_path / "building.png")
        page.locator("#build-job :is(.done, .failed)").wait_for(timeout=0)
        print(page.text_content("#build-job pre"), result := page.inner_text("#build-job .result"))
        assert page.locator("#build-job .done").count() and "verified on" in result

        tab_to(page, page.get_by_label("Sentence", exact=True))
        page.keyboard.type(sentence := "The ferry leaves at nine in the morning.")
        page.keyboard.press("Enter")
        page.wait_for_function("() => document.getElementById('spoken').currentTime > 1")
        (tmp_path / "spoken.wav").write_bytes(page.request.post(f"{url}say", data={"text": sentence}).body())
        assert seconds_played(page.locator("#recorded")) > 1
        fits(page, tmp_path / "listen.png")
        assert "It says the words" in page.request.get(f"{url}report").text()
    scorers = Scorers(EvalOptions(whisper="base"))
    heard = scorers.heard(scorers.recogniser_for("en"), Speech(*read_audio(tmp_path / "spoken.wav")), "en")
    assert word_errors(sentence, heard, "en").edits <= 1, heard


def test_a_training_run_is_stopped_and_goes_on_to_a_voice(tmp_path):
    """`build voice`, on a tiny model that learns nothing."""
    keys = " ".join(["base=null", *QUICK, "until=export"])
    with running(write_corpus(tmp_path / "corpus"), "language=en-us", "whisper=null", f"out={tmp_path}") as (url, _):

        def job():
            return ask(url, "state")["jobs"]["build"]

        ask(url, "build", {"method": "train", "more": f"{keys} trainer.max_steps=100000"})
        until(lambda: "held-out loss at the start" in str(job()["log"]) or job()["state"] != "running", 600)
        ask(url, "stop?job=build", {"": ""})
        until(lambda: job()["state"] != "stopping", 600)
        assert job()["state"] == "stopped" and job()["stages"][-1] == "train"
        ask(url, "build", {"method": "train", "more": f"{keys} trainer.max_steps=3"})
        until(lambda: job()["state"] != "running", 600)
        assert job()["state"] == "done" and "prepare: unchanged" in job()["log"], job()
        assert ask(url, "state")["voice"]["folder"] == str(tmp_path / "train")


def test_a_studio_that_is_killed_keeps_every_change_that_it_confirmed(tmp_path, voxkiln):
    corpus, generator = write_corpus(tmp_path / "corpus"), random.Random(0)
    others, numbers, allowed = [row.text for row in read_corpus(corpus).rows[1:]], count(), {"Hi, you."}
    for _ in range(8):
        voxkiln("check", corpus, "--json")
        with running(corpus, "whisper=null") as (url, process), suppress(OSError):
            seen, killer = read_corpus(corpus).rows[0].text, threading.Timer(generator.uniform(0.05, 0.5), process.kill)
            while True:
                allowed = {seen, text := f"Text {next(numbers)}."}
                seen = ask(url, "edit", {"action": "edit", "key": "row1:c0", "seen": seen, "text": text})["text"]
                if not killer.ident:
                    killer.start()
        assert process.returncode == -signal.SIGKILL
        first, *rest = (row.text for row in read_corpus(corpus).rows)
        assert first in allowed and rest == others
    with running(corpus, "whisper=null") as (url, _):
        while last := ask(url, "state")["undo"]:
            ask(url, f"undo?number={last['number']}", {"": ""})
    assert read_corpus(corpus).rows[0].text == "Hi, you."
    print(f"{next(numbers)} edits and 8 kills")


def test_a_write_that_the_system_cuts_short_changes_nothing(tmp_path, voxkiln):
    """A limit on the size of files stands in for a full disk. It too lets a write start, and then fails it."""
    corpus = write_corpus(tmp_path / "corpus")
    voxkiln("check", corpus, "--json")
    before = (corpus / "metadata.csv").read_bytes()
    # The limit would also cut Python's compiled modules short, and a standard error that goes to a file.
    limit = "import io, resource, sys; sys.dont_write_bytecode = True; sys.stderr = io.StringIO()\n"
    limit += "resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))"
    with running(corpus, "whisper=null", before=limit) as (url, _):
        # The first is too long for the transcript file, and the second only for the history.
        for text in ("Long. " * 40, "Of a middle length. " * 3):
            with pytest.raises(HTTPError) as refusal:
                ask(url, "edit", {"action": "edit", "key": "row1:c0", "seen": "Hi, you.", "text": text})
            assert refusal.value.code == 507 and (corpus / "metadata.csv").read_bytes() == before
    with running(corpus, "whisper=null") as (url, _):
        assert ask(url, "state")["undo"] is None
        ask(url, "edit", {"action": "leave-out", "key": "row1:c0", "seen": "Hi, you."})
        assert ask(url, "clips?show=left-out")["total"] == 1


def test_a_page_of_another_origin_can_do_nothing_even_with_the_address(tmp_path, voxkiln):
    corpus = write_corpus(tmp_path / "corpus")
    voxkiln("check", corpus, "--json")
    before = (corpus / "metadata.csv").read_bytes()
    tries = """async (url) => {
        const body = JSON.stringify({ action: "leave-out", key: "row1:c0", seen: "Hi, you." });
        const json = { method: "POST", body, headers: { "Content-Type": "application/json" } };
        await fetch(`${url}edit`, { method: "POST", body: new Blob([body]), mode: "no-cors" }).catch(() => {});
        const read = [fetch(`${url}state`), fetch(`${url}edit`, json), new Audio(`${url}audio?key=row1:c0`).play()];
        const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: url }));
        await new Promise((resolve) => (frame.onload = resolve));
        return (await Promise.allSettled(read)).map(({ status }) => status);
    }"""
    with (
        running(corpus, "whisper=null") as (url, _),
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as other,
        chromium("--autoplay-policy=no-user-gesture-required") as browser,
    ):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        (page := browser.new_page()).goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(tries, url) == ["rejected"] * 3
        assert not page.frames[1].locator("#booth").count()
        other.shutdown()
    assert (corpus / "metadata.csv").read_bytes() == before


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def test_a_checked_corpus_of_13100_rows_opens_in_two_seconds(tmp_path, voxkiln):
    """From the command's start until Chromium shows the clips, in CPU time, since other work may share the machine."""
    ((corpus := tmp_path / "corpus") / "wavs").mkdir(parents=True)
    wave, rows = (tones(0, 1.3) * 32767).astype(np.int16), []
    for number in range(13_100):
        wave[0] = number
        soundfile.write(corpus / "wavs" / f"c{number}.wav", wave, 22050)
        # One text in 130 is a duplicate, and so doubtful.
        text = f"The printers of {''.join('aeioubdklm'[int(d)] for d in f'{number % 13_000:05}')} made books that year."
        rows.append(f"c{number}|{text}|{text}\n")
    (corpus / "metadata.csv").write_text("".join(rows))
    keys = ("language=en-us", "phonemizer=graphemes", "audio.trim_db=null")
    assert voxkiln("check", corpus, *keys, "whisper=null", "--json").code == 0
    times = []
    with chromium() as browser:
        for _ in range(5):
            page = browser.new_page()
            (metrics := page.context.new_cdp_session(page)).send("Performance.enable")
            started = time.monotonic()
            with running(corpus, *keys) as (url, process):
                page.goto(url)
                page.locator("#clips .clip").first.wait_for()
                wall, in_studio = time.monotonic() - started, cpu_seconds(process)
                in_page = {each["name"]: each["value"] for each in metrics.send("Performance.getMetrics")["metrics"]}
                times.append(in_studio + in_page["ProcessTime"])
                print(f"{in_studio:.2f} s in the studio, {in_page['ProcessTime']:.2f} s in the page, {wall:.2f} s wall")
                assert "13,100" in page.inner_text("#show")
                page.close()
    with running(corpus, *keys, "whisper=null") as (url, process):
        for attempt in ("first", "second"):
            clip, before = ask(url, "clips?count=1")["items"][0], cpu_seconds(process)
            ask(url, "edit", {"action": "leave-out", "key": clip["key"], "seen": clip["text"]})
            print(f"the {attempt} change takes {cpu_seconds(process) - before:.1f} s")
    assert np.median(times) < 2


def test_firefox_plays_the_studio_and_both_reviews(shared_data, tmp_path, voxkiln, tiny_voice):
    parts, corpus = [ljspeech(shared_data)[index] for index in (1, 7, 12, 19)], tmp_path / "corpus"
    (tmp_path / "talk.txt").write_text(join(parts, tmp_path / "talk.wav").script(without=[1]))
    words = (tmp_path / "talk.wav", f"text={tmp_path / 'talk.txt'}", "language=en", "whisper=null", f"out={corpus}")
    assert voxkiln("segment", *words).code == 0
    # Firefox cannot play AIFF itself.
    soundfile.write(corpus / "wavs" / "loud.aiff", (6 * parts[1][1]).clip(-1, 1), 22050)
    with (corpus / "metadata.csv").open("a") as file:
        file.write(f"loud|{parts[1][0]}\n")
    assert voxkiln("check", corpus, "language=en", "whisper=null", f"out={tmp_path}").code == 0
    shutil.copytree(tiny_voice, tmp_path / "out" / "train" / "bundle")
    fake_microphone = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}
    keys = ("language=en", "whisper=null", f"out={tmp_path / 'out'}")
    with running(corpus, *keys) as (url, _), firefox(tmp_path, fake_microphone) as browser:
        for page, selector in [
            (tmp_path / "check.html", ".doubtful audio"),
            (corpus / "review.html", ".left-out audio"),
            (corpus / "review.html", ":is(.fine, .doubtful) audio"),
            (None, "#clips audio"),
        ]:
            browser.goto(page.as_uri() if page else url)
            browser.until(f"document.querySelector('{selector}')")
            assert browser.play(selector) > 1 and browser.seconds_heard() > 1, (page, selector)

        browser.click("#build-tab")
        browser.until("document.querySelector('#recorded').src")
        browser.click("#say-same")
        browser.until("document.querySelector('#spoken').ended")
        assert browser.seconds_heard() > 0.3

        # Firefox's fake microphone gives a tone.
        browser.click("#record-tab")
        browser.until("document.querySelector('#take').ariaDisabled === 'false'")
        browser.click("#take")
        browser.until("document.querySelector('#booth.recording')")
        time.sleep(2)
        browser.click("#take")
        browser.until("document.querySelector('#last-take audio')")
        assert browser.play("#last-take audio") > 1.5 and browser.seconds_heard() > 1.5
