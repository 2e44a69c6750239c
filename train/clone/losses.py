"""How far a crop of the decoder's speech is from the same crop of a recording.

The room's noise is added to the decoder's spectrum before the two are compared, so the voice gains nothing by
learning that noise. Separate terms constrain what a recording cannot show: its pauses, and sound above its bandwidth.
"""

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.eval.scorers.speaker import SpeakerEncoder
from voxkiln.runtime.engines.kokoro.package import SAMPLE_RATE
from voxkiln.train.clone.room import Room
from voxkiln.train.clone.spectra import SIZE, frequencies, mel_bank, power

# The size, the hop and the number of mel bands of each spectrum.
RESOLUTIONS = (1024, 240, 80), (512, 120, 48), (2048, 480, 160)
# The noise is overestimated a little, since whatever part of it is missed would be learnt.
NOISE_MARGIN = 1.5
# The room's noise is generated once, longer than any crop.
ROOM_SOUND_SAMPLES = 4 * SAMPLE_RATE
# A pause may have this share of the room's power.
QUIET_SHARE = 0.01
QUIET_WEIGHT, TREBLE_WEIGHT, TONE_WEIGHT, TEXTURE_WEIGHT, SPEAKER_WEIGHT = 0.1, 0.1, 1.0, 1.0, 4.0
# The size and the hop of plain spectra: one that resolves harmonics, and one that resolves the pulses of the glottis.
TEXTURES = (1024, 240), (96, 24)
# A single bin of noise swings far above its mean, and that must not pass for texture.
TEXTURE_MARGIN = 5
# The upsampling layers whistle at multiples of their rates. Above this, no voice holds a steady tone.
TONES_FROM_HZ = 2500
TREBLE_BANDS = 3
# Resemblyzer's analysis (25 ms windows every 10 ms) at 24 kHz. Its LSTM's state is read from 0.3 s on, every 0.1 s.
SPEAKER_SIZE, SPEAKER_HOP, SPEAKER_FIRST, SPEAKER_EVERY = 600, 240, 30, 10

# The durations, the pitch and the energy of a whole utterance.
Prosody = tuple[Tensor, Tensor, Tensor]


class TimbreLoss:
    def __init__(self, room: Room, device: torch.device) -> None:
        top = room.bandwidth_hz
        banks = [mel_bank(size, bands, 50, top) for size, _, bands in RESOLUTIONS]
        self._floors = [
            (NOISE_MARGIN * bank @ room.noise(size) + 1e-7 * size / SIZE).to(device)
            for bank, (size, _, _) in zip(banks, RESOLUTIONS, strict=True)
        ]
        self._banks = [bank.to(device) for bank in banks]
        bank = mel_bank(SPEAKER_SIZE, 40, 0, 8000) * (frequencies(SPEAKER_SIZE) < top) * (400 / SPEAKER_SIZE) ** 2
        self._speaker_floor = (NOISE_MARGIN * bank @ room.noise(SPEAKER_SIZE)).to(device)
        self._speaker_bank = bank.to(device)
        self._encoder = SpeakerEncoder().layers.requires_grad_(False).to(device)
        self._quiet = float((QUIET_SHARE * room.noise().sum() + 1e-4).log())
        self._textures = [
            (size, hop, TEXTURE_MARGIN * room.noise(size)[frequencies(size) < top].to(device) + 1e-7 * size / SIZE)
            for size, hop in TEXTURES
        ]
        self._treble_bands = treble_bands(top).to(device)
        self._room_sound = room.sound(ROOM_SOUND_SAMPLES).to(device)

    def __call__(self, spoken: Tensor, recorded: Tensor, pauses: Tensor, stock_treble: Tensor) -> Tensor:
        """`pauses` and `stock_treble` have a column for each step."""
        theirs = self._log_mels(recorded, is_recording=True)
        spectral = sum(map(functional.l1_loss, self._log_mels(spoken, is_recording=False), theirs))
        # Add the room's noise first, or the voice would learn to imitate the contrast of the recording's noise.
        noisy = spoken + self._room_sound[: len(spoken)]
        contrast = sum(map(_contrast_gap, self._log_mels(noisy, is_recording=True), theirs))
        embeddings = self._embeddings(spoken, is_recording=False), self._embeddings(recorded, is_recording=True)
        unlike = 1 - (embeddings[0] * embeddings[1]).sum(dim=1).mean()

        spectrum = power(spoken)
        too_loud = (((spectrum.sum(dim=0) + 1e-6).log() - self._quiet).relu() * pauses).mean()
        muffled = ((treble_of(spectrum, self._treble_bands) - stock_treble) * ~pauses).abs().mean()
        guards = QUIET_WEIGHT * too_loud + TREBLE_WEIGHT * muffled + TONE_WEIGHT * steady_tones(spectrum)
        texture = TEXTURE_WEIGHT * self._texture_gap(noisy, recorded)
        return (spectral + contrast) / len(RESOLUTIONS) + texture + SPEAKER_WEIGHT * unlike + guards

    def _texture_gap(self, spoken: Tensor, recorded: Tensor) -> Tensor:
        """The difference in contrast on linear spectra, which show detail that mel bands are too coarse for."""
        gaps = []
        for size, hop, floor in self._textures:
            ours, theirs = (
                (power(audio, size, hop)[: len(floor), 2:-1] + floor).log() / 2 for audio in (spoken, recorded)
            )
            gaps.append(_contrast_gap(ours, theirs))
        return torch.stack(gaps).mean()

    def _log_mels(self, audio: Tensor, *, is_recording: bool) -> list[Tensor]:
        """Log-mel amplitudes at each resolution, without the columns at either end, which overlap the padding."""
        return [
            _in_the_room(bank @ power(audio, size, hop), floor, is_recording).log()[:, 2:-1] / 2
            for bank, floor, (size, hop, _) in zip(self._banks, self._floors, RESOLUTIONS, strict=True)
        ]

    def _embeddings(self, audio: Tensor, *, is_recording: bool) -> Tensor:
        mel = self._speaker_bank @ power(audio, SPEAKER_SIZE, SPEAKER_HOP)
        states = self._encoder["lstm"](_in_the_room(mel, self._speaker_floor, is_recording).T[None])[0][0]
        return functional.normalize(self._encoder["linear"](states[SPEAKER_FIRST::SPEAKER_EVERY]).relu())


