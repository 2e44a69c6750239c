"""The Lightning module: one adversarial step, and the held-out loss."""

from collections.abc import Iterable
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.nn.utils import parametrize

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.train.data.batches import Batch
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.distributed.parallel import average
from voxkiln.train.importing.from_checkpoint import OWN_KEY, own_part
from voxkiln.train.loop.defaults import USUAL_RATE, Settings
from voxkiln.train.loop.record import TrainingRecord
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
# A speaker embedding that trains alone learns faster, since it must move as far as speakers are apart.
LONE_EMBEDDING_RATE_SHARE = 10
# Each overflow halves the scale. Below this one, overflows are the rule and gradients round to zero.
FIRST_LOSS_SCALE, SMALLEST_LOSS_SCALE = 2.0**7, 2.0**-10
# The parameter group of the flow, the decoder and the posterior encoder, by the name that checkpoints store.
ACOUSTIC_GROUP = "sound"


class VitsModule(lightning.LightningModule):
    def __init__(
        self,
        generator: Generator,
        discriminators: Discriminators,
        voice: Voice,
        settings: Settings,
        record: TrainingRecord,
        steps_per_epoch: int,
        rank_number: int = 0,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model_g, self.model_d = generator, discriminators
        add_weight_norm(self)
        self.spectra = Spectra(voice.sample_rate, generator.size.hop_length)
        self.voice, self.settings, self.record = voice, settings, record
        self.steps_per_epoch = steps_per_epoch
        self.protected = bool(record.absent_speakers) and settings.options.protect_speakers
        self.weights = WEIGHTS | {"spectral": settings.spectral_weight}
        # A CPU's generator keeps only the low 32 bits of a seed, so the ranks must be far apart in those.
        self._seed = settings.options.seed * 1_000_000_007 + rank_number * 0x9E3779B9
        # Lightning's own scaler would rescale between the two optimisers, which share one pass here.
        self._scaler = torch.amp.GradScaler(settings.device, FIRST_LOSS_SCALE, enabled=settings.dtype == torch.float16)
        # The last step's losses, still on the device.
        self.latest: dict[str, Tensor] = {}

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
        """A parameter group's learning rate. It depends on the step alone, so resuming needs no scheduler state."""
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

    def seed_the_step(self) -> None:
        """A step's noise follows from its number, so a resumed run draws what an unbroken one would."""
        torch.manual_seed((self._seed + self.record.steps) % 2**64)

    def training_step(self, batch: Batch) -> None:
        """Nothing here reads a value back from the device, so the host can queue the next step meanwhile."""
        record = self.record
        self.seed_the_step()
        for parameter in self._voice_parameters:
            parameter.requires_grad_(not (record.frozen or self.protected))
        # A frozen text encoder learns nothing from dropout, which would only blur the alignment.
        self.model_g.enc_p.train(not (record.frozen or self.protected))
        if self.protected:
            self._speaker_table.requires_grad_(not record.frozen)

        generator_loss, critic_loss, losses = self.losses(batch)
        self.latest = {name: value.detach() for name, value in losses.items()}
        # This is only for callbacks. The supervisor writes to the logger, every so many steps.
        self.log_dict({f"train/{name}": value for name, value in self.latest.items()}, logger=False, batch_size=1)
        self.backpropagate(generator_loss, critic_loss)
        for optimizer in self.trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.rate(group["role"])
            self._scaler.step(optimizer)
            optimizer.zero_grad()
        self._scaler.update()
        if self.protected:
            # Weight decay and momentum move even the rows that had no gradient.
            self._speaker_table.data.index_copy_(0, *self._protected_rows)
        record.frozen_steps += record.frozen
        record.steps += 1
        self._count_steps()

    @property
    def _speaker_table(self) -> Tensor:
        assert self.model_g.emb_g is not None
        return self.model_g.emb_g.weight

    def on_train_start(self) -> None:
        if self.protected:
            ids = torch.tensor(self.record.absent_speakers, device=self.device)
            self._protected_rows = ids, self._speaker_table.detach()[ids]
        self._count_steps()
        self.trainer.fit_loop.epoch_loop._batches_that_stepped = self.record.steps

    def _count_steps(self) -> None:
        """Callbacks go by `global_step`, which Lightning counts only through its own wrappers of the optimisers."""
        self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.total.completed = self.record.steps

    def has_diverged(self) -> bool:
        """Waits for the device. Under fp16 a step that overflows is skipped, and only a long run of them counts."""
        norm = torch.nn.utils.get_total_norm(self.parameters())
        if self._scaler.is_enabled():
            return self._scaler.get_scale() < SMALLEST_LOSS_SCALE or not norm.isfinite()
        return not torch.stack([norm, *self.latest.values()]).isfinite().all()

    def backpropagate(self, generator_loss: Tensor, critic_loss: Tensor) -> None:
        """Both networks learn from the one pass through the discriminators, each by its own loss."""
        trained = [parameter for parameter in self.model_g.parameters() if parameter.requires_grad]
        self._scaler.scale(critic_loss).backward(inputs=list(self.model_d.parameters()), retain_graph=True)
        self._scaler.scale(generator_loss).backward(inputs=trained)
        average([parameter.grad for parameter in self.parameters() if parameter.grad is not None])

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The generator's total, the discriminators' total, and each part unweighted."""
        encoded = self._encode(self.model_g, batch)
        frames, hop = self.settings.options.segment_frames, self.spectra.hop_length
        starts = torch.randint_like(batch.frame_counts, 2**31) % (batch.frame_counts - frames + 1)
        real = _segments(batch.audio, starts * hop, frames * hop)
        # Only the decoder and discriminators use mixed precision. The alignment, splines and losses need float32.
        mixed = torch.autocast(self.settings.device, self.settings.dtype, enabled=self.settings.dtype != torch.float32)
        with mixed, parametrize.cached():
            generated = self.model_g.dec(_segments(encoded.latents, starts, frames), encoded.speaker).float()
            # While the voice is frozen, the discriminators train but send no gradient to the generator.
            features = self.model_d(real), self.model_d(generated.detach() if self.record.frozen else generated)

        losses = self._plain_losses(encoded, real, generated)
        if not self.record.frozen:
            losses |= adversarial_losses(*features)
        critic_loss = discriminator_loss(*features)
        return self._total(losses), critic_loss, losses | {"discriminators": critic_loss}

    @torch.no_grad()
    def held_out_losses(self, generator: Generator, batches: Iterable[Batch]) -> dict[str, float]:
        """The losses on whole clips with fixed noise, without the adversarial terms, whose scale keeps changing."""
        training, rows = generator.training, []
        generator.eval()
        torch.manual_seed(0)
        for loaded in batches:
            batch = Batch(*(tensor.to(self.device) for tensor in loaded))
            encoded = self._encode(generator, batch)
            losses = self._plain_losses(encoded, batch.audio, generator.dec(encoded.latents, encoded.speaker))
            rows.append({"total": self._total(losses), **losses})
        generator.train(training)
        return {name: float(torch.stack([row[name] for row in rows]).mean()) for name in rows[0]}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[OWN_KEY] = own_part(self.model_g.size, self.voice, self.record)
        checkpoint["loss_scaler"] = self._scaler.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if state := checkpoint.get("loss_scaler"):
            self._scaler.load_state_dict(state)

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


def _segments(sequences: Tensor, starts: Tensor, length: int) -> Tensor:
    """[batch, channels, time] to [batch, channels, length], from `starts` [batch]."""
    positions = starts[:, None, None] + torch.arange(length, device=starts.device)
    return sequences.gather(2, positions.expand(-1, sequences.shape[1], -1))
