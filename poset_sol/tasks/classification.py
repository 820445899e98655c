"""The task whose target is exactly one of some classes."""

from collections.abc import Callable, Mapping

from torch import Tensor, nn

from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.heads.single_label import SingleLabelHead, SoftmaxHead
from poset_sol.order import Poset
from poset_sol.tasks.optimizer import Schedule
from poset_sol.tasks.passes import Scores, total
from poset_sol.tasks.specs import build, describe
from poset_sol.tasks.task import Task


class ClassificationTask(Task):
    """An encoder and a head, trained to pick the one true element.

    Args:
        schema: The data's classes and inputs.
        encoder: The class, or a partial of it, that turns inputs into features.
        head: The class, or a partial of it, that turns features into the classes' logits.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Train only the head.
    """

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[int], nn.Module],
        head: Callable[[int, Poset], SingleLabelHead] = SoftmaxHead,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "constant",
        freeze_encoder: bool = False,
    ) -> None:
        super().__init__(schema, encoder, lr, weight_decay, schedule, freeze_encoder)
        self.settings["head"] = describe(head, SingleLabelHead, positional=2)
        self.head = build(
            self.settings["head"], SingleLabelHead, self.encoder.out_features, schema.poset
        )

    @property
    def monitor(self) -> str:
        return "val/accuracy"

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head.probabilities(self.head(self.encoder(inputs)))

    def logits_and_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        rows, classes = batch.target.nonzero(as_tuple=True)
        if len(rows) != len(batch.target) or not batch.target.any(1).all():
            raise ValueError(
                f"{type(self).__name__} needs exactly one label a sample; try MultiLabelTask"
            )
        logits = self.head(self.encoder(batch.inputs))
        return logits, self.head.loss(logits, classes)

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        return self.head.probabilities(logits)

    def new_scores(self, schema: Schema) -> Scores:
        return _Accuracy()


class _Accuracy(Scores):
    """The share of samples whose most probable element is true."""

    def __init__(self) -> None:
        super().__init__()
        self.right, self.samples = total(), total()

    def update(self, outputs: Tensor, batch: Batch) -> None:
        self.right.update(batch.target.gather(1, outputs.argmax(1, keepdim=True)).sum())
        self.samples.update(len(outputs))

    def compute(
        self, thresholds: Mapping[str, float] | None = None
    ) -> tuple[dict[str, float], dict[str, float]]:
        return {"accuracy": float(self.right.compute() / self.samples.compute())}, {}
