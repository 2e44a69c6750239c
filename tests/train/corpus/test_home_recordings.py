"""Recordings as homes and browsers make them. The speech is eSpeak's."""

import io
import json

import av
import numpy as np
import pytest
import soundfile

from tests.support.vits import write_corpus
from voxkiln.runtime.audio.files import read_audio, seconds_in
from voxkiln.runtime.audio.samples import resample
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.train.corpus import recordings
from voxkiln.train.corpus.activity import trimmed
from voxkiln.train.corpus.metadata import read_corpus

RATE = 22050


@pytest.fixture(scope="module")
def speech():
    return np.trim_zeros(espeak_speech(["She sells fresh fish at six."], "en-us")[0].samples)


@pytest.fixture
def check(voxkiln, tmp_path):
    """Of a corpus whose one recording has these bytes."""

    def run(content, name="c0.wav"):
        folder = write_corpus(tmp_path / str(len(list(tmp_path.iterdir()))), ["She sells fresh fish at six."])
        (folder / "wavs" / "c0.wav").unlink()
        (folder / "wavs" / name).write_bytes(content)
        return json.loads(voxkiln("check", folder, "--json").out)

    return run


def saved(audio, format="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), audio, RATE, subtype, format=format)
    return file.getvalue()


class Pipe(io.RawIOBase):
    def __init__(self):
        self.content = b""

    def writable(self):
        return True

    def write(self, data):
        self.content += bytes(data)
        return len(data)


def piped(audio, format, codec):
    with av.open(pipe := Pipe(), "w", format=format) as container:
        stream = container.add_stream(codec, 48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(resample(audio, RATE, 48000)[None], format="flt", layout="mono")
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return pipe.content


@pytest.mark.parametrize("fault", ["click", "hum"])
def test_a_click_or_hum_keeps_no_quiet(speech, fault):
    audio = np.pad(speech, round(1.5 * RATE))
    if fault == "click":
        audio[1000:1110] = audio[-1110:-1000] = 0.9 * (-1) ** np.arange(110)
    else:
        audio += 10 ** (-50 / 20) * 2**0.5 * np.sin(2 * np.pi * 50 * np.arange(len(audio)) / RATE).astype(np.float32)
    assert 0 < (len(trimmed(audio, RATE, 40)) - len(speech)) / RATE < 0.3


def test_telephone_audio_is_found_at_any_rate(check, speech):
    speech = speech + np.random.default_rng(0).normal(0, 0.002, len(speech)).astype(np.float32)
    narrow = resample(resample(speech, RATE, 8000), 8000, RATE)
    assert [[each["kind"] for each in check(saved(audio))["findings"]] for audio in (speech, narrow)] == [
        [],
        ["low sample rate"],
    ]


@pytest.mark.parametrize(
    ("format", "codec", "name"),
    [("webm", "libopus", "c0.webm"), ("webm", "libopus", "c0.wav"), ("flac", "flac", "c0.flac")],
)
def test_what_was_written_to_a_pipe_is_read(check, speech, format, codec, name):
    (clip,) = check(piped(speech, format, codec), name)["accepted"]
    assert clip["seconds"] == pytest.approx(len(speech) / RATE, abs=0.15)


def test_a_file_that_states_no_length_has_one(speech, tmp_path):
    (path := tmp_path / "browser.webm").write_bytes(piped(speech, "webm", "libopus"))
    assert seconds_in(path) == pytest.approx(len(speech) / RATE, abs=0.15)


def test_a_long_mp3_reads_as_it_does_at_once(speech, tmp_path):
    (path := tmp_path / "long.mp3").write_bytes(saved(np.tile(speech, 12), "MP3"))
    assert np.allclose(read_audio(path)[0], soundfile.read(path, dtype="float32")[0], atol=1e-6)


def test_damage_is_named(check, speech):
    whole, spiked = saved(speech), np.where(np.arange(len(speech)) == 5000, np.float32(1e29), speech)
    for content, reason in ((whole[: len(whole) // 2], "cut off at 50%"), (saved(spiked, subtype="FLOAT"), "1e+29")):
        assert reason in check(content)["rejected"][0]["reason"]
    # As a program that writes to a pipe leaves the length.
    assert check(whole[:40] + b"\xff\xff\xff\xff" + whole[44:])["accepted"]


def test_a_link_to_wavs_inside_the_corpus_changes_nothing(tmp_path):
    (write_corpus(tmp_path) / "latest").symlink_to("wavs")
    assert [row.audio.parent.name for row in read_corpus(tmp_path).rows] == ["wavs"] * 8


def test_missing_audio_costs_each_row_the_same(tmp_path, monkeypatch):
    counts, split = [], recordings._last_two
    for rows in (50, 200):
        for number in range(0, rows, 2):
            (tmp_path / str(rows) / f"s{number}").mkdir(parents=True)
            (tmp_path / str(rows) / f"s{number}" / "1.wav").touch()
        (tmp_path / str(rows) / "metadata.csv").write_text("".join(f"s{n}/1|Some words.\n" for n in range(rows)))
        paths = []
        monkeypatch.setattr(recordings, "_last_two", lambda name, to=paths: to.append(1) or split(name))
        assert len(read_corpus(tmp_path / str(rows)).rejected) == rows // 2
        counts.append(len(paths))
    assert counts[1] < 5 * counts[0]
