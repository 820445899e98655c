"""Where the CAFA challenges keep their training files, on disk and on the web."""

from pathlib import Path
from typing import Literal

from poset_sol.io.download import download, unpack

CAFA3_TRAINING_URL = "https://biofunctionprediction.org/cafa-targets/CAFA3_training_data.tgz"
CAFA3_ONTOLOGY_URL = (
    "https://www.biofunctionprediction.org/annotations/gene_ontology_edit.obo.2016-06-01.gz"
)

Kind = Literal["ontology", "sequences", "annotations"]
_FOLDERS = (".", "CAFA3_training_data", "Train")
_NAMES = {
    "ontology": ("*.obo", "*.obo.????-??-??"),
    "sequences": ("uniprot_sprot_exp.fasta", "train_sequences.fasta"),
    "annotations": ("uniprot_sprot_exp.txt", "train_terms.tsv"),
}


def find_file(root: Path, kind: Kind) -> Path | None:
    """The one file of this kind in a CAFA3 or CAFA5 folder, plain or else gzipped."""
    found: dict[str, Path] = {}
    for suffix in ("", ".gz"):
        for folder in _FOLDERS:
            for name in _NAMES[kind]:
                for path in sorted((root / folder).glob(name + suffix)):
                    if not path.name.startswith("."):
                        found.setdefault(str(path).removesuffix(".gz"), path)
    if len(found) > 1:
        choices = ", ".join(str(path.relative_to(root)) for path in found.values())
        raise ValueError(f"{root} holds {choices}; choose one with --data.{kind}")
    return next(iter(found.values()), None)


def require_file(root: Path | None, kind: Kind, fetch: bool = False) -> Path:
    """As :func:`find_file`, but an absent file is an error or, with ``fetch``, CAFA3's download."""
    if root is None:
        raise ValueError(f"give --data.root, a CAFA3 or CAFA5 folder, or the file --data.{kind}")
    if found := find_file(root, kind):
        return found
    if not fetch:
        problem = f"holds no {' or '.join(_NAMES[kind])}" if root.is_dir() else "is not a folder"
        raise FileNotFoundError(
            f"{root} {problem}\n"
            f"Set --data.root or --data.{kind}, or fetch CAFA3's files with --data.download true"
        )
    if kind == "ontology":
        return download(CAFA3_ONTOLOGY_URL, root / "go_2016-06-01.obo.gz")
    archive = download(CAFA3_TRAINING_URL, root / "CAFA3_training_data.tgz")
    return unpack(archive, root, [_NAMES[kind][0]])[0]
