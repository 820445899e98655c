"""PrefLib's ordinal elections (soc, soi, toc and toi), in today's layout and that before 2022."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from poset_sol.io.text import open_text
from poset_sol.rankings.ballots import Ballot

logger = logging.getLogger(__name__)

KINDS = ("soc", "soi", "toc", "toi")
MAX_ALTERNATIVES = 100_000
_COMMENT = ("#", "sep=")
_NUMBER = "[0-9]{1,15}"
_BETWEEN = r"[\s,;>|]"
_FIELD = re.compile(rf"#*\s*([a-z][a-z_\s]{{0,40}}?)({_NUMBER})?\s*:\s*(.*)", re.IGNORECASE)
_BALLOT = re.compile(rf"({_NUMBER})\s*:(.*)")
_OLD_ROW = re.compile(rf"({_NUMBER})\s*[,;\t]\s*(.*)")
_ORDER = re.compile(rf"(?:{_BETWEEN}|{_NUMBER}\b|\{{(?:{_BETWEEN}|{_NUMBER}\b)*+\}})*+")
_GROUP = re.compile(r"\{[^}]*\}|[0-9]+")
_DIGITS = re.compile("[0-9]+")
Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Election:
    """The items' names, and how many voters cast each ballot.

    Example:
        >>> Election(["tea", "coffee", "water"], {((1,), (0, 2)): 3, ((0,),): 2}).voters
        5
    """

    items: list[str]
    ballots: dict[Ballot, int]

    @property
    def voters(self) -> int:
        return sum(self.ballots.values())


def read_preflib(path: str | Path) -> Election:
    """Read a plain or gzipped election. An item without a name is named by its number.

    Raises:
        ValueError: If a line is no ballot, or the ballots disagree with the header.
    """
    draft = _Draft(path)
    with open_text(path) as file:
        lines = ((n, text) for n, line in enumerate(file, 1) if (text := _unpadded(line)))
        first = next((row for row in lines if not _is_preamble(path, *row)), (1, "#"))
        if re.fullmatch(_NUMBER, first[1]):
            _read_old(draft, int(first[1]), lines)
        else:
            _read_current(draft, chain([first], lines))
    return draft.finish()


def _is_preamble(path: str | Path, number: int, line: str) -> bool:
    """Whether a line above the election is a comment or a title, which either layout may have."""
    if _BALLOT.fullmatch(line) or _FIELD.fullmatch(line) or re.fullmatch(r"[\W\d]*\d\W*", line):
        return False
    if not line.startswith(_COMMENT):
        logger.warning("%s, line %d: skipped as a title", path, number)
    return True


def election_files(path: str | Path) -> list[Path]:
    """The file itself or, of a folder, the files that are named as PrefLib's are."""
    if not Path(path).is_dir():
        return [Path(path)]
    found = sorted(file for file in Path(path).iterdir() if _kind(file) and file.name[0] != ".")
    if not found:
        raise ValueError(f"{path}: no file ends in .{', .'.join(KINDS)}")
    return found


def _kind(path: str | Path) -> str | None:
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix[1:]
    return suffix if suffix in KINDS else None


def _unpadded(line: str) -> str:
    """A line without the quotes and empty cells that a spreadsheet adds."""
    line = line.replace("\ufeff", "").replace("\u200b", "").strip()
    if line.startswith('"'):
        separator = next((mark for mark in ";\t" if f'"{mark}' in line), ",")
        line = ",".join(next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator)))
    return line.strip(",;\t ")


