"""``poset-sol fit``, ``validate``, ``test`` and ``predict``, on LightningCLI."""

import json
import logging
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from poset_sol.cli.parsing import restore_own_defaults, with_nulls_kept
from poset_sol.cli.switches import allow_bare_switches
from poset_sol.datamodules import PosetDataModule
from poset_sol.io.text import create_text
from poset_sol.tasks import MultiLabelTask, RunFolder, Task, load_model
from poset_sol.tasks.output import OutputOptions
from poset_sol.tasks.prediction import predict_file
from poset_sol.tasks.run_folder import BEST, LAST
from poset_sol.tasks.seeding import SeedEachEpoch
from poset_sol.tasks.specs import build, differences

logger = logging.getLogger(__name__)
_METRICS_FILES = {"validate": "val_metrics.json", "test": "metrics.json"}
# Lightning's warnings that do not apply here, or that a user can do nothing about.
_IDLE_WARNINGS = [
    ".*does not have many workers",
    ".*resuming from a checkpoint that ended before the epoch ended",  # Our loaders go on there.
    ".*args parameter is intended to run from within Python",
    ".*tensorboardX` has been removed",
    ".*is smaller than the logging interval",
    ".*Total length of `list` across ranks is zero",
    r"(?s).*(JSONARGPARSE_DEPRECATION_WARNINGS|will be removed in v5\.0\.0)",
    r"Found \d+ module\(s\) in eval mode",
    r".*isinstance\(treespec, LeafSpec\)",
]


def run(command: str, args: list[str]) -> None:
    if command == "predict":
        # CPU convolutions keep kernels for 1,024 shapes, and sequences bring ever new ones.
        for name in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
            os.environ.setdefault(name, "32")
    with _quiet_lightning():
        try:
            CommandLine(command, args)
        except MisconfigurationException as error:
            raise ValueError(str(error)) from error
        except SIGTERMException:  # Lightning would exit with 0, as if the run had finished.
            raise SystemExit(128 + signal.SIGTERM) from None


