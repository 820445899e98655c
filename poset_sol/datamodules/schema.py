"""Everything that a model must know about its data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from poset_sol.datamodules.inputs import Inputs
from poset_sol.order import Poset
from poset_sol.order.storage import pack, unpack


@dataclass(frozen=True, eq=False)
class Schema:
    """The labels and inputs of a data set. It sizes a model, and is saved with it.

    Attributes:
        poset: The labels.
        inputs: The kind of sample.
        frequencies: Each label's share of the training samples in which it is known.
        names: A readable name for each label.
        namespaces: The part of the poset to which each label belongs. Each part is scored apart,
            has its own threshold, and may be unknown for a sample. By default there is one.
        release: The version of the ontology or taxonomy.
        training_digest: Identifies the training samples.
        unscored: The labels that metrics leave out, such as an ontology's roots.
        measures: Whether a multi-label task reports CAFA's measures, those of plain labels, or
            those and the VOC devkit's.
        label_sets: The commonest sets of labels in training, for a model of label sets. Unless the
            measures are CAFA's, the data module fills it in.
        accretion: Each label's information accretion, in bits, for weighted Fmax and Smin.
        training_size: The number of training samples, filled in along with ``label_sets``.
    """

    poset: Poset
    inputs: Inputs
    frequencies: Tensor
    names: list[str] | None = None
    namespaces: list[str] | None = None
    release: str | None = None
    training_digest: str | None = None
    unscored: list[int] = field(default_factory=list)
    measures: Literal["cafa", "labels", "voc"] = "cafa"
    label_sets: dict[str, Tensor] | None = None
    accretion: Tensor | None = None
    training_size: int | None = None

    @cached_property
    def parts(self) -> list[str]:
        """The distinct namespaces, sorted."""
        return sorted(set(self.namespaces or ["labels"]))

    @cached_property
    def part_index(self) -> Tensor:
        """For each label, its namespace's place in :attr:`parts`."""
        if not self.namespaces:
            return torch.zeros(self.poset.num_nodes, dtype=torch.int64)
        return torch.tensor([self.parts.index(namespace) for namespace in self.namespaces])

    def require_same(self, data: "Schema") -> None:
        """Refuse ``data`` that a model built for this schema would misread."""
        if difference := self.poset.difference(data.poset):
            releases = f" Releases: {self.release}, {data.release}."
            raise ValueError(
                "the model's labels (first) differ from the data's (second); "
                f"give the data options that it was trained with\n{difference}"
                + (releases if self.release != data.release else "")
            )
        if self.namespaces != data.namespaces:
            raise ValueError(
                f"the model's labels lie in other namespaces ({', '.join(self.parts)}) "
                f"than the data's ({', '.join(data.parts)})"
            )
        if self.inputs != data.inputs:
            raise ValueError(f"the model reads {self.inputs}, but the data holds {data.inputs}")

    def to_dict(self) -> dict[str, Any]:
        """Plain values and tensors, which load with ``weights_only=True``."""
        state = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return state | {"poset": pack(self.poset), "inputs": self.inputs.to_dict()}

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Schema":
        poset, inputs = unpack(state["poset"]), Inputs.from_dict(state["inputs"])
        fields: dict[str, Any] = state | {"poset": poset, "inputs": inputs}
        return Schema(**fields)
