"""The studio's page in Chromium, at a phone's width and by the keyboard. tests/acceptance has the whole journey."""

import base64

import pytest
import soundfile

from tests.support.page import fits
from tests.support.segment import ljspeech
from tests.support.studio import press, read_aloud, running, seconds_played, tab_to, visit
from voxkiln.train.corpus.metadata import read_corpus

pytestmark = pytest.mark.real
DROP = """async (files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, content] of files) {
        dataTransfer.items.add(new File([Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0))], name));
    }
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_take_is_redone_and_two_tabs_edit_its_text(shared_data, tmp_path):
    text, speech = ljspeech(shared_data)[7]
    corpus, microphone = tmp_path / "me", tmp_path / "microphone.wav"
    (tmp_path / "mine.txt").write_text(f"{text}\nA <b>second</b> sentence.\n")
    keys = ("language=en-us", "whisper=null", f"sentences={tmp_path / 'mine.txt'}")
    with running(corpus, *keys) as (url, _), visit(url, 360, microphone) as page:
        read_aloud(page, microphone, 6 * speech, 22050)
        assert "Clipped" in page.inner_text("#last-take") and page.inner_text("#prompt") == text
        fits(page, tmp_path / "record.png")

        # A take that the studio does not save stays on the page.
        page.route("**/takes?*", lambda route: route.abort(), times=1)
        read_aloud(page, microphone, speech, 22050)
        with page.expect_download() as download:
            press(page, page.get_by_role("link", name="Download it"))
        assert soundfile.info(download.value.path()).duration > 2
        press(page, page.get_by_role("button", name="Save it again"))
        page.get_by_text("A <b>second</b> sentence.").wait_for()
        assert seconds_played(page.locator("#last-take audio")) > 2
        assert [row.id for row in read_corpus(corpus).rows] == ["take-0001-r2"]

        other = page.context.new_page()
        for tab, words in ((page, " First."), (other, " Second.")):
            tab.goto(f"{url}?again#review")
            tab_to(tab, tab.locator("[name=show]:checked"))
            while not tab.locator("[value=all]").is_checked():
                tab.keyboard.press("ArrowRight")
            press(tab, tab.get_by_role("button", name="Edit text"))
            tab.keyboard.type(words)
        page.keyboard.press("Enter")
        page.locator("#clips .changed").wait_for()
        other.keyboard.press("Enter")
        other.get_by_text(f"now reads: {text} First.").wait_for()
        assert other.input_value("#clips textarea") == f"{text} Second."
        fits(other, tmp_path / "conflict.png")
        other.keyboard.press("Enter")
        other.locator("#clips .changed").wait_for()
        assert read_corpus(corpus).rows[0].text == f"{text} Second."
        page.get_by_role("button", name="Show what is new").wait_for()
        other.keyboard.press("u")
        other.locator("#clips .text", has_text="First.").wait_for()
        assert read_corpus(corpus).rows[0].text == f"{text} First."

        # The test of segmenting is in test_studio.py. This shows that dropped files reach the command.
        page.evaluate(DROP, [(name, base64.b64encode(b"Not audio.").decode()) for name in ("talk.mp3", "talk.txt")])
        page.get_by_text("The recording could not be cut").wait_for()
        assert "talk.mp3" in page.inner_text("#segment-job .result")
        assert "talk.txt" in page.text_content("#segment-job pre")
