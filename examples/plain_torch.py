"""A poset head on your own encoder, in a plain torch loop, on generated data."""

import torch
from torch import nn

import poset_sol as ps
from poset_sol.heads import LatticeHead
from poset_sol.metrics import AUPRC


def main(steps: int = 100) -> float:
    torch.manual_seed(0)
    labels = ps.Poset.from_edges([("pet", "cat"), ("pet", "dog"), ("cat", "siamese")])
    x = torch.randn(512, 4)
    y = ps.max_above((x > 0.8).float()[..., None], labels)[..., 0]  # A label implies its ancestors.

    encoder = nn.Sequential(nn.Linear(4, 32), nn.ReLU())
    head = LatticeHead(32, labels)
    optimizer = torch.optim.AdamW([*encoder.parameters(), *head.parameters()], lr=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        head.loss(head(encoder(x[:384])), y[:384]).backward()
        optimizer.step()

    with torch.no_grad():
        probabilities = head.probabilities(head(encoder(x[384:])))  # No child above its parent.
    return float(AUPRC()(probabilities, y[384:]))


if __name__ == "__main__":
    print(f"AU(PRC) on held-out rows: {main():.3f}")
