import numpy as np
import pytest

from tests.support import omnivoice as support
from voxkiln.runtime import InputError, load
from voxkiln.runtime.audio.files import write_audio
from voxkiln.runtime.engines.omnivoice.cloning import clone
from voxkiln.runtime.engines.omnivoice.replay import encoder_check
from voxkiln.runtime.text.files import read_lines


@pytest.fixture
def speaker(tmp_path, monkeypatch):
    with load(support.bundle()) as speaker:
        monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
        yield speaker


@pytest.fixture
def codec(speaker):
    return speaker.engine.codec


@pytest.mark.parametrize(("suffix", "rate"), [(".wav", 16000), (".flac", 24000), (".mp3", 44100)])
def test_a_recording_is_trimmed_and_encoded(codec, tmp_path, suffix, rate):
    voice = clone(support.recording(tmp_path / f"voice{suffix}", rate=rate), support.WORDS, codec)
    # 1.5 s of sound, 0.4 s of the pause and 0.3 s at the ends.
    assert voice.frames in (54, 55, 56)
    assert voice.transcript == f"{support.WORDS}."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_transcript_may_lie_beside_the_recording(codec, tmp_path, encoding):
    (tmp_path / "voice.txt").write_bytes("We fired \r\n\r\nthe kiln!\r\n".encode(encoding))
    path = support.recording(tmp_path / "voice.wav")
    assert clone(path, None, codec).transcript == "We fired the kiln!"
    assert clone(path, "窑还是热的", codec).transcript == "窑还是热的。"


def test_the_codes_are_cached_by_content_and_a_damaged_entry_is_made_again(codec, tmp_path, monkeypatch):
    encode, calls = codec.encode, []
    monkeypatch.setattr(codec, "encode", lambda audio: calls.append(1) or encode(audio))
    first, copy = (clone(support.recording(tmp_path / name), support.WORDS, codec) for name in ("a.wav", "b.wav"))
    assert len(calls) == 1
    assert np.array_equal(first.codes, copy.codes)
    [entry] = (tmp_path / "cache" / "references").iterdir()
    entry.write_text(entry.read_text().replace("1", "2"))
    assert np.array_equal(clone(tmp_path / "a.wav", support.WORDS, codec).codes, first.codes)
    assert clone(support.recording(tmp_path / "a.wav", seconds=2), support.WORDS, codec).frames > first.frames


def test_a_quiet_reference_gives_quiet_speech(speaker, tmp_path):
    loud, quiet = (
        speaker.speak(
            "Hello.",
            voice=str(support.recording(tmp_path / "a.wav", level=level)),
            ref_text=support.WORDS,
            steps=1,
            loudness="model",
        )
        for level in (0.4, 0.02)
    )
    assert quiet.samples.std() < 0.2 * loud.samples.std()


def test_unusable_references_are_refused_before_any_graph_loads(voxkiln, tmp_path, monkeypatch):
    folder = support.bundle()
    monkeypatch.delattr("voxkiln.runtime.placement.Placement.open")

    def say(path, text=support.WORDS):
        return voxkiln("say", folder, "Hi", f"ref_text={text}", "--voice", path, "-o", tmp_path / "out.wav")

    write_audio(tmp_path / "silent.wav", np.zeros(48000, np.float32), 24000)
    say(tmp_path / "silent.wav").refused("silent.wav", "is silent")
    say(support.recording(tmp_path / "long.wav", seconds=25, rate=8000)).refused("long.wav", "20")
    say(support.recording(tmp_path / "endless.wav", seconds=90, rate=8000)).refused("lasts 92 s")
    say(support.recording(tmp_path / "click.wav", seconds=0.001, level=0.9, rate=8000), "...").refused("click.wav")
    say(support.recording(tmp_path / "a.wav"), "word " * 200).refused("does not fit", "a.txt")
    (tmp_path / "text.wav").write_text("not audio")
    say(tmp_path / "text.wav").refused("text.wav", "not readable audio")


def test_without_a_recogniser_the_message_says_how_to_give_the_words(codec, tmp_path, monkeypatch):
    monkeypatch.setattr("voxkiln.runtime.extras._installed", lambda library: None if library == "jiwer" else "1")
    with pytest.raises(InputError, match=r"(?s)voxkiln\[eval\].*ref_text=.*voice\.txt"):
        clone(support.recording(tmp_path / "voice.wav"), None, codec)


def test_a_recording_in_which_no_words_are_heard_is_refused(codec, tmp_path, monkeypatch):
    monkeypatch.setattr("voxkiln.eval.scorers.whisper.transcribe_reference", lambda speech, language: "♪")
    with pytest.raises(InputError, match="ref_text="):
        clone(support.recording(tmp_path / "voice.wav"), None, codec)


def test_an_encoder_that_fails_on_its_target_runs_on_the_cpu_and_is_not_verified(
    speaker, tmp_path, monkeypatch, capsys
):
    """The failing target is a mock."""

    def fail(graph, model):
        raise InputError("out of GPU memory")

    monkeypatch.setattr(speaker.engine.placement, "open", fail)
    monkeypatch.setattr(speaker.engine.placement, "name_for", lambda graph: "webgpu")
    monkeypatch.setitem(speaker.engine.placement._started, "webgpu", speaker.engine.placement._started["cpu"])
    assert clone(support.recording(tmp_path / "voice.wav"), support.WORDS, speaker.engine.codec).frames > 50
    assert "the encoder ran on the CPU, since it failed on webgpu: out of GPU memory" in capsys.readouterr().err
    check = encoder_check(speaker.engine.codec, support.probe(speaker, "encoder", "short"), "webgpu")
    assert check.status == "failed" and "add encoder=cpu" in check.reason


@pytest.mark.real
def test_whisper_writes_a_missing_transcript(codec, shared_data, monkeypatch):
    monkeypatch.setenv("VOXKILN_WHISPER", "base")
    corpus = shared_data / "ljspeech-mini"
    name, *_, said = read_lines(corpus / "metadata.csv")[1][1].split("|")
    heard = clone(corpus / "wavs" / f"{name}.wav", None, codec).transcript
    assert heard.lower().rstrip(".") == said.lower().rstrip(".")
