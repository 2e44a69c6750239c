"""Give the new parts of a source-filter voice a start, from its base's speech and the corpus's averages."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.runtime.console import progress
from voxkiln.train.data.batches import Batch, Clips
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.source_filter.filtering import NOISE_BANDS
from voxkiln.train.source_filter.generator import SourceFilterGenerator
from voxkiln.train.source_filter.module import aligned_spectra
from voxkiln.train.source_filter.networks import MIDDLE_HZ, PITCH_UNIT
from voxkiln.train.vits.generator import BaseGenerator, per_frame

# About a minute of speech.
FITTED_FRAMES = 5000
RIDGE_PENALTY = 30.0
# The noise starts this far under the pulses at the lowest frequency, and this far over them at the highest, as logs.
NOISE_TILT = (-2.0, 0.5)
LAST_LAYER_SCALE = 0.3


@torch.no_grad()
def start_decoder(generator: SourceFilterGenerator, clips: Clips, spectra: Spectra) -> None:
    """The voice begins as the corpus's mean spectrum, at its mean pitch."""
    batches, decoder = list(_sample_of(clips, spectra)), generator.dec
    magnitudes = torch.cat([spectra.linear(batch.audio)[0] for batch in batches], dim=1)
    gains = decoder.filters.gains_of((magnitudes / spectra.window.norm()).log().mean(dim=1))
    gains[-NOISE_BANDS:] += torch.linspace(*NOISE_TILT, NOISE_BANDS)
    log_hertz = torch.cat([batch.pitch[0, 0] for batch in batches if batch.pitch is not None]).mean()
    assert decoder.gains.bias is not None and generator.pitch.proj.bias is not None
    decoder.gains.bias.copy_(gains)
    decoder.gains.weight *= LAST_LAYER_SCALE
    generator.pitch.proj.bias[0] = (log_hertz - math.log(MIDDLE_HZ)) / PITCH_UNIT


@torch.no_grad()
def start_aligner(
    generator: SourceFilterGenerator,
    base: BaseGenerator | None,
    clips: Clips,
    spectra: Spectra,
    scales: Sequence[float],
) -> None:
    """Ridge regression from the base's symbols to the spectra of its own speech, whose alignment is known.

    Those spectra are first moved to the mean and the spread of the recordings'. With no base, only the mean is set.
    """
    batches, aligner = list(_sample_of(clips, spectra)), generator.aligner
    recorded = torch.cat([aligned_spectra(spectra, batch.audio)[0] for batch in batches], dim=1)
    assert aligner.bias is not None
    aligner.weight.zero_()
    aligner.bias.copy_(recorded.mean(dim=1))
    if base is None:
        return
    inputs, outputs = [], []
    for batch in progress(batches, "sentences spoken to fit the aligner", len(batches)):
        spoken = base.speak(batch.ids, batch.id_counts, torch.tensor(scales), batch.speakers, most_frames=FITTED_FRAMES)
        frames = spoken.alignment.shape[1]
        audio = functional.pad(spoken.audio, (0, len(spectra.window)))
        inputs.append(per_frame(generator.symbols(spoken.hidden, spoken.speaker), spoken.alignment)[0])
        outputs.append(aligned_spectra(spectra, audio)[0, :, :frames])
    x, y = torch.cat(inputs, dim=1), torch.cat(outputs, dim=1)
    y = _centred(y) * (recorded.std(dim=1) / y.std(dim=1).clamp(min=0.1))[:, None]
    gram = _centred(x) @ _centred(x).T + RIDGE_PENALTY * torch.eye(len(x))
    weights = torch.linalg.solve(gram, _centred(x) @ y.T).T
    aligner.weight.copy_(weights[:, :, None])
    aligner.bias -= weights @ x.mean(dim=1)


def _sample_of(clips: Clips, spectra: Spectra) -> Iterator[Batch]:
    """Clips from all over the corpus, one to a batch."""
    frames = 0
    for number in torch.randperm(len(clips), generator=torch.Generator().manual_seed(0)).tolist():
        yield clips[[number]]
        if (frames := frames + clips.clips[number].samples // spectra.hop_length) >= FITTED_FRAMES:
            return


def _centred(x: Tensor) -> Tensor:
    return x - x.mean(dim=1, keepdim=True)
