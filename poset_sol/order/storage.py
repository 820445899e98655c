"""Posets as plain values, in which a family is only its arguments."""

from typing import Any

from poset_sol.order.families import CappedPowerset, Chain, Permutations, Powerset, Product
from poset_sol.order.poset import Dual, Poset

# Checkpoints hold these names.
_FAMILIES: dict[str, Any] = {
    "chain": Chain,
    "powerset": Powerset,
    "capped_powerset": CappedPowerset,
    "permutations": Permutations,
    "product": Product,
}


def pack(poset: Poset) -> dict[str, Any]:
    """Like :meth:`Poset.to_dict`, but a family stays as small as the call that made it.

    Example:
        >>> from poset_sol import permutations
        >>> pack(permutations("abc"))
        {'family': 'permutations', 'arguments': [('a', 'b', 'c')]}
    """
    if isinstance(poset, Dual):
        return {"dual": pack(poset.base)}
    for name, family in _FAMILIES.items():
        if type(poset) is family:
            return {"family": name, "arguments": [_packed(each) for each in poset.arguments]}  # type: ignore[attr-defined]
    return poset.to_dict()


def unpack(state: dict[str, Any]) -> Poset:
    """The inverse of :func:`pack`, and of :meth:`Poset.to_dict`."""
    if "dual" in state:
        return unpack(state["dual"]).dual()
    if "family" in state:
        return _FAMILIES[state["family"]](*map(_unpacked, state["arguments"]))
    return Poset.from_dict(state)


def _packed(argument: Any) -> Any:
    if isinstance(argument, range):
        return {"range": len(argument)}
    return pack(argument) if isinstance(argument, Poset) else argument


def _unpacked(argument: Any) -> Any:
    if not isinstance(argument, dict):
        return argument
    return range(argument["range"]) if "range" in argument else unpack(argument)
