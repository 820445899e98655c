"""Time the table readers and the label metrics against their best peers, on generated data.

python -m benchmarks.tables [--only metrics|readers] [--scale 1] [--seconds 0.2]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.io import arff
from sklearn.compose import make_column_transformer
from sklearn.externals import _arff as liac_arff
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, average_precision_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder, StandardScaler
from torchmetrics import Metric
from torchmetrics import classification as stock

from benchmarks import timing
from poset_sol.datamodules.table import TableDataModule
from poset_sol.io.tables import read_table
from poset_sol.metrics import AUPRC, F1, MacroF1, MeanAveragePrecision, SubsetAccuracy

Case = tuple[str, dict[str, timing.Step]]


def streamed(make: Callable[[], Metric], scores: torch.Tensor, target: torch.Tensor) -> float:
    metric = make()
    for batch in zip(scores.split(128), target.split(128), strict=True):
        metric.update(*batch)
    return float(metric.compute())


def metric_cases(scale: float) -> Iterator[Case]:
    for rows, labels, rarity in (int(1200 * scale), 2000, 50), (int(20_000 * scale), 20, 8):
        scores, noise = torch.rand(2, rows, labels, generator=torch.Generator().manual_seed(0))
        scores = scores**rarity
        target = noise < scores
        target[0] = True  # The peers would count a label without a true sample as 0.
        true, quick = target.numpy(), {"num_labels": labels, "validate_args": False}

        def at_half(measure: Callable, t: np.ndarray, s: np.ndarray, **options: str) -> float:
            return measure(t, s >= 0.5, **options)

        table = {
            "AU(PRC)": (AUPRC, stock.MultilabelAveragePrecision, average_precision_score, "micro"),
            "mAP": (
                MeanAveragePrecision,
                stock.MultilabelAveragePrecision,
                average_precision_score,
                "macro",
            ),
            "micro F1": (F1, stock.MultilabelF1Score, partial(at_half, f1_score), "micro"),
            "macro F1": (
                partial(MacroF1, labels),
                stock.MultilabelF1Score,
                partial(at_half, f1_score),
                "macro",
            ),
            "subset accuracy": (
                SubsetAccuracy,
                stock.MultilabelExactMatch,
                partial(at_half, accuracy_score),
                None,
            ),
        }
        for name, (ours, theirs, oracle, average) in table.items():
            options = {"average": average} if average else {}
            steps = {
                "ours": partial(streamed, ours, scores, target),
                "torchmetrics": partial(
                    streamed, partial(theirs, **quick, **options), scores, target.to(torch.int8)
                ),
                "scikit-learn": partial(oracle, true, scores.numpy(), **options),
            }
            yield f"{name}, {rows:,} x {labels:,}", steps


def frame(rows: int, numbers: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, numbers)).round(4)
    values[random.random(values.shape) < 0.01] = np.nan
    data = pd.DataFrame(values).add_prefix("x")
    data["kind"] = random.choice([f"k{i}" for i in range(12)], rows)
    paths = [f"a{i % 10}/b{i}" for i in range(200)]
    data["labels"] = [";".join(pair) for pair in random.choice(paths, (rows, 2))]
    return data


def pipeline(read: Callable[[], pd.DataFrame]) -> int:
    """What the data module does, in pandas and scikit-learn, without its checks."""
    data = read()
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = (numbers, list(data.columns[:-2])), (OneHotEncoder(sparse_output=False), ["kind"])
    features = make_column_transformer(*columns).fit_transform(data).astype(np.float32)
    paths = (cell.split(";") for cell in data["labels"].tolist())
    closed = [[*each, *(path.partition("/")[0] for path in each)] for each in paths]
    return len(features) + MultiLabelBinarizer(sparse_output=True).fit_transform(closed).nnz


def module(path: Path) -> int:
    samples = TableDataModule(path, val_fraction=0.0).load()[1]["train"]
    return len(samples) + samples.target.nnz


def our_rows(path: Path) -> int:
    return len(read_table(path))


def liac_rows(path: Path, form: int) -> int:
    with path.open() as file:
        data = liac_arff.load(file, return_type=form)["data"]
    return len(data)


def reader_cases(scale: float, folder: Path) -> Iterator[Case]:
    for rows, numbers in (int(100_000 * scale), 20), (int(2000 * scale), 1000):
        data, size = frame(rows, numbers), f"{rows:,} x {numbers:,}"
        text, binary = folder / "table.csv", folder / "table.parquet"
        data.to_csv(text, index=False)
        data.to_parquet(binary)
        steps = {"ours": partial(module, text)}
        for engine in "c", "pyarrow":
            steps[f"pandas ({engine}), scikit-learn"] = partial(
                pipeline, partial(pd.read_csv, text, engine=engine)
            )
        yield f"CSV to samples, {size}", steps
        peer = partial(pipeline, partial(pd.read_parquet, binary))
        yield (
            f"Parquet to samples, {size}",
            {"ours": partial(module, binary), "pandas, scikit-learn": peer},
        )

    data, path = frame(int(2000 * scale), 500).iloc[:, :-2], folder / "table.arff"
    head = "@relation r\n" + "".join(f"@attribute {name} numeric\n" for name in data) + "@data\n"
    path.write_text(head + data.to_csv(index=False, header=False, na_rep="?"))
    yield (
        f"dense ARFF, {len(data):,} x 500",
        {
            "ours": partial(our_rows, path),
            "SciPy": lambda: len(arff.loadarff(path)[0]),
            "liac-arff": partial(liac_rows, path, liac_arff.DENSE),
        },
    )
    values = np.tile(data.to_numpy(), (4, 1))
    lines = (",".join(f"{i} {row[i]}" for i in np.flatnonzero(row > 1.5)) for row in values)
    path.write_text(head + "".join(f"{{{line}}}\n" for line in lines))
    peer = partial(liac_rows, path, liac_arff.LOD)
    yield (
        f"sparse ARFF, {len(values):,} x 500",
        {"ours": partial(our_rows, path), "liac-arff": peer},
    )


def row(name: str, steps: dict[str, timing.Step], seconds: float) -> str:
    """One line of the table, with the fastest peer. All must give the same value."""
    values = {who: step() for who, step in steps.items()}
    if not np.allclose(list(values.values()), values["ours"], rtol=1e-4):
        raise ValueError(f"{name}: the results differ: {values}")
    times = timing.milliseconds(steps, "cpu", seconds)
    ours = times.pop("ours")
    peer = min(times, key=times.__getitem__)
    memory = " / ".join(f"{timing.peak_megabytes(steps[who], 'cpu'):.0f}" for who in ("ours", peer))
    cells = f"{ours:.1f}", peer, f"{times[peer]:.1f}", f"{times[peer] / ours:.1f}x", memory
    return f"| {name} | {' | '.join(cells)} |"


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["metrics", "readers"])
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the rows.")
    parser.add_argument("--seconds", type=float, default=0.2, help="For each contender.")
    options = parser.parse_args(args)
    print("| Case | Ours, ms | Fastest peer | Its ms | Speed-up | Peak MB, ours / its |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        suites = {
            "metrics": metric_cases(options.scale),
            "readers": reader_cases(options.scale, Path(folder)),
        }
        for suite in [options.only] if options.only else suites:
            for name, steps in suites[suite]:
                print(row(name, steps, options.seconds), flush=True)


if __name__ == "__main__":
    main()
