"""Classes named by their import path, as configs and checkpoints name them."""

from importlib import import_module
from typing import TypeVar

T = TypeVar("T")


def class_path(cls: type) -> str:
    """The path by which :func:`import_class` finds ``cls``."""
    return f"{cls.__module__}.{cls.__qualname__}"


def import_class(path: str, base: type[T]) -> type[T]:
    """The class at ``path``. Only a subclass of ``base`` is returned, whatever a file names."""
    module, _, name = path.rpartition(".")
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import {path}, which the model needs: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{path} is not a subclass of {base.__name__}")
    return found
