"""The operators in stock torch, for any device: gather, one product for each edge, scatter."""

from torch import Tensor

from poset_sol.nn.precision import without_autocast


def sparse_map(x: Tensor, weight: Tensor, source: Tensor, target: Tensor, size: int) -> Tensor:
    with without_autocast(x):
        messages = _on_edges(x, source) @ weight
    y = messages.new_zeros(size, *messages.shape[1:]).index_add(0, target, messages)
    return y.transpose(0, 1).contiguous()


def sparse_outer(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    with without_autocast(x):
        return _on_edges(x, source).mT @ _on_edges(y, target)


def _on_edges(x: Tensor, nodes: Tensor) -> Tensor:
    return x.transpose(0, 1).contiguous().index_select(0, nodes)
