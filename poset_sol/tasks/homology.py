"""The multi-label task for proteins that blends the network with a vote of homologues."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from poset_sol.datamodules.cache import cache_folder
from poset_sol.datamodules.embedded import EmbeddedSequences
from poset_sol.datamodules.inputs import Sequences, residues
from poset_sol.datamodules.labelled import Batch, LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.heads import FlatHead, Head
from poset_sol.homology import Diamond, Neighbours, Reference
from poset_sol.homology.diamond import Sensitivity
from poset_sol.homology.evidence import Cells, Evidence, Matches
from poset_sol.homology.stacker import Stacker, folds_of
from poset_sol.order import Poset
from poset_sol.tasks.multi_label import MultiLabelTask
from poset_sol.tasks.output import OutputOptions
from poset_sol.tasks.scores import NamespaceScores
from poset_sol.tasks.task import Records, Task
from poset_sol.transform.functional import extremum
from poset_sol.transform.program import covers_of

WEIGHTS = [step / 10 for step in range(11)]
_ALIGNED_AT_ONCE = 16384  # Each run of DIAMOND indexes the reference anew.
MIN_STACKED = 500  # Validation proteins in a namespace; fewer cannot train a stacker.


class HomologyTask(MultiLabelTask):
    """A network whose scores are blended with a vote of the annotated proteins that DIAMOND finds.

    A hit's vote counts as its bit score squared. The vote's share of a score is the namespace's
    weight times ``b / (b + 30)``, for the best bit score ``b``; a protein without hits keeps the
    network's scores. The training and validation proteins vote, and travel in the checkpoint; while
    a split is scored, none of its own does. ``forward`` is the network, ``predict`` the blend.

    Args:
        schema: The data's labels and inputs.
        encoder: The class, or a partial of it, that turns inputs into features.
        head: The class, or a partial of it, that turns features into the labels' scores.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Train only the head.
        max_labels: The network learns only this many labels, the commonest. The votes reach all.
        weight: The vote's weight, from 0 to 1; by default the best on validation in each namespace.
        sensitivity: DIAMOND's mode.
        max_hits: The most hits that vote.
        max_evalue: Weaker hits do not vote.
        neighbour_share: The share of the network's score that goes to a second vote, of the nearest
            embeddings. It needs a language model.
        rescale: Divide a protein's scores in a namespace by its highest other than a root's. That
            suits Fmax, where every protein has some term; the scores are then not probabilities.
        stack: Unless ``weight`` is given, also learn the blend on the validation proteins, and use
            that in each namespace where it beats the formula. Its scores aim at Fmax too.

    Attributes:
        reference: The proteins that vote, from the start of training.
        weights: The vote's weight in each of the schema's namespaces.
        stackers: The learned blends that are in use, by the namespace's place.
    """

    weights: Tensor

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[int], nn.Module],
        head: Callable[[int, Poset], Head] = FlatHead,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Literal["constant", "cosine"] = "constant",
        freeze_encoder: bool = False,
        max_labels: int | None = None,
        weight: float | None = None,
        sensitivity: Sensitivity = "very-sensitive",
        max_hits: int = 25,
        max_evalue: float = 1e-3,
        neighbour_share: float = 0.0,
        rescale: bool = False,
        stack: bool = False,
    ) -> None:
        super().__init__(
            schema, encoder, head, lr, weight_decay, schedule, freeze_encoder, max_labels
        )
        if not isinstance(schema.inputs, Sequences | EmbeddedSequences):
            raise ValueError(
                "homology needs sequences; name the --data.language_model that made the embeddings"
            )
        if neighbour_share and not isinstance(schema.inputs, EmbeddedSequences):
            raise ValueError("neighbour_share needs a --data.language_model")
        for name, value in {"weight": weight or 0, "neighbour_share": neighbour_share}.items():
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be between 0 and 1, got {value}")
        self.diamond = Diamond(sensitivity, max_hits, float(max_evalue))
        self.settings |= vars(self.diamond) | {
            "weight": None if weight is None else float(weight),
            "neighbour_share": float(neighbour_share),
            "rescale": rescale,
            "stack": stack,
        }
        start = 0.5 if weight is None else float(weight)
        self.register_buffer("weights", torch.full([len(schema.parts)], start))
        self.reference: Reference | None = None
        self.stackers: dict[int, Stacker] = {}
        self._matches: dict[str, Matches] = {}

    def network(self) -> MultiLabelTask:
        """The same encoder and head without the votes, and so without thresholds."""
        names = list(inspect.signature(MultiLabelTask).parameters)[1:]
        task = MultiLabelTask(self.schema, **{name: self.settings[name] for name in names})
        task.encoder, task.head = self.encoder, self.head
        return task.train(self.training)

    def for_prediction(self, options: OutputOptions) -> Task:
        model = super().for_prediction(options)
        return self.network() if options.network_only else model

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self._needs_diamond:
            self.diamond.version()  # Its absence should stop us before the embedding does its hour.
        self._matches = {}

    def on_fit_start(self) -> None:
        voters = [self._set(name) for name in ("train", "val") if self._set(name)]
        neighbours = None
        if self.settings["neighbour_share"]:
            vectors = [each.inputs.collate(each.prepare(self.device)) for each in voters]
            neighbours = Neighbours.fit(vectors[0], torch.cat(vectors))
        self.reference = Reference(
            [name for each in voters for name in each.ids],
            [residues(sequence) for each in voters for sequence in each.samples],
            sparse.csr_array(sparse.vstack([each.target for each in voters])),
            np.concatenate([each.known_at(np.arange(len(each))) for each in voters]),
            self.schema.part_index.numpy(),
            neighbours,
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["poset_sol"]["reference"] = self.reference and self.reference.to_dict()
        checkpoint["poset_sol"]["stackers"] = {
            part: list(stacker) for part, stacker in self.stackers.items()
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        state = checkpoint["poset_sol"]["reference"]
        self.reference = state and Reference.from_dict(state)
        self.stackers = {
            part: Stacker(*(tensor.cpu() for tensor in tensors))
            for part, tensors in checkpoint["poset_sol"].get("stackers", {}).items()
        }

    def on_validation_epoch_start(self) -> None:
        super().on_validation_epoch_start()
        trainer = self.trainer
        choosing = (
            self._choosing and self.settings["weight"] is None and not trainer.sanity_checking
        )
        if self._split not in self._matches:
            scored = self._set(self._split)
            self._matches[self._split] = self._match(
                scored.samples,
                scored.prepare(self.device),
                self._voters().without(scored.ids),
                align=self._needs_diamond,
            )
        if choosing:
            self._choose_weights()
            if self.settings["stack"]:
                self._choose_stackers()
        for part, name in enumerate(self.schema.parts):
            weight, stacked = float(self.weights[part]), float(part in self.stackers)
            for key, value in {"homology_weight": weight, "stacked": stacked}.items():
                key = f"{self._split}/{key}" + f"/{name}" * (len(self.weights) > 1)
                self.log(key, value, sync_dist=True, reduce_fx="max")

    def _choose_weights(self) -> None:
        def blends(evidence: Evidence, batch: Batch) -> Iterator[Tensor]:
            for weight in WEIGHTS:
                yield self._blend(evidence, torch.full_like(self.weights, weight), {})

        self.weights.copy_(torch.tensor(WEIGHTS)[self._fmax(blends, len(WEIGHTS)).argmax(0)])

    def _choose_stackers(self) -> None:
        """Fit one for each namespace, and keep it if it wins on the proteins that it left out."""
        val, self.stackers = self._set("val"), {}
        known = val.known_at(np.arange(len(val)))
        trials = {
            part: self._fit_stacker(part)
            for part in np.flatnonzero(known.sum(axis=0) >= MIN_STACKED).tolist()
        }

        def blends(evidence: Evidence, batch: Batch) -> Iterator[Tensor]:
            yield self._blend(evidence, self.weights, {})
            yield self._blend(evidence, self.weights, trials, self._folds(batch))

        if trials:
            formula, stacked = self._fmax(blends, 2)
            self.stackers = {part: trials[part] for part in trials if stacked[part] > formula[part]}

    def _fit_stacker(self, part: int) -> Stacker:
        specific = (self.schema.part_index == part) & torch.tensor(self.schema.poset.ranks > 0)
        pieces = []
        for evidence, batch in self._validation_batches():
            rows, columns, features = evidence.cells(part, self.schema.frequencies)
            piece = batch.rows[rows], columns, features, batch.target[rows, columns]
            pieces.append([tensor[batch.known[rows, part]] for tensor in piece])
        if self.trainer.world_size > 1:
            shares: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(shares, pieces)
            pieces = [piece for share in shares for piece in share]
        val, stacker = self._set("val"), None
        if self.trainer.is_global_zero:
            *cells, true = map(torch.cat, zip(*pieces, strict=True))
            counts = val.target @ specific.numpy().astype(np.int32)
            counts = counts + (0 if val.missing is None else val.missing[:, part])
            stacker = Stacker.fit(Cells(*cells), true, torch.tensor(counts), folds_of(val.samples))
        return self.trainer.strategy.broadcast(stacker)  # type: ignore[return-value]

    def _fmax(self, blends: Callable[[Evidence, Batch], Iterator[Tensor]], count: int) -> Tensor:
        """``[count, namespaces]``: the Fmax on validation of each of so many ways to score."""
        schema, device = self._data.schema, self._scoring_device
        trials = [
            [NamespaceScores(schema, part).to(device) for part in range(len(self.weights))]
            for _ in range(count)
        ]
        for evidence, batch in self._validation_batches():
            for scores, parts in zip(blends(evidence, batch), trials, strict=True):
                for part in parts:
                    part.update(scores, batch, only_fmax=True)
        return torch.tensor([[float(part.fmax.compute()) for part in parts] for parts in trials])

    def _validation_batches(self) -> Iterator[tuple[Evidence, Batch]]:
        """One more pass over this process's share of the validation split, on the CPU."""
        plugin = self.trainer.precision_plugin
        for batch in self.trainer.val_dataloaders or []:
            if len(batch.rows):
                inputs = self.trainer.strategy.batch_to_device(plugin.convert_input(batch.inputs))
                with plugin.forward_context():
                    network = self(inputs)
                yield self._evidence(network, self._matches["val"][batch.rows]), batch

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        matches = self._matches[self._split][batch.rows]
        evidence = self._evidence(super().outputs(logits, batch), matches)
        folds = self._folds(batch) if self._split == "val" else None
        return self._blend(evidence, self.weights, self.stackers, folds)

    def _folds(self, batch: Batch) -> Tensor:
        samples = self._set("val").samples
        return folds_of(samples[row] for row in batch.rows.tolist())

    def windows(self, records: Iterable[tuple[str, Any]]) -> Iterator[Records]:
        records = iter(records)
        while ahead := list(islice(records, _ALIGNED_AT_ONCE)):
            if self._aligns:  # The windows then find their hits in the cache.
                self._align([sequence for _, sequence in ahead], self._voters())
            yield from super().windows(ahead)

    def _probabilities(self, samples: Sequence[Any], prepared: Sequence[Any]) -> Tensor:
        matches = self._match(samples, prepared, self._voters(), align=self._aligns)
        evidence = self._evidence(super()._probabilities(samples, prepared), matches)
        return self._blend(evidence, self.weights, self.stackers).to(self.device)

    def _match(
        self, sequences: Sequence[str], prepared: Sequence[Any], reference: Reference, align: bool
    ) -> Matches:
        bits = sparse.csr_array((len(sequences), len(reference.ids)), dtype=np.float32)
        nearness = None
        if reference.neighbours and self.settings["neighbour_share"]:
            nearness = reference.neighbours.search(self.schema.inputs.collate(prepared))
        return Matches(reference, self._align(sequences, reference) if align else bits, nearness)

    def _align(self, sequences: Sequence[str], reference: Reference) -> sparse.csr_array:
        queries = [residues(sequence) for sequence in sequences]
        return self.diamond.search(queries, reference.sequences, cache_folder() / "alignments")

    def _evidence(self, network: Tensor, matches: Matches) -> Evidence:
        return Evidence(network, matches, self.schema.poset.ranks, self.settings["neighbour_share"])

    def _blend(
        self,
        evidence: Evidence,
        weights: Tensor,
        stackers: dict[int, Stacker],
        folds: Tensor | None = None,
    ) -> Tensor:
        """The final scores, on the CPU: a stacker's in its namespace, and else the formula's."""
        scores, poset = evidence.blend(weights, self.settings["rescale"]), self.schema.poset
        if not stackers:
            return scores
        for part, stacker in stackers.items():
            cells = evidence.cells(part, self.schema.frequencies)
            scores[:, evidence.specific(part)] = 0
            scores[cells.rows, cells.columns] = stacker.scores(cells, folds)
        return extremum(scores[..., None], covers_of(poset), len(poset), above=True)[..., 0]

    @property
    def _aligns(self) -> bool:
        return bool(self.stackers or self.weights.any())

    @property
    def _needs_diamond(self) -> bool:
        will_choose = self._choosing and self.settings["weight"] is None
        return will_choose or self._aligns

    def _voters(self) -> Reference:
        if self.reference is None:
            raise ValueError("this model has no proteins to vote until it has been fitted")
        return self.reference

    @property
    def _data(self) -> Any:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not hasattr(data, "sets"):
            raise ValueError("homology needs the trainer to be given a PosetDataModule")
        return data

    def _set(self, split: str) -> LabelledSet:
        return self._data.sets.get(split, ())
