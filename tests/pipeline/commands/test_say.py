import shutil

import numpy as np
import pytest
import soundfile

from voxkiln.runtime import load


@pytest.fixture(scope="module")
def speaker(tiny_voice):
    with load(tiny_voice) as loaded:
        yield loaded


def test_a_seed_fixes_the_audio(speaker):
    first, again, other = (speaker.speak("Hi, you.", seed=seed).samples for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_stream_gives_pieces_and_adds_up(speaker):
    pieces = list(speaker.stream("Go on! Is it so? No way.", seed=0))
    assert len(pieces) >= 3
    whole = speaker.speak("Go on! Is it so? No way.", seed=0)
    assert np.array_equal(np.concatenate([piece.samples for piece in pieces]), whole.samples)


def test_an_endless_sentence_is_split(speaker):
    assert len(list(speaker.stream("go on " * 200))) >= 3


def test_speed_changes_the_length(speaker):
    assert speaker.speak("A red hen.", speed=0.25, seed=0).seconds > 2 * speaker.speak("A red hen.", seed=0).seconds


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_say_writes_audio(voxkiln, tiny_voice, tmp_path, suffix):
    file = tmp_path / "new" / f"hi.{suffix}"
    assert voxkiln("say", tiny_voice, "Hi, you.", "-o", file, "--lang", "en_US", "noise_w=0").code == 0
    assert soundfile.info(file).samplerate == 22050 and soundfile.info(file).frames > 0


def test_an_untrained_symbol_is_reported(voxkiln, tiny_voice, tmp_path):
    assert "ʒ" in voxkiln("say", tiny_voice, "Measure?", "-o", tmp_path / "a.wav").err


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([" "], "empty"),
        (["?!"], "nothing to speak"),
        (["Hi", "--voice", "ann"], "ann"),
        (["Hi", "--lang", "ko"], "en-us"),
        (["Hi", "--speed", "nan"], "Speed"),
        (["Hi", "--seed", "-1"], "Seed"),
        (["Hi", "steps=3"], "noise_scale"),
        (["Hi", "there"], "Quote"),
    ],
)
def test_bad_requests_write_nothing(voxkiln, tiny_voice, tmp_path, words, expected):
    voxkiln("say", tiny_voice, *words, "-o", tmp_path / "a.wav").refused(expected)
    assert list(tmp_path.iterdir()) == []


def test_a_truncated_model_and_a_bad_suffix_are_named(voxkiln, tiny_voice, tmp_path):
    voxkiln("say", tiny_voice, "Hi", "-o", tmp_path / "a.txt").refused("a.txt", ".wav")
    copy = shutil.copytree(tiny_voice, tmp_path / "copy")
    (copy / "model.onnx").write_bytes(b"short")
    voxkiln("say", copy, "Hi", "-o", tmp_path / "a.wav").refused("model.onnx", "5 bytes")


def test_a_bad_thread_count_is_named(voxkiln, tiny_voice, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_THREADS", "all")
    voxkiln("say", tiny_voice, "Go on.", "-o", tmp_path / "a.wav").refused("VOXKILN_THREADS=all")
