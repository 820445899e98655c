"""The columns of a training table that restate its labels."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from poset_sol.datamodules.label_columns import without_prefix
from poset_sol.io.table import Table, fold
from poset_sol.io.taxonomy import path_parts, path_separator
from poset_sol.order import Poset

_WORDS = "class(?:es)?|categor(?:y|ies)|tags?|levels?|parents?|leaf|paths?|taxon(?:omy)?|y"
_QUALIFIERS = (
    "ids?|idx|index|codes?|names?|text|str|int|n|num|number|count|enc|encoded|list|group|"
    "raw|true|top|main|primary|root|sub|super|coarse|fine|original|of|l"
)


def is_label_heading(name: str, words: str = _WORDS) -> bool:
    """Whether a heading speaks of labels and of nothing else.

    Example:
        >>> [is_label_heading(name) for name in ("Parent ID", "level_2", "leaf_shape", "voltage")]
        [True, True, False, False]
    """
    pattern = f".*(?:label|target).*|(?:{_QUALIFIERS})*(?:{words})(?:{_QUALIFIERS}|{words})*"
    return bool(re.fullmatch(pattern, _letters(name)[:40]))


class LabelCopies:
    """That a column predicts the labels perfectly is not enough: its name or cells must say so.

    Args:
        poset: The labels.
        target: Those of each row of the table.
        columns: The table's columns of labels.
    """

    def __init__(self, poset: Poset, target: sparse.csr_array, columns: Sequence[str]) -> None:
        self.target, separator = target, path_separator(poset.elements)
        self.nodes = defaultdict(list)
        for node, label in enumerate(poset.elements):
            for name in {label, path_parts(label, separator)[-1]}:
                self.nodes[fold(name)].append(node)
        self.labelled = np.diff(target.indptr) > 0
        self.sets = target @ np.random.default_rng(0).integers(1 << 40, size=len(poset))
        # Beside the labels in "species" or "species_name", a "species_id" is suspect.
        own = (name for name in columns if name not in poset and "[" not in name)
        stems = {_letters(re.sub(r"(?i)[\W_](id|code|name)s?$", "", name)) for name in own}
        self.stems = "|".join(sorted(stem for stem in stems if len(stem) > 2)[:10]) or "label"

    def is_in(self, table: Table, name: str, is_number: bool) -> bool:
        """Whether the column is a copy: as codes, as one label's indicator, or as names."""
        named = self.nodes.get(fold(name)) or self.nodes.get(fold(without_prefix(name)), [])
        own = is_label_heading(name, self.stems)
        headed = own or is_label_heading(name)
        if is_number and not (named or headed):
            return False
        cells, codes = table.levels(name)
        if len(cells) < 2:
            return False
        if headed:
            sets, written = self.sets[self.labelled], codes[self.labelled]
            if _determines(sets, written) or (own and _determines(written, sets)):
                return True
        if len(cells) <= 3:  # True, false and unknown.
            for node in named:
                if _determines(codes, self.target[:, [node]].toarray().ravel()):
                    return True
        return not is_number and self._holds_their_names(cells, codes)

    def _holds_their_names(self, cells: list[str], codes: np.ndarray) -> bool:
        # A single letter or digit is too often a label's name by chance.
        meant = [self.nodes.get(fold(cell), []) if len(cell) > 1 else [] for cell in cells]
        filled = np.array(list(map(bool, cells)))
        rows = np.flatnonzero(filled[codes] & self.labelled)[:1000]
        if not len(rows) or not all(meant[code] for code in codes[rows]):
            return False
        truth = self.target[rows].tolil().rows
        return all(
            set(true) & set(meant[codes[row]]) for row, true in zip(rows, truth, strict=True)
        )


def _determines(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether rows that agree in one agree in the other, which varies, and many rows do agree."""
    _, leaders, groups = np.unique(first, return_index=True, return_inverse=True)
    agree = np.array_equal(second[leaders][groups], second)
    return agree and 2 * len(leaders) <= len(first) and len(np.unique(second)) > 1


def _letters(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name.casefold())
