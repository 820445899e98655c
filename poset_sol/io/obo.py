"""Ontologies in the OBO flat-file format, parsed by obonet."""

import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

from obonet.read import get_sections

from poset_sol.io.ontology import Ontology, Term
from poset_sol.io.text import open_text
from poset_sol.order import Poset

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 1 << 30

# obonet's time goes by the character, and most of GO is definitions, synonyms and comments. It is
# fed only the clauses that we use, with links cut off after their target. A name or namespace with
# no comment or modifier (the first branch) has nothing to parse.
_CLAUSE = re.compile(
    r"""\n[ \t]*+(?:
        (name|namespace):[ \t]*+([^\n!{]*+)(?![^\n])
      | ( (?:id|is_a|alt_id|replaced_by|is_obsolete):[ \t]*[^\s!{]*
        | (?:name|namespace|default-namespace|data-version|date|ontology):.*
        | relationship:[ \t]*(?:part_of|BFO:0000050)(?![^ \t\n])[ \t]*[^\s!{]*
        | \[\w+\]
        )
    )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(.)")


def read_obo(path: str | Path, namespace: str | None = None) -> Poset:
    """The order that ``is_a`` and ``part_of`` give an ontology's terms. A root is a bottom.

    Args:
        path: An OBO file, plain or gzipped.
        namespace: Such as ``"molecular_function"`` or ``"MFO"``; by default all, side by side.
    """
    return read_ontology(path).poset(namespace)


def read_ontology(path: str | Path) -> Ontology:
    """Read an OBO file, plain or gzipped.

    Raises:
        ValueError: If the file has no terms, repeats an id, or shows signs of truncation: a broken
            last line, or a link to a term of its own that it does not define.
    """
    with open_text(path) as file:
        text = "\n" + file.read(MAX_CHARACTERS)
        if file.read(1):
            raise ValueError(f"{path}: an OBO file may have at most {MAX_CHARACTERS:,} characters")
    header, stanzas = _parse(text)
    default = (header.get("default-namespace") or [header.get("ontology")])[0] or "default"

    terms: dict[str, Term] = {}
    alt_ids: dict[str, str] = {}
    obsolete: dict[str, list[str]] = {}
    for position, stanza in enumerate(stanzas):
        key = stanza.get("id")
        if not key or key in terms or key in obsolete:
            problem = f"{key} is defined twice" if key else "a term has no id"
            raise _error(path, text, r"\n[ \t]*\[Term\]", problem, position)
        for alt_id in stanza.get("alt_id", ()):
            alt_ids[alt_id] = key
        if stanza.get("is_obsolete", "").lower() == "true":
            obsolete[key] = stanza.get("replaced_by", [])
            continue
        parents = stanza.get("is_a", [])
        for link in stanza.get("relationship", ()):
            parents.append("".join(link.split()[1:]))
        name = stanza.get("name") or key
        if "\\" in name:
            name = _ESCAPE.sub(lambda match: " " if match[1] in "ntW" else match[1], name)
        terms[key] = Term(name, stanza.get("namespace") or default, parents)
    if not terms:
        raise ValueError(f"{path}: no [Term] stanzas with current terms; expected an OBO file")

    _check_ending(path, text)
    links = {parent for term in terms.values() for parent in term.parents}
    _check_undefined(path, text, links.difference(terms, alt_ids, obsolete), terms)
    release = header.get("data-version") or header.get("date")
    return Ontology(terms, alt_ids, obsolete, release, source=str(path))


def _parse(text: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The header and the term stanzas."""
    fed = ["format-version: 1.4"]
    literals: list[dict[str, str]] = []
    literal: dict[str, str] = {}
    for tag, value, clause in _CLAUSE.findall(text):
        if tag:
            literal[tag] = value.rstrip()
        elif clause[0] != "[":
            fed.append(clause)
        else:
            # obonet ends a stanza at a blank line, and takes an unknown kind for the header.
            fed += ["", clause if clause == "[Term]" else "[Instance]"]
            literal = {}
            if clause == "[Term]":
                literals.append(literal)
    _, stanzas, _, header = get_sections(iter(fed))
    for stanza, literal in zip(stanzas, literals, strict=True):
        stanza.update(literal)
    return header, stanzas


def _check_ending(path: str | Path, text: str) -> None:
    last = text[text.rfind("\n") + 1 :].strip()
    tag, _, value = last.partition(":")
    open_quote = tag in ("def", "synonym") and _ESCAPE.sub("", value).count('"') % 2
    if last and last[0] != "!" and (not value or open_quote or tag == "id"):
        number = text.count("\n")
        raise ValueError(f"{path}, line {number}: the file ends inside a stanza; is it truncated?")


def _check_undefined(
    path: str | Path, text: str, undefined: set[str], terms: dict[str, Term]
) -> None:
    """Links into other ontologies are usual; a link to a missing term of this one is damage."""
    if not undefined:
        return
    [(own, _)] = Counter(key.rpartition(":")[0] for key in terms).most_common(1)
    for parent in sorted(undefined):
        if parent.rpartition(":")[0] == own or ":" not in parent:
            link = rf"\n[ \t]*(?:is_a:|relationship:[ \t]*\S+)[ \t]*{re.escape(parent)}(?![^\s!{{])"
            problem = f"parent {parent!r} is not defined; is the file truncated?"
            raise _error(path, text, link, problem)
    logger.info("%s: left out links to %d terms of other ontologies", path, len(undefined))


def _error(path: str | Path, text: str, pattern: str, problem: str, nth: int = 0) -> ValueError:
    """An error at the line where ``pattern`` matches for the ``nth`` time."""
    ends = [match.end() for match in re.finditer(pattern, text)]
    number = text.count("\n", 0, ends[nth])
    return ValueError(f"{path}, line {number}: {problem}")
