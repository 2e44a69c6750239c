"""A published voice through Debian's speech-dispatcher and its `spd-say`, heard by Whisper."""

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
    with dispatcher(tmp_path_factory.mktemp("sd"), ljspeech_voice) as running:
        yield running


@pytest.fixture(scope="module")
def hear():
    whisper = Whisper("base", "cpu")
    return lambda speech: whisper.transcribe(speech, "en")


def test_it_is_heard_word_for_word(speechd, hear):
    assert "en-US" in speechd.say("--list-synthesis-voices")
    speechd.say("--wait", TEXT)
    assert word_errors(TEXT, hear(speechd.sound.heard()), "en").edits == 0


def test_the_rate_is_honoured(speechd):
    seconds = {}
    for rate in ("0", "100", "-100"):
        speechd.say("--wait", "--rate", rate, "Please take the bread home.")
        seconds[rate] = speechd.sound.seconds_heard()
    assert seconds["100"] < 0.5 * seconds["0"] and seconds["-100"] > 1.5 * seconds["0"]


def test_a_key_is_said_by_name(speechd, hear):
    speechd.say("--wait", "--key", "control_shift_w")
    heard = hear(speechd.sound.heard()).lower()
    assert "control" in heard and "shift" in heard and heard.strip(" .!").endswith(("w", "double you"))


def test_a_stop_ends_the_audio_and_the_next_text_is_spoken(speechd):
    speechd.say(LONG)
    until(speechd.sound.is_sounding)
    speechd.say("--cancel")
    speechd.sound.so_far()
    # What was already on its way to the loudspeaker is still played.
    assert speechd.sound.seconds_heard() < 0.5 and speechd.sound.seconds_heard() == 0
    speechd.say("--wait", "Next.")
    assert 0.2 < speechd.sound.seconds_heard() < 1.5


def test_orca_gets_its_marks_and_a_pause_resumes(speechd):
    with speechd.session() as (ask, lines):
        for command in ("SET self NOTIFICATION all on", "SET self SSML_MODE on", "SPEAK"):
            ask(command)
        ask('<speak><mark name="a"/>One <mark name="b"/>and two, and three. Then <mark name="c"/>four.</speak>\n.')
        assert "700-a\r\n" in takewhile(lambda line: line != "700-b\r\n", lines)
        ask("PAUSE self")
        assert "700-c\r\n" not in takewhile(lambda line: not line.startswith("704 "), lines)
        ask("RESUME self")
        assert "700-c\r\n" in list(takewhile(lambda line: not line.startswith("702 "), lines))
    speechd.sound.heard()
