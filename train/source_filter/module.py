"""The Lightning module that trains a source-filter voice: one optimiser, and no discriminator."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from voxkiln.train.data.batches import Batch
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.loop.stepping import ACOUSTIC_GROUP, LONE_EMBEDDING_RATE_SHARE, TrainingModule, segments
from voxkiln.train.source_filter.generator import ALIGNED_BANDS, SourceFilterGenerator
from voxkiln.train.source_filter.losses import SoundLosses
from voxkiln.train.source_filter.networks import MIDDLE_HZ, PITCH_UNIT
from voxkiln.train.vits.alignment import log_likelihoods, monotonic_alignment
from voxkiln.train.vits.channels_last import use_channels_last
from voxkiln.train.vits.generator import per_frame
from voxkiln.train.vits.layers import length_mask

WEIGHTS = {"mel": 20.0, "spectral": 300.0, "contrast": 40.0, "pitch": 3.0, "alignment": 3.0, "duration": 3.0}
WARM_UP_STEPS, HALF_LIFE_STEPS, LEAST_RATE_SHARE = 30, 600, 0.03
# A base's text encoder and durations know all its language's words, and the corpus has only some of them.
TEXT_RATE_SHARE = 0.1
# The share of the text's channels that is hidden from the decoder, so that it cannot learn the clips by heart.
FRAME_DROPOUT = 0.1
# The pitch of an unvoiced frame is only interpolated, so it counts for little.
UNVOICED_WEIGHT = 0.1


def aligned_spectra(spectra: Spectra, audio: Tensor, frame_counts: Tensor | None = None) -> Tensor:
    """[batch, ALIGNED_BANDS, frames]. Neighbouring mel bands are averaged, so that pitch hardly shows."""
    mels = spectra.log_mel(spectra.linear(audio, frame_counts))
    return mels.reshape(len(mels), ALIGNED_BANDS, -1, mels.shape[2]).mean(dim=2)


class SourceFilterModule(TrainingModule[SourceFilterGenerator]):
    health_weights = WEIGHTS

    def __init__(self, generator: SourceFilterGenerator, *shared: Any) -> None:
        super().__init__(generator, *shared)
        self.sound_losses = SoundLosses(self.voice.sample_rate)
        if self.settings.device == "cpu":
            use_channels_last(generator)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        roles: dict[str, list[Tensor]] = {}
        for name, parameter in self.model_g.named_parameters():
            # New symbols need the full rate, and a symbol that the corpus lacks gets no gradient at any rate.
            is_text = name.startswith(("enc_p.encoder.", "dp."))
            roles.setdefault("text" if is_text else ACOUSTIC_GROUP, []).append(parameter)
            parameter.requires_grad_(not self.protected or name == "emb_g.weight")
        groups = [{"params": parameters, "role": role} for role, parameters in roles.items()]
        return [torch.optim.AdamW(groups, betas=(0.8, 0.99), fused=True)]

    def rate(self, role: str) -> float:
        steps = self.record.steps - self.record.round_steps
        share = min((steps + 1) / WARM_UP_STEPS, max(0.5 ** (steps / HALF_LIFE_STEPS), LEAST_RATE_SHARE))
        if self.protected:
            share *= LONE_EMBEDDING_RATE_SHARE
        elif role == "text" and self.record.base:
            share *= TEXT_RATE_SHARE
        return self.settings.learning_rate * share

    def find_gradients(self, batch: Batch) -> dict[str, Tensor]:
        with self.mixed_precision():
            losses = self._losses(self.model_g, batch, self.settings.segment_frames)
        self._scaler.scale(_total(losses)).backward()
        return losses

    def _losses_on_whole_clips(self, generator: SourceFilterGenerator, batch: Batch) -> dict[str, Tensor]:
        losses = self._losses(generator, batch, None)
        return {"total": _total(losses), **losses}

    def _losses(self, generator: SourceFilterGenerator, batch: Batch, most_frames: int | None) -> dict[str, Tensor]:
        """The text's side learns from whole clips. The decoder is given a segment of each, at the recorded pitch."""
        assert batch.pitch is not None
        longest, hop, speaker = batch.pitch.shape[2], self.spectra.hop_length, generator.speaker(batch.speakers)
        id_mask, mask = length_mask(batch.id_counts, batch.ids.shape[1]), length_mask(batch.frame_counts, longest)
        hidden = generator.enc_p(batch.ids, id_mask)[0].float()
        symbols = generator.symbols(hidden, speaker)
        with _in_float32(hidden):
            alignment, losses = self._aligned(generator, batch, symbols, mask)
            durations = torch.zeros_like(id_mask).scatter_add(2, alignment[:, None], mask)
            losses["duration"] = self._duration_loss(generator, hidden, id_mask, speaker, durations)

        frames = functional.dropout(per_frame(symbols, alignment), FRAME_DROPOUT, generator.training)
        log_hertz, voiced = batch.pitch.split(1, dim=1)
        pitch = (log_hertz - math.log(MIDDLE_HZ)) / PITCH_UNIT
        predicted, log_odds = generator.pitch(frames, mask)
        misvoiced = functional.binary_cross_entropy_with_logits(log_odds, voiced, reduction="none")
        losses["pitch"] = _mean((predicted - pitch).abs() * (voiced + UNVOICED_WEIGHT) + misvoiced, mask)

        length = min(most_frames or longest, longest)
        starts = torch.randint_like(batch.frame_counts, 2**31) % (batch.frame_counts - length + 1).clamp(min=1)
        frames, pitch, voiced, mask = (segments(each, starts, length) for each in (frames, pitch, voiced, mask))
        generated = generator.dec(generator.latents(frames, pitch, voiced, mask))
        with _in_float32(generated):
            sound: dict[str, Tensor] = self.sound_losses(segments(batch.audio, starts * hop, length * hop), generated)
        return sound | losses

    def _aligned(
        self, generator: SourceFilterGenerator, batch: Batch, symbols: Tensor, mask: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Each frame's symbol, found as Glow-TTS finds it, and the loss that trains the aligner."""
        recorded, means = aligned_spectra(self.spectra, batch.audio, batch.frame_counts), generator.aligner(symbols)
        scores = log_likelihoods(recorded, means, torch.zeros_like(means))
        alignment = monotonic_alignment(scores, batch.frame_counts, batch.id_counts)
        errors = (per_frame(means, alignment) - recorded).square().mean(dim=1, keepdim=True)
        return alignment, {"alignment": _mean(errors, mask)}

    def _duration_loss(
        self, generator: SourceFilterGenerator, hidden: Tensor, mask: Tensor, speaker: Tensor | None, durations: Tensor
    ) -> Tensor:
        """Poisson's deviance, which makes a sentence's length right on average. A loss on logs would shorten it."""
        noise = torch.randn_like(hidden[:, :2]) * self.voice.noise_w
        predicted = generator.dp.log_durations(hidden, mask, speaker, noise) + math.log(self.voice.length_scale)
        # Speaking rounds each duration up, which adds half a frame on average.
        wanted = (durations - 0.5).clamp(min=0.5)
        return _mean(predicted.exp() - wanted + wanted * (wanted.log() - predicted), mask)


def _in_float32(like: Tensor) -> torch.autocast:
    return torch.autocast(like.device.type, enabled=False)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum()


def _total(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack([WEIGHTS[name] * loss for name, loss in losses.items()]).sum()
