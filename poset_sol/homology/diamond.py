"""Protein alignments, by the DIAMOND program of Buchfink, Reuter and Drost."""

import hashlib
import logging
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import torch
from scipy import sparse

from poset_sol.io.sequence_cache import recall

logger = logging.getLogger(__name__)
Sensitivity = Literal["default", "sensitive", "more-sensitive", "very-sensitive", "ultra-sensitive"]
_HIT = np.dtype([("subject", "<i4"), ("bits", "<f4")])


@dataclass(frozen=True)
class Diamond:
    """The settings of a search.

    Attributes:
        sensitivity: DIAMOND's mode.
        max_hits: Keep this many subjects a query, the best by bit score.
        max_evalue: Drop weaker hits.
    """

    sensitivity: Sensitivity = "very-sensitive"
    max_hits: int = 25
    max_evalue: float = 1e-3

    def __post_init__(self) -> None:
        if self.sensitivity not in get_args(Sensitivity):
            choices = ", ".join(get_args(Sensitivity))
            raise ValueError(f"sensitivity must be one of {choices}, got {self.sensitivity!r}")
        if self.max_hits < 1 or not self.max_evalue > 0:
            raise ValueError(
                f"max_hits and max_evalue must be positive, got {self.max_hits}, {self.max_evalue}"
            )

    @staticmethod
    def version() -> str:
        """The installed program's version; without the program, an error on how to install it."""
        return _run("version").strip()

    def search(
        self, queries: Sequence[str], subjects: Sequence[str], cache: Path
    ) -> sparse.csr_array:
        """``[queries, subjects]`` bit scores. A query's hits are kept in the folder ``cache``."""
        if not (queries and subjects):
            return sparse.csr_array((len(queries), len(subjects)), dtype=np.float32)
        name = hashlib.sha256("\n".join([repr(self), self.version(), *subjects]).encode())
        path = cache / f"{name.hexdigest()[:24]}.sqlite"
        rows = recall(path, queries, partial(self._align, subjects))
        hits = np.frombuffer(b"".join(rows), _HIT)
        starts = np.cumsum([0, *map(len, rows)]) // _HIT.itemsize
        return sparse.csr_array(
            (hits["bits"].copy(), hits["subject"].copy(), starts), (len(queries), len(subjects))
        )

    def _align(self, subjects: Sequence[str], queries: Sequence[str]) -> list[bytes]:
        logger.info("Aligning %d proteins to %d with DIAMOND", len(queries), len(subjects))
        with tempfile.TemporaryDirectory(prefix="poset_sol-") as folder:
            # Records are named by number, so that no id has to survive DIAMOND's parsing.
            for name, sequences in (("queries.fa", queries), ("subjects.fa", subjects)):
                with Path(folder, name).open("w") as file:
                    file.writelines(f">{row}\n{text}\n" for row, text in enumerate(sequences))
            mode = "" if self.sensitivity == "default" else f"--{self.sensitivity}"
            # Without --algo, few queries get another seed search, and so other hits. Without
            # --ignore-warnings, a peptide that could be DNA, such as GATTACA, is refused.
            table = _run(
                f"blastp --db subjects.fa --query queries.fa {mode} --algo 0 --ignore-warnings "
                f"--evalue {self.max_evalue} --max-target-seqs {self.max_hits} --quiet "
                f"--threads {torch.get_num_threads()} --outfmt 6 qseqid sseqid bitscore",
                folder,
            )
        hits: list[list[tuple[int, float]]] = [[] for _ in queries]
        for query, subject, bits in map(str.split, table.splitlines()):
            hits[int(query)].append((int(subject), float(bits)))
        return [np.array(row, _HIT).tobytes() for row in hits]


def _run(arguments: str, folder: str | None = None) -> str:
    program = shutil.which("diamond")
    if program is None:
        raise FileNotFoundError(
            "homology needs the program diamond, which is not on the PATH\n"
            "Install it with `apt install diamond-aligner` or `conda install -c bioconda diamond`"
        )
    command = [str(Path(program).absolute()), *arguments.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise ValueError(f"diamond {command[1]} failed: {cause}")
    return done.stdout
