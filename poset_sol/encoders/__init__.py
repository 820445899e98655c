"""Encoders: plain modules from a batch of inputs to ``[batch, out_features]``.

An encoder takes the inputs' ``in_features`` (the width of a vector, or the size of an alphabet) as
its first argument and has an ``out_features`` attribute. Nothing else is asked of it.
"""

from poset_sol.encoders.dilated_cnn import DilatedCNN
from poset_sol.encoders.identity import Identity
from poset_sol.encoders.mlp import MLP

__all__ = ["MLP", "DilatedCNN", "Identity"]
