"""Layers on signals ``[..., num_nodes, channels]``."""

from poset_sol.nn.lattice_conv import JoinConv, MeetConv
from poset_sol.nn.locally_connected import LocallyConnected
from poset_sol.nn.pooling import Pool, Unpool
from poset_sol.nn.poset_module import PosetModule
from poset_sol.nn.spectral_conv import SpectralConv, SpectralPool
from poset_sol.nn.subset_conv import SubsetConv

__all__ = [
    "JoinConv",
    "LocallyConnected",
    "MeetConv",
    "Pool",
    "PosetModule",
    "SpectralConv",
    "SpectralPool",
    "SubsetConv",
    "Unpool",
]
