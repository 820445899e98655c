"""Heads: plain modules from ``[batch, features]`` to one score for each element of a poset."""

from poset_sol.heads.convolutional import ConvolutionalHead, LatticeHead
from poset_sol.heads.flat import FlatHead
from poset_sol.heads.frequency import FrequencyHead
from poset_sol.heads.head import Head
from poset_sol.heads.tail_gnn import TailGNNHead

__all__ = ["ConvolutionalHead", "FlatHead", "FrequencyHead", "Head", "LatticeHead", "TailGNNHead"]
