"""How one cell lists several labels, and when a comma or a space is part of a name instead."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

from poset_sol.io.arff import QUOTED

IsLabel = Callable[[str], object]


def separated(
    cells: list[str], given: str | None, is_label: IsLabel | None
) -> tuple[list[str], str | None]:
    """A column's distinct cells, all with the same separator, and that; ``None`` if none has any.

    Example:
        >>> separated(["cat;dog", "dog, cat", "Food, Drink"], None, None)
        (['cat;dog', 'dog; cat', 'Food, Drink'], ';')
    """
    separator = given or _separator(cells, is_label)
    if is_label and separator and not any(separator in cell for cell in cells):
        other = _separator(cells, is_label)  # This file may be written unlike the first.
        lists = [split_cell(cell, other) for cell in cells if other and other in cell]
        parts = [part.strip() for each in lists for part in each]
        if parts and 2 * sum(bool(is_label(part)) for part in parts) >= len(parts):
            separator = other
    if separator not in (";", "|"):
        return cells, separator
    others = re.compile("[" + ";|,".replace(separator, "") + "]")
    if not others.search("".join(cells)):
        return cells, separator
    lists = [cell.split(separator) for cell in cells]
    own = set() if given or is_label else {name.strip() for each in lists for name in each}
    known = is_label or own.__contains__

    def mended(name: str) -> str:
        """Typed by hand, ``dog, cat`` among ``cat;dog`` is two labels, if both are known."""
        parts = others.split(name)
        whole = len(parts) == 1 or (is_label and is_label(name.strip()))
        return name if whole or not all(known(p.strip()) for p in parts) else separator.join(parts)

    return [separator.join(map(mended, each)) for each in lists], separator


def _separator(cells: list[str], is_label: IsLabel | None) -> str | None:
    def is_list(cell: str) -> bool:
        return not (_is_bracketed(cell) or (is_label and is_label(cell)))

    for mark in ";|\n@":
        if any(mark in cell and is_list(cell) for cell in cells):
            return mark
    if lists := [cell.split(",") for cell in cells if "," in cell and is_list(cell)]:
        known = is_label and all(is_label(part.strip()) for parts in lists for part in parts)
        return "," if known or not _commas_are_in_names(list(filter(is_list, cells))) else None
    lists = [cell.split() for cell in cells if cell and ">" not in cell and is_list(cell)]
    words = {word for words in lists for word in words}
    if max(map(len, lists), default=0) < 2:
        return None
    if is_label:
        return " " if all(map(is_label, words)) else None
    if all(re.search(r"\d", word) for word in words):  # Codes, such as GO:0005515.
        return " "
    # Names of several words seldom outnumber their words by much, but lists of labels do. And the
    # "strongly" of "strongly agree" never stands alone.
    outnumber = len(lists) >= 2 * len(words) or words <= set(cells)
    return " " if outnumber and len(set(map(len, lists))) > 1 else None


def _commas_are_in_names(cells: list[str]) -> bool:
    """Whether, as in ``Food, Drink > Tea``, the words about a comma occur only beside one."""
    before, after = defaultdict(set), defaultdict(set)
    joints = set()
    for cell in cells:
        if "," in cell.replace(", ", ""):
            return False
        for step in re.split("[>/]", cell):
            words = ["", *map(str.strip, step.split(",")), ""]
            joints |= set(pairwise(words[1:-1]))
            for left, right in pairwise(words):
                after[left].add(right)
                before[right].add(left)
    commas = [cell for cell in cells if "," in cell]
    if any(">" in cell for cell in commas):  # A large catalogue uses some words twice.
        return 2 * sum("" not in after[a] and len(before[b]) == 1 for a, b in joints) > len(joints)
    together = all(len(after[a]) == len(before[b]) == 1 for a, b in joints)
    return together and any(re.search(r"[/&]|\w \w", cell) for cell in commas)


def split_cell(cell: str, separator: str | None) -> list[str]:
    if not _is_bracketed(cell):
        return cell.split(separator) if separator else [cell]
    inside = cell[1:-1].strip()
    if inside[:1] in ("'", '"'):
        return [_literal(text) for text in re.findall(QUOTED, inside)] or [cell]
    return inside.split("," if "," in inside or not inside[:1].isdigit() else None)


def _is_bracketed(cell: str) -> bool:
    """Whether a cell is a list as JSON, Python or NumPy print it."""
    ends = cell[:1] + cell[-1:]
    return ends in ("[]", "{}") or cell == "()" or (ends == "()" and cell[1] in "'\"")


def _literal(text: str) -> str:
    if "\\" not in text:
        return text[1:-1]
    try:  # JSON writes a slash escaped, and a rare character as two halves.
        value = ast.literal_eval(text.replace("\\/", "/"))
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except (SyntaxError, ValueError):
        return text[1:-1]
