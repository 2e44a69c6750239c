"""Corpora in other projects' layouts. The field names and folder layouts are those of the projects' own documents."""

import gzip
import io
import json

import av
import numpy as np
import pyarrow
import pytest
import soundfile
from pyarrow import parquet

from tests.support.vits import tones
from voxkiln.runtime.audio.files import read_audio, seconds_in
from voxkiln.runtime.errors import InputError
from voxkiln.train.corpus.conventions import prepare_options
from voxkiln.train.corpus.metadata import find_metadata, read_corpus
from voxkiln.train.corpus.options import MetadataOptions, TrainingCorpus
from voxkiln.train.corpus.sentences import read_sentences

RATE = 16_000
ROWS = [("p1", '"Yes," said José.'), ("p2", "No; at 5:30, please."), ("p1", 'It is "warm.')]
SOUNDS = [tones(number, 0.5, RATE) for number in range(3)]


def encoded(audio, format="WAV"):
    soundfile.write(file := io.BytesIO(), audio, RATE, format=format)
    return file.getvalue()


def each(line):
    return "".join(line(number, *row) + "\n" for number, row in enumerate(ROWS))


def clips(name):
    return {name(number, speaker): encoded(SOUNDS[number]) for number, (speaker, _) in enumerate(ROWS)}


def table(rows):
    parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def rows_with(audio):
    return [{"audio": audio(n), "transcription": text, "speaker_id": who} for n, (who, text) in enumerate(ROWS)]


def nemo(number, speaker, text, **more):
    row = {"audio_filepath": f"/gone/{number}.wav", "duration": 0.5, "text": "raw", "normalized_text": text}
    return json.dumps(row | {"speaker": speaker} | more)


WAVS, JOINED = clips(lambda n, _: f"wavs/{n}.wav"), {"long.wav": encoded(np.concatenate(SOUNDS))}
KALDI = {"text": each(lambda n, _, text: f"u{n} {text}"), "utt2spk": each(lambda n, who, _: f"u{n} {who}")}
HELD = rows_with(lambda n: {"bytes": encoded(SOUNDS[n], "FLAC"), "path": "same.flac" if n else None})
LAYOUTS = {
    "Common Voice": {
        "validated.tsv": "client_id\tpath\tsentence_id\tsentence\tsentence_domain\tup_votes\tdown_votes\tage\n"
        + each(lambda n, who, text: f"{who}\tcommon_voice_en_{n}.mp3\tf{n}\t{text}\t\t2\t0\t"),
        "clip_durations.tsv": "clip\tduration[ms]\n" + each(lambda n, *_: f"common_voice_en_{n}.mp3\t{500 + n}"),
        **clips(lambda n, _: f"clips/common_voice_en_{n}.mp3"),
    },
    "metadata.jsonl in splits": {
        "train/metadata.jsonl": each(
            lambda n, who, text: json.dumps({"file_name": f"{n}.wav", "text": text, "speaker": who}, ensure_ascii=False)
        ),
        **clips(lambda n, _: f"train/{n}.wav"),
        "test/0.wav": encoded(SOUNDS[2]),
    },
    "metadata.parquet": {"metadata.parquet": table(rows_with(lambda n: f"wavs/{n}.wav")), **WAVS},
    "Parquet shards that hold files": {
        "data/train-00000-of-00002.parquet": table(HELD[:2]),
        "data/train-00001-of-00002.parquet": table(HELD[2:]),
        "data/test-00000-of-00001.parquet": table(HELD[:1]),
    },
    "Parquet that holds samples": {
        "a.parquet": table(rows_with(lambda n: {"array": SOUNDS[n], "sampling_rate": RATE}))
    },
    "NeMo": {"train_manifest.json": each(nemo), **WAVS},
    "NeMo with offsets": {
        "manifest.json": each(lambda n, *row: nemo(n, *row, audio_filepath="long.wav", offset=n / 2)),
        **JOINED,
    },
    "Kaldi": {"wav.scp": "u0 wavs/0.wav\nu1\tflac -c -d -s wavs/1.wav |\nu2 sox wavs/2.wav -t wav - |\n"}
    | KALDI
    | WAVS,
    "Kaldi with segments": {"wav.scp": "r long.wav\n", "segments": "u2 r 1.0 -1\nu0 r 0 0.5\nu1 r 0.5 1.0\n"}
    | KALDI
    | JOINED,
    "VCTK": {
        **{f"txt/{who}/{who}_00{n}.txt": f"{text}\n" for n, (who, text) in enumerate(ROWS)},
        **clips(lambda n, who: f"wav48_silence_trimmed/{who}/{who}_00{n}_mic1.flac"),
        **clips(lambda n, who: f"wav48_silence_trimmed/{who}/{who}_00{2 - n}_mic2.flac"),
        "speaker-info.txt": "ID AGE\n",
    },
    "LibriTTS": {
        **{f"dev/{who}/7/{who}_7_{n}.normalized.txt": text for n, (who, text) in enumerate(ROWS)},
        **{f"dev/{who}/7/{who}_7_{n}.original.txt": "raw" for n, (who, _) in enumerate(ROWS)},
        **clips(lambda n, who: f"dev/{who}/7/{who}_7_{n}.wav"),
    },
    "lab, of one speaker": {f"wavs/{n}.lab": text for n, (_, text) in enumerate(ROWS)} | WAVS,
    "named lines, of one speaker": {
        "core-sounds-en.txt": "; Prompts: all of them\n\n" + each(lambda n, _, text: f"wavs/{n}: {text}"),
        **WAVS,
    },
}
SAVED = {
    "clean": str.encode,
    "by Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": lambda text: text.replace("\n", " \r\n\r\n").replace("wavs/", "wavs\\").encode("utf-16"),
}


