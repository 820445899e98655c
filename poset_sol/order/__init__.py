"""Finite partial orders. An edge runs from lower to upper."""

from poset_sol.order.families import chain, permutations, powerset, product
from poset_sol.order.poset import Poset

__all__ = ["Poset", "chain", "permutations", "powerset", "product"]
