"""What a model reads. It travels in the checkpoint, so that prediction needs no data module."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from poset_sol.datamodules.classes import class_path, import_class
from poset_sol.io.embeddings import SUFFIXES, stream_embeddings
from poset_sol.io.fasta import read_fasta


@dataclass(frozen=True)
class Inputs(ABC):
    """A kind of sample: how a file of them is read, and how some of them become a tensor.

    A subclass is a frozen dataclass whose fields are plain values.
    """

    @property
    @abstractmethod
    def in_features(self) -> int:
        """The width of a sample, or its number of tokens or channels."""

    @property
    def domain(self) -> Any:
        """The encoder's first argument. Signals give the graph or poset on which they lie."""
        return self.in_features

    @abstractmethod
    def read(self, path: str | Path) -> Iterator[tuple[str, Any]]:
        """Stream the ``(id, sample)`` records of a file."""

    def prepare(self, samples: Sequence[Any], device: torch.device | str = "cpu") -> Sequence[Any]:
        """The samples after any work that is too costly to repeat in every epoch."""
        return samples

    @abstractmethod
    def collate(self, samples: Sequence[Any]) -> Tensor:
        """One batch of the encoder's input, from prepared samples."""

    def size(self, sample: Any) -> int:
        """The length to which a sample pads its batch."""
        return 1

    def to_dict(self) -> dict[str, Any]:
        init_args = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"class_path": class_path(type(self)), "init_args": init_args}

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Inputs":
        kind = import_class(state["class_path"], Inputs)  # type: ignore[type-abstract]
        return kind(**state["init_args"])


AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_UNKNOWN = len(AMINO_ACIDS) + 1


def residues(sequence: str) -> str:
    """A sequence in the letters A to Z, with X for a stop."""
    letters = sequence.replace("*", "X")
    if not (letters.isascii() and letters.isalpha()):
        raise ValueError(f"{sequence[:30]!r} is not a sequence of amino acids")
    return letters.upper()


def _token_table() -> bytes:
    tokens = {residue: token for token, residue in enumerate(AMINO_ACIDS, 1)}
    # Selenocysteine and pyrrolysine are too rare to learn, so they read as their nearest kin.
    tokens |= {"U": tokens["C"], "O": tokens["K"]} | dict.fromkeys("BZJX", _UNKNOWN)
    return bytes(tokens.get(chr(code), 0) for code in range(256))


_TOKENS = _token_table()


@dataclass(frozen=True)
class Sequences(Inputs):
    """Protein sequences, from FASTA files, as tokens padded with 0.

    Example:
        >>> Sequences().collate(["ACD", "ux"]).tolist()
        [[1, 2, 3], [2, 21, 0]]
    """

    @property
    def in_features(self) -> int:
        return _UNKNOWN + 1

    def read(self, path: str | Path) -> Iterator[tuple[str, str]]:
        if Path(path).suffix.lower() in SUFFIXES:
            raise ValueError(f"{path} holds embeddings, but this model reads sequences; give FASTA")
        return read_fasta(path)

    def collate(self, samples: Sequence[str]) -> Tensor:
        batch = np.zeros((len(samples), max(map(len, samples), default=0)), np.int64)
        for row, sequence in zip(batch, samples, strict=True):
            tokens = residues(sequence).encode().translate(_TOKENS)
            row[: len(tokens)] = np.frombuffer(tokens, np.uint8)
        return torch.from_numpy(batch)

    def size(self, sample: str) -> int:
        return len(sample)


@dataclass(frozen=True)
class Vectors(Inputs):
    """Precomputed embeddings of one width, from npz, npy or HDF5 files."""

    width: int

    @property
    def in_features(self) -> int:
        return self.width

    def read(self, path: str | Path) -> Iterator[tuple[str, np.ndarray]]:
        if Path(path).suffix.lower() not in SUFFIXES:
            raise ValueError(
                f"{path}: this model reads embeddings ({', '.join(SUFFIXES)}), not sequences\n"
                "Embed them as its training proteins were, or fit with --data.language_model"
            )
        for name, vector in stream_embeddings(path):
            if len(vector) != self.width:
                raise ValueError(
                    f"{path}: the model reads embeddings of width {self.width}, not {len(vector)}"
                )
            yield name, vector

    def collate(self, samples: Sequence[np.ndarray]) -> Tensor:
        batch = np.array(samples, np.float32) if len(samples) else np.empty((0, self.width), "f")
        if batch.shape[1:] != (self.width,):
            raise ValueError(f"expected vectors of width {self.width}, got {list(batch.shape[1:])}")
        return torch.from_numpy(batch)
