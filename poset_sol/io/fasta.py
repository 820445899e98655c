"""Protein sequences in FASTA files."""

import re
from collections.abc import Iterator
from pathlib import Path

from poset_sol.io.text import open_text

_UNIPROT = re.compile(r"(?:sp|tr)\|([^|]+)", re.IGNORECASE)
_NOT_A_RESIDUE = re.compile(r"[^A-Za-z*.\-\s]")
_GAPS = str.maketrans("", "", "-.")


def accession(identifier: str) -> str:
    """The accession inside a UniProt identifier; any other identifier is returned as it is.

    Example:
        >>> accession("sp|P20536|UNG_VACCC"), accession("T100900010085")
        ('P20536', 'T100900010085')
    """
    match = _UNIPROT.match(identifier)
    return match[1] if match else identifier


def read_fasta(path: str | Path) -> Iterator[tuple[str, str]]:
    """Stream the ``(id, sequence)`` records of a plain or gzipped FASTA file.

    The id is the header's first word, or the accession inside it for UniProt's ``sp|P20536|…``.
    Sequences come in upper case, with any of the 26 letters. Spaces, alignment gaps and a final
    ``*`` are dropped, and a ``*`` inside a sequence becomes ``X``.

    Raises:
        ValueError: For a repeated id, an empty record, a character that is no residue, or a file
            without records.
    """
    seen: dict[str, int] = {}
    for number, header, lines in _records(path):
        if not header:
            raise ValueError(f"{path}, line {number}: the header has no id")
        name = accession(header.split(maxsplit=1)[0])
        if seen.setdefault(name, number) != number:
            raise ValueError(f"{path}, line {number}: id {name!r} is also on line {seen[name]}")
        sequence = "".join(lines)
        if not (sequence.isascii() and sequence.isalpha()):
            for offset, line in enumerate(lines, 1):
                if bad := _NOT_A_RESIDUE.search(line):
                    raise ValueError(f"{path}, line {number + offset}: {bad[0]!r} is not a residue")
            sequence = "".join(sequence.split()).translate(_GAPS).rstrip("*").replace("*", "X")
        if not sequence:
            raise ValueError(f"{path}, line {number}: record {name!r} has no sequence")
        yield name, sequence.upper()
    if not seen:
        raise ValueError(f"{path}: no FASTA records")


def _records(path: str | Path) -> Iterator[tuple[int, str, list[str]]]:
    """Each header's line number, its text, and every line up to the next header."""
    start, header = 0, ""
    lines: list[str] = []
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            line = line.strip()
            if line.startswith((">", "\ufeff>")):  # Concatenated files keep their BOMs.
                if start:
                    yield start, header, lines
                start, header, lines = number, line.partition(">")[2].strip(), []
            elif not line or line[0] in ";#":
                lines.append("")
            elif start:
                lines.append(line)
            else:
                raise ValueError(
                    f"{path}, line {number}: expected a FASTA header such as '>P04271', "
                    f"found {line[:30]!r}"
                )
    if start:
        yield start, header, lines
