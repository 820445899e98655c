"""The task for tables: a network, its neighbours' vote, and the order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from poset_sol.datamodules.labelled import Batch, LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.encoders import NoisyMLP
from poset_sol.heads import FlatHead, Head
from poset_sol.heads.consistency import MinOverAncestors
from poset_sol.nn.neighbour_vote import Metric, NeighbourVote
from poset_sol.order import Poset
from poset_sol.tasks.multi_label import MultiLabelTask
from poset_sol.tasks.optimizer import Schedule, adamw
from poset_sol.tasks.output import OutputOptions
from poset_sol.transform import min_below

_ALWAYS_LEARNED = 512
_FEW_ROWS = 2048
_MAX_VOTERS, _MAX_VOTER_CELLS = 50_000, 1 << 23
_THRESHOLD_ROWS, _BLOCK = 2048, 256


class TableTask(MultiLabelTask):
    """A network on vectors, blended with a vote of the nearest training rows.

    Regularisation is stated for up to 2,048 training rows. With ``k`` times as many, the weight
    decay is divided by ``k``, and a ``NoisyMLP``'s noise and dropout by its fourth root.

    The checkpoint holds the voting rows with their labels: at most 50,000, and 32 MB of features.
    They are compared after a ``NoisyMLP``'s gates. A fit that does not validate takes the
    threshold at which it predicts as many labels as its training rows have.

    Args:
        schema: The data's labels and inputs.
        encoder: The class, or a partial of it, that turns inputs into features.
        head: The class, or a partial of it, that turns features into the labels' scores. If its
            consistency is ``none``, the order is used nowhere.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Train only the head.
        vote: The neighbours' share of each score is the square of their reliability on the
            training rows, but at most this. With 0, no row is kept.
        neighbours: How many rows vote.
        min_rows: The head learns the labels of at least so many training rows, and always the 512
            commonest. Any other has its usual share of the score of its rarest learned ancestor.
    """

    anchors: Tensor
    shares: Tensor
    reliability: Tensor

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[int], nn.Module],
        head: Callable[[int, Poset], Head] = FlatHead,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "constant",
        freeze_encoder: bool = False,
        vote: float = 0.35,
        neighbours: int = 64,
        min_rows: int = 10,
    ) -> None:
        if not 0 <= vote <= 1:
            raise ValueError(f"vote must be between 0 and 1, got {vote}")
        if not isinstance(schema.inputs.domain, int) or schema.training_size is None:
            raise ValueError("TableTask reads the rows of a table; use MultiLabelTask")
        common = (schema.frequencies * schema.training_size).round() >= min_rows
        count = max(int(common.sum()), _ALWAYS_LEARNED)
        super().__init__(schema, encoder, head, lr, weight_decay, schedule, freeze_encoder, count)
        del self.settings["max_labels"]
        self.settings |= {"vote": float(vote), "neighbours": neighbours, "min_rows": min_rows}
        self._scarcity = min(_FEW_ROWS / schema.training_size, 1)
        if isinstance(self.encoder, NoisyMLP):
            self.encoder.scale_noise(self._scarcity**0.25)
        self.vote = NeighbourVote(schema.inputs.domain, len(schema.poset), neighbours)
        ordered = self.head.consistency != "none"
        self.rule = MinOverAncestors(schema.poset) if ordered else None
        anchors, shares = _inheritance(schema, self.learned, ordered)
        self.register_buffer("anchors", anchors, persistent=False)
        self.register_buffer("shares", shares, persistent=False)
        self.register_buffer("reliability", torch.zeros(()))

    def forward(self, inputs: Tensor) -> Tensor:
        return self._blended(self.head(self.encoder(inputs)), inputs)

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        return self._blended(logits, batch.inputs)

    def _network_scores(self, logits: Tensor) -> Tensor:
        learned = nn.functional.pad(self.head.probabilities(logits), (0, 1), value=1.0)
        return learned[..., self.anchors] * self.shares

    def _blended(self, logits: Tensor, inputs: Tensor) -> Tensor:
        scores = self._network_scores(logits)
        votes = self.vote(inputs, scores, self._metric)
        share = self.reliability.to(scores.dtype).square().clamp(max=self.settings["vote"])
        scores = scores.lerp(votes, share)
        return scores if self.rule is None else self.rule.capped(scores)

    @property
    def _metric(self) -> Metric:
        return self.encoder.gated if isinstance(self.encoder, NoisyMLP) else None

    def configure_optimizers(self) -> Any:
        decay = self.settings["weight_decay"] * self._scarcity
        return adamw(self, self.settings["lr"], decay, self.settings["schedule"])

    def for_prediction(self, options: OutputOptions) -> MultiLabelTask:
        if options.network_only:
            raise ValueError("--network_only is for homology; fit this model with --model.vote 0")
        super().for_prediction(options)
        return self

    @torch.no_grad()
    def on_fit_start(self) -> None:
        if len(self.vote.rows):  # The fit is resumed.
            return
        limit = min(_MAX_VOTERS, _MAX_VOTER_CELLS // self.vote.rows.shape[1])
        inputs, targets, unknowns = [], [], []
        for batch in _sampled(self._training_set, limit):
            unknown = ~batch.counted(self.schema.part_index)
            inputs.append(batch.inputs)
            targets.append(sparse.csr_array(batch.target.numpy()))
            unknowns.append(sparse.csr_array(unknown.numpy()))
        rows = torch.cat(inputs)
        if isinstance(self.encoder, NoisyMLP):
            self.encoder.bag.fit(rows)
        if self.settings["vote"]:
            cells = (sparse.vstack(blocks, format="csr") for blocks in (targets, unknowns))
            self.vote.remember(rows, *cells)
            frequencies = self.schema.frequencies.to(self.device, torch.float32)
            self.reliability.fill_(self.vote.reliability(frequencies, self._metric))

    def on_train_batch_end(self, *_: Any) -> None:  # type: ignore[override]
        trainer = self.trainer
        last = trainer.should_stop or trainer.global_step >= trainer.estimated_stepping_batches
        if last and not (trainer.enable_validation and np.any(trainer.num_val_batches)):
            self.thresholds = dict.fromkeys(self.schema.parts, self._matching_threshold())

    @torch.no_grad()
    def _matching_threshold(self) -> float:
        """By the network alone, since each of these rows would be its own nearest neighbour."""
        scored = np.setdiff1d(np.arange(len(self.schema.poset)), self.schema.unscored).tolist()
        counts, true = torch.zeros(101, dtype=torch.int64), 0
        self.eval()
        for batch in _sampled(self._training_set, _THRESHOLD_ROWS):
            logits = self.head(self.encoder(batch.inputs.to(self.device).to(self.dtype)))
            hundredths = (100 * self._network_scores(logits)[:, scored]).long().flatten()
            counts += hundredths.bincount(minlength=101).cpu()
            true += int(batch.target[:, scored].sum())
        self.train()
        misses = (counts.flip(0).cumsum(0).flip(0)[1:100] - true).abs()
        best = (misses == misses.min()).nonzero().flatten() + 1
        return int(best.median()) / 100

    @property
    def _training_set(self) -> LabelledSet:
        sets = getattr(self.trainer.datamodule, "sets", None)  # type: ignore[attr-defined]
        if sets is None:
            raise ValueError("TableTask takes its voters from a PosetDataModule; give fit one")
        sets["train"].prepare(self.device)
        return sets["train"]


def _sampled(samples: LabelledSet, limit: int) -> Iterator[Batch]:
    """Batches of at most ``limit`` rows in all, which are the same in every process and run."""
    rows = np.sort(np.random.default_rng(0).permutation(len(samples))[:limit]).tolist()
    return (samples[rows[start : start + _BLOCK]] for start in range(0, len(rows), _BLOCK))


def _inheritance(schema: Schema, learned: Tensor, ordered: bool) -> tuple[Tensor, Tensor]:
    """For each label, the learned one whose score it shares, and its share.

    A label that has none gets ``len(learned)``, which stands for a constant score of 1.
    """
    frequencies = torch.cat([schema.frequencies[learned], torch.ones(1)])
    rarest_first = frequencies.argsort(stable=True)
    places = torch.full([len(schema.poset)], len(learned))
    places[learned] = rarest_first.argsort()[:-1]
    if ordered:
        places = min_below(places[:, None], schema.poset)[:, 0]
    anchors = rarest_first[places]
    shares = (schema.frequencies / frequencies[anchors]).nan_to_num(0).clamp(max=1).float()
    anchors[learned], shares[learned] = torch.arange(len(learned)), 1
    return anchors, shares
