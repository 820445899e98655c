"""Random numbers that a resumed run draws just as an uninterrupted one would."""

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer


class SeedEachEpoch(Callback):
    """Seed torch from ``seed``, the epoch and the process: checkpoints hold no random state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        entropy = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
