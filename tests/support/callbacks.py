"""A callback for training processes, which can import a class but cannot be monkeypatched."""

import lightning
import torch


class ForbidBroadcasts(lightning.Callback):
    """Fails a run whose processes broadcast a tensor between its second step and its fourth."""

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 1:
            self.broadcast, self.calls = torch.distributed.broadcast, []
            torch.distributed.broadcast = lambda *args, **keys: (self.calls.append(args), self.broadcast(*args, **keys))
        elif trainer.global_step == 3:
            torch.distributed.broadcast = self.broadcast
            assert not self.calls
