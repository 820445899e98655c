"""Encoders and heads as plain ``{class_path, init_args}`` values, which a checkpoint can hold."""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from poset_sol.datamodules.classes import class_path, import_class

T = TypeVar("T")
Spec = dict[str, Any]


def describe(factory: Callable[..., Any] | Spec, base: type, positional: int) -> Spec:
    """The spec of a class or of a ``functools.partial`` of one, with its defaults written out.

    Args:
        factory: The class, the partial, or a spec.
        base: What the class must derive from.
        positional: How many leading arguments :func:`build` will supply.
    """
    cls: Any
    if isinstance(factory, Mapping):
        cls = import_class(factory["class_path"], base)
        given = factory.get("init_args", {}) | factory.get("dict_kwargs", {})
    elif isinstance(factory, partial) and not factory.args:
        cls, given = factory.func, factory.keywords
    else:
        cls, given = factory, {}
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise ValueError(
            f"expected a subclass of {base.__name__}, or a functools.partial of one with keyword "
            f"arguments, so that a checkpoint can rebuild it; got {type(factory).__name__}"
        )
    parameters = list(inspect.signature(cls).parameters.values())[positional:]
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    init_args = {}
    for name, value in (defaults | given).items():
        try:
            init_args[name] = json.loads(json.dumps(value, default=os.fspath))
        except TypeError:
            if name in given:
                raise ValueError(
                    f"{cls.__name__}'s {name} must be made of numbers, text, lists and dicts, "
                    f"so that a checkpoint can hold it; got {type(value).__name__}"
                ) from None
    return {"class_path": class_path(cls), "init_args": init_args}


def build(spec: Spec, base: type[T], *args: Any) -> T:
    """An instance of the class that ``spec`` names."""
    return import_class(spec["class_path"], base)(*args, **spec["init_args"])


def require_first_argument(spec: Spec, value: object) -> None:
    """Refuse a class whose first parameter is annotated with a class that ``value`` is not."""
    cls = import_class(spec["class_path"], object)
    first = next(iter(inspect.signature(cls).parameters.values()), None)
    wanted = first.annotation if first and first.annotation is not first.empty else object
    if isinstance(wanted, type) and wanted is not Any and not isinstance(value, wanted):
        raise ValueError(
            f"{cls.__name__} takes {wanted.__name__} first, but this data gives its encoder "
            f"{type(value).__name__}; choose another --model.encoder"
        )


def differences(first: Any, second: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted name and both values of each setting in which two specs differ."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        if first != second:
            yield key, first, second
    elif _named_class(first) is not _named_class(second):
        yield key, first.get("class_path"), second.get("class_path")
    else:
        for name in sorted((first.keys() | second.keys()) - {"class_path"}):
            inner = key if name == "init_args" else f"{key}.{name}".lstrip(".")
            yield from differences(first.get(name), second.get(name), inner)


def _named_class(spec: Spec) -> type | None:
    return import_class(spec["class_path"], object) if "class_path" in spec else None
