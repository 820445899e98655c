"""Where jsonargparse would not read a command line as its user means it."""

import inspect
import json
import re
from collections.abc import Callable

from jsonargparse import Namespace

from poset_sol.datamodules.classes import import_class

_NESTED_NULL = re.compile(
    r"(--model\.(?:init_args\.)?(?:encoder|head))\.(?:init_args\.)?(\w+)=null"
)


def with_nulls_kept(args: list[str]) -> list[str]:
    """Reword ``--model.head.x null``, which would reach the head as the text ``None``."""
    reworded: list[str] = []
    for arg in args:
        if arg == "null" and reworded and _NESTED_NULL.fullmatch(f"{reworded[-1]}=null"):
            arg = f"{reworded.pop()}=null"
        if found := _NESTED_NULL.fullmatch(arg):
            arg = f"{found[1]}={json.dumps({'init_args': {found[2]: None}})}"
        reworded.append(arg)
    return reworded


def restore_own_defaults(model: Namespace, stated: Callable[[], Namespace]) -> None:
    """Undo the defaults that a chosen head takes over from the task's default head.

    Args:
        model: The parsed task, with all defaults.
        stated: Parses it again, without any.
    """
    head = model.get("init_args.head")
    if not isinstance(head, Namespace):
        return
    parameters = inspect.signature(import_class(head.class_path, object)).parameters
    changed = {
        name: parameters[name].default
        for name, value in vars(head.get("init_args", Namespace())).items()
        if name in parameters and value != parameters[name].default
    }
    usual = inspect.signature(import_class(model.class_path, object)).parameters["head"].default
    if inspect.isclass(usual):
        theirs = inspect.signature(usual).parameters
        taken = [n for n in changed if n in theirs and head.init_args[n] == theirs[n].default]
        given = stated().get("init_args.head.init_args", ()) if taken else ()
        for name in taken:
            if name not in given:
                head.init_args[name] = changed[name]
