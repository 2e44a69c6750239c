"""Full-size VITS runs: about 10 minutes on two cores."""

import shutil

import pytest

from tests.support import build
from tests.support.vits import largest_error_against_original, overfit

pytestmark = pytest.mark.acceptance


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
