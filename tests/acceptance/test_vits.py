"""Full-size VITS runs: about 20 minutes on two cores."""

import json
import shutil

import pytest

from tests.support import build
from tests.support.vits import largest_error_against_original, overfit

pytestmark = pytest.mark.acceptance


def test_ten_minutes_of_fine_tuning_keep_the_voice_healthy(shared_data, tmp_path):
    data = f"data={shared_data / 'ljspeech-mini'}"
    words = ("language=en-us", "base=en_US-kristin-medium", "trainer.max_time=00:00:10:00", "eval.whisper=base")
    build("voice", tmp_path, data, *words)
    report = json.loads((tmp_path / "report.json").read_text())
    held_out = {
        entry["when"]: entry["losses"]["total"] for entry in report["bundle"]["details"]["training"]["held_out"]
    }
    assert report["results"][0]["wer"] <= 0.12
    assert held_out["latest"] < held_out["when unfrozen"]
    assert {check["name"]: check["status"] for check in report["checks"]}["frame-rate buzz"] == "passed"


@pytest.mark.parametrize("name", ["en_US-ljspeech-medium", "en_GB-cori-high"])
def test_a_published_voice_comes_back_exactly(name, tmp_path):
    error = largest_error_against_original(build("vits", tmp_path, f"source={name}", "until=export"))
    print(f"{name}: largest sample error {error:.1e}")
    assert error < 1e-4


def test_a_small_model_overfits_a_recording(shared_data, tmp_path):
    corpus = tmp_path / "corpus"
    (corpus / "wavs").mkdir(parents=True)
    shutil.copy(shared_data / "ljspeech-mini" / "wavs" / "LJ001-0002.wav", corpus / "wavs")
    (corpus / "metadata.csv").write_text("LJ001-0002|in being comparatively modern.")
    before, after = overfit(corpus, tmp_path, 400, "model=tiny", "trainer.learning_rate=2e-3")
    print(f"mel loss {before:.2f} -> {after:.2f}")
    assert after <= before / 2
