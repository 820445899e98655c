"""Runs that are made once: a finished one is skipped, and an interrupted one resumed."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from poset_sol.cli import main as poset_sol
from poset_sol.io.text import create_text

CONFIGS = Path(__file__).parents[1] / "configs"
QUIET = [
    "--trainer.devices=1",
    "--trainer.num_sanity_val_steps=0",
    "--trainer.enable_progress_bar=false",
    "--trainer.enable_model_summary=false",
]


def kept(path: Path, make: Callable[[], Any]) -> Any:
    """The content of a JSON file, which ``make()`` gives if there is none yet."""
    if not path.exists():
        content = make()
        with create_text(path) as file:
            json.dump(content, file, indent=1)
    return json.loads(path.read_text())


def claim(folder: Path, settings: Any) -> None:
    """Record a run's settings, and refuse a folder that has results of others."""
    path = folder / "settings.json"
    if not any(file != path for pattern in ("*.ckpt", "*.json") for file in folder.glob(pattern)):
        path.unlink(missing_ok=True)
    if kept(path, lambda: settings) != json.loads(json.dumps(settings)):
        raise SystemExit(f"{folder} was made with other settings; use another --output")


def fit(folder: Path, flags: Sequence[str]) -> Path:
    """Run ``poset-sol fit`` in ``folder`` unless it has finished, and return its ``best.ckpt``."""
    if not (folder / "config.yaml").exists():  # The last thing that a fit writes.
        print(f"Fitting {folder}", flush=True)
        poset_sol(["fit", *flags, f"--trainer.default_root_dir={folder}", "--ckpt_path=last"])
    return folder / "best.ckpt"


def score(folder: Path, command: str = "test") -> dict[str, float]:
    """The measures of the run in ``folder``, from ``test`` or ``validate``, which is run once."""
    path = folder / {"test": "metrics.json", "validate": "val_metrics.json"}[command]
    if not path.exists():
        flags = [f"--config={folder / 'config.yaml'}", f"--trainer.default_root_dir={folder}"]
        poset_sol([command, *flags, "--trainer.logger=false"])
    return json.loads(path.read_text())


def spread(values: Iterable[float], form: str = ".3f") -> str:
    """The mean, in that format, and the standard deviation if there are several values."""
    values = list(values)
    if not values:
        return "not run"
    deviation = f" ± {stdev(values):{form.lstrip('+')}}" if len(values) > 1 else ""
    return f"{fmean(values):{form}}{deviation}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table in Markdown."""
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
