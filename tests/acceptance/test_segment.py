"""ljspeech-mini as one MP3, segmented every way, and voices made from the result. About 25 minutes on two cores."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter

import pytest

from tests.support import build
from tests.support.segment import RATE, account_in, join, judge, ljspeech
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.pipeline.cli import main
from voxkiln.runtime import Speech
from voxkiln.train.segmenting.comparing import Comparison, unsure_words
from voxkiln.train.segmenting.script import Script

pytestmark = pytest.mark.acceptance
MISSING = range(12, 16)
MEASURED = """
from voxkiln.pipeline.cli import main
main()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
ADAPT = ("language=en-us", "base=en_US-kristin-medium", "mode=adapt", "fast=false", "sherpa_words=0")


def segmented(folder, text, *keys):
    (folder / "text").write_text(text or "")
    words = [folder / "talk.mp3", "language=en-us", f"out={folder / 'out'}", *keys]
    assert main(["segment", *map(str, words), *([f"text={folder / 'text'}"] if text else [])]) == 0
    return account_in(folder / "out")


@pytest.mark.parametrize("whisper", ["auto", "null"])
@pytest.mark.parametrize("missing", ["nothing", "text", "audio"])
@pytest.mark.parametrize("kind", ["script", "subtitles", "late subtitles"])
def test_from_a_text(shared_data, tmp_path, kind, missing, whisper):
    parts = ljspeech(shared_data)
    talk = whole = join(parts, tmp_path / "talk.mp3")
    if missing == "audio":
        talk = join(parts[: MISSING.start] + parts[MISSING.stop :], tmp_path / "talk.mp3")
    unwritten = MISSING if missing == "text" else ()
    text = whole.script(unwritten) if kind == "script" else whole.subtitles(1.5 * ("late" in kind), unwritten)
    kept = judge(segmented(tmp_path, text, f"whisper={whisper}"), talk, unwritten)
    print(f"{kind}, missing from {missing}, whisper={whisper}: {kept:.1%} kept")
    assert kept >= (0.95 if whisper == "auto" else 0.9)


def test_from_nothing(shared_data, tmp_path):
    talk = join(ljspeech(shared_data), tmp_path / "talk.mp3")
    heard = " ".join(clip["text"] for clip in segmented(tmp_path, None)["clips"])
    print(f"WER {(rate := pooled_rate([word_errors(' '.join(talk.texts), heard, 'en')])):.1%}")
    assert rate < 0.08


@pytest.mark.parametrize("whisper", ["null", "auto"])
def test_an_hour(shared_data, tmp_path, whisper):
    """The clips repeat, under noise that does not, so nothing is cached."""
    figures, parts = [], ljspeech(shared_data) * 15
    for count in (len(parts) // 10, len(parts)):
        (folder := tmp_path / str(count)).mkdir()
        talk = join(parts[:count], folder / "talk.mp3", seed=count)
        (folder / "text").write_text(talk.script())
        words = [
            folder / "talk.mp3",
            f"text={folder / 'text'}",
            "language=en-us",
            f"whisper={whisper}",
            f"out={folder / 'out'}",
        ]
        began = time.monotonic()
        peak = subprocess.run(
            [sys.executable, "-c", MEASURED, "segment", *words], check=True, stdout=subprocess.PIPE
        ).stdout
        figures.append((time.monotonic() - began, int(peak.split()[-1]) / 1e3))
        print(f"{talk.spans[-1][1] / 60:.0f} min: {figures[-1][0]:.0f} s, {figures[-1][1]:.0f} MB")
        assert judge(account_in(folder / "out"), talk) >= 0.9
    (short, small), (long, large) = figures
    assert long < min(11 * short, 1200) and large < 1.25 * small


def test_a_voice_from_the_segments_equals_one_from_the_clips(shared_data, tmp_path):
    segmented(tmp_path, join(ljspeech(shared_data), tmp_path / "talk.mp3").script())
    corpora = {"segments": tmp_path / "out", "clips": shared_data / "ljspeech-mini"}
    bundles = [
        build("voice", tmp_path / name, f"data={data}", *ADAPT, "until=export") for name, data in corpora.items()
    ]
    keys = ("language=en-us", "whisper=base", "dnsmos=false", "gate=false", f"out={tmp_path / 'scores'}")
    assert main(["eval", *map(str, (*bundles, corpora["clips"])), *keys]) == 0
    ours, theirs, _ = json.loads((tmp_path / "scores" / "report.json").read_text())["results"]
    print({key: (ours[key], theirs[key]) for key in ("wer", "speaker_similarity")})
    assert abs(ours["wer"] - theirs["wer"]) <= 0.02
    assert abs(ours["speaker_similarity"] - theirs["speaker_similarity"]) <= 0.02


def test_a_voice_from_kokoro(kokoro_build, tmp_path):
    teacher = os.environ.get("VOXKILN_TEST_KOKORO") or kokoro_build("npm_voices=true", "format=onnx", "languages=en-us")
    build("voice", tmp_path, f"teacher={teacher}", *ADAPT, "eval.whisper=base", "eval.dnsmos=false")
    report = json.loads((tmp_path / "report.json").read_text())
    print([(result["name"], result["wer"], result["speaker_similarity"]) for result in report["results"]])
    assert report["verdict"].startswith("verified") and report["results"][0]["intelligible"]


def test_a_wrong_word_in_the_script_is_doubted(shared_data):
    """In each clip's text, one seeded word is changed, added or removed. Whisper base hears the clips once."""
    whisper, comparison = Whisper("base"), Comparison(Script(), "en-us", "en-us")
    generator, counts = random.Random(1), Counter()
    vocabulary = [word for text, _ in ljspeech(shared_data) for word in text.split()]
    for text, audio in ljspeech(shared_data):
        heard, chances = whisper.transcribe_with_chances(Speech(audio, RATE), "en")
        unsure, misheard = unsure_words(chances), word_errors(text, heard, "en").edits > 0
        counts[f"machine transcript: misheard {misheard}, doubted {bool(unsure)}"] += 1
        if comparison.doubt(text, heard, unsure):
            counts["right, and doubted"] += 1
            continue
        for kind in ("changed", "added", "removed") * 3:
            words = text.split()
            at = generator.randrange(len(words))
            other = generator.choice([word for word in vocabulary if word.lower() != words[at].lower()])
            words[at : at + 1] = {"changed": [other], "added": [other, words[at]], "removed": []}[kind]
            counts[kind] += bool(comparison.doubt(" ".join(words), heard, unsure))
            counts["planted"] += 1
    print(dict(counts))
    assert counts["right, and doubted"] <= 3
    assert counts["changed"] + counts["added"] + counts["removed"] >= 0.8 * counts["planted"]
    assert counts["machine transcript: misheard True, doubted True"] > 0
