"""The multi-label task for proteins that blends the network with a vote of homologues."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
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
from poset_sol.order import Poset
from poset_sol.tasks.multi_label import MultiLabelTask
from poset_sol.tasks.output import OutputOptions
from poset_sol.tasks.scores import NamespaceScores
from poset_sol.tasks.task import Records, Task

WEIGHTS = [step / 10 for step in range(11)]
_ALIGNED_AT_ONCE = 16384  # Each run of DIAMOND indexes the reference anew.
_TINY = 1e-30


@dataclass(frozen=True)
class _Matches:
    """Some queries' bit scores against a reference, and their weights on its nearest embeddings."""

    reference: Reference
    bits: sparse.csr_array
    nearness: sparse.csr_array | None

    def __getitem__(self, rows: Tensor) -> "_Matches":
        index = rows.cpu().numpy()
        nearness = None if self.nearness is None else self.nearness[index]
        return _Matches(self.reference, self.bits[index], nearness)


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

    Attributes:
        reference: The proteins that vote, from the start of training.
        weights: The vote's weight in each of the schema's namespaces.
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
        }
        start = 0.5 if weight is None else float(weight)
        self.register_buffer("weights", torch.full([len(schema.parts)], start))
        self.reference: Reference | None = None
        self._matches: dict[str, _Matches] = {}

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

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        state = checkpoint["poset_sol"]["reference"]
        self.reference = state and Reference.from_dict(state)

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
        for name, weight in zip(self.schema.parts, self.weights.tolist(), strict=True):
            key = f"{self._split}/homology_weight" + f"/{name}" * (len(self.weights) > 1)
            self.log(key, weight, sync_dist=True, reduce_fx="max")

    def _choose_weights(self) -> None:
        """One more pass over the validation split, which scores every weight."""
        trainer, schema, device = self.trainer, self._data.schema, self._scoring_device
        trials = [
            [NamespaceScores(schema, part).to(device) for part in range(len(self.weights))]
            for _ in WEIGHTS
        ]
        for batch in trainer.val_dataloaders or []:
            if not len(batch.rows):
                continue
            batch = trainer.strategy.batch_to_device(trainer.precision_plugin.convert_input(batch))
            with trainer.precision_plugin.forward_context():
                network = self(batch.inputs).to(device)
            blend = self._blender(network, self._matches["val"][batch.rows])
            for weight, parts in zip(WEIGHTS, trials, strict=True):
                scores = blend(torch.full_like(self.weights, weight))
                for part in parts:
                    part.update(scores, batch.labels_to(device), only_fmax=True)
        fmax = torch.tensor([[float(part.fmax.compute()) for part in parts] for parts in trials])
        self.weights.copy_(torch.tensor(WEIGHTS)[fmax.argmax(0)])

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        network = super().outputs(logits, batch)
        return self._blender(network, self._matches[self._split][batch.rows])(self.weights)

    def windows(self, records: Iterable[tuple[str, Any]]) -> Iterator[Records]:
        records = iter(records)
        while ahead := list(islice(records, _ALIGNED_AT_ONCE)):
            if self.weights.any():  # The windows then find their hits in the cache.
                self._align([sequence for _, sequence in ahead], self._voters())
            yield from super().windows(ahead)

    def _probabilities(self, samples: Sequence[Any], prepared: Sequence[Any]) -> Tensor:
        matches = self._match(samples, prepared, self._voters(), align=bool(self.weights.any()))
        return self._blender(super()._probabilities(samples, prepared), matches)(self.weights)

    def _match(
        self, sequences: Sequence[str], prepared: Sequence[Any], reference: Reference, align: bool
    ) -> _Matches:
        bits = sparse.csr_array((len(sequences), len(reference.ids)), dtype=np.float32)
        nearness = None
        if reference.neighbours and self.settings["neighbour_share"]:
            nearness = reference.neighbours.search(self.schema.inputs.collate(prepared))
        return _Matches(reference, self._align(sequences, reference) if align else bits, nearness)

    def _align(self, sequences: Sequence[str], reference: Reference) -> sparse.csr_array:
        queries = [residues(sequence) for sequence in sequences]
        return self.diamond.search(queries, reference.sequences, cache_folder() / "alignments")

    def _blender(self, network: Tensor, matches: _Matches) -> Callable[[Tensor], Tensor]:
        """From each namespace's weight to the final scores."""
        reference, device = matches.reference, network.device
        if matches.nearness is not None:
            near, voted = (part.to(device) for part in reference.vote(matches.nearness))
            network = _mix(network, near, self.settings["neighbour_share"] * voted)
        vote = reference.vote(matches.bits.power(2))[0].to(device)
        trust, part_index = reference.trust(matches.bits).to(device), self.part_index.to(device)
        specific = torch.from_numpy(self.schema.poset.ranks > 0).to(device)

        def blend(weights: Tensor) -> Tensor:
            scores = _mix(network, vote, weights.float().to(device)[part_index] * trust)
            if self.settings["rescale"]:
                tops = [
                    (scores * (specific & (part_index == p))).amax(1) for p in range(len(weights))
                ]
                scores = scores / torch.stack(tops, 1).clamp(min=_TINY)[:, part_index]
            return scores.clamp(max=1)

        return blend

    @property
    def _needs_diamond(self) -> bool:
        will_choose = self._choosing and self.settings["weight"] is None
        return will_choose or bool(self.weights.any())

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


def _mix(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    # Unlike lerp, this form is monotone in both after rounding, so no child passes its parent.
    return (1 - share) * first + share * second
