import numpy as np
import pytest

from voxkiln.runtime.audio.measures import cosine, largest_error, log_mel_distance_db, mel_filters, snr_db
from voxkiln.runtime.verification.checks import Check

NOISE = np.random.default_rng(0).standard_normal(8000).astype(np.float32)


def test_known_values():
    assert snr_db(NOISE, NOISE * 1.001) == pytest.approx(60, abs=0.01)
    assert log_mel_distance_db(NOISE, NOISE * 2, 24000) == pytest.approx(6.02, abs=0.01)
    assert cosine(NOISE, -NOISE) == pytest.approx(-1)


@pytest.mark.parametrize("measure", [snr_db, largest_error, cosine])
@pytest.mark.parametrize("pair", [(NOISE, NOISE[:-1]), (NOISE * np.nan, NOISE * np.nan), (NOISE, NOISE * np.inf)])
def test_what_cannot_be_compared_fails_either_kind_of_gate(measure, pair):
    for gate in (Check.at_least, Check.at_most):
        assert gate("probe", "cpu", measure(*pair), 1, "error").status == "failed"


@pytest.mark.real
@pytest.mark.parametrize("rate", [16000, 22050, 24000])
def test_mel_filters_equal_librosas(rate):
    from librosa.filters import mel

    np.testing.assert_allclose(mel_filters(rate, 1024, 80), mel(sr=rate, n_fft=1024, n_mels=80), atol=1e-7)
