"""Parts of a layer that must not run in half precision."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def without_autocast(x: Tensor) -> AbstractContextManager:
    """Turn autocast off on the device of ``x``. The meta device has none to turn off."""
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)
