"""An ontology's terms: their names, namespaces, order and former ids."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from poset_sol.order import Poset

_GO_ALIASES = {
    **dict.fromkeys(["f", "mf", "mfo", "function"], "molecular_function"),
    **dict.fromkeys(["p", "bp", "bpo", "process"], "biological_process"),
    **dict.fromkeys(["c", "cc", "cco", "component"], "cellular_component"),
}


class Term(NamedTuple):
    """A current term. Its parents are the targets of its ``is_a`` and ``part_of`` links."""

    name: str
    namespace: str
    parents: Sequence[str]


def match_namespace(name: str, namespaces: Sequence[str]) -> str:
    """The one of ``namespaces`` that ``name`` means, in any letter case or by GO's short forms.

    Example:
        >>> match_namespace("MFO", ["biological_process", "molecular_function"])
        'molecular_function'
    """

    def plain(text: str) -> str:
        return "_".join(text.lower().replace("-", " ").split())

    known = {plain(namespace): namespace for namespace in namespaces}
    found = known.get(plain(name)) or known.get(_GO_ALIASES.get(plain(name), ""))
    if found is None:
        raise ValueError(f"no namespace {name!r}; the ontology has {', '.join(namespaces)}")
    return name if name in namespaces else found


class Ontology:
    """The terms of an ontology, as :func:`poset_sol.io.obo.read_ontology` returns them.

    ``term in ontology`` and ``len(ontology)`` count current terms only.

    Args:
        terms: The current terms, by id.
        alt_ids: The primary id of each secondary id.
        obsolete: The replacements, if any, of each obsolete term.
        release: The version that the file states.
        source: The file, for error messages.

    Attributes:
        namespaces: The namespaces that have current terms, sorted.
    """

    def __init__(
        self,
        terms: Mapping[str, Term],
        alt_ids: Mapping[str, str],
        obsolete: Mapping[str, Sequence[str]],
        release: str | None,
        source: str,
    ) -> None:
        self.release = release
        self.namespaces = tuple(sorted({term.namespace for term in terms.values()}))
        self._terms, self._alt_ids, self._obsolete = terms, alt_ids, obsolete
        self._source = source
        self._posets: dict[str | None, Poset] = {}
        self._by_spelling: dict[str, str] = {}

    def __contains__(self, term: object) -> bool:
        return term in self._terms

    def __len__(self) -> int:
        return len(self._terms)

    def __repr__(self) -> str:
        return f"Ontology({len(self)} terms, release={self.release!r})"

    def name(self, term: str) -> str:
        """The name of a current term; its id if it has none."""
        return self._terms[term].name

    def namespace(self, term: str) -> str:
        """The namespace of a current term."""
        return self._terms[term].namespace

    def find_namespace(self, name: str) -> str:
        """The full name of a namespace given as, for instance, ``MFO``, ``mf`` or ``F``."""
        return match_namespace(name, self.namespaces)

    def poset(self, namespace: str | None = None) -> Poset:
        """The order on one namespace's terms, or all namespaces side by side, in file order.

        A root is a bottom. Links between namespaces are left out.
        """
        namespace = None if namespace is None else self.find_namespace(namespace)
        if namespace not in self._posets:
            terms = self._terms
            chosen = [key for key, term in terms.items() if namespace in (None, term.namespace)]
            edges = [
                (parent, child)
                for child in chosen
                for link in terms[child].parents
                for parent in self.current(link)
                if terms[parent].namespace == terms[child].namespace
                and (parent != child or link == child)  # A term may have absorbed its parent.
            ]
            try:
                self._posets[namespace] = Poset.from_edges(edges, elements=chosen)
            except ValueError as error:
                raise ValueError(f"{self._source}: {error}") from None
        return self._posets[namespace]

    def resolve(self, term: str) -> str | None:
        """The current id of ``term`` (the first, if several replace it), or None."""
        return next(iter(self.current(term)), None)

    def current(self, term: str, replace_obsolete: bool = True) -> tuple[str, ...]:
        """Every current term that an id stands for, through ``alt_id`` and ``replaced_by``."""
        if term in self._terms:
            return (term,)
        reached = [self.spell(term)]
        for key in reached:  # Grows as it is walked; replacements can chain and even loop.
            if key in self._terms:
                continue
            if key in self._alt_ids:
                following: Sequence[str] = [self._alt_ids[key]]
            else:
                following = self._obsolete.get(key, ()) if replace_obsolete else ()
            reached += [other for other in dict.fromkeys(following) if other not in reached]
        return tuple(key for key in reached if key in self._terms)

    def status(self, term: str) -> str:
        """What an id is here: ``"current"``, ``"alt_id"``, ``"obsolete"`` or ``"unknown"``."""
        term = self.spell(term)
        if term in self._terms:
            return "current"
        if self._alt_ids.get(term) in self._terms:
            return "alt_id"
        return "obsolete" if term in self._obsolete or term in self._alt_ids else "unknown"

    def spell(self, term: str) -> str:
        """The file's spelling of an id given as ``go:0005515`` or ``GO_0005515``."""
        tables = (self._obsolete, self._alt_ids, self._terms)
        if any(term in table for table in tables):
            return term
        if not self._by_spelling:
            self._by_spelling = {_fold(key): key for table in tables for key in table}
        return self._by_spelling.get(_fold(term), term)


def _fold(term: str) -> str:
    return term.upper().replace("_", ":")
