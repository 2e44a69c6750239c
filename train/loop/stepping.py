"""What the Lightning modules of both recipes share: the optimiser's step, the held-out loss and the checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import lightning
import torch
from torch import Tensor

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.train.data.batches import Batch
from voxkiln.train.data.spectra import Spectra
from voxkiln.train.distributed.parallel import average
from voxkiln.train.importing.from_checkpoint import OWN_KEY, own_part
from voxkiln.train.loop.defaults import Settings
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.vits.generator import BaseGenerator

# A speaker embedding that trains alone learns faster, since it must move as far as speakers are apart.
LONE_EMBEDDING_RATE_SHARE = 10
# Each overflow halves the scale. Below this one, overflows are the rule and gradients round to zero.
FIRST_LOSS_SCALE, SMALLEST_LOSS_SCALE = 2.0**7, 2.0**-10
# The parameter group that holds the decoder, by the name that checkpoints store.
ACOUSTIC_GROUP = "sound"

GeneratorT = TypeVar("GeneratorT", bound=BaseGenerator)


class TrainingModule(lightning.LightningModule, ABC, Generic[GeneratorT]):
    # The fixed weight of each loss in the sum that says whether a run is healthy.
    health_weights: dict[str, float]

    def __init__(
        self,
        generator: GeneratorT,
        voice: Voice,
        settings: Settings,
        record: TrainingRecord,
        steps_per_epoch: int,
        rank_number: int = 0,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model_g = generator
        self.spectra = Spectra(voice.sample_rate, generator.size.hop_length)
        self.voice, self.settings, self.record = voice, settings, record
        self.steps_per_epoch = steps_per_epoch
        self.protected = bool(record.absent_speakers) and settings.options.protect_speakers
        # A CPU's generator keeps only the low 32 bits of a seed, so the ranks must be far apart in those.
        self._seed = settings.options.seed * 1_000_000_007 + rank_number * 0x9E3779B9
        # Lightning's own scaler would rescale between the two optimisers, which share one pass here.
        self._scaler = torch.amp.GradScaler(settings.device, FIRST_LOSS_SCALE, enabled=settings.dtype == torch.float16)
        # The last step's losses, still on the device.
        self.latest: dict[str, Tensor] = {}

    @abstractmethod
    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        """The generator's comes first. Each parameter group names its `role`."""

    @abstractmethod
    def rate(self, role: str) -> float:
        """A parameter group's learning rate. It depends on the step alone, so resuming needs no scheduler state."""

    @abstractmethod
    def find_gradients(self, batch: Batch) -> dict[str, Tensor]:
        """Gives each loss, unweighted. The gradients are those of this process's batch alone."""

    @abstractmethod
    def _losses_on_whole_clips(self, generator: GeneratorT, batch: Batch) -> dict[str, Tensor]:
        """The first is the `total`."""

    def mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.settings.device, self.settings.dtype, enabled=self.settings.dtype != torch.float32)

    def seed_the_step(self) -> None:
        """A step's noise follows from its number, so a resumed run draws what an unbroken one would."""
        torch.manual_seed((self._seed + self.record.steps) % 2**64)

    def training_step(self, batch: Batch) -> None:
        """Nothing here reads a value back from the device, so the host can queue the next step meanwhile."""
        record = self.record
        self.seed_the_step()
        self.latest = {name: value.detach() for name, value in self.find_gradients(batch).items()}
        average([parameter.grad for parameter in self.parameters() if parameter.grad is not None])
        # This is only for callbacks. The supervisor writes to the logger, every so many steps.
        self.log_dict({f"train/{name}": value for name, value in self.latest.items()}, logger=False, batch_size=1)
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

    @torch.no_grad()
    def held_out_losses(self, generator: GeneratorT, batches: Iterable[Batch]) -> dict[str, float]:
        """The losses on whole clips, with fixed noise."""
        training = generator.training
        generator.eval()
        torch.manual_seed(0)
        rows = [self._losses_on_whole_clips(generator, batch.mapped(lambda x: x.to(self.device))) for batch in batches]
        generator.train(training)
        return {name: float(torch.stack([row[name] for row in rows]).mean()) for name in rows[0]}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[OWN_KEY] = own_part(self.model_g.size, self.voice, self.record)
        checkpoint["loss_scaler"] = self._scaler.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if state := checkpoint.get("loss_scaler"):
            self._scaler.load_state_dict(state)


def segments(sequences: Tensor, starts: Tensor, length: int) -> Tensor:
    """[batch, channels, time] to [batch, channels, length], from `starts` [batch]."""
    positions = starts[:, None, None] + torch.arange(length, device=starts.device)
    return sequences.gather(2, positions.expand(-1, sequences.shape[1], -1))
