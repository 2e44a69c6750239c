"""The excitation and the filters, against SciPy and the pitch tracker of eval."""

import numpy as np
import pytest
import scipy.signal
import torch

from voxkiln.eval.acoustics.pitch import voice_pitch
from voxkiln.train.source_filter.excitation import Excitation
from voxkiln.train.source_filter.filtering import BANDS, PULSE_BANDS, ConvolvedFilters, Filters
from voxkiln.train.source_filter.losses import SoundLosses
from voxkiln.train.source_filter.networks import RECEPTIVE_FIELD, FilterDecoder
from voxkiln.train.vits.architecture import Architecture

RATE, HOP = 22050, 256


def sources(hertz, frames=60, voicing=1.0):
    excitation = Excitation(RATE, HOP).eval()(torch.full((1, 1, frames), hertz), torch.full((1, 1, frames), voicing))
    return [each[0].T.flatten().numpy() for each in excitation.split(HOP, dim=1)]


@pytest.mark.parametrize("hertz", [70.0, 133.0, 410.0])
def test_pulses_have_their_pitch_and_the_same_power_at_any(hertz):
    pulses, _ = sources(hertz)
    assert voice_pitch([pulses], RATE).hertz == pytest.approx(hertz, rel=0.02)
    assert pulses.std() == pytest.approx(0.55, rel=0.05) and not sources(hertz, voicing=0.0)[0].any()


def test_the_phase_holds_through_two_minutes():
    pulses, _ = sources(187.0, frames=10_000)
    peaks = scipy.signal.find_peaks(pulses, height=1)[0]
    assert np.abs(np.diff(peaks) - RATE / 187).max() < 1


def test_a_steady_filter_is_scipys_minimum_phase_filter():
    log_gains = torch.sin(torch.arange(PULSE_BANDS) / 4)
    gains = torch.cat([log_gains, torch.full((BANDS - PULSE_BANDS,), -30.0)])[None, :, None].expand(1, -1, 40)
    excitation, filters = torch.randn(1, 2 * HOP, 20, generator=torch.Generator().manual_seed(0)), Filters(RATE, HOP)
    magnitudes = (filters.for_pulses[0, 0, :, :, 0] @ log_gains).exp().numpy()
    response = scipy.signal.minimum_phase(np.fft.fftshift(np.fft.irfft(magnitudes))[1:], half=False)
    expected = np.convolve(excitation[0, :HOP].T.flatten(), response)[: 20 * HOP]
    inner = slice(3 * HOP, -HOP)
    error = filters(gains, excitation)[0, 0].numpy()[inner] - expected[inner]
    assert error.std() < 0.02 * expected.std()


@pytest.mark.parametrize(("rate", "hop"), [(22050, 256), (16000, 192)])
def test_convolutions_give_what_the_ffts_give(rate, hop):
    gains, excitation = 0.5 * torch.randn(2, BANDS, 18), torch.randn(2, 2 * hop, 9)
    by_fft, by_convolution = (kind(rate, hop).eval()(gains, excitation) for kind in (Filters, ConvolvedFilters))
    torch.testing.assert_close(by_convolution, by_fft, atol=1e-4, rtol=0)


def test_no_frame_reaches_past_the_receptive_field():
    size = Architecture(decoder="source-filter", hidden_channels=8, decoder_channels=16)
    latents = torch.randn(1, size.decoder_inputs, 60, requires_grad=True)
    FilterDecoder(size, RATE)(latents)[0, 0, 30 * HOP : 31 * HOP].sum().backward()
    reached = latents.grad[0].abs().amax(dim=0).nonzero().flatten() - 30
    assert RECEPTIVE_FIELD - 2 <= reached.abs().max() <= RECEPTIVE_FIELD


def test_contrast_tells_a_blurred_sound_from_another_take():
    def take(seed, blurred=False):
        generator = torch.Generator().manual_seed(seed)
        gains = torch.randn(1, BANDS, 200, generator=generator)
        excitation = torch.randn(1, 2 * HOP, 100, generator=generator)
        audio = Filters(RATE, HOP)(0 * gains if blurred else gains, excitation)
        return 0.05 * audio / audio.std()

    other, blurred = (SoundLosses(RATE)(take(0), each) for each in (take(1), take(1, blurred=True)))
    # The plain distance prefers the blur, which is why it is not enough.
    assert blurred["mel"] < other["mel"] and other["contrast"] < blurred["contrast"] / 2
