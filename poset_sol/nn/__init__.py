"""Layers on signals ``[..., num_nodes, channels]``."""

from poset_sol.nn.lattice_conv import JoinConv, MeetConv

__all__ = ["JoinConv", "MeetConv"]
