"""Sequences that a protein language model turns into vectors."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from poset_sol.datamodules.cache import cache_folder
from poset_sol.datamodules.inputs import Sequences, Vectors, residues
from poset_sol.encoders.language_model import LanguageModel, find_model, model_digest, model_files
from poset_sol.io.sequence_cache import recall_vectors

MAX_BUNDLED_BYTES = 200 << 20
_CHECKED, _TOLERANCE = 4, 0.05  # Half precision alone moves a vector by about 0.01 of its length.


@dataclass(frozen=True)
class EmbeddedSequences(Vectors):
    """Protein sequences, from FASTA files, as a frozen language model's vectors, cached on disk.

    Attributes:
        name: The model's hub name or folder.
        digest: Identifies its files.
        window: The most residues that it reads at once.
        truncate: Embed a protein's first window only, and not the mean of all.
        files: The model itself, unless it is too large to go into every checkpoint.
    """

    name: str = field(compare=False)
    digest: str
    window: int = 1022
    truncate: bool = False
    files: dict[str, Tensor] | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def load(name: str, window: int = 1022, truncate: bool = False) -> "EmbeddedSequences":
        """The inputs of the language model with this hub name or folder."""
        if window < 1:
            raise ValueError(f"the language model's window must be positive, got {window}")
        folder, files = find_model(name), None
        model, paths = LanguageModel(folder, window), model_files(folder)
        if sum(path.stat().st_size for path in paths) <= MAX_BUNDLED_BYTES:
            files = {path.name: torch.from_numpy(np.fromfile(path, np.uint8)) for path in paths}
        name = str(folder.resolve()) if Path(name).expanduser() == folder else name
        inputs = EmbeddedSequences(model.width, name, model_digest(folder), window, truncate, files)
        vars(inputs)["_model"] = model
        return inputs

    @cached_property
    def _model(self) -> LanguageModel:
        if self.files is None:
            folder = find_model(self.name)
            if model_digest(folder) != self.digest:
                raise ValueError(f"{self.name} has changed since this model was trained on it")
            return LanguageModel(folder, self.window)
        with tempfile.TemporaryDirectory(prefix="poset_sol-", ignore_cleanup_errors=True) as place:
            for name, content in self.files.items():
                content.cpu().numpy().tofile(Path(place, Path(name).name))
            return LanguageModel(Path(place), self.window)

    @cached_property
    def _given(self) -> dict[str, np.ndarray]:
        return {}

    def seed(self, vectors: Mapping[str, np.ndarray], source: Path) -> None:
        """Take these sequences' vectors as they are, once a few prove to be this model's.

        They serve only this object, and never enter the cache.
        """
        if not vectors:
            raise ValueError(
                f"{source} has an embedding for none of the proteins; do the ids agree?"
            )
        sequences = sorted(vectors, key=len)
        sample = [sequences[i] for i in np.linspace(0, len(sequences) - 1, _CHECKED, dtype=int)]
        for sequence, ours in zip(sample, self.prepare(sample), strict=True):
            theirs, allowed = vectors[sequence], _TOLERANCE * np.linalg.norm(ours)
            if theirs.shape != ours.shape or np.linalg.norm(theirs - ours) > allowed:
                raise ValueError(
                    f"{source}: its embedding of a protein of {len(sequence):,} residues is not "
                    f"that of {self.name}\nCheck --data.lm_window and --data.lm_truncate, or learn "
                    "from the file alone with --data.language_model null"
                )
        self._given.update(vectors)

    def read(self, path: str | Path) -> Iterator[tuple[str, Any]]:
        return Sequences().read(path)

    def prepare(
        self, samples: Sequence[str], device: torch.device | str = "cpu"
    ) -> list[np.ndarray]:
        end = self.window if self.truncate else None
        wanted = {text: residues(text)[:end] for text in samples if text not in self._given}
        path = cache_folder() / "embeddings" / f"{self.digest[:24]}-{self.window}.sqlite"
        rows = recall_vectors(
            path, [*wanted.values()], lambda new: self._model.embed(new, device), "residues", len
        )
        return [rows[wanted[text]] if text in wanted else self._given[text] for text in samples]
