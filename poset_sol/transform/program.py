"""A poset compiled into in-place steps, which serve all four of its transforms."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from poset_sol.order.families import Powerset, Product
from poset_sol.order.limits import MAX_STEPS, check_size
from poset_sol.order.poset import Dual, Poset
from poset_sol.transform import ops

FLOAT32_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Program:
    """Steps ``x[target] += coefficient * x[source]`` that turn ``x`` into ``Zx``.

    Reversed and negated they give ``M``. Reversed with their ends swapped they give a transpose,
    and the transpose of ``Z`` is the zeta transform of the dual order.

    Attributes:
        size: The number of elements.
        steps: ``[m, 3]`` targets, sources and coefficients, always int32 and on the CPU; ``None``
            for the butterfly of a full powerset, which needs no indices.
        transposed: Whether the steps are those of the dual order.
        error: The relative error of a convolution in float32, measured on probe signals.
    """

    size: int
    steps: Tensor | None
    transposed: bool = False
    error: float = 0.0

    def run(
        self, x: Tensor, inverse: bool = False, transposed: bool = False, backend: str = "auto"
    ) -> Tensor:
        """Apply ``Z`` or its inverse, or their transposes, along the last axis but one."""
        flat, transposed = as_batch(x, self.size, x.dtype), transposed != self.transposed
        y = ops.transform(flat, self.steps, inverse, transposed, self.wide, backend)
        return y if x.dim() == 3 else y.view(x.shape)

    @property
    def wide(self) -> bool:
        """Whether float32 is too coarse, so that the steps always run in float64."""
        return self.error > FLOAT32_TOLERANCE

    def zeta_steps(self) -> np.ndarray:
        """The steps of this order's own ``Z``, written out."""
        if self.steps is None:
            nodes, bits = np.arange(self.size), 1 << np.arange(self.size.bit_length() - 1)
            bit, source = np.nonzero(~nodes & bits[:, None])
            steps = np.column_stack([source | bits[bit], source, np.ones_like(source)])
        else:
            steps = self.steps.numpy()
        return steps[::-1, [1, 0, 2]] if self.transposed else steps

    def dual(self) -> Program:
        return replace(self, transposed=not self.transposed)

    def __len__(self) -> int:
        if self.steps is None:
            return (self.size.bit_length() - 1) * self.size // 2
        return len(self.steps)

    def __deepcopy__(self, memo: dict[int, object]) -> Program:
        return self


def as_batch(x: Tensor, size: int, dtype: torch.dtype) -> Tensor:
    """A signal as the operators take it: three axes, in float64 if ``dtype`` is, or float32."""
    if x.dim() < 2 or x.shape[-2] != size:
        raise ValueError(f"Expected the shape [..., {size}, channels], got {list(x.shape)}.")
    if x.is_complex():
        raise ValueError(f"Expected a real signal, got {x.dtype}.")
    x = x.double() if dtype == torch.float64 else x.float()
    return x if x.dim() == 3 else x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def program_of(poset: Poset) -> Program:
    """The poset's program, compiled once and shared with its dual and all layers on either."""
    return poset.derived(_compile)


def covers_of(poset: Poset) -> Tensor:
    """The covers as steps from the bottom up. They suit a maximum, which may count twice."""
    return poset.derived(_cover_steps)


def _cover_steps(poset: Poset) -> Tensor:
    lower, upper = poset.covers[:, np.argsort(poset.hasse.position[poset.covers[1]], kind="stable")]
    return _constant(np.column_stack([upper, lower, np.ones_like(lower)]))


def _compile(poset: Poset) -> Program:
    if isinstance(poset, Dual):
        return program_of(poset.base).dual()
    if isinstance(poset, Powerset):
        program = Program(poset.num_nodes, None)
    elif isinstance(poset, Product):
        parts = [np.zeros((0, 3), np.int32)]
        for axis, factor in enumerate(poset.arguments):
            steps = program_of(factor).zeta_steps()
            count = sum(map(len, parts)) + len(steps) * poset.num_nodes // len(factor)
            check_size(repr(poset), count, "steps or more", MAX_STEPS, "Use smaller factors.")
            targets, sources = poset.along(axis, steps.T[:2])
            coefficients = np.repeat(steps[:, 2], poset.num_nodes // len(factor))
            parts.append(np.column_stack([targets, sources, coefficients]).astype(np.int32))
        program = Program(poset.num_nodes, _constant(np.vstack(parts)))
    else:
        from poset_sol.transform.search import shortest_steps

        program = Program(poset.num_nodes, _constant(shortest_steps(poset)))
    return replace(program, error=_float32_error(program))


def _constant(steps: np.ndarray) -> Tensor:
    with torch.inference_mode(False):  # A program made while predicting must still train.
        return torch.from_numpy(np.ascontiguousarray(steps, np.int32))


def _float32_error(program: Program) -> float:
    """Transform, round as a filter would, and transform back: in both directions, with signals
    of mean zero and signals of one sign, which an order can amplify quite differently."""
    from poset_sol.transform.cpu import transform

    rng = np.random.default_rng(0)
    x = rng.random((2, program.size, 1), np.float32)
    x[0] -= 0.5
    signal, worst = torch.from_numpy(x), 0.0
    for inverse, transposed in (False, False), (False, True), (True, False), (True, True):
        spectrum = transform(signal, program.steps, inverse, transposed, False).mul_(0.7)
        error = (
            transform(spectrum, program.steps, not inverse, transposed, False)
            .div_(0.7)
            .sub_(signal)
        )
        relative = error.norm(dim=1) / signal.norm(dim=1)
        worst = max(worst, float(relative.nan_to_num(torch.inf).max()))
    return worst
