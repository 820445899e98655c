"""Hierarchies of labels: edge lists, lists of paths, OBO, Mulan's XML and Clus's declarations."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from poset_sol.io.obo import read_ontology
from poset_sol.io.ontology import Ontology
from poset_sol.io.rows import Row, is_title, split_rows
from poset_sol.io.table import fold
from poset_sol.io.text import open_text
from poset_sol.order import Poset

_SUFFIX = "(ids?|names?|labels?|codes?|nodes?|terms?|class|category)?"
_PARENT = f"(parents?|broader|general|lower|super|superclass|source|src|from|hypernym|isa){_SUFFIX}"
_CHILD = f"(child|children|narrower|specific|upper|sub|target|dst|to|hyponym){_SUFFIX}"
_NODE = f"(label|node|term|class|category|concept|taxon|tag|id|code|name){_SUFFIX}"
_NAME = "(display|label|category)?(name|title)|description|label"
_PATH = "(full|label|category)?(paths?|labels?|category|categories|taxonomy|class)"
_NO_PARENT = ("", "-", "null", "nan", "none", "\\n")


class Taxonomy(NamedTuple):
    """Labels and their order, with readable names and the ontology if the file has them."""

    poset: Poset
    names: dict[str, str] = {}  # noqa: RUF012
    ontology: Ontology | None = None


def read_taxonomy(path: str | Path) -> Taxonomy:
    """Read OBO, Mulan's XML, a table of parents and children or of levels, paths, or an outline."""
    with open_text(path) as file:
        opening = file.read(1 << 16).lstrip()
    if opening.startswith("<"):
        return Taxonomy(read_mulan(path))
    if re.search(r"^(format-version:|\[Term\])", opening, re.MULTILINE):
        ontology = read_ontology(path)
        poset = ontology.poset()
        return Taxonomy(poset, {term: ontology.name(term) for term in poset}, ontology)
    if paths := _outline(path):
        return Taxonomy(from_paths(path, paths, " > "))
    lines = [text for _, text in _lines(path)[:200]]
    if any("->" in line for line in lines):
        rows = [
            (number, [end.strip() for end in text.split("->")]) for number, text in _lines(path)
        ]
        return _from_rows(path, [row for row in rows if any(row[1])])
    if (any(">" in line or "/" in line for line in lines) or len(lines) < 2) and _one_column(lines):
        paths = [text.strip('"') for _, text in _lines(path)]
        return Taxonomy(from_paths(path, _without_heading(paths)))
    if not any(mark in line for line in lines for mark in " \t,;|"):
        return Taxonomy(from_paths(path, _without_heading([c[0] for _, c in split_rows(path, 1)])))
    return _from_rows(path, list(split_rows(path, 2)))


def read_mulan(path: str | Path) -> Poset:
    """The labels that a Mulan XML file names; nested labels are children."""
    with open_text(path) as file:
        try:
            root = ElementTree.fromstring(file.read().lstrip())
        except ElementTree.ParseError as error:
            raise ValueError(f"{path}: not well-formed XML ({error})") from None
    labels = root.findall(".//{*}label")
    if not labels or not all(label.get("name") for label in labels):
        raise ValueError(f'{path}: expected Mulan\'s <label name="..."> elements')
    edges = [(label.attrib["name"], child.get("name", "")) for label in labels for child in label]
    return _poset(path, edges, [label.attrib["name"] for label in labels])


def from_clus(source: str | Path, entries: Sequence[str], labels: Iterable[str]) -> Poset:
    """The order that a Clus attribute declares, without its artificial ``root``.

    The file does not say whether ``a/b`` is a tree's path or a DAG's edge, but its ``labels`` do.
    """
    pairs = [entry.split("/") for entry in entries]
    if any(len(pair) != 2 for pair in pairs) or any("/" in label for label in labels):
        return from_paths(source, entries, "/")
    names = [name for pair in pairs for name in pair if name != "root"]
    return _poset(source, [(parent, child) for parent, child in pairs if parent != "root"], names)


def from_paths(source: str | Path, paths: Sequence[str], separator: str | None = None) -> Poset:
    """The tree of all beginnings of the paths. One name under two parents is two labels.

    Example:
        >>> from_paths("labels", ["fruit/other", "nut/other"]).elements
        ('fruit', 'fruit/other', 'nut', 'nut/other')
    """
    separator = separator or path_separator(paths)
    chains = []
    for path in paths:
        parts = path_parts(path, separator)
        chains.append([separator.join(parts[: end + 1]) for end in range(len(parts))])
    return _poset(source, chain(*map(pairwise, chains)), chain(*chains))


def path_separator(paths: Iterable[str]) -> str:
    """``>`` or ``::`` with the spaces that it first has, if it parts some path; else ``/``."""
    paths = list(paths)
    for pattern in (r"(?<=[^\s>-])( ?>) *?( ?)(?=[^\s=])", r"(?<=\S)( ?::) *?( ?)(?=\S)"):
        for path in paths:
            if (">" in path or "::" in path) and (match := re.search(pattern, path)):
                return match[1] + match[2]
    return "/"


def path_parts(path: str, separator: str) -> list[str]:
    return [name for part in path.split(separator.strip()) if (name := part.strip())] or [path]


def _lines(path: str | Path) -> list[tuple[int, str]]:
    with open_text(path) as file:
        lines = ((number, line.strip().rstrip(",;\t")) for number, line in enumerate(file, 1))
        return [(number, text) for number, text in lines if text and text[0] != "#"]


