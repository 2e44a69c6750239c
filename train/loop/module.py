"""The Lightning module that trains a HiFi-GAN decoder against discriminators, as VITS does."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parametrize

from voxkiln.train.data.batches import Batch
from voxkiln.train.loop.defaults import USUAL_RATE
from voxkiln.train.loop.stepping import ACOUSTIC_GROUP, LONE_EMBEDDING_RATE_SHARE, TrainingModule, segments
from voxkiln.train.vits.discriminators import Discriminators
from voxkiln.train.vits.generator import SPEAKER_WEIGHTS, Encoded, Generator
from voxkiln.train.vits.losses import WEIGHTS, adversarial_losses, discriminator_loss, reconstruction_losses
from voxkiln.train.vits.weights import add_weight_norm, plain_name

# Warm-up: Adam's first steps move every weight by the full rate, which would harm a trained voice.
RAMP_STEPS = 20
# The text encoder and the durations learn from alignments, which are poor until a new posterior has settled.
TEXT_RAMP_STEPS = 1000
# The posterior's shortcut learns slowly, since it is already fitted and each output sums 2,565 inputs.
SHORTCUT_RATE_SHARE = 0.1


class VitsModule(TrainingModule[Generator]):
    health_weights = {name: WEIGHTS[name] for name in ("mel", "kl", "duration")}  # noqa: RUF012

    def __init__(self, generator: Generator, discriminators: Discriminators, *shared: Any) -> None:
        super().__init__(generator, *shared)
        self.model_d = discriminators
        add_weight_norm(self)
        self.weights = WEIGHTS | {"spectral": self.settings.spectral_weight}

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        roles: dict[str, list[Tensor]] = {}
        for name, parameter in self.model_g.named_parameters():
            roles.setdefault(self._role(name), []).append(parameter)
        self._voice_parameters = roles["text"] + roles[ACOUSTIC_GROUP] + roles.get("speakers", [])
        generator = [{"params": parameters, "role": role} for role, parameters in roles.items()]
        discriminators = [{"params": list(self.model_d.parameters()), "role": "discriminators"}]
        return [
            torch.optim.AdamW(groups, betas=(0.8, 0.99), eps=1e-9, fused=True) for groups in (generator, discriminators)
        ]

    def rate(self, role: str) -> float:
        record, rate = self.record, self.settings.learning_rate
        untrained_rate = max(rate, USUAL_RATE) if record.base else rate
        if role in ("text", ACOUSTIC_GROUP):
            ramp_steps = TEXT_RAMP_STEPS if role == "text" and record.fresh else RAMP_STEPS
            ramp = min(1.0, (record.steps - record.frozen_steps + 1) / ramp_steps)
            rate = 0.0 if record.frozen else rate * ramp if record.base else rate
            # In a run from scratch, the speaker table is in the acoustic group.
            rate *= LONE_EMBEDDING_RATE_SHARE if self.protected else 1
        elif role == "speakers":
            rate = 0.0 if record.frozen else untrained_rate * (LONE_EMBEDDING_RATE_SHARE if self.protected else 1)
        elif role == "shortcut":
            rate = untrained_rate * SHORTCUT_RATE_SHARE
        elif role == "fresh" or record.fresh_discriminators:
            rate = untrained_rate
        return rate * self.settings.options.lr_decay ** (record.steps // self.steps_per_epoch)

    def find_gradients(self, batch: Batch) -> dict[str, Tensor]:
        record = self.record
        for parameter in self._voice_parameters:
            parameter.requires_grad_(not (record.frozen or self.protected))
        # A frozen text encoder learns nothing from dropout, which would only blur the alignment.
        self.model_g.enc_p.train(not (record.frozen or self.protected))
        if self.protected:
            self._speaker_table.requires_grad_(not record.frozen)

        generator_loss, critic_loss, losses = self.losses(batch)
        self.backpropagate(generator_loss, critic_loss)
        return losses

    def backpropagate(self, generator_loss: Tensor, critic_loss: Tensor) -> None:
        """Both networks learn from the one pass through the discriminators, each by its own loss."""
        trained = [parameter for parameter in self.model_g.parameters() if parameter.requires_grad]
        self._scaler.scale(critic_loss).backward(inputs=list(self.model_d.parameters()), retain_graph=True)
        self._scaler.scale(generator_loss).backward(inputs=trained)

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The generator's total, the discriminators' total, and each part unweighted."""
        encoded = self._encode(self.model_g, batch)
        frames, hop = self.settings.segment_frames, self.spectra.hop_length
        starts = torch.randint_like(batch.frame_counts, 2**31) % (batch.frame_counts - frames + 1)
        real = segments(batch.audio, starts * hop, frames * hop)
        # Only the decoder and discriminators use mixed precision. The alignment, splines and losses need float32.
        with self.mixed_precision(), parametrize.cached():
            generated = self.model_g.dec(segments(encoded.latents, starts, frames), encoded.speaker).float()
            # While the voice is frozen, the discriminators train but send no gradient to the generator.
            features = self.model_d(real), self.model_d(generated.detach() if self.record.frozen else generated)

        losses = self._plain_losses(encoded, real, generated)
        if not self.record.frozen:
            losses |= adversarial_losses(*features)
        critic_loss = discriminator_loss(*features)
        return self._total(losses), critic_loss, losses | {"discriminators": critic_loss}

    def _losses_on_whole_clips(self, generator: Generator, batch: Batch) -> dict[str, Tensor]:
        """The adversarial terms are left out, since their scale keeps changing."""
        encoded = self._encode(generator, batch)
        losses = self._plain_losses(encoded, batch.audio, generator.dec(encoded.latents, encoded.speaker))
        return {"total": self._total(losses), **losses}

    def _role(self, parameter: str) -> str:
        """The parameter group, and so the learning rate, of a parameter of the generator."""
        if ".shortcut." in parameter:
            return "shortcut"
        if self.record.base and SPEAKER_WEIGHTS.search(parameter):
            return "speakers"
        if plain_name(parameter) in self.record.fresh:
            return "fresh"
        return "text" if parameter.startswith(("enc_p.", "dp.")) else ACOUSTIC_GROUP

    def _encode(self, generator: Generator, batch: Batch) -> Encoded:
        spectrogram = self.spectra.linear(batch.audio, batch.frame_counts)
        return generator.encode(batch.ids, batch.id_counts, spectrogram, batch.frame_counts, batch.speakers)

    def _plain_losses(self, encoded: Encoded, real: Tensor, generated: Tensor) -> dict[str, Tensor]:
        return reconstruction_losses(self.spectra, real, generated) | {
            "kl": encoded.kl,
            "duration": encoded.duration_loss,
        }

    def _total(self, losses: dict[str, Tensor]) -> Tensor:
        return torch.stack([self.weights[name] * loss for name, loss in losses.items() if self.weights[name]]).sum()
