import json

import numpy as np
import pytest

from voxkiln.runtime import InputError, load
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.engines.supertonic.sampling import StaticEstimator

TEXT = "Good morning."


@pytest.fixture(scope="module")
def dynamic(supertonic_dynamic):
    return load(supertonic_dynamic)


@pytest.fixture(scope="module")
def static(supertonic_static):
    return load(supertonic_static)


def say(speaker, text=TEXT, **settings):
    return speaker.speak(text, **{"seed": 1, "language": "en", "loudness": "model"} | settings).samples


@pytest.mark.parametrize(("text", "bucket"), [(TEXT, (40, 40)), ("Good morning to all of you at the back.", (80, 64))])
def test_a_static_bundle_says_what_the_dynamic_one_does_in_the_smallest_bucket(
    dynamic, static, monkeypatch, text, bucket
):
    used, advance = set(), StaticEstimator.advance
    monkeypatch.setattr(StaticEstimator, "advance", lambda self, *a: used.add(self.feeds.bucket) or advance(self, *a))
    assert snr_db(say(dynamic, text), say(static, text)) > 60
    assert used == {bucket}


def test_each_setting_changes_the_speech_and_a_seed_repeats_it(dynamic):
    usual = say(dynamic)
    assert np.array_equal(usual, say(dynamic))
    for change in ({"seed": 2}, {"voice": "M3"}, {"language": "fr"}, {"steps": 2}):
        assert not np.array_equal(usual, say(dynamic, **change))
    assert len(say(dynamic, speed=2)) == pytest.approx(len(usual) / 2, abs=1)
    assert (len(dynamic.voices), len(dynamic.languages)) == (10, 32)


def test_long_text_comes_in_pieces_with_pauses(static):
    text = "The first sentence is here, quite long. And then the second one comes along too."
    first, second = (piece.samples for piece in static.stream(text, language="en", sentence_pause=0.5))
    assert first[:441].any() and not second[:22050].any() and second[22050:22491].any()


def test_an_unknown_character_is_reported_and_never_read(dynamic, capsys):
    with pytest.raises(InputError, match=r"'ก' \(U\+0E01\), '𠀀' \(U\+20000\)"):
        next(dynamic.stream("Fine. " * 200 + "ก 𠀀"))
    assert np.array_equal(say(dynamic, "Goodกmorning.", unknown_characters="skip"), say(dynamic))
    assert "U+0E01" in capsys.readouterr().err


def test_emoji_and_invisible_marks_are_left_out(dynamic):
    assert np.array_equal(say(dynamic, "\u200eGood mor\u00adning. ❤️👨‍👩‍👧"), say(dynamic))


def test_chat_is_cleaned_only_on_request(dynamic):
    plain = say(dynamic, "오케이 좋아요", language="ko")
    assert np.array_equal(say(dynamic, "<@1> ㅇㅋ 좋아요", language=None, chat=True), plain)
    assert len(say(dynamic, "<@1> ㅇㅋ 좋아요", language="ko")) != len(plain)


def test_a_style_file_is_a_voice_and_is_checked(dynamic, supertonic_source, tmp_path):
    content, file = json.loads((supertonic_source / "voice_styles/M2.json").read_text()), tmp_path / "mine.json"
    file.write_text(json.dumps(content), "utf-16")
    assert np.array_equal(say(dynamic, style=file), say(dynamic, voice="M2"))
    content["style_dp"]["dims"] = [1, 16, 8]
    for damaged, cause in ((content, r"style_dp has dims \[1, 16, 8\]"), ([], "needs style_ttl")):
        file.write_text(json.dumps(damaged))
        with pytest.raises(InputError, match=cause):
            say(dynamic, style=file)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["😀 ..."], "nothing to speak"),
        ([TEXT, "--voice", "F9"], "Unknown voice"),
        ([TEXT, "--speed", "3"], "0.7 to 2.0"),
        ([TEXT, "steps=4"], "format=onnx"),
    ],
)
def test_bad_requests_are_refused(voxkiln, supertonic_static, tmp_path, words, cause):
    voxkiln("say", supertonic_static, *words, "-o", tmp_path / "a.wav", "--lang", "en").refused(cause)


@pytest.mark.parametrize("target", ["axera", "axera,vocoder=cpu"])
def test_the_same_loop_drives_a_fake_card(fake_axengine, static, supertonic_adopted, target):
    with load(supertonic_adopted, target) as card:
        assert snr_db(say(static), say(card)) > 100