def _in_the_room(mel: Tensor, noise: Tensor, is_recording: bool) -> Tensor:
    return torch.maximum(mel, noise) if is_recording else mel + noise


def _contrast_gap(ours: Tensor, theirs: Tensor) -> Tensor:
    """Each band should differ from the next band, and from its next moment, as much as the recording's does.

    A frame-wise distance alone is lowest for an average of all plausible speech, which sounds muffled.
    """

    def contrast(log_mel: Tensor) -> Tensor:
        return (torch.cat([log_mel.diff(dim=axis).abs().mean(dim=1) for axis in (0, 1)]) + 0.01).log()

    return 2 * functional.l1_loss(contrast(ours), contrast(theirs))


def steady_tones(spectrum: Tensor) -> Tensor:
    """How far single bins stand above their neighbours all through the crop."""
    level = (spectrum[round(TONES_FROM_HZ * SIZE / SAMPLE_RATE) :] + 1e-5).log().mean(dim=1)
    around = functional.avg_pool1d(level[None], 11, 1)[0]
    return ((level[5:-5] - around - 0.15).relu().square().mean() + 1e-6).sqrt()


def treble_bands(bandwidth_hz: float) -> Tensor:
    """[bands, bins]: the top of the recordings' bandwidth, and then the bands above it."""
    edges = torch.cat(
        [torch.tensor([0.7 * bandwidth_hz]), torch.linspace(bandwidth_hz, SAMPLE_RATE / 2, TREBLE_BANDS + 1)]
    )
    return ((frequencies() > edges[:-1, None]) & (frequencies() <= edges[1:, None])).float()


def treble_of(spectrum: Tensor, bands: Tensor) -> Tensor:
    """For each step, the log power of each band above the bandwidth, less that of the band below it."""
    levels = (bands @ spectrum + 1e-4).log()
    return levels[1:] - levels[0]


def prosody_loss(predicted: Prosody, recorded: Prosody, timed: slice = slice(1, -3)) -> Tensor:
    """`timed` selects the symbols whose durations count. A clip's ends show only how it was cut, so they do not."""
    durations, their_durations = (side[0][timed].float() for side in (predicted, recorded))
    (_, pitch, energy), (_, their_pitch, their_energy) = predicted, recorded
    loss = (
        0.5 * functional.l1_loss(durations, their_durations) + 5 * (durations.sum() / their_durations.sum()).log().abs()
    )
    loss = loss + 0.2 * functional.smooth_l1_loss(energy, their_energy)
    loss = loss + 0.5 * functional.l1_loss(pitch.clamp(0, 50) / 50, (their_pitch > 0).float())
    if not (voiced := (their_pitch > 0) & (pitch > 50)).any():
        return loss
    ours, theirs, levels = pitch[voiced].log(), their_pitch[voiced].log(), torch.linspace(0.1, 0.9, 9).to(pitch)
    # The quantiles keep the speaker's range, which a distance between frames would narrow.
    return (
        loss
        + 3 * functional.l1_loss(ours, theirs)
        + 10 * functional.l1_loss(ours.quantile(levels), theirs.quantile(levels))
    )
