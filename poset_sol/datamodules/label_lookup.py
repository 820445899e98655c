"""From labels as they are written to the elements of a hierarchy, given or made from them."""

import logging
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from poset_sol.io.table import fold, listed
from poset_sol.io.taxonomy import Taxonomy, path_parts, path_separator
from poset_sol.order import Poset

logger = logging.getLogger(__name__)

_GO_ROOT = re.compile(r"GO[:_]?(0003674|0005575|0008150)", re.IGNORECASE)
Key = tuple[str, ...]


class LabelLookup:
    """Finds a hierarchy's labels by id, former id, name or path, in any letter case."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy, self.poset = taxonomy, taxonomy.poset

    def find(self, text: str) -> list[int]:
        """The elements that ``text`` means: none if it is unknown or could be several."""
        if text in self.poset:
            return [self.poset.index(text)]
        if self.taxonomy.ontology and (terms := self.taxonomy.ontology.current(text)):
            return [self.poset.index(term) for term in terms]
        for key in (_key([text]), _key(path_parts(text, path_separator([text])))):
            if len(found := self._spellings.get(key, ())) == 1:
                return list(found)
        return self.walk(text)[-1:]

    def walk(self, text: str) -> list[int]:
        """The elements on a path of names, if each lies above the one before."""
        parts = path_parts(text, path_separator([text]))
        steps = [self._spellings.get(_key([part]), ()) for part in parts]
        if len(parts) < 2 or any(len(step) != 1 for step in steps):
            return []
        nodes = [node for step in steps for node in step]
        names = [self.poset.elements[node] for node in nodes]
        return nodes if all(self.poset.leq(*pair) for pair in pairwise(names)) else []

    @cached_property
    def _spellings(self) -> dict[Key, set[int]]:
        separator = path_separator(self.poset.elements)
        own: dict[Key, set[int]] = {}
        aliases: dict[Key, set[int]] = {}
        for node, element in enumerate(self.poset.elements):
            parts = path_parts(element, separator)
            for key in _key([element]), _key(parts):
                own.setdefault(key, set()).add(node)
            for alias in parts[-1], self.taxonomy.names.get(element, element):
                aliases.setdefault(_key([alias]), set()).add(node)
        return aliases | own


def grow(labels: Iterable[str], paths: bool, seed: Poset | None) -> tuple[Poset, dict[str, int]]:
    """The order that labels give themselves, and the element of each.

    Args:
        labels: Of spellings that differ only in case or spacing, the first is kept.
        paths: Whether a label such as ``a/b`` lies above ``a``.
        seed: A trained model's labels, which keep their spelling and order.
    """
    labels = list(labels)
    known = list(seed.elements) if seed else []
    separator = path_separator([*known, *labels])

    def parts_of(label: str) -> list[str]:
        return path_parts(label, separator) if paths else [label]

    spelled = {_key(parts_of(name)): name for name in reversed(known)}
    lookup = LabelLookup(Taxonomy(seed)) if seed else None
    edges = [(known[a], known[b]) for a, b in seed.covers.T.tolist()] if seed else []
    chosen, merged = {}, []
    for label in labels:
        parts = parts_of(label)
        if lookup and (label in lookup.poset or (paths and lookup.walk(label))):
            chosen[label] = known[lookup.find(label)[0]]
            continue
        parent = None
        for end, part in enumerate(parts, 1):
            if (key := _key(parts[:end])) not in spelled:
                spelled[key] = part if parent is None else parent + separator + part
                edges += [] if parent is None else [(parent, spelled[key])]
            parent = chosen[label] = spelled[key]
        if parts_of(chosen[label]) != parts:
            merged.append(f"{label} = {chosen[label]}")
    if merged:
        logger.warning("Labels that differ only in case or spacing are one: %s", listed(merged, 3))
    poset = Poset.from_edges(edges, sorted({*known, *spelled.values()}, key=_natural))
    return poset, {label: poset.index(name) for label, name in chosen.items()}


def artificial_roots(poset: Poset, frequencies: Sequence[float]) -> list[int]:
    """The roots that say nothing: GO's, one named root, and a sole one that every sample has."""
    roots = [node for node, rank in enumerate(poset.ranks.tolist()) if not rank]
    parents = set(poset.covers[0].tolist())
    return [
        root
        for root in roots
        if root in parents
        and (
            _GO_ROOT.fullmatch(poset.elements[root])
            or (
                len(roots) == 1
                and (frequencies[root] == 1 or poset.elements[root].lower() == "root")
            )
        )
    ]


def _key(parts: Sequence[str]) -> Key:
    return tuple(map(fold, parts))


def _natural(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name
