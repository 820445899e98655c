"""A poset head in your own LightningModule, on generated data.

It is the same with ``import pytorch_lightning as pl``.
"""

import lightning.pytorch as pl
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

import poset_sol as ps
from poset_sol.heads import LatticeHead
from poset_sol.metrics import AUPRC


class Model(pl.LightningModule):
    def __init__(self, labels: ps.Poset) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(4, 32), nn.ReLU())
        self.head, self.auprc = LatticeHead(32, labels), AUPRC()

    def training_step(self, batch: list[Tensor]) -> Tensor:
        x, y = batch
        return self.head.loss(self.head(self.encoder(x)), y)

    def validation_step(self, batch: list[Tensor]) -> None:
        x, y = batch
        self.auprc.update(self.head.probabilities(self.head(self.encoder(x))), y)
        self.log("auprc", self.auprc)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=0.01)


def main(epochs: int = 10) -> float:
    torch.manual_seed(0)
    labels = ps.Poset.from_edges([("pet", "cat"), ("pet", "dog"), ("cat", "siamese")])
    x = torch.randn(512, 4)
    y = ps.max_above((x > 0.8).float()[..., None], labels)[..., 0]  # A label implies its ancestors.
    train = DataLoader(TensorDataset(x[:384], y[:384]), batch_size=64, shuffle=True)
    val = DataLoader(TensorDataset(x[384:], y[384:]), batch_size=64)

    trainer = pl.Trainer(max_epochs=epochs, devices=1, logger=False, enable_checkpointing=False)
    trainer.fit(Model(labels), train, val)
    return float(trainer.callback_metrics["auprc"])


if __name__ == "__main__":
    print(f"AU(PRC) on held-out rows: {main():.3f}")
