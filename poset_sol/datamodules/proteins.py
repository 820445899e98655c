"""Proteins with annotations in an ontology."""

import hashlib
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.corpus import Corpus, read_corpus
from poset_sol.datamodules.embedded import EmbeddedSequences
from poset_sol.datamodules.inputs import Inputs, Sequences, Vectors
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.layouts import Kind, find_file, require_file
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.splitting import (
    SPLITS,
    TRAIN,
    assign_splits,
    group_samples,
    overlap,
)
from poset_sol.datamodules.vocabulary import Vocabulary
from poset_sol.io.embeddings import stream_embeddings
from poset_sol.io.fasta import accession
from poset_sol.io.splits import read_clusters, read_splits

logger = logging.getLogger(__name__)


class ProteinDataModule(PosetDataModule):
    """Proteins, as sequences or embeddings, with their terms in an OBO ontology.

    Args:
        root: A folder in the CAFA3 or CAFA5 layout, searched for the files that are not named.
        ontology: An OBO file.
        namespace: Such as ``molecular_function`` or ``MFO``; ``all`` learns every one at once.
        sequences: A FASTA file.
        annotations: A table of proteins and terms, or a GAF file.
        embeddings: Learn from the vectors in this npz, npy or HDF5 file, not from sequences. With
            ``language_model``, they are that model's, and spare it the proteins that they cover.
        language_model: Learn from the embeddings of this protein model, a hub name or a folder.
        lm_window: The most residues that it reads at once.
        lm_truncate: Embed a longer protein's first window only, and not the mean of all.
        evidence: Keep these evidence codes, or a group: experimental, cafa3, cafa5 or curated.
        download: Fetch CAFA3's official files into ``root`` where it lacks them.
        min_count: Learn the terms that at least this many training proteins have.
        max_length: Drop longer proteins; with ``splits``, from training only.
        crop: Train on a random stretch of at most this many residues of each protein.
        fractions: The proportions of training, validation and test proteins.
        split_seed: Chooses the split, whatever the model's seed.
        splits: Your own split, as a table of ids and train, val or test.
        clusters: A table of ids and sequence clusters; a cluster stays on one side of a split.
        folds: Cross-validate: divide the proteins outside the test split into this many folds.
        fold: The fold that validates, from 0.
        score_min_count: Score only the terms that at least this many training proteins have.
        score_roots: Score the roots too.
        batch_size: Proteins in a batch of one process.
        num_workers: Processes that assemble batches; 0 does it in the main one.
        ia: A table of each term's information accretion, such as CAFA5's IA.txt, for weighted Fmax
            and Smin; by default it is computed from the training proteins.

    Attributes:
        report: Once loaded, lines that say what was mapped, dropped and shared between splits.
    """

    def __init__(
        self,
        root: str | Path | None = None,
        ontology: str | Path | None = None,
        namespace: str | None = "all",
        sequences: str | Path | None = None,
        annotations: str | Path | None = None,
        embeddings: str | Path | None = None,
        language_model: str | None = None,
        lm_window: int = 1022,
        lm_truncate: bool = False,
        evidence: list[str] | str | None = None,
        download: bool = False,
        min_count: int = 10,
        max_length: int | None = 1000,
        crop: int | None = None,
        fractions: Sequence[float] = (0.68, 0.17, 0.15),
        split_seed: int = 0,
        splits: str | Path | None = None,
        clusters: str | Path | None = None,
        folds: int | None = None,
        fold: int = 0,
        score_min_count: int = 0,
        score_roots: bool = False,
        batch_size: int = 32,
        num_workers: int = 0,
        ia: str | Path | None = None,
    ) -> None:
        super().__init__(batch_size, num_workers)
        for name, value in {"min_count": min_count, "max_length": max_length, "crop": crop}.items():
            if value is not None and value < 1:
                raise ValueError(f"{name} must be positive, got {value}")
        if len(fractions) != 3 or min(fractions) < 0 or not fractions[0] > 0:
            raise ValueError(f"fractions must be shares of train, val and test, got {fractions}")
        if (folds is not None and folds < 2) or not 0 <= fold < (folds or 1):
            raise ValueError(f"need folds >= 2 and 0 <= fold < folds, got {folds} and {fold}")
        if crop and (embeddings or language_model):
            raise ValueError("embeddings cannot be cropped; set --data.crop null")
        self.root, self.download = _path(root), download
        self.files = {
            "ontology": _path(ontology),
            "sequences": _path(sequences),
            "annotations": _path(annotations),
        }
        self.embeddings, self.splits, self.clusters = map(_path, (embeddings, splits, clusters))
        self.namespace = None if namespace is None or namespace.lower() == "all" else namespace
        self.language_model = language_model
        self.lm_window, self.lm_truncate = lm_window, lm_truncate
        self.evidence, self.min_count = evidence, min_count
        self.max_length, self.crop = max_length, crop
        self.fractions, self.split_seed, self.folds, self.fold = fractions, split_seed, folds, fold
        self.score_min_count, self.score_roots = score_min_count, score_roots
        self.ia = _path(ia)
        self.report: list[str] = []

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        corpus = self._read_corpus()
        self.report = [f"Annotations: {corpus.report}"]
        inputs, samples = self._samples(corpus)
        given = self._given_splits(corpus.ids)
        rows = self._select(corpus, samples, given)
        ids, samples = [corpus.ids[row] for row in rows], [samples[row] for row in rows]
        contents = [
            corpus.sequences[row].encode() or sample.tobytes()
            for row, sample in zip(rows, samples, strict=True)
        ]
        split = self._split(ids, contents, None if given is None else given[rows])
        vocabulary = Vocabulary(
            corpus.poset,
            corpus.namespaces,
            corpus.labels[rows],
            split == TRAIN,
            self.min_count,
            self.score_min_count,
            self.score_roots,
            corpus.accretion,
        )
        sets = {}
        for index, name in enumerate(SPLITS):
            chosen = np.flatnonzero((split == index) & vocabulary.known.any(axis=1))
            sets[name] = LabelledSet(
                [ids[row] for row in chosen],
                [samples[row] for row in chosen],
                inputs,
                vocabulary.target[chosen],
                vocabulary.known[chosen],
                vocabulary.missing[chosen],
                partial(_crop, self.crop) if self.crop and index == TRAIN else None,
                missing_bits=vocabulary.missing_bits[chosen],
            )
        schema = Schema(
            corpus.poset.restrict([corpus.poset.elements[i] for i in vocabulary.columns.tolist()]),
            inputs,
            vocabulary.frequencies,
            [corpus.names[i] for i in vocabulary.columns],
            [corpus.namespaces[i] for i in vocabulary.columns],
            corpus.release,
            hashlib.sha256("\n".join(sets["train"].ids).encode()).hexdigest(),
            vocabulary.unscored,
            accretion=vocabulary.accretion,
        )
        left_out = sorted(set(corpus.namespaces) - set(schema.parts))
        self.report += [
            "Split: " + ", ".join(f"{len(sets[name]):,} {name}" for name in SPLITS),
            f"Terms: {len(schema.poset):,} of {len(corpus.poset):,} have {self.min_count} training "
            f"proteins or more, in {', '.join(schema.parts)} (release {corpus.release})"
            + (f"; none but a root in {', '.join(left_out)}" if left_out else ""),
        ]
        logger.info("\n".join(self.report))
        return schema, sets

    def _read_corpus(self) -> Corpus:
        def file(kind: Kind) -> Path:
            return self.files[kind] or require_file(self.root, kind, self.download)

        annotations, ontology = file("annotations"), file("ontology")
        if self._only_vectors:  # Sequences then only serve to find repeats and lengths.
            fasta = self.files["sequences"] or (self.root and find_file(self.root, "sequences"))
        else:
            fasta = file("sequences")
        return read_corpus(ontology, annotations, fasta, self.namespace, self.evidence, self.ia)

    def _samples(self, corpus: Corpus) -> tuple[Inputs, list[Any]]:
        """The kind of sample, and each protein's sample or ``None``."""
        sequences = [sequence or None for sequence in corpus.sequences]
        by_id: dict[str, Any] = dict.fromkeys(corpus.ids)
        for name, vector in stream_embeddings(self.embeddings) if self.embeddings else ():
            if (key := accession(name)) in by_id:  # The file may be of all Swiss-Prot.
                by_id[key] = vector.copy()
        if self._only_vectors:
            return Vectors(len(vector)), list(by_id.values())
        if not self.language_model:
            return Sequences(), sequences
        inputs = EmbeddedSequences.load(self.language_model, self.lm_window, self.lm_truncate)
        if self.embeddings:
            pairs = zip(sequences, by_id.values(), strict=True)
            given = {text: vector for text, vector in pairs if text and vector is not None}
            inputs.seed(given, self.embeddings)
            self.report.append(f"Embeddings: {self.embeddings} covers {len(given):,} sequences")
        return inputs, sequences

    @property
    def _only_vectors(self) -> bool:
        return bool(self.embeddings and not self.language_model)

    def _given_splits(self, ids: list[str]) -> np.ndarray | None:
        """Each protein's index into ``SPLITS`` by the user's file, or -1."""
        if not self.splits:
            return None
        listed = read_splits(self.splits)
        if unmatched := len(listed.keys() - set(ids)):
            self.report.append(f"{self.splits}: {unmatched:,} of its ids have no annotation here")
        return np.array([SPLITS.index(listed[name]) if name in listed else -1 for name in ids])

    def _select(self, corpus: Corpus, samples: list[Any], given: np.ndarray | None) -> list[int]:
        """The proteins that pass every filter, in the order of their ids."""
        absent = np.array([sample is None for sample in samples])
        reasons = {
            f"without {'an embedding' if self._only_vectors else 'a sequence'}": absent,
            "with only a root": ~(corpus.labels @ (corpus.poset.ranks > 0)),
        }
        if given is not None:
            reasons["not in the splits file"] = given < 0
        if self.max_length:
            long = np.array([len(sequence) > self.max_length for sequence in corpus.sequences])
            reasons[f"longer than {self.max_length:,}"] = long & (given is None or given == TRAIN)
        kept, dropped = np.ones(len(samples), bool), []
        for reason, applies in reasons.items():
            dropped.append(f"{(applies & kept).sum():,} {reason}")
            kept &= ~applies
        summary = f"kept {kept.sum():,} of {len(kept):,}; dropped {', '.join(dropped)}"
        if not kept.any():
            raise ValueError(f"no annotated protein is left; do the files' ids agree?\n{summary}")
        self.report.append(f"Proteins: {summary}")
        return sorted(np.flatnonzero(kept).tolist(), key=corpus.ids.__getitem__)

    def _split(self, ids: list[str], contents: list[bytes], given: np.ndarray | None) -> np.ndarray:
        groups = {"an identical protein": group_samples(contents)}
        if self.clusters:
            clusters = read_clusters(self.clusters)
            alone = sum(name not in clusters for name in ids)
            if alone == len(ids):
                raise ValueError(f"{self.clusters} names none of the proteins, such as {ids[0]}")
            self.report.append(f"Clusters: {alone:,} proteins are in none, and stand alone")
            links = [clusters.get(name, name) for name in ids]
            groups["one of their cluster"] = group_samples(contents, links)
        *_, widest = groups.values()
        split = assign_splits(widest, self.fractions, self.split_seed, given, self.folds, self.fold)
        shared = [
            f"{count:,} {first} proteins have {relative} in {second}"
            for relative, keys in groups.items()
            for (first, second), count in overlap(keys, split).items()
            if count
        ]
        self.report.append(f"Overlap between splits: {'; '.join(shared) or 'none'}")
        wanted = [True, bool(self.folds or self.fractions[1]), given is None and self.fractions[2]]
        for index, name in enumerate(SPLITS):
            if wanted[index] and index not in split:
                raise ValueError(
                    f"the {name} split is empty, with {len(ids):,} proteins in "
                    f"{len(np.unique(widest)):,} groups that stay together"
                )
        return split


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _crop(length: int, sequence: str) -> str:
    start = int(torch.randint(max(len(sequence) - length, 0) + 1, ()))
    return sequence[start : start + length]
