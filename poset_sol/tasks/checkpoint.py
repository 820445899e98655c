"""Reading checkpoints, without unpickling anything but plain values and tensors."""

import pickle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from poset_sol.datamodules.classes import import_class
from poset_sol.datamodules.schema import Schema

if TYPE_CHECKING:
    from poset_sol.tasks.task import Task

FORMAT_VERSION = 2


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """The content of one of our checkpoints, on the CPU."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such checkpoint")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise ValueError(f"{path}: not a checkpoint, or a damaged or unsafe one") from None
    if not isinstance(checkpoint, dict) or "poset_sol" not in checkpoint:
        raise ValueError(f"{path}: not a checkpoint of poset_sol")
    version = checkpoint["poset_sol"]["format_version"]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade poset_sol"
        )
    return checkpoint


def load_model(path: str | Path) -> "Task":
    """The trained model in a checkpoint, on the CPU and ready to predict.

    Its classes are imported by the names in the file, so they must be installed.
    """
    from poset_sol.tasks.task import Task

    checkpoint = read_checkpoint(path)
    saved = checkpoint["poset_sol"]
    task = import_class(saved["model"]["class_path"], Task)(
        Schema.from_dict(saved["schema"]), **saved["model"]["init_args"]
    )
    task.on_load_checkpoint(checkpoint)
    try:
        task.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:  # A class of the user's own has changed since.
        raise ValueError(f"{path} does not fit the classes that it names\n{error}") from error
    return task.eval()
