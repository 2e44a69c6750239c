"""A published voice through Debian's speech-dispatcher and its `spd-say`, heard by Whisper."""

import time
from itertools import takewhile

import pytest

from tests.support.serve import until
from tests.support.speechd import dispatcher
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import word_errors

pytestmark = pytest.mark.real

TEXT = "The bread costs $12.50 today. Please take it home."
LONG = "This is a long page, which nobody wants to hear to its end. " * 20


@pytest.fixture(scope="module")
def speechd(ljspeech_voice, tmp_path_factory):
    with dispatcher(tmp_path_factory.mktemp("sd"), ljspeech_voice, 22050) as running:
        yield running


@pytest.fixture(scope="module")
def hear():
    whisper = Whisper("base", "cpu")
    return lambda speech: whisper.transcribe(speech, "en")


def test_it_is_heard_word_for_word_at_the_rate_that_was_set(speechd, hear):
    assert "en-US" in speechd.say("--list-synthesis-voices")
    usual = speechd.heard(TEXT)
    assert word_errors(TEXT, hear(usual), "en").edits == 0
    assert speechd.heard("--rate", "100", TEXT).seconds < 0.45 * usual.seconds
    assert speechd.heard("--rate", "-100", TEXT).seconds > 1.6 * usual.seconds


def test_a_key_is_said_by_name(speechd, hear):
    heard = hear(speechd.heard("--key", "control_shift_w")).lower()
    assert "control" in heard and "shift" in heard and heard.strip(" .!").endswith(("w", "double you"))


def test_a_stop_ends_the_audio_and_the_next_text_is_spoken(speechd):
    card = speechd.card
    card.take()
    card.is_paced = True
    speechd.say(LONG)
    until(lambda: card.seconds > 1)
    speechd.say("--cancel")
    at_the_stop = card.seconds
    time.sleep(1.5)
    # ALSA's own buffer still empties into the pipe, where a real card would drop it.
    assert card.seconds - at_the_stop < 0.5
    card.is_paced = False
    assert 0.3 < speechd.heard("Next.").seconds < 1.5


def test_orca_gets_its_marks_and_a_pause_resumes(speechd):
    with speechd.session() as (ask, lines):
        for command in ("SET self NOTIFICATION all on", "SET self SSML_MODE on", "SPEAK"):
            ask(command)
        speechd.card.is_paced = True
        ask('<speak><mark name="0:3"/>One <mark name="4:7"/>two. And three. Then <mark name="last"/>four.</speak>\n.')
        first = list(takewhile(lambda line: "4:7" not in line, lines))
        ask("PAUSE self")
        assert any(line.startswith("704 ") for line in lines) and "700-0:3\r\n" in first
        speechd.card.is_paced = False
        ask("RESUME self")
        assert "700-last\r\n" in takewhile(lambda line: not line.startswith("702 "), lines)
