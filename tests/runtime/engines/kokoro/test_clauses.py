"""A Kokoro stream starts with the first clause. The model here is a stand-in."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from voxkiln.runtime import Speech, load
from voxkiln.runtime.engines.kokoro.clauses import FEWEST_SYMBOLS, growing_parts, trimmed
from voxkiln.runtime.words import TimedSymbols

TEXT = "When the storm had passed, we walked down to the shore, and counted the boats."


@given(st.lists(st.text("ab ", min_size=1, max_size=60).map(lambda text: f"a{text}a"), min_size=1), st.integers(0, 99))
def test_the_parts_are_the_sentence_and_none_is_tiny(clauses, said):
    parts = list(growing_parts(sentence := ", ".join(clauses), said))
    assert " ".join(parts) == sentence and (len(parts) == 1 or min(map(len, parts)) >= FEWEST_SYMBOLS)


def test_parts_grow_with_the_speech_that_is_already_made():
    sentence = ", ".join(["a" * 18] * 20)
    assert [part.count("a") // 18 for part in growing_parts(sentence, 0)] == [1, 4, 15]
    assert list(growing_parts(sentence, 100)) == [sentence]


def test_only_the_silence_at_a_cut_is_trimmed():
    audio, timed = np.pad(np.ones(5000, np.float32), 9000), TimedSymbols("ab", np.array([9000.0, 11000, 14000]))
    assert len(trimmed(timed, audio, 1, at_start=False, at_end=False)[1]) == len(audio)
    moved, cut = trimmed(timed, audio, 1, at_start=True, at_end=False)
    assert cut.sum() == 5000 and np.flatnonzero(cut)[0] == moved.edges[0] == 2400 and len(cut) == 2400 + 14000


def test_a_stream_is_cut_and_keeps_its_words_and_a_whole_text_is_not(kokoro_stand_in):
    with load(kokoro_stand_in("onnx")) as speaker:
        whole, pieces = speaker.speak(TEXT), list(speaker.stream(TEXT))
        assert [word.text.rstrip(",") for word in pieces[0].words] == ["When", "the", "storm", "had", "passed"]
        assert [word.span for word in Speech.joined(pieces).words] == [word.span for word in whole.words]
        (same,) = speaker.stream(TEXT, whole_sentences=True)
        assert np.array_equal(same.samples, whole.samples)
