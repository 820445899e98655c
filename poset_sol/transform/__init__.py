"""Zeta and Möbius transforms as compiled programs, and maxima and minima along an order."""

from poset_sol.transform.dispatch import Backend
from poset_sol.transform.functional import max_above, min_below, moebius, zeta
from poset_sol.transform.program import Program, program_of

__all__ = ["Backend", "Program", "max_above", "min_below", "moebius", "program_of", "zeta"]
