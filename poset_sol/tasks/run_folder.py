"""The checkpoints of a run, written so that no failure destroys an earlier result."""

import logging
import math
import shutil
import time
import uuid
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from poset_sol.io.atomic import atomic_path, remove_partials
from poset_sol.io.text import create_text
from poset_sol.tasks.checkpoint import read_checkpoint

logger = logging.getLogger(__name__)
BEST, LAST = "best.ckpt", "last.ckpt"
_BEST_SO_FAR = "best-so-far.ckpt"
_EARLIER_BEST, _EARLIER_LAST = "best-previous-run.ckpt", "last-previous-run.ckpt"
_CONFIG, _SPARE_CONFIG = "config.yaml", "config-of-fit.yaml"
_CONFIG_MARK = "# The settings of best.ckpt. The next fit in this folder replaces this file.\n"
# A checkpoint of more bytes than this, as with a frozen network in it, takes at most that share of
# the time: brief epochs then go unsaved.
_LARGE, _WRITING_SHARE = 1 << 24, 0.05
_LOWER_IS_BETTER = {"loss", "error", "mse", "mae", "smin", "inconsistency"}


class RunFolder(Checkpoint):
    """Keep ``best.ckpt`` and ``last.ckpt`` in the trainer's ``default_root_dir``.

    While it runs, a fit saves ``last.ckpt`` and ``best-so-far.ckpt``. Only when it ends well does
    the latter become ``best.ckpt``. Without validation, the best weights are the last.

    Args:
        monitor: The logged measure that decides which weights are best; by default the task's.
        mode: Whether its maximum or its minimum is best; by default the minimum of a loss, an
            error, Smin or inconsistency, and the maximum of anything else.

    Attributes:
        config: Text to save as ``config.yaml`` along with ``best.ckpt``.
    """

    def __init__(
        self, monitor: str | None = None, mode: Literal["max", "min"] | None = None
    ) -> None:
        self._asked = monitor, mode
        self.monitor, self.mode = "", ""
        self.config: str | None = None
        self._run = uuid.uuid4().hex
        self._best: float | None = None
        self._saved_step, self._due = -1, -math.inf
        self._improved = self._resumed = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        monitor, mode = self._asked
        self.monitor = monitor or str(pl_module.monitor)
        self.mode = mode or ("min" if _LOWER_IS_BETTER & set(self.monitor.split("/")) else "max")

    def state_dict(self) -> dict[str, Any]:
        return {"run": self._run, "best": self._best, "monitor": self.monitor}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._run = state_dict["run"]

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._resumed = trainer.ckpt_path is not None
        if trainer.is_global_zero and not _is_trial(trainer):
            for name in _BEST_SO_FAR, LAST, _CONFIG:
                remove_partials(Path(trainer.default_root_dir, name))
        if trainer.ckpt_path is not None and not _is_trial(trainer):
            resumed = Path(trainer.ckpt_path)
            found = self._recover_best(trainer, resumed) if trainer.is_global_zero else None
            self._best = trainer.strategy.broadcast(found)

    def _recover_best(self, trainer: Trainer, resumed: Path) -> float | None:
        """Find the best weights of the resumed run, which may have had another folder."""
        for path in (resumed.with_name(_BEST_SO_FAR), resumed.with_name(BEST)):
            state = (
                read_checkpoint(path)["callbacks"].get(self.state_key) if path.exists() else None
            )
            ours = state and (state["run"], state["monitor"]) == (self._run, self.monitor)
            if state and ours and state["best"] is not None:
                with atomic_path(Path(trainer.default_root_dir, _BEST_SO_FAR)) as temporary:
                    shutil.copyfile(path, temporary)
                return state["best"]
        return None

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:  # type: ignore[override]
        if 0 <= trainer.max_steps <= trainer.global_step:
            trainer.should_stop = True  # Unlike max_steps itself, this validates before it stops.
        if _is_ending(trainer) and trainer.check_val_every_n_epoch:
            trainer.check_val_every_n_epoch = 1  # Weights that are never validated cannot be best.

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        if self.monitor not in trainer.callback_metrics:
            logged = ", ".join(trainer.callback_metrics)
            raise ValueError(f"cannot monitor {self.monitor}; the model logs {logged}")
        score, sign = float(trainer.callback_metrics[self.monitor]), 1 if self.mode == "max" else -1
        if math.isfinite(score) and (self._best is None or sign * score > sign * self._best):
            self._best, self._improved = score, True
        if not trainer.is_last_batch:  # Otherwise in a moment, to resume at an epoch's boundary.
            self._save(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if _is_trial(trainer):
            return
        folder = Path(trainer.default_root_dir)
        if self._best is None:
            if trainer.global_step == 0:
                raise ValueError("no training step was taken, so there is no model to save")
            self._write(trainer, _BEST_SO_FAR)
        if trainer.is_global_zero:
            if (folder / BEST).exists():
                (folder / BEST).replace(folder / _EARLIER_BEST)
                logger.info("Moved the earlier %s to %s", BEST, folder / _EARLIER_BEST)
            (folder / _BEST_SO_FAR).replace(folder / BEST)
            if self.config is not None:
                _write_config(folder, self.config)
            score = "" if self._best is None else f" ({self.monitor} {self._best:.4f})"
            logger.info("Wrote %s%s", folder / BEST, score)
        trainer.strategy.barrier()

    def on_exception(self, trainer: Trainer, *_: Any) -> None:  # type: ignore[override]
        if self._saved_step >= 0:
            logger.info("Resume with --ckpt_path %s", Path(trainer.default_root_dir, LAST))

    def _save(self, trainer: Trainer) -> None:
        if _is_trial(trainer) or trainer.global_step == self._saved_step:
            return
        last = Path(trainer.default_root_dir, LAST)
        if self._saved_step < 0 and not self._resumed and trainer.is_global_zero and last.exists():
            last.replace(last.with_name(_EARLIER_LAST))
        if self._improved:
            self._write(trainer, _BEST_SO_FAR)
        start = time.monotonic()
        if _is_ending(trainer) or trainer.strategy.broadcast(start >= self._due):
            self._write(trainer, LAST)
            if trainer.is_global_zero and last.stat().st_size > _LARGE:
                self._due = start + (time.monotonic() - start) / _WRITING_SHARE
        self._saved_step, self._improved = trainer.global_step, False

    def _write(self, trainer: Trainer, name: str) -> None:
        path = Path(trainer.default_root_dir, name)
        with atomic_path(path) if trainer.is_global_zero else nullcontext(path) as temporary:
            trainer.save_checkpoint(temporary)  # Every process must call it; only the first writes.


def _write_config(folder: Path, text: str) -> None:
    path = folder / _CONFIG
    if path.exists() and not path.read_bytes().startswith(_CONFIG_MARK.encode()):
        logger.warning("%s is your own, so the run's settings go to %s", path, _SPARE_CONFIG)
        path = folder / _SPARE_CONFIG
    with create_text(path) as file:
        file.write(_CONFIG_MARK + text)


def _is_ending(trainer: Trainer) -> bool:
    return trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs


def _is_trial(trainer: Trainer) -> bool:
    return bool(trainer.fast_dev_run)  # type: ignore[attr-defined]
