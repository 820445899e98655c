"""Lightning data modules: from files to batches, with a schema that describes both."""

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.embedded import EmbeddedSequences
from poset_sol.datamodules.generated import GeneratedProteinDataModule
from poset_sol.datamodules.generated_signals import (
    NoisyHierarchyDataModule,
    NoisyPowersetDataModule,
    SumsDataModule,
)
from poset_sol.datamodules.images import ImageDataModule
from poset_sol.datamodules.inputs import Inputs, Sequences, Vectors
from poset_sol.datamodules.labelled import Batch, LabelledSet
from poset_sol.datamodules.mallows import MallowsDataModule
from poset_sol.datamodules.mnist import SampledMNISTDataModule, SphereMNISTDataModule
from poset_sol.datamodules.pictured import PicturedDataModule
from poset_sol.datamodules.proteins import ProteinDataModule
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.table import TableDataModule
from poset_sol.datamodules.voc import VOCDataModule

__all__ = [
    "Batch",
    "EmbeddedSequences",
    "GeneratedProteinDataModule",
    "ImageDataModule",
    "Inputs",
    "LabelledSet",
    "MallowsDataModule",
    "NoisyHierarchyDataModule",
    "NoisyPowersetDataModule",
    "PicturedDataModule",
    "PosetDataModule",
    "ProteinDataModule",
    "SampledMNISTDataModule",
    "Schema",
    "Sequences",
    "SphereMNISTDataModule",
    "SumsDataModule",
    "TableDataModule",
    "VOCDataModule",
    "Vectors",
]
