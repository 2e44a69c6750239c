"""Real text through every family. The weights are stand-ins, so what is tested is what each model is fed."""

import io
import json
import shutil

import numpy as np
import pytest

from tests.support import build, damaged_copy
from tests.support import omnivoice as omnivoice_support
from tests.support.vits import QUICK, tones
from voxkiln.runtime import InputError, load, verify
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.audio.stretching import sped_up
from voxkiln.runtime.engines.vits.reader import VitsReader
from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.text.inventory import ReadingSettings

IPA = "_^$ .,?!abdefhijklmnopqstuvwzæðŋɐɑɒɔəɚɛɜɡɪɹɾʃʊʌʒʔʰʲˈˌːθᵻ"


def reader(language="en-us", symbols=IPA, **fields):
    ids = {symbol: index for index, symbol in enumerate(symbols)}
    return VitsReader(Voice(sample_rate=1, language=language, phonemizer_language=language, symbols=ids, **fields))


def vits_reads(text, language="en-us", skip="refuse", **fields):
    vits = reader(language, **fields)
    return vits.sentences(vits.front_end.normaliser(language, None)(text), ReadingSettings(unknown_characters=skip))


@pytest.mark.parametrize(
    ("typed", "sentences"),
    [
        ("Dr. Lee met John A. Hill.", ["dˈɑːktɚ lˈiː mˈɛt dʒˈɑːn ˈeɪ hˈɪl."]),
        ("at 9 a.m., a bit", ["æt nˈaɪn ˌeɪˈɛm, ɐ bˈɪt"]),
        ("A [[ kˈɪl ]]'s lid, the [ant](/ˈænt/)'s. Go", ["ɐ kˈɪlz lˈɪd, ðɪʲ ˈænts.", "ɡˈoʊ"]),
        ("Wait - no, wait—yes, wait... no, wait… No.", ["wˈeɪt, nˈoʊ, wˈeɪt, jˈɛs, wˈeɪt, nˈoʊ, wˈeɪt, nˈoʊ."]),
        ("It was A. Then B. So did I. Go.", ["ɪt wʌz ˈeɪ.", "ðˈɛn bˈiː.", "sˌoʊ dˈɪd ˈaɪ.", "ɡˈoʊ."]),
        ("LET US GO", ["lˈɛt ˌʌs ɡˈoʊ"]),
    ],
)
def test_vits_reads_whole_phrases(typed, sentences):
    assert vits_reads(typed) == sentences


def test_an_armenian_full_stop_ends_a_sentence():
    assert len(vits_reads("Բարեւ։ Ինչ կա։", "hy")) == 2


def test_a_voice_that_reads_letters_gets_words_in_its_own_case_and_no_phonemes():
    letters = {"symbols": "_^$ abcdefghijklmnopqrstuvwxyz", "phonemizer": "graphemes"}
    assert vits_reads("NO 21st 7%", **letters) == ["no twenty first seven percent"]
    with pytest.raises(InputError, match="takes no phonemes"):
        vits_reads("[[nˈoʊ]]", **letters)


def test_another_script_is_refused_by_name_unless_the_user_skips_it():
    with pytest.raises(InputError, match=r"Japanese kana script.*Kokoro's jf_"):
        vits_reads("今日はいい天気")
    with pytest.raises(InputError, match=r"Cyrillic script, as in 'Москва'.*--lang ru"):
        vits_reads("We saw Москва.")
    assert vits_reads("We saw Москва and π.", skip="skip") == vits_reads("We saw and pi.")


def test_pipers_arabic_needs_vowel_marks_and_ours_does_not():
    assert vits_reads("كَتَبَ", "ar") and vits_reads("كتب", "ar", phonemizer_version="eSpeak NG 1.52.0")
    with pytest.raises(InputError, match="trained on text with diacritics"):
        vits_reads("كتب", "ar")


@pytest.mark.parametrize(("kind", "cause"), [("pinyin", "g2pW"), ("japanese", "pitch accents"), ("thai", "TLTK")])
def test_a_voice_that_needs_pipers_own_front_end_says_so(voxkiln, tiny_voice, tmp_path, kind, cause):
    content = json.loads((tiny_voice / "model.onnx.json").read_text()) | {"phoneme_type": kind}
    del content["voxkiln"]
    (tmp_path / "a.onnx.json").write_text(json.dumps(content))
    shutil.copy(tiny_voice / "model.onnx", tmp_path / "a.onnx")
    voxkiln("say", tmp_path / "a.onnx", "x", "--show").refused(kind, cause, "piper-tts")


def test_paragraphs_and_pauses_are_heard(tiny_voice):
    with load(tiny_voice) as speaker:
        plain, paused = (speaker.speak(f"Go on{gap}Sit", seed=0).seconds for gap in ("\n\n", " [pause:2s] "))
        assert paused - plain == pytest.approx(2 - 0.3, abs=1e-3)
        assert [line.words for line in speaker.read("# Go on\nSit")] == ["Go on.", "Sit."]
        with pytest.raises(InputError, match="Cyrillic"):
            speaker.stream("Go on.\n\nДа.")


