"""The ``poset-sol`` command. A subcommand imports what it needs only once it is chosen."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from poset_sol.cli.messages import explain

# Each subcommand, the module of this package that runs it, and its line in the help.
_COMMANDS = {
    "demo": ("demo", "train on generated proteins, predict, and draw one prediction"),
    "fit": ("training", "train a model, and write best.ckpt and last.ckpt"),
    "validate": ("training", "score a checkpoint on the validation split"),
    "test": ("training", "score a checkpoint on the test split, and write metrics.json"),
    "predict": ("training", "write a checkpoint's predictions for a file of samples"),
    "evaluate": ("evaluate", "score any prediction file against the truth, as CAFA does"),
}


def main(args: Sequence[str] | None = None) -> None:
    """Run ``poset-sol`` with ``args``, by default the command line's.

    Raises:
        SystemExit: After printing the help, or a short message on what was wrong with the input.
    """
    args = sys.argv[1:] if args is None else [str(arg) for arg in args]
    command = _parser().parse_args(args[:1] or ["--help"]).command
    try:
        with _reports_shown():
            import_module(f"{__name__}.{_COMMANDS[command][0]}").run(command, args[1:])
    except (ValueError, OSError, ImportError, argparse.ArgumentError) as error:
        if os.environ.get("POSET_SOL_DEBUG"):
            raise
        print(f"poset-sol {command}: error: {explain(error)}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, argparse.ArgumentError) else 1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="poset-sol",
        description="Structured-output learning on partial orders.",
        epilog="Run 'poset-sol COMMAND --help' for a command's options.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


@contextmanager
def _reports_shown() -> Iterator[None]:
    """Print the package's reports to stdout and its warnings to stderr."""
    logger = logging.getLogger("poset_sol")
    reports, warnings = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    reports.addFilter(lambda record: record.levelno < logging.WARNING)
    warnings.setLevel(logging.WARNING)
    before = logger.handlers, logger.level
    logger.handlers = [reports, warnings]
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers = before[0]
        logger.setLevel(before[1])
