"""``poset-sol evaluate``. It imports neither torch nor Lightning."""

from jsonargparse import ArgumentParser

from poset_sol.cli.switches import allow_bare_switches
from poset_sol.evaluate import evaluate, summary


def run(command: str, args: list[str]) -> None:
    parser = ArgumentParser(
        prog=f"poset-sol {command}",
        description="Score a prediction file against the truth, as CAFA does.",
        exit_on_error=False,
    )
    parser.add_function_arguments(evaluate)
    allow_bare_switches(parser)
    print(summary(evaluate(**parser.parse_args(args).as_dict())))
