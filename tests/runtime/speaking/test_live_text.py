"""Text that arrives in pieces."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.text import hard_sentences
from voxkiln.runtime import InputError, load

HARD = [typed for typed, _ in hard_sentences("en")]


@pytest.fixture(scope="module")
def speaker(tiny_voice):
    with load(tiny_voice) as loaded:
        yield loaded


def words_taken_by_the_first_audio(speaker, text, **arguments):
    taken = []

    def pieces():
        for word in text.split():
            taken.append(word)
            yield f" {word}"

    next(speaker.stream(pieces(), **arguments))
    return taken


def test_the_first_audio_comes_before_the_third_word_of_the_second_sentence(
    speaker, kokoro_stand_in, supertonic_dynamic
):
    text, expected = "Dr. Lee ran off. We sit down on a ship. No way.", "Dr. Lee ran off. We sit".split()  # noqa: SIM905
    assert words_taken_by_the_first_audio(speaker, text) == expected
    for bundle in (kokoro_stand_in(), supertonic_dynamic):
        with load(bundle) as other:
            assert words_taken_by_the_first_audio(other, text, language="en") == expected


def test_a_model_that_detects_the_language_waits_for_the_text(supertonic_dynamic):
    with load(supertonic_dynamic) as other:
        assert len(words_taken_by_the_first_audio(other, "Go on. We sit down on a ship.")) == 8


@settings(max_examples=25)
@given(st.lists(st.sampled_from(HARD), min_size=2, max_size=3), st.lists(st.integers(0, 160), max_size=25))
def test_the_words_and_the_audio_are_the_same_wherever_the_text_was_cut(speaker, sentences, cuts):
    text, arguments = " ".join(sentences), {"seed": 0, "unknown_characters": "skip"}
    pieces = (text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text) + 160]))
    live, whole = speaker.speak(pieces, **arguments), speaker.speak(text, **arguments)
    assert live.words == whole.words != () and np.array_equal(live.samples, whole.samples)


def test_sentences_are_parted_by_their_pause(speaker):
    short, long = (speaker.speak(iter(["Go on. ", "Sit down."]), seed=0, sentence_pause=gap) for gap in (0, 1))
    assert long.seconds - short.seconds == pytest.approx(1)


def test_an_empty_iterable_is_refused(speaker):
    with pytest.raises(InputError, match="empty"):
        speaker.speak(iter([" ", ""]))


def test_standard_input_is_spoken_to_standard_output_before_it_ends(tiny_voice, speaker):
    command = [sys.executable, "-m", "voxkiln.pipeline.cli", "say", tiny_voice, "-", "-o", "-", "--seed", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as say:
        say.stdin.write(b"Go on. Sit down")
        say.stdin.flush()
        first = say.stdout.read(1000)
        say.stdin.close()
        content = first + say.stdout.read()
    assert say.returncode == 0 and b"Synthetic speech" in first
    samples = np.frombuffer(content.partition(b"data")[2][4:], "<i2") / 32768
    np.testing.assert_allclose(samples, speaker.speak("Go on. Sit down", seed=0).samples, atol=1e-4)
