"""Labels transferred from annotated proteins: those that align, and those with near embeddings."""

from poset_sol.homology.diamond import Diamond
from poset_sol.homology.neighbours import Neighbours
from poset_sol.homology.reference import Reference

__all__ = ["Diamond", "Neighbours", "Reference"]
