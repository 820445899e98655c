"""AdamW and its schedules."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from pytorch_lightning import LightningModule

Schedule = Literal["constant", "cosine"]
_WARM_UP = 0.05  # Share of all steps.


def adamw(module: LightningModule, lr: float, weight_decay: float, schedule: Schedule) -> Any:
    """What ``configure_optimizers`` returns. Biases and norms do not decay.

    A submodule with an ``lr_scale`` attribute, such as a pretrained encoder, learns at that
    multiple of ``lr``.
    """
    scales = {parameter: 1.0 for parameter in module.parameters() if parameter.requires_grad}
    for part in module.modules():  # Outer ones come first, so the innermost has the last word.
        if (scale := getattr(part, "lr_scale", None)) is not None:
            scales |= {parameter: scale for parameter in part.parameters() if parameter in scales}
    groups: list[dict[str, Any]] = []
    for scale in sorted(set(scales.values()) or {1.0}):
        parameters = [parameter for parameter in scales if scales[parameter] == scale]
        groups += [
            {"params": [p for p in parameters if p.ndim > 1], "lr": lr * scale},
            {"params": [p for p in parameters if p.ndim <= 1], "lr": lr * scale, "weight_decay": 0},
        ]
    trainer = module.trainer
    # In mixed precision, Lightning refuses to clip the gradients of a fused optimizer.
    clipped = "mixed" in trainer.precision and bool(trainer.gradient_clip_val)
    fused = not clipped and module.device.type in ("cpu", "cuda")
    optimizer = torch.optim.AdamW(groups, lr, weight_decay=weight_decay, fused=fused)
    if schedule == "constant":
        return optimizer
    steps = trainer.estimated_stepping_batches
    if not 0 <= steps < math.inf:
        raise ValueError("the cosine schedule needs --trainer.max_epochs or max_steps")
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, _cosine(max(int(steps), 1)))
    return [optimizer], [{"scheduler": scheduler, "interval": "step"}]


def _cosine(steps: int) -> Callable[[int], float]:
    warm_up = math.ceil(_WARM_UP * steps)

    def factor(step: int) -> float:
        return min((step + 1) / warm_up, (1 + math.cos(math.pi * min(step / steps, 1))) / 2)

    return factor
