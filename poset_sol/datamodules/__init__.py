"""Lightning data modules: from files to batches, with a schema that describes both."""

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.embedded import EmbeddedSequences
from poset_sol.datamodules.generated import GeneratedProteinDataModule
from poset_sol.datamodules.inputs import Inputs, Sequences, Vectors
from poset_sol.datamodules.labelled import Batch, LabelledSet
from poset_sol.datamodules.proteins import ProteinDataModule
from poset_sol.datamodules.schema import Schema

__all__ = [
    "Batch",
    "EmbeddedSequences",
    "GeneratedProteinDataModule",
    "Inputs",
    "LabelledSet",
    "PosetDataModule",
    "ProteinDataModule",
    "Schema",
    "Sequences",
    "Vectors",
]
