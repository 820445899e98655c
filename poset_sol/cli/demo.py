"""``poset-sol demo``: the whole pipeline on generated proteins."""

import argparse
import shlex
from pathlib import Path

from poset_sol.cli import main


def run(command: str, args: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog=f"poset-sol {command}",
        description="Train on generated proteins, predict, evaluate, and draw one prediction.",
    )
    parser.add_argument("--output", type=Path, default="runs/demo", help="default: %(default)s")
    parser.add_argument("--proteins", type=int, default=1500, help="default: %(default)s")
    options = parser.parse_args(args)
    folder = options.output

    from poset_sol.datamodules.generated import write_generated_proteins

    data, model, predictions = folder / "data", folder / "best.ckpt", folder / "predictions.tsv"
    targets, truth = data / "targets.fasta", data / "targets_truth.tsv"
    print(f"Writing generated proteins and their ontology to {data}")
    write_generated_proteins(data, options.proteins)
    config = Path(__file__).with_name("demo.yaml")
    flags = {"data.proteins": options.proteins, "trainer.default_root_dir": folder}
    _step("fit", config=config, **flags)
    _step("test", config=config, **flags)
    _step("predict", ckpt_path=model, input=targets, output=predictions)
    _step("evaluate", ontology=data / "ontology.obo", truth=truth, predictions=predictions)
    _draw(model, targets, truth, folder / "prediction.png")


def _step(command: str, **flags: object) -> None:
    args = [command, *(word for key, value in flags.items() for word in (f"--{key}", str(value)))]
    print(f"\n$ poset-sol {shlex.join(args)}", flush=True)
    main(args)


def _draw(checkpoint: Path, targets: Path, truth: Path, picture: Path) -> None:
    """Draw the first target, whatever the model makes of it."""
    from poset_sol.io.annotations import read_annotations
    from poset_sol.io.fasta import read_fasta
    from poset_sol.plot import plot_prediction
    from poset_sol.tasks import load_model

    model = load_model(checkpoint)
    name, sequence = next(read_fasta(targets))
    poset, [threshold] = model.schema.poset, model.thresholds.values()
    plot_prediction(
        picture,
        poset,
        model.predict([sequence])[0].numpy(),
        names=model.schema.names,
        threshold=threshold,
        truth=[term for key, term in read_annotations(truth) if key == name and term in poset],
        title=f"Predicted functions of the generated protein {name}",
    )
    print(f"\nDrew the prediction for the generated protein {name} in {picture}")