class CommandLine(LightningCLI):
    """LightningCLI, with the model built from the data's schema or else from a checkpoint."""

    model: Task

    def __init__(self, command: str, args: list[str]) -> None:
        self.command, self.args = command, [command, *with_nulls_kept(args)]
        super().__init__(
            args=self.args,
            seed_everything_default=0,
            save_config_callback=None,  # RunFolder saves it with the weights that it made.
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={
                "prog": "poset-sol",
                "exit_on_error": False,
                command: {"exit_on_error": False},
            },
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        ours = {"ckpt_path", "weights_only", "verbose", "return_predictions"}
        return {self.command: super().subcommands()[self.command] | ours}

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.add_subclass_arguments(
            Task, "model", skip={"schema"}, instantiate=False, fail_untyped=False
        )
        parser.add_subclass_arguments(PosetDataModule, "data", fail_untyped=False)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        purpose = f"The checkpoint to resume; 'last' is <default_root_dir>/{LAST}, if there is one."
        if self.command != "fit":
            purpose = f"The trained model; by default <default_root_dir>/{BEST}."
        parser.add_argument("--ckpt_path", type=str | None, help=purpose)
        parser.add_argument(
            "--encoder_from", type=str | None, help="Fit starts from this checkpoint's encoder."
        )
        parser.add_argument(
            "--patience",
            type=int | None,
            default=20,
            help="Fit stops after this many validations that are no better than the best.",
        )
        parser.add_class_arguments(RunFolder, "checkpoint")
        if self.command == "predict":
            parser.add_function_arguments(predict_file, skip={"trainer", "model", "options"})
            parser.add_class_arguments(OutputOptions, instantiate=False)
            allow_bare_switches(parser)

    def _parse_ckpt_path(self) -> None:
        """Lightning would open the checkpoint here, to put its settings before the flags."""

    def instantiate_classes(self) -> None:
        self.options = options = self.config[self.command]
        if options.model is not None:
            restore_own_defaults(
                options.model,
                lambda: self.parser.parse_args(self.args, defaults=False)[self.command].model,
            )
        self.config_text = self._parser(self.command).dump(options, skip_none=False)
        fitting, predicting = self.command == "fit", self.command == "predict"
        if options.trainer.check_val_every_n_epoch == 0:
            raise ValueError("check_val_every_n_epoch must be positive; see limit_val_batches")
        if not predicting and options.data is None:
            raise ValueError("give a --config, or name the data module with --data")
        if predicting:
            options.data = None
        self.config_init = self.parser.instantiate_classes(self.config)
        self.datamodule = self._get(self.config_init, "data")
        self.trainer = self._training_trainer() if fitting else self._scoring_trainer()
        if not self.trainer.is_global_zero:
            logging.getLogger("poset_sol").setLevel(logging.ERROR)

        wanted = yaml.safe_load(self.config_text).get("model")
        self.checkpoint = self._find_checkpoint(options.ckpt_path)
        if not self.checkpoint:
            self.model = self._new_model(wanted)
            return
        self.model = load_model(self.checkpoint).train()
        changes = [
            f"{key} is {saved}, not {flag}"
            for key, saved, flag in differences(self.model.spec, wanted or self.model.spec, "model")
            if flag is not None
        ]
        if changes:
            logger.warning("The model is as saved in %s: %s", self.checkpoint, "; ".join(changes))

    def _find_checkpoint(self, given: str | None) -> str:
        """The file to load, or "" for a fit that starts afresh."""
        fitting = self.command == "fit"
        name = {None: None if fitting else BEST, "best": BEST, "last": LAST}.get(given)
        if name is None:
            return given or ""
        path = Path(self.trainer.default_root_dir, name)
        return "" if fitting and name == LAST and not path.exists() else str(path)

    def _new_model(self, spec: dict[str, Any] | None) -> Task:
        if spec is None:
            raise ValueError(f"give a --config, or a --model such as {MultiLabelTask.__name__}")
        model = build(spec, Task, self.datamodule.schema)
        if self.options.encoder_from:
            model.load_encoder(self.options.encoder_from)
        elif model.settings["freeze_encoder"]:
            logger.warning(
                "The encoder is frozen as it is built; --encoder_from loads a trained one."
            )
        return model

    def _training_trainer(self) -> Trainer:
        options, made = self.options, self.config_init[self.command]
        folder, extra = made.checkpoint, []
        saved = yaml.safe_load(self.config_text)
        del saved["ckpt_path"]  # Even as null, it would undo a --ckpt_path before the --config.
        folder.config = yaml.safe_dump(saved, sort_keys=False)
        if made.trainer.enable_checkpointing is not False:
            extra.append(folder)
        if options.patience is not None:
            extra.append(_Patience(folder, options.patience))
        if options.seed_everything is not False:
            extra.append(SeedEachEpoch(options.seed_everything))
        given = made.trainer.callbacks or []
        trainer = self.instantiate_trainer(
            callbacks=[*(given if isinstance(given, list) else [given]), *extra]
        )
        root = Path(trainer.default_root_dir)
        root.mkdir(parents=True, exist_ok=True)
        if not os.access(root, os.W_OK):
            raise ValueError(f"cannot write to {root}; set --trainer.default_root_dir")
        return trainer

    def _scoring_trainer(self) -> Trainer:
        overrides: dict[str, Any] = {"enable_checkpointing": False}
        if self.options.trainer.logger is None:
            overrides["logger"] = False
        if self.command == "predict":
            overrides |= {"logger": False, "callbacks": [], "enable_progress_bar": False}
            overrides |= {"fast_dev_run": False, "limit_predict_batches": None}
        return self.instantiate_trainer(**overrides)

    def fit(self, **given: Any) -> None:
        self.trainer.fit(**given, ckpt_path=self.checkpoint or None)

    def validate(self, **given: Any) -> None:
        [results] = getattr(self.trainer, self.command)(**given)
        path = Path(self.trainer.default_root_dir, _METRICS_FILES[self.command])
        if self.trainer.is_global_zero:
            with create_text(path) as file:
                # Lightning logs in float32; seven digits are all that it has kept.
                rounded = {key: float(f"{value:.7g}") for key, value in sorted(results.items())}
                file.write(json.dumps(rounded, indent=2) + "\n")
        logger.info("Wrote %s, for %s", path, self.checkpoint)

    test = validate

    def predict(self, model: Task) -> None:
        options = self.options
        for name, source in (("input", options.input), ("checkpoint", self.checkpoint)):
            if Path(options.output).resolve() == Path(source).resolve():
                raise ValueError(f"--output {options.output} would overwrite the {name}")
        chosen = OutputOptions(**{each.name: options[each.name] for each in fields(OutputOptions)})
        predict_file(self.trainer, model, options.input, options.output, chosen)


class _Patience(EarlyStopping):
    """Early stopping on the run folder's measure, with the flag's patience even when resumed."""

    def __init__(self, folder: RunFolder, patience: int) -> None:
        super().__init__("", patience=patience, strict=False, check_on_train_epoch_end=False)
        self.folder = folder

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.folder.setup(trainer, pl_module, stage)
        super().__init__(
            self.folder.monitor,
            patience=self.patience,
            mode=self.folder.mode,
            strict=False,
            check_on_train_epoch_end=False,
        )

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.wait_count >= max(self.patience, 1):  # It was killed just as it stopped.
            trainer.should_stop = True

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"patience": self.patience})


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Keep Lightning's banners and tips off stderr, where an error should stand alone."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [each.level for each in loggers]
    with warnings.catch_warnings():
        for message in _IDLE_WARNINGS:
            warnings.filterwarnings("ignore", message)
        for each in loggers:
            each.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for each, level in zip(loggers, levels, strict=True):
                each.setLevel(level)
