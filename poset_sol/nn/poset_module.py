"""Modules whose weights mean something only on one poset, and which know it when they load."""

import json
import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.order import Poset
from poset_sol.order.storage import pack, unpack


class PosetMismatchError(ValueError, RuntimeError):
    """Weights that were saved for another poset. Like torch's own, it is a ``RuntimeError``."""


class PosetModule(nn.Module):
    """A module with a ``poset``, which refuses the ``state_dict`` of a module on another.

    The record is one tensor of bytes, so it passes through safetensors and safe loading, and any
    float type holds it exactly. A ``state_dict`` without a record is taken as it is.
    """

    poset: Poset

    def fixed_settings(self) -> dict[str, Any]:
        """What else must be the same, though no tensor's shape shows it; in JSON's types."""
        return {}

    def measured_settings(self) -> dict[str, Any]:
        """Attributes that are saved and restored along with the weights; in JSON's types."""
        return {}

    def get_extra_state(self) -> Tensor:
        settings = json.dumps([self.fixed_settings(), self.measured_settings()]).encode()
        record = bytearray(settings + b"\n" + self.poset.derived(_compressed))
        return torch.frombuffer(record, dtype=torch.uint8).clone()

    def set_extra_state(self, state: Tensor) -> None:
        saved = _parsed(state)[1]
        vars(self).update({name: saved[name] for name in self.measured_settings()})

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:  # type: ignore[override]
        key = prefix + "_extra_state"  # torch gives each module a copy of the dictionary.
        record = state_dict.setdefault(key, self.get_extra_state())
        # Before any weight is overwritten.
        if record.dim() and (difference := self._difference(record)):
            where = f"{prefix[:-1]} ({type(self).__name__})" if prefix else type(self).__name__
            raise PosetMismatchError(f"The saved weights of {where} are for {difference}.")
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _difference(self, record: Tensor) -> str | None:
        settings, _, theirs = _parsed(record)
        ours = self.poset.derived(_compressed)
        if theirs != ours and (found := _restored(theirs).difference(_restored(ours))):
            return f"another poset (first) than this module's (second): {found}"
        for name, value in self.fixed_settings().items():
            if settings.get(name, value) != value:
                return f"{name} {settings[name]}, but this module has {value}"
        return None


def _parsed(record: Tensor) -> tuple[dict[str, Any], dict[str, Any], bytes]:
    # Code that casts or averages a whole state_dict hands back floats.
    text, _, poset = record.cpu().float().round().byte().numpy().tobytes().partition(b"\n")
    fixed, measured = json.loads(text)
    return fixed, measured, poset


def _compressed(poset: Poset) -> bytes:
    return zlib.compress(json.dumps(pack(poset), default=_plain).encode(), 1)


def _plain(value: Any) -> Any:
    """A stand-in that is the same in every process, for what JSON cannot hold."""
    if isinstance(value, Tensor | np.generic):
        return value.tolist()
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(repr, value)))}}}"
    return {"unnamed": type(value).__name__} if " at 0x" in repr(value) else repr(value)


def _restored(compressed: bytes) -> Poset:
    seen: list[str] = []

    def hashable(value: Any) -> Any:
        return tuple(map(hashable, value)) if isinstance(value, list) else value

    def restore(part: dict[str, Any]) -> Any:
        if "unnamed" in part:  # An object known only by its address is known by its place.
            seen.append(part["unnamed"])
            return f"{seen[-1]} {len(seen)}"
        if "covers" in part:
            return {"covers": torch.tensor(part["covers"]), "elements": hashable(part["elements"])}
        return {name: hashable(value) for name, value in part.items()}

    return unpack(json.loads(zlib.decompress(compressed), object_hook=restore))
