"""Encoders: plain modules from a batch of inputs to ``[batch, out_features]``.

An encoder takes the inputs' ``in_features`` (the width of a vector, or the size of an alphabet) as
its first argument and has an ``out_features`` attribute. Nothing else is asked of it.
"""

from poset_sol.encoders.dilated_cnn import DilatedCNN
from poset_sol.encoders.graph_network import (
    ChebyshevNetwork,
    FullyConnectedNetwork,
    GraphNetwork,
    LocallyConnectedNetwork,
    SpectralNetwork,
)
from poset_sol.encoders.identity import Identity
from poset_sol.encoders.mlp import MLP
from poset_sol.encoders.noisy_mlp import NoisyMLP
from poset_sol.encoders.signal_maps import DenseFilter, MultiScaleNetwork, SingleFilter
from poset_sol.encoders.timm_encoder import Backbone, TimmEncoder
from poset_sol.encoders.votes import ConsensusNetwork, MeetJoinLayer, MixtureNetwork

__all__ = [
    "MLP",
    "Backbone",
    "ChebyshevNetwork",
    "ConsensusNetwork",
    "DenseFilter",
    "DilatedCNN",
    "FullyConnectedNetwork",
    "GraphNetwork",
    "Identity",
    "LocallyConnectedNetwork",
    "MeetJoinLayer",
    "MixtureNetwork",
    "MultiScaleNetwork",
    "NoisyMLP",
    "SingleFilter",
    "SpectralNetwork",
    "TimmEncoder",
]
