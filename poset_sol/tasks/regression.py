"""The task whose target is a signal: one real value for each element of a poset."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from torch import Tensor, nn

from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.io.rows import text_cell
from poset_sol.io.text import create_text
from poset_sol.order import Poset
from poset_sol.tasks.optimizer import Schedule
from poset_sol.tasks.output import OutputOptions, Records, Write
from poset_sol.tasks.passes import Scores, total
from poset_sol.tasks.task import Task


class RegressionTask(Task):
    """A network from signals to signals, trained on the mean squared error.

    Args:
        schema: The data's poset and inputs.
        encoder: The class, or a partial of it, whose output is ``[batch, num_nodes, 1]``.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Learn nothing, since there is no head.
    """

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[Poset], nn.Module],
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "constant",
        freeze_encoder: bool = False,
    ) -> None:
        super().__init__(schema, encoder, lr, weight_decay, schedule, freeze_encoder)  # type: ignore[arg-type]

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.encoder(inputs)
        if values.shape[1:] != (self.output_width, 1):
            raise ValueError(
                f"expected the encoder to give [batch, {self.output_width}, 1], "
                f"got {list(values.shape)}"
            )
        return values[..., 0]

    def logits_and_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        values = self(batch.inputs)
        return values, (values - batch.target).square().mean()

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        return logits

    def new_scores(self, schema: Schema) -> Scores:
        return _Errors()

    @contextmanager
    def writer(self, path: str, options: OutputOptions) -> Iterator[Write]:
        if options != OutputOptions():
            raise ValueError("a predicted signal is written whole; give no options that select")
        labels = [text_cell(str(element)) for element in self.schema.poset]

        def write(records: Records, values: Tensor) -> None:
            for (name, _), row in zip(records, values.tolist(), strict=True):
                start, cells = text_cell(name), zip(labels, row, strict=True)
                file.write("".join([f"{start}\t{label}\t{value:.7g}\n" for label, value in cells]))

        with create_text(path) as file:
            file.write("id\tlabel\tscore\n")
            yield write


class _Errors(Scores):
    """The mean squared and the mean absolute error, over samples and elements."""

    def __init__(self) -> None:
        super().__init__()
        self.squared, self.absolute, self.cells = total(), total(), total()

    def update(self, outputs: Tensor, batch: Batch) -> None:
        errors = outputs.double() - batch.target
        self.squared.update(errors.square().sum())
        self.absolute.update(errors.abs().sum())
        self.cells.update(errors.numel())

    def compute(
        self, thresholds: Mapping[str, float] | None = None
    ) -> tuple[dict[str, float], dict[str, float]]:
        sums, cells = {"mse": self.squared, "mae": self.absolute}, self.cells.compute()
        return {name: float(value.compute() / cells) for name, value in sums.items()}, {}
