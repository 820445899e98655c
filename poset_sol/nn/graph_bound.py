"""What the layers on a weighted graph share."""

import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.graph import Graph
from poset_sol.nn.poset_module import PosetMismatchError
from poset_sol.order.limits import check_size

MAX_WEIGHTS = 2**31


class GraphBound(nn.Module):
    """A layer on one fixed graph. It refuses signals and saved weights that belong to another.

    Args:
        graph: The graph.
        nodes: The nodes at which the layer has outputs.
        edges: The edges on which it depends.
        weights: Their weights, if it depends on more than their presence.
    """

    def __init__(
        self, graph: Graph, nodes: np.ndarray, edges: Tensor, weights: np.ndarray | None = None
    ) -> None:
        super().__init__()
        self.graph, self.in_nodes, self.out_nodes = graph, graph.num_nodes, len(nodes)
        shares = 0.0
        if weights is not None and len(weights):
            shares = np.cos(np.arange(len(weights))) @ weights / np.linalg.norm(weights)
        self._facts = {
            "number of nodes": self.in_nodes,
            "number of edges": edges.shape[1],
            "edges": zlib.crc32(edges.numpy().tobytes()),
            "output nodes": zlib.crc32(nodes.tobytes()),
            "edge weights": round(1e4 * shares),
        }
        self.register_buffer("fingerprint", torch.tensor(list(self._facts.values())))

    def _check(self, x: Tensor, channels: int | None) -> None:
        if x.dim() < 2 or x.shape[-2] != self.in_nodes or channels not in (None, x.shape[-1]):
            raise ValueError(
                f"Expected the shape [..., {self.in_nodes}, {channels or 'channels'}], "
                f"got {list(x.shape)}."
            )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        saved = state_dict.get(prefix + "fingerprint")
        if saved is not None and not saved.is_meta:
            for (name, own), other in zip(self._facts.items(), saved.tolist(), strict=True):
                if abs(own - other) > (name == "edge weights"):  # They may round differently.
                    counts = f" ({other:,}, not {own:,})" if name.startswith("number") else ""
                    raise PosetMismatchError(
                        f"The saved {type(self).__name__} is for another graph, which differs in "
                        f"its {name}{counts}."
                    )
        super()._load_from_state_dict(state_dict, prefix, *args)


def check_bank(matrices: int, in_channels: int, out_channels: int) -> None:
    """Refuse so many channel matrices if they are empty or too large."""
    if min(in_channels, out_channels) < 1:
        raise ValueError(f"Channels must be at least 1, got {in_channels} -> {out_channels}.")
    count = matrices * in_channels * out_channels
    check_size("The layer", count, "weights", MAX_WEIGHTS, "Use fewer channels.")