def written(folder, files, save=str.encode):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(save(content) if isinstance(content, str) else content)
    return folder


def reasons(folder, **options):
    return {entry.id: entry.reason for entry in read_corpus(folder, MetadataOptions(**options)).rejected}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_text_gets_its_own_speaker_and_sound(tmp_path, layout, saved):
    corpus = read_corpus(written(tmp_path, LAYOUTS[layout], SAVED[saved]))
    found = {row.text: row for row in corpus.rows}
    assert not corpus.rejected and len({row.line for row in corpus.rows}) == len(found) == 3
    for (speaker, text), sound in zip(ROWS, SOUNDS, strict=True):
        assert found[text].speaker == (None if "one speaker" in layout else speaker)
        assert np.allclose(read_audio(found[text].audio)[0], sound, atol=1e-4)
    assert sorted(read_sentences(tmp_path)) == sorted(found)


def test_durations_are_never_texts(tmp_path):
    folder = written(tmp_path / "en", LAYOUTS["Common Voice"])
    with pytest.raises(InputError, match="names no text"):
        reasons(folder, file="clip_durations.tsv")
    with pytest.raises(InputError, match="en is the corpus"):
        reasons(tmp_path)
    (folder / "validated.tsv").rename(folder / "other.tsv")
    with pytest.raises(InputError, match=r"metadata\.file=other\.tsv"):
        reasons(folder)


def test_a_command_in_wav_scp_is_never_run(tmp_path):
    scp = f"u0 touch {tmp_path / 'ran'} |\nu1 sox wavs/1.wav -t wav - speed 0.9 |\nu2 wav.ark:17\n"
    found = reasons(written(tmp_path, KALDI | WAVS | {"wav.scp": scp}))
    assert "never runs" in found["u0"] and "never runs" in found["u1"] and "archive" in found["u2"]
    assert not (tmp_path / "ran").exists()


def test_a_kaldi_text_that_a_spreadsheet_saved(tmp_path):
    corpus = read_corpus(written(tmp_path, LAYOUTS["Kaldi"] | {"text": '"u0 Yes, ""no""."\r\n,\r\nu1 Go.\r\n'}))
    assert [row.text for row in corpus.rows] == ['Yes, "no".', "Go."] and not corpus.rejected


def test_segments_that_the_recording_lacks(tmp_path):
    found = reasons(written(tmp_path, LAYOUTS["Kaldi with segments"] | {"segments": "u0 r 1 2.5\nu1 r 1 nan\n"}))
    assert "outside long.wav" in found["u0"] and "do not give" in found["u1"] and "no line" in found["u2"]


def test_a_segment_may_span_the_blocks_that_are_decoded(tmp_path):
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, 40 * RATE)
    files = {
        "wav.scp": "r long.wav",
        "text": "a A.\nb B.",
        "segments": "a r 10 35\nb r 16 17",
        "long.wav": encoded(sound),
    }
    for row, (start, end) in zip(read_corpus(written(tmp_path, files)).rows, ((10, 35), (16, 17)), strict=True):
        assert np.allclose(read_audio(row.audio)[0], sound[start * RATE : end * RATE], atol=1e-4)


