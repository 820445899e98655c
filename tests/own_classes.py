"""An encoder and a data module as a user would write them, without annotations."""

import numpy as np
import torch
from scipy import sparse
from torch import nn

from poset_sol import Poset
from poset_sol.datamodules import LabelledSet, PosetDataModule, Schema, Vectors
from tests.miniature import write


class Encoder(nn.Sequential):
    def __init__(self, in_features, width=8):
        super().__init__(nn.Linear(in_features, width), nn.BatchNorm1d(width), nn.ReLU())
        self.out_features = width


class Signs(PosetDataModule):
    """Whether a number is positive, and whether it is large. Few rows, to starve a process."""

    def __init__(self, held_out=2, batch_size=16):
        super().__init__(batch_size)
        self.held_out = held_out

    def load(self):
        random, inputs, sets = np.random.default_rng(0), Vectors(3), {}
        for split, count in {"train": 64, "val": self.held_out, "test": self.held_out}.items():
            x = random.normal(0.5, size=(count, 3))
            target = sparse.csr_array(x[:, :1] > [0, 1])
            sets[split] = LabelledSet([f"{split}{i}" for i in range(count)], x, inputs, target)
        labels = Poset.from_edges([("positive", "large")])
        return Schema(labels, inputs, torch.tensor([0.7, 0.3]), measures="labels"), sets


def miniature_run(folder):
    text = f"""
trainer: {{max_epochs: 2}}
data: {__name__}.Signs
model:
  class_path: MultiLabelTask
  init_args: {{lr: 0.05, encoder: {{class_path: {__name__}.Encoder, init_args: {{width: 5}}}}}}
"""
    config = write(folder / "config.yaml", text)
    np.savez(folder / "new.npz", ids=["low", "high"], embeddings=[[-2.0, 0, 0], [3.0, 0, 0]])
    return ["--config", config], folder / "new.npz"
