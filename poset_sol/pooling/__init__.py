"""What pooling runs over: clusters of nodes, and order-preserving maps between posets."""

from poset_sol.pooling.clusters import Clusters
from poset_sol.pooling.maps import PosetMap, cut_at_depth, drop_items

__all__ = ["Clusters", "PosetMap", "cut_at_depth", "drop_items"]
