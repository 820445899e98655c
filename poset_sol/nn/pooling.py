"""Pooling over clusters of nodes, on graphs and posets alike."""

import zlib
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from poset_sol.pooling import Clusters, ops, plain
from poset_sol.transform.program import as_batch

Reduce = Literal["sum", "mean", "max"]


class _Pooling(nn.Module):
    """Row ``i`` of the result reduces the rows ``index[ptr[i] : ptr[i + 1]]`` of the input."""

    ptr: Tensor
    index: Tensor
    other_ptr: Tensor
    other_index: Tensor
    _upwards: bool

    def __init__(self, clusters: Any, reduce: Reduce = "mean") -> None:
        super().__init__()
        if reduce not in get_args(Reduce):
            raise ValueError(f"reduce must be one of {get_args(Reduce)}, got {reduce!r}.")
        self.clusters = clusters if isinstance(clusters, Clusters) else Clusters(clusters)
        self.reduce = reduce
        self.register_buffer("ptr", torch.empty(0), persistent=False)
        self._fill_buffers()

    def _fill_buffers(self) -> None:
        lists = self.clusters.by_cluster(), self.clusters.by_node()
        own, other = lists if self._upwards else lists[::-1]
        names = "ptr", "index", "other_ptr", "other_index"
        for name, array in zip(names, (*own, *other), strict=True):
            tensor = torch.as_tensor(array, device=self.ptr.device)
            self.register_buffer(name, tensor, persistent=False)

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        """``to_empty`` would leave garbage in the indices, and ``type`` would make them floats."""
        before = self.ptr
        super()._apply(fn, recurse)
        if self.ptr is not before:
            self._fill_buffers()
        return self

    def _reduced(self, x: Tensor) -> Tensor:
        signal = as_batch(x, self.other_ptr.shape[0] - 1, x.dtype)
        if self.reduce == "max":
            return _like(x, ops.max_rows(signal, self.ptr, self.index)[0])
        lists = self.ptr, self.index, self.other_ptr, self.other_index
        return _like(x, ops.add_rows(signal, *lists, self.reduce == "mean", False))

    def get_extra_state(self) -> Tensor:
        """Enough to tell other clusters from these, which the layers around were trained for."""
        sizes = self.clusters.num_nodes, self.clusters.num_clusters
        return torch.tensor([*sizes, zlib.crc32(self.clusters.pairs.tobytes())], device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        if state.tolist() != self.get_extra_state().tolist():
            raise ValueError(
                f"The weights were saved with another assignment, of {int(state[0]):,} nodes to"
                f" {int(state[1]):,} clusters, than this layer's {self.clusters!r}."
            )

    def extra_repr(self) -> str:
        return f"{self.clusters!r}, reduce={self.reduce!r}"


class Pool(_Pooling):
    """Give each cluster the sum, mean or maximum of its nodes, or zero if it has none.

    Args:
        clusters: A :class:`~poset_sol.pooling.PosetMap`, other
            :class:`~poset_sol.pooling.Clusters`, or an assignment as they take it.
        reduce: ``"sum"``, ``"mean"`` or ``"max"``. A maximum's gradient goes to one node.

    Shapes:
        ``[..., num_nodes, channels] -> [..., num_clusters, channels]``

    Example:
        >>> Pool([0, 0, 1], "max")(torch.tensor([[1.0], [5.0], [2.0]])).flatten()
        tensor([5., 2.])
    """

    _upwards = True

    def forward(self, x: Tensor) -> Tensor:
        return self._reduced(x)

    def argmax(self, x: Tensor) -> Tensor:
        """The node at which each cluster has its maximum, the first of equals; -1 if empty."""
        signal = as_batch(x.detach(), self.other_ptr.shape[0] - 1, x.dtype)
        winners = ops.max_rows(signal, self.ptr, self.index)[1]
        return winners.view(*x.shape[:-2], *winners.shape[1:]).long() - 1


class Unpool(_Pooling):
    """Give each node the value of its cluster: of several their sum, mean or maximum, of none zero.

    It takes the arguments of :class:`Pool`, and with ``"sum"`` it is that layer's transpose. Given
    ``indices`` from :meth:`Pool.argmax`, it adds each value to that one node, like ``MaxUnpool1d``.

    Shapes:
        ``[..., num_clusters, channels] -> [..., num_nodes, channels]``

    Example:
        >>> Unpool([0, 0, 1])(torch.tensor([[5.0], [2.0]])).flatten()
        tensor([5., 5., 2.])
    """

    _upwards = False

    def forward(self, x: Tensor, indices: Tensor | None = None) -> Tensor:
        if indices is None:
            return self._reduced(x)
        if indices.shape != x.shape:
            raise ValueError(f"Expected indices {list(x.shape)}, got {list(indices.shape)}.")
        signal, nodes = as_batch(x, self.other_ptr.shape[0] - 1, x.dtype), self.ptr.shape[0] - 1
        # Stock torch, unlike the kernel, refuses an index that is out of range.
        return _like(x, plain.place(signal, indices.reshape(signal.shape) + 1, nodes))


def _like(x: Tensor, y: Tensor) -> Tensor:
    """A batch of results with the leading axes of ``x`` and, unless that is whole, its type."""
    y = y if x.dim() == 3 else y.view(*x.shape[:-2], *y.shape[1:])
    return y.to(x.dtype) if x.is_floating_point() else y
