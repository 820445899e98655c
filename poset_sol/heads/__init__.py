"""Heads: plain modules from ``[batch, features]`` to one score for each element of a poset."""

from poset_sol.heads.asymmetric import AsymmetricHead, AsymmetricLoss
from poset_sol.heads.convolutional import ConvolutionalHead, LatticeHead, ResidualLatticeHead
from poset_sol.heads.flat import FlatHead
from poset_sol.heads.frequency import FrequencyHead
from poset_sol.heads.graph_filters import LocallyConnectedHead, SpectralHead
from poset_sol.heads.head import Head
from poset_sol.heads.label_set import LabelSetHead
from poset_sol.heads.powerset import PowersetHead
from poset_sol.heads.set_head import SetHead
from poset_sol.heads.single_label import SingleLabelHead, SoftmaxHead
from poset_sol.heads.tail_gnn import TailGNNHead

__all__ = [
    "AsymmetricHead",
    "AsymmetricLoss",
    "ConvolutionalHead",
    "FlatHead",
    "FrequencyHead",
    "Head",
    "LabelSetHead",
    "LatticeHead",
    "LocallyConnectedHead",
    "PowersetHead",
    "ResidualLatticeHead",
    "SetHead",
    "SingleLabelHead",
    "SoftmaxHead",
    "SpectralHead",
    "TailGNNHead",
]
