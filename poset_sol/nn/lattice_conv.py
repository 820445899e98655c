"""Meet and join convolutions."""

import math
import zlib
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.nn.poset_module import PosetModule
from poset_sol.nn.precision import without_autocast
from poset_sol.nn.scaling import check_memory, spectral_scale
from poset_sol.order import Poset
from poset_sol.signals import invertible_program, transform_bank
from poset_sol.transform import Backend, ops
from poset_sol.transform.dispatch import check_backend
from poset_sol.transform.program import as_batch

Domain = Literal["spectral", "lattice"]
Weights = Literal["full", "depthwise", "low_rank", "by_rank"]


class MeetConv(PosetModule):
    r"""Convolution whose shifts are meets: :math:`y(p) = \sum_q h(q)\, x(p \wedge q)`.

    It is computed as :math:`Z (H \odot M x)` with the frequency response :math:`H = Z^T h`, which
    defines it on any poset. A new layer applies one channel map, ``base``, to every element, and
    ``weight`` is the departure from that, times ``scale`` to undo the order's amplification.

    Args:
        poset: The fixed domain, shared by every sample of a batch.
        in_channels: Channels of the input.
        out_channels: Channels of the output.
        domain: Whether ``weight`` holds the response :math:`H` or the filter :math:`h`. With
            ``hops`` or ``mask`` it is always the filter.
        hops: Keep the filter on the irreducibles (1) and their repeated pairwise meets.
        mask: ``[num_nodes]`` booleans; keep the filter where they are true.
        bias: Whether to add a learned value to each output channel.
        weights: ``"full"`` has a matrix for each element. ``"depthwise"`` filters each channel by
            itself. ``"low_rank"`` filters ``components`` learned mixtures of the channels.
            ``"by_rank"`` has a matrix for each rank, with ranks merged into at most ``bands``.
        components: See ``weights``.
        bands: See ``weights``.
        backend: ``"auto"``, or ``"numba"``, ``"triton"``, ``"torch"`` or ``"dense"``.

    Shapes:
        ``[..., poset.num_nodes, in_channels] -> [..., poset.num_nodes, out_channels]``

    Example:
        >>> from poset_sol import powerset
        >>> MeetConv(powerset(3), 2, 4)(torch.ones(5, 8, 2)).shape
        torch.Size([5, 8, 4])
    """

    support: Tensor | None
    band: Tensor | None

    def __init__(
        self,
        poset: Poset,
        in_channels: int,
        out_channels: int,
        domain: Domain = "spectral",
        hops: int | None = None,
        mask: Any = None,
        bias: bool = True,
        *,
        weights: Weights = "full",
        components: int = 4,
        bands: int = 32,
        backend: Backend = "auto",
    ) -> None:
        super().__init__()
        check_backend(backend)
        for name, value, kind in ("domain", domain, Domain), ("weights", weights, Weights):
            if value not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, got {value!r}.")
        if min(in_channels, out_channels, components, bands) < 1:
            raise ValueError("Channels, components and bands must be at least 1.")
        if weights == "depthwise" and in_channels != out_channels:
            raise ValueError(
                f"A depthwise layer keeps its channels, got {in_channels} -> {out_channels}."
            )
        self.poset, self.in_channels, self.out_channels = poset, in_channels, out_channels
        self.hops, self.weights, self.backend = hops, weights, backend
        self.domain = domain if hops is None and mask is None else "lattice"
        matrix = (in_channels, out_channels)
        shape = {"depthwise": (in_channels,), "low_rank": (components,)}.get(weights, matrix)
        written_out = weights != "by_rank" or self.domain == "lattice"
        check_memory(poset, shape if written_out else (1,))

        order = self._order()
        self.program = invertible_program(order)
        kept = _support(order, hops, mask)
        support = None if kept is None else np.flatnonzero(kept)
        count = len(order) if support is None else len(support)
        band = None
        if weights == "by_rank":
            ranks = order.ranks if kept is None else order.ranks[kept]
            levels, level = np.unique(ranks, return_inverse=True)
            band = level * min(bands, len(levels)) // len(levels)
        # The response at the bottom sums all of a filter's weights.
        self.scale = 1 / count if self.domain == "lattice" else spectral_scale(self.program, band)
        self._indices = {"support": support, "band": band}

        self.weight = nn.Parameter(torch.empty(count if band is None else band.max() + 1, *shape))
        has_base = kept is None or not self._identity().numpy()[~kept].any()
        base_shape = shape if weights == "depthwise" else matrix
        self.base = nn.Parameter(torch.empty(base_shape)) if has_base else None
        low_rank = weights == "low_rank"
        self.analysis = nn.Parameter(torch.empty(in_channels, components)) if low_rank else None
        self.synthesis = nn.Parameter(torch.empty(components, out_channels)) if low_rank else None
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Start as a channel map. A support that cannot express one starts as a mean of shifts."""
        self._fill_buffers()
        for tensor in self.analysis, self.synthesis, self.base:
            if tensor is not None:
                _start_map(tensor)
        if self.base is None:
            self.weight.copy_(_start_map(torch.empty_like(self.weight[0])))
        else:
            self.weight.zero_()
        if self.bias is not None:
            self.bias.zero_()

    def forward(self, x: Tensor) -> Tensor:
        own = self.weight.dtype
        signal = as_batch(x, self.program.size, own if own == torch.float64 else x.dtype)
        dtype = signal.dtype
        if x.shape[-1] != self.in_channels:
            raise ValueError(f"Expected {self.in_channels} channels, got {x.shape[-1]}.")
        base = None if self.base is None else self.base.to(dtype)
        bias = None if self.bias is None else self.bias.to(dtype)
        if self.analysis is None or self.synthesis is None:
            y = self._convolve(signal, base, bias)
        else:
            with without_autocast(x):
                inner = self._convolve(signal @ self.analysis.to(dtype), None, None)
                y = nn.functional.linear(inner, self.synthesis.to(dtype).T, bias)
                y = y if base is None else y + signal @ base
        y = y.to(own) if x.dtype == own != dtype else y
        return y if x.dim() == 3 else y.view(*x.shape[:-1], self.out_channels)

    def frequency_response(self) -> Tensor:
        """The response :math:`H` that the layer applies, as ``[num_nodes, in, out]``."""
        return self._written_out("spectral")

    def filter(self) -> Tensor:
        """The filter :math:`h` that the layer applies, as ``[num_nodes, in, out]``."""
        return self._written_out("lattice")

    def _order(self) -> Poset:
        return self.poset

    def _fill_buffers(self) -> None:
        """Also whenever the weights are set, because ``to_empty`` leaves garbage in them."""
        for name, array in self._indices.items():
            tensor = None if array is None else torch.tensor(array, device=self.weight.device)
            self.register_buffer(name, tensor, persistent=False)

    def _convolve(self, x: Tensor, base: Tensor | None, bias: Tensor | None) -> Tensor:
        derived = self.domain == "lattice" or self.band is not None
        if derived and self.program.wide and x.dtype != torch.float64:
            # The order would amplify the rounding of a response that is computed here.
            base, bias = (None if tensor is None else tensor.double() for tensor in (base, bias))
            return self._convolve(x.double(), base, bias).float()
        bank = self.weight.to(x.dtype)
        shared = bank.new_zeros(1, *bank.shape[1:]) if base is None else base[None]
        weight, band = None, None
        if self.domain == "lattice":
            weight = self._transform(self._on_elements(bank), inverse=False)
        elif self.band is None:
            weight = bank
        else:
            shared, band = shared.add(bank, alpha=self.scale), self.band
        program = self.program.steps, self.program.transposed, self.program.wide
        return ops.convolve(x, weight, shared, band, bias, self.scale, *program, self.backend)

    def _on_elements(self, weight: Tensor) -> Tensor:
        if self.band is not None:
            weight = weight.index_select(0, self.band)
        if self.support is None:
            return weight
        return weight.new_zeros(self.program.size, *weight.shape[1:]).index_copy_(
            0, self.support, weight
        )

    def _transform(self, bank: Tensor, inverse: bool) -> Tensor:
        """From filter to response, or back."""
        return transform_bank(bank, self.program, inverse, self.backend)

    def _identity(self) -> Tensor:
        """The filter whose response is one everywhere: on an order with a top, a unit there."""
        ones = torch.ones(1, self.program.size, 1, dtype=torch.float32, device="cpu")
        return self.program.run(ones, inverse=True, transposed=True).flatten()

    def _written_out(self, domain: str) -> Tensor:
        check_memory(self.poset, (self.in_channels, self.out_channels))
        dtype = torch.promote_types(self.weight.dtype, torch.float32)
        bank = self._on_elements(self.weight.to(dtype)) * self.scale
        if domain != self.domain:
            bank = self._transform(bank, inverse=domain == "lattice")
        if self.analysis is not None and self.synthesis is not None:
            with without_autocast(bank):
                bank = self.analysis.to(dtype) * bank[:, None] @ self.synthesis.to(dtype)
        if self.base is not None:
            unit = self._identity().to(bank) if domain == "lattice" else bank.new_ones(1)
            bank = bank + unit.view(-1, *[1] * self.base.dim()) * self.base
        return bank.diag_embed() if self.weights == "depthwise" else bank

    def fixed_settings(self) -> dict[str, Any]:
        kept = self._indices["support"]
        digest = None if kept is None else zlib.crc32(kept.astype("<i8").tobytes())
        return {
            "the operation": "join" if isinstance(self, JoinConv) else "meet",
            "the domain": self.domain,
            "a support of": "all" if kept is None else f"{len(kept)} (checksum {digest:08x})",
        }

    def measured_settings(self) -> dict[str, Any]:
        return {"scale": float(self.scale)}

    def set_extra_state(self, state: Tensor) -> None:
        if state.dim():
            super().set_extra_state(state)
        else:  # Checkpoints of format 1 hold only the scale.
            self.scale = float(state)
        self._fill_buffers()

    def extra_repr(self) -> str:
        options = {"domain": self.domain, "hops": self.hops, "weights": self.weights}
        shown = ", ".join(f"{name}={value!r}" for name, value in options.items() if value)
        return f"{self.poset!r}, {self.in_channels}, {self.out_channels}, {shown}"


class JoinConv(MeetConv):
    r"""Convolution whose shifts are joins: :math:`y(p) = \sum_q h(q)\, x(p \vee q)`.

    It is :class:`MeetConv` on the dual order, with the same numbering and the same arguments.
    """

    def _order(self) -> Poset:
        return self.poset.dual()


def _support(order: Poset, hops: int | None, mask: Any) -> np.ndarray | None:
    kept = None if hops is None else order.hop_support(hops)
    if mask is not None:
        given = np.asarray(mask.cpu() if isinstance(mask, Tensor) else mask)
        if given.shape != (len(order),):
            raise ValueError(f"Expected a mask of shape [{len(order)}], got {list(given.shape)}.")
        if not np.isin(given, (0, 1)).all():
            raise ValueError("A mask must hold only booleans, or zeros and ones.")
        kept = given.astype(bool) if kept is None else kept & given.astype(bool)
        if not kept.any():
            raise ValueError("The mask leaves the filter no elements.")
    return kept


def _start_map(tensor: Tensor) -> Tensor:
    """Fill a channel map so that it keeps the variance of its input."""
    if tensor.dim() == 1:
        return tensor.fill_(1)
    bound = math.sqrt(3 / len(tensor))
    return tensor.uniform_(-bound, bound)
