"""Random numbers that a resumed run draws just as an uninterrupted one would."""

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from poset_sol.datamodules.batching import epoch_seed


class SeedEachEpoch(Callback):
    """Seed torch from ``seed``, the epoch and the process: checkpoints hold no random state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(epoch_seed(self.seed, trainer.current_epoch, trainer.global_rank))
