"""Yes-or-no options that need no value."""

import argparse


def allow_bare_switches(parser: argparse.ArgumentParser) -> None:
    """Let ``--flag`` stand for ``--flag true``, which is all that jsonargparse takes by itself."""
    for action in parser._actions:
        if action.default is False and action.nargs is None:
            action.nargs, action.const = "?", True