def test_a_missing_clip_is_never_another_splits_or_speakers(tmp_path):
    (written(tmp_path / "a", LAYOUTS["metadata.jsonl in splits"]) / "train" / "0.wav").unlink()
    assert "no audio" in reasons(tmp_path / "a")["0.wav"]
    files = dict.fromkeys(("ann/1.txt", "ann/2.txt", "bo/1.txt", "bo/2.txt"), "Go.")
    folder = written(tmp_path / "b", files | dict.fromkeys(("ann/1.wav", "ann/2.wav", "bo/2.wav"), WAVS["wavs/0.wav"]))
    assert reasons(folder) == {"bo/1": "it has no recording"}
    assert [row.id for row in read_corpus(folder, MetadataOptions(speakers="ann")).rows] == ["ann/1", "ann/2"]


def test_chapters_with_their_scripts_are_no_corpus(tmp_path):
    long = encoded(np.zeros(31 * RATE), "FLAC")
    assert find_metadata(written(tmp_path, {"1.flac": long, "1.txt": "One.", "2.flac": long, "2.txt": "Two."})) is None


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"metadata.parquet": "version https://git-lfs.example/spec/v1\n"}, "git lfs pull"),
        (
            {"metadata.parquet": table([{"file_name": "0.wav", "words": "A."}])},
            "(?s)metadata.columns=.*file_name, words",
        ),
        ({"metadata.jsonl": "{broken\n"}, "line 1: it is not valid JSON"),
        ({"wav.scp": "a 1.wav\n"}, "no file named text"),
        ({"wav.scp": "a 1.wav\na 2.wav\n", "text": "a A."}, "line 2: a is on an earlier line"),
        ({"core-sounds-en.txt.gz": gzip.compress(b"0: A.")[:-9]}, "cannot be unpacked"),
    ],
)
def test_an_unusable_file_names_its_cure(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_corpus(written(tmp_path, files))


def test_a_build_notices_a_changed_recording_outside_the_folder(tmp_path):
    written(
        tmp_path, WAVS | {f"data/train/{name}": text for name, text in LAYOUTS["Kaldi"].items() if name not in WAVS}
    )
    keys = TrainingCorpus(data=tmp_path / "data" / "train", language="en")
    before = prepare_options(keys, has_base=True)
    written(tmp_path, {"wavs/0.wav": WAVS["wavs/1.wav"]})
    assert prepare_options(keys, has_base=True) != before


def test_a_packed_transcript_file_may_lie_elsewhere(voxkiln, tmp_path):
    listing = tmp_path / "prompts.txt.gz"
    words = (f"data={written(tmp_path / 'sounds', WAVS)}", f"metadata.file={listing}", f"out={tmp_path / 'out'}")
    for lines, accepted in (("0: Go.\n", "1 accepted"), ('0: Go.\n"1: Yes, ""no""."\n', "2 accepted")):
        listing.write_bytes(gzip.compress(lines.encode()))
        assert accepted in voxkiln("build", "voice", *words, "language=en", "until=prepare").err


@pytest.mark.parametrize(
    ("name", "format", "codec", "rate"),
    [
        ("a.g722", "g722", "g722", 16_000),
        ("a.ulaw", "mulaw", "pcm_mulaw", 8000),
        ("a.sln16", "s16le", "pcm_s16le", 16_000),
        ("a.wav", "wav", "g722", 16_000),
        ("a.aac", "adts", "aac", 16_000),
        ("a.wv", "wv", "wavpack", 16_000),
        ("a.unknown", "tta", "tta", 16_000),
    ],
)
def test_audio_that_only_pyav_decodes(tmp_path, name, format, codec, rate):
    with av.open(tmp_path / name, "w", format=format) as file:
        track = file.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(
            np.sin(np.arange(rate, dtype="f") * 880 * np.pi / rate)[None] / 2, "flt", "mono"
        )
        frame.sample_rate = rate
        file.mux([*track.encode(frame), *track.encode(None)])
    (row,) = read_corpus(written(tmp_path, {"metadata.csv": f"{name}|A."})).rows
    audio, found_rate = read_audio(row.audio)
    assert found_rate == rate and seconds_in(row.audio) == pytest.approx(1, abs=0.15)
    assert np.abs(np.fft.rfft(audio[:rate])).argmax() == 440


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(written(tmp_path, WAVS | {"a.wav": "ffconcat version 1.0\nfile wavs/0.wav\n"}))
    with pytest.raises(InputError, match="not readable audio"):
        read_audio(tmp_path / "a.wav")