def _outline(path: str | Path) -> list[str]:
    """The paths of a list in which children are indented; none if the file is not one."""
    with open_text(path) as file:
        lines = [line.rstrip() for line in file if line.strip()[:1] not in ("", "#")]
    indented = [line.strip() for line in lines if line.startswith(("  ", "\t"))]
    if not len(lines) <= 3 * len(indented) < 3 * len(lines) or any(
        all(mark in line for line in indented) for mark in "\t,;|>/"
    ):
        return []
    paths, above = [], dict[int, str]()
    for line in map(str.expandtabs, lines):
        indent = len(line) - len(line.lstrip())
        above = {depth: name for depth, name in above.items() if depth < indent - 1}
        above[indent] = re.sub(r"^[-*] +|:$", "", line.strip())
        paths.append(" > ".join(above.values()))
    return paths


def _one_column(lines: list[str]) -> bool:
    """Whether the lines are paths, in whose names a comma may stand, and not pairs of labels."""
    last = lines[len(lines) // 4 :]
    if any("\t" in line for line in last) or all("," in line for line in last):
        return not last
    pairs = all(len(line.split()) == 2 and "/" in line.split()[1] for line in last)
    return not pairs and not any(all(mark in line for line in last) for mark in ";|")


def _without_heading(paths: list[str]) -> list[str]:
    """The paths without a heading, unless that is also the start of one of them."""
    is_heading = paths and re.fullmatch(_PATH, _plain(paths[0]))
    return paths[1:] if is_heading and not any(p.startswith(paths[0]) for p in paths[1:]) else paths


def _from_rows(path: str | Path, rows: list[Row]) -> Taxonomy:
    for start, (_, header) in enumerate(rows[:10]):
        body = [(number, cells) for number, cells in rows[start + 1 :] if cells != header]
        headings = [_plain(cell) for cell in header]
        parent = _place(headings, _PARENT)
        child = _place(headings, _CHILD, parent)
        if child is not None and parent is None and headings[child].startswith(("sub", "child")):
            parent = _place(headings, _NODE, child)  # As in "category, subcategory".
        elif child is None:
            child = _place(headings, "id|code|.+(id|code)", parent)
            child = _place(headings, _NODE, parent) if child is None else child
        if parent is not None and child is not None:
            return _from_edges(path, body, parent, child, _place(headings, _NAME, parent, child))
        if len(header) > 1 and all(re.fullmatch(r"(level|tier|l)\d+", h) for h in headings):
            paths, above = [], list[str]()
            for _, cells in body:  # Merged cells and outlines leave the levels above blank.
                blanks = cells.index(next(filter(None, cells)))
                above = above[:blanks] + cells[blanks:]
                paths.append(" > ".join(filter(None, above)))
            return Taxonomy(from_paths(path, paths, " > "))
    start = next((i for i, (_, cells) in enumerate(rows) if not is_title(cells)), len(rows))
    rows = [(number, list(filter(None, cells))) for number, cells in rows[start:]]
    for number, cells in rows:
        if len(cells) > 2 and not re.fullmatch("isa|partof|[0-9]+", _plain(cells[2])):
            raise ValueError(
                f"{path}, line {number}: {len(cells)} cells; head two columns parent and child, "
                "or all of them level1, level2, ..."
            )
    taxonomy = _from_edges(path, [(n, ["", *c] if len(c) < 2 else c) for n, c in rows], 0, 1, None)
    parents, children = (set(ends.tolist()) for ends in taxonomy.poset.covers)
    if len(parents - children) > len(children - parents):
        raise ValueError(
            f"{path}: read as parent, child it has more roots than leaves; "
            "add a header that names its columns parent and child"
        )
    return taxonomy


def _from_edges(
    path: str | Path, rows: list[Row], parent: int, child: int, name: int | None
) -> Taxonomy:
    edges, elements, names = [], [], {}
    for number, cells in rows:
        cells = cells + [""] * (max(parent, child, name or 0) + 1 - len(cells))
        ends = [cells[parent], cells[child]]
        if not any(ends):
            raise ValueError(f"{path}, line {number}: neither a parent nor a child")
        if name is not None and cells[name]:
            names[cells[child]] = cells[name]
        elements.append(ends)
    children = {child for _, child in elements}
    spelled = {fold(child): child for _, child in elements}
    for ends in elements:
        if ends[0] not in children:
            key = fold(ends[0])
            # pandas writes whole numbers as floats in a column with gaps, such as that of parents.
            key = key[:-2] if key.endswith(".0") and key[:-2] in spelled else key
            is_blank = key in _NO_PARENT or ends[0] == "NA"
            ends[0] = "" if is_blank else spelled.setdefault(key, ends[0])
        if all(ends) and ends[0] != ends[1]:
            edges.append((ends[0], ends[1]))
    return Taxonomy(_poset(path, edges, filter(None, chain(*elements))), names)


def _place(headings: list[str], pattern: str, *taken: int | None) -> int | None:
    places = (i for i, text in enumerate(headings) if i not in taken)
    return next((i for i in places if re.fullmatch(pattern, headings[i])), None)


def _plain(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _poset(source: str | Path, edges: Iterable[tuple[str, str]], names: Iterable[str]) -> Poset:
    if not (elements := list(dict.fromkeys(names))):
        raise ValueError(f"{source}: no labels")
    try:
        return Poset.from_edges(edges, elements)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