@dataclass
class _Draft:
    """What has been read of a file. Items still have the file's numbers."""

    path: str | Path
    kind: str | None = None
    size: int | None = None
    voters: int | None = None
    names: dict[int, str] = field(default_factory=dict)
    rows: list[tuple[int, int, Ballot]] = field(default_factory=list)

    def error(self, line: int, cause: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {cause}")

    def add_name(self, line: int, item: int, name: str) -> None:
        if self.names.setdefault(item, name) != name:
            raise self.error(line, f"alternative {item} is already named {self.names[item]!r}")

    def add_ballot(self, line: int, count: str, order: str) -> None:
        order = order.partition("#")[0].replace('"', "")
        if not _ORDER.fullmatch(order):
            raise self.error(line, f"expected an order such as 3,{{1,2}},4, found {order[:60]!r}")
        groups = _GROUP.findall(order)
        if "{" in order:
            tiers = (tuple(sorted(map(int, _DIGITS.findall(group)))) for group in groups)
            self.rows.append((line, int(count), tuple(filter(None, tiers))))
        else:
            self.rows.append((line, int(count), tuple(zip(map(int, groups)))))

    def finish(self) -> Election:
        total = sum(count for _, count, _ in self.rows)
        if not total:
            raise ValueError(f"{self.path}: no ballots; expected lines such as 12: 3,1,2")
        places = {item: place for place, item in enumerate(self._items())}
        kind, ballots = self.kind or _kind(self.path), Counter[Ballot]()
        for line, count, ballot in self.rows:
            ranked = list(chain.from_iterable(ballot))
            if unknown := [item for item in ranked if item not in places]:
                raise self.error(line, f"{unknown[0]} is not one of the {len(places)} alternatives")
            if len(set(ranked)) < len(ranked):
                raise self.error(line, f"{Counter(ranked).most_common(1)[0][0]} is ranked twice")
            if kind in ("soc", "toc") and len(ranked) < len(places):
                raise self.error(
                    line,
                    f"{len(ranked)} of {len(places)} alternatives are ranked, but a {kind} file "
                    f"ranks them all; is it truncated, or of the type {kind[:2]}i?",
                )
            ballots[tuple([tuple(map(places.__getitem__, group)) for group in ballot])] += count
        if self.voters is not None and total != self.voters:
            found = f"{self.path}: the header has {self.voters} voters, but the ballots {total}"
            if total < self.voters:
                raise ValueError(f"{found}; is the file truncated?")
            logger.warning("%s; all are counted", found)
        names = {item: self.names.get(item) or str(item) for item in places}
        uses = Counter(names.values())
        items = [name if uses[name] == 1 else f"{name} ({item})" for item, name in names.items()]
        return Election(items, dict(+ballots))

    def _items(self) -> list[int]:
        if self.names and len(self.names) == self.size:
            return sorted(self.names)
        used = {item for *_, ballot in self.rows for group in ballot for item in group}
        first = 0 if 0 in used or 0 in self.names else 1
        size = self.size or max(used | self.names.keys(), default=0) + 1 - first
        if len(self.names) > size:
            raise ValueError(f"{self.path}: {len(self.names)} names for {size} alternatives")
        if size > MAX_ALTERNATIVES:
            raise ValueError(
                f"{self.path}: {size:,} alternatives; the limit is {MAX_ALTERNATIVES:,}"
            )
        return list(range(first, first + size))


def _read_current(draft: _Draft, lines: Lines) -> None:
    """``# KEY: value`` lines, then ``count: order`` lines."""
    for number, line in lines:
        if ballot := _BALLOT.fullmatch(line):
            draft.add_ballot(number, *ballot.groups())
        elif (header := _FIELD.fullmatch(line)) and (line[0] == "#" or not _is_list(header[3])):
            _read_field(draft, number, *header.groups())
        elif not line.startswith(_COMMENT):
            raise draft.error(number, f"expected a ballot such as 12: 3,1,2, found {line[:60]!r}")


def _is_list(text: str) -> bool:
    return "," in text and bool(_ORDER.fullmatch(text))


def _read_field(draft: _Draft, line: int, key: str, item: str | None, value: str) -> None:
    key = re.sub(r"\bof\b|[\s_]", "", key.lower())
    if key == "alternativename" and item is not None:
        draft.add_name(line, int(item), value)
    elif key == "datatype" and value:
        draft.kind = value.lower()
        if draft.kind not in KINDS:
            raise draft.error(line, f"the type {value!r} is not one of {', '.join(KINDS)}")
    elif key in ("numberalternatives", "numbervoters") and value:
        if not re.fullmatch(_NUMBER, value):
            raise draft.error(line, f"expected a whole number, found {value[:60]!r}")
        name = "voters" if key == "numbervoters" else "size"
        if getattr(draft, name) is not None and draft.rows:
            raise draft.error(line, "a second election begins; give each its own file")
        setattr(draft, name, int(value))


def _read_old(draft: _Draft, size: int, lines: Lines) -> None:
    """After the number of items: ``item,name`` lines, the totals, then ``count,order`` lines."""
    draft.size = size
    for place, (number, line) in enumerate(lines):
        if not (row := _OLD_ROW.fullmatch(line + "," * line.isdigit())):
            raise draft.error(number, f"expected a number and a comma, found {line[:60]!r}")
        if place < size:
            quoted = re.fullmatch('"(.*)"', row[2])
            draft.add_name(number, int(row[1]), quoted[1].replace('""', '"') if quoted else row[2])
        elif place == size:
            # The voters, the sum of the counts and the number of distinct orders.
            if not re.fullmatch(rf"{_NUMBER}{_BETWEEN}+{_NUMBER}", row[2]):
                raise draft.error(number, f"expected three totals, found {line[:60]!r}")
            draft.voters = int(_DIGITS.findall(row[2])[0])
        else:
            draft.add_ballot(number, *row.groups())