def test_say_shows_reads_files_and_takes_a_lexicon(voxkiln, tiny_voice, tmp_path, monkeypatch):
    (lexicon := tmp_path / "words.tsv").write_text("zed\t/ɡˈoʊ/\n", "utf-8")
    assert voxkiln("say", tiny_voice, "--show", "*Zed* on.", "--lexicon", lexicon).out == "[[ɡˈoʊ]] on.\nɡˈoʊ ˈɔn.\n"
    (text := tmp_path / "book.txt").write_bytes("Go on.\r\n\r\nSit.".encode("utf-16"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.read_bytes())))
    for index, way in enumerate((["Go on.\n\nSit."], ["--file", text], ["-"])):
        assert voxkiln("say", tiny_voice, *way, "noise_w=0", "--seed", 1, "-o", tmp_path / f"{index}.wav").code == 0
        assert np.array_equal(read_audio(tmp_path / f"{index}.wav")[0], read_audio(tmp_path / "0.wav")[0])
    text.write_bytes(b"Go on.\n" + b"      \n" * 19_999 + b"\xe9")
    voxkiln("say", tiny_voice, "--file", text, "-o", tmp_path / "b.wav").refused("book.txt, line 20001", "UTF-8")
    lexicon.write_text("zed\t/ɡˈoʊ/\nsit\t/ʘ/\n", "utf-8")
    voxkiln("say", tiny_voice, "Go.", "--show", "--lexicon", lexicon).refused("words.tsv, line 2", "ʘ")


def test_a_long_file_is_spoken_to_its_end(voxkiln, tiny_voice, tmp_path):
    for name, padding in (("short", ""), ("long", " " * 9000)):
        (text := tmp_path / f"{name}.txt").write_text(f"Go on.{padding}\n\n" * 20)
        assert voxkiln("say", tiny_voice, "--file", text, "noise_w=0", "-o", tmp_path / f"{name}.wav").code == 0
    assert len(read_audio(tmp_path / "long.wav")[0]) == len(read_audio(tmp_path / "short.wav")[0])


@pytest.mark.real
def test_a_bundle_stores_its_lexicon_and_pace_and_training_reads_the_same_way(voxkiln, tiny_corpus, tmp_path):
    (lexicon := tmp_path / "words.tsv").write_text("hen\t/ʒˈuː/\n", "utf-8")
    keys = (f"data={tiny_corpus}", "trainer.max_steps=1", f"lexicon={lexicon}", "speed=1.25", "until=export", *QUICK)
    bundle = build("voice", tmp_path / "out", *keys)
    lexicon.unlink()
    # No other word of the corpus has this sound.
    assert voxkiln("say", bundle, "Hen", "--show").out == "[[ʒˈuː]].\nʒˈuː.\n"
    assert json.loads((bundle / "model.onnx.json").read_text())["inference"]["length_scale"] == 0.8
    with load(bundle) as stored, load(bundle / "model.onnx") as bare:
        lengths = [stored.speak("Go on.", seed=0, speed=speed).seconds for speed in (1, 0.8)]
        assert bare.speak("Go on.", seed=0).seconds == lengths[0] < lengths[1]
    assert verify(bundle).verdict == "verified on cpu"
    assert "reproduced" in voxkiln("reproduce", bundle).out
    changed = damaged_copy(bundle, tmp_path, lambda copy: (copy / "lexicon.tsv").write_text("hen\tfox\n"))
    assert verify(changed).verdict == "failed"


def test_kokoro_reads_whole_phrases_and_blends_voices(kokoro_stand_in):
    with load(kokoro_stand_in("onnx")) as speaker:
        typed = 'Add .5 to a "good" [[keɪk]] at 9 a.m., Dr. Lee'
        assert [line.phonemes for line in speaker.read(typed)] == [
            "ˈæd pˈYnt fˈIv tə ɐ “ɡˈʊd” kAk æt nˈIn ˌAˈɛm, dˈɑktəɹ lˈi"
        ]
        first, second = speaker.voices[:2]
        names = (first, f"{first}(1)+{second}(0)", f"{first}(2)+{second}(1)", f"{first}+{second}+{first}")
        alone, same, blended, again = (speaker.speak("Hi", voice=name).samples for name in names)
        assert np.array_equal(alone, same) and np.array_equal(blended, again) and not np.array_equal(alone, blended)
        for voice, message in (
            (f"{first}+nobody", "Unknown voice 'nobody'"),
            (f"{first}(x)", "not a voice or a blend"),
        ):
            with pytest.raises(InputError, match=message):
                speaker.speak("Hi", voice=voice)


def test_supertonic_and_omnivoice_get_words_and_tags_and_refuse_phonemes(supertonic_dynamic, tmp_path):
    (lexicon := tmp_path / "words.tsv").write_text("laugh\tgiggle\nlaughter\tgiggling\n")
    for bundle, tag in ((supertonic_dynamic, "<laugh>"), (omnivoice_support.bundle("lean"), "[laughter]")):
        with load(bundle, lexicon=lexicon) as speaker:
            (line,) = speaker.read(f"{tag} They laugh, because the **whole** thing costs $2.")
            assert line.words == f"{tag} They giggle, because the whole thing costs two dollars."
            with pytest.raises(InputError, match=f"{speaker.bundle.manifest.family} takes no phonemes"):
                speaker.speak("The [[kˈɪln]].")
    with load(supertonic_dynamic) as speaker:
        first, second = speaker.voices[:2]
        alone, blended = (speaker.speak("Hi", voice=name, seed=0).samples for name in (first, f"{first}+{second}"))
        assert not np.array_equal(alone, blended)


@pytest.mark.parametrize("factor", [1.1, 2, 3.3])
def test_hastening_keeps_the_pitch_however_the_audio_is_cut(factor):
    tone = np.sin(2 * np.pi * 200 * np.arange(44100) / 22050).astype(np.float32)
    fast = np.concatenate(list(sped_up([tone], factor, 22050)))
    assert len(fast) * factor == pytest.approx(len(tone), rel=0.04)
    assert np.abs(np.fft.rfft(fast, 22050 * 2)).argmax() / 2 == pytest.approx(200, abs=2)
    whole, cut = (np.concatenate(list(sped_up(np.array_split(tones(0), n), factor, 22050))) for n in (1, 50))
    assert np.array_equal(whole, cut)
