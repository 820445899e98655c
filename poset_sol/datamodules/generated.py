"""A small generated protein set, in the real file formats, for the demo and for tests."""

import random
from pathlib import Path

from poset_sol.datamodules.cache import cache_folder
from poset_sol.datamodules.inputs import AMINO_ACIDS
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.proteins import ProteinDataModule
from poset_sol.datamodules.schema import Schema
from poset_sol.io.text import create_text

# Each term and its parents. The names echo the Gene Ontology's; the ids and links are made up.
_TERMS = {
    "molecular function": [],
    "binding": ["molecular function"],
    "catalysis": ["molecular function"],
    "transport": ["molecular function"],
    "ion binding": ["binding"],
    "zinc binding": ["ion binding"],
    "calcium binding": ["ion binding"],
    "nucleic acid binding": ["binding"],
    "DNA binding": ["nucleic acid binding"],
    "RNA binding": ["nucleic acid binding"],
    "transferase": ["catalysis"],
    "kinase": ["transferase"],
    "DNA polymerase": ["transferase", "DNA binding"],
    "hydrolase": ["catalysis"],
    "peptidase": ["hydrolase"],
    "zinc peptidase": ["peptidase", "zinc binding"],
    "ATPase": ["hydrolase"],
    "RNA helicase": ["ATPase", "RNA binding"],
    "ion transport": ["transport"],
    "ion pump": ["ion transport", "ATPase"],
    "sugar transport": ["transport"],
}
_IDS = {name: f"DEMO:{number:07d}" for number, name in enumerate(_TERMS, 1)}
_FUNCTIONS = [name for name, parents in _TERMS.items() if parents and _TERMS[parents[0]]]
_OLD_IDS = {"kinase": "DEMO:0000101", "peptidase": "DEMO:0000102"}


def write_generated_proteins(folder: str | Path, proteins: int = 1500, seed: int = 0) -> None:
    """Write an ontology, a training set in the CAFA3 layout, and a tenth as many targets.

    A protein is a random sequence that carries an imperfect copy of a motif for each of its one to
    three functions. The files are ``ontology.obo``, ``uniprot_sprot_exp.fasta`` and ``.txt``,
    ``targets.fasta`` and ``targets_truth.tsv``.
    """
    folder, rng = Path(folder), random.Random(seed)
    motifs = {name: rng.choices(AMINO_ACIDS, k=7) for name in _FUNCTIONS}
    with create_text(folder / "ontology.obo") as obo:
        obo.write(_ontology())
    sets = [
        ("G", proteins, "uniprot_sprot_exp.fasta", "uniprot_sprot_exp.txt", "\tF"),
        ("T", max(proteins // 10, 1), "targets.fasta", "targets_truth.tsv", ""),
    ]
    for prefix, count, fasta_name, table_name, aspect in sets:
        with create_text(folder / fasta_name) as fasta, create_text(folder / table_name) as table:
            for number in range(1, count + 1):
                name, functions = f"{prefix}{number:05d}", rng.sample(_FUNCTIONS, rng.randint(1, 3))
                sequence = _sequence(rng, [motifs[function] for function in functions])
                fasta.write(f">{name} generated protein\n{sequence}\n")
                for function in functions:
                    ids = _IDS | _OLD_IDS if aspect and rng.random() < 0.2 else _IDS
                    table.write(f"{name}\t{ids[function]}{aspect}\n")


def _sequence(rng: random.Random, motifs: list[list[str]]) -> str:
    residues = ["M"]
    for motif in motifs:
        residues += rng.choices(AMINO_ACIDS, k=rng.randint(10, 40))
        residues += [rng.choice(AMINO_ACIDS) if rng.random() < 0.1 else r for r in motif]
    return "".join(residues + rng.choices(AMINO_ACIDS, k=rng.randint(10, 40)))


def _ontology() -> str:
    lines = ["format-version: 1.2", "data-version: generated", "ontology: demo"]
    for name, parents in _TERMS.items():
        lines += ["", "[Term]", f"id: {_IDS[name]}", f"name: {name}"]
        lines += ["namespace: molecular_function"]
        lines += [f"alt_id: {_OLD_IDS[name]}"] if name == "kinase" else []
        lines += [f"is_a: {_IDS[parent]} ! {parent}" for parent in parents]
    lines += ["", "[Term]", f"id: {_OLD_IDS['peptidase']}", "name: obsolete protease"]
    lines += ["is_obsolete: true", f"replaced_by: {_IDS['peptidase']}", ""]
    return "\n".join(lines)


class GeneratedProteinDataModule(ProteinDataModule):
    """Generated proteins, which are written to the cache folder and read as any others are.

    Args:
        proteins: How many to generate.
        batch_size: Proteins in a batch of one process.
    """

    def __init__(self, proteins: int = 1500, batch_size: int = 32) -> None:
        self.proteins, self.folder = proteins, cache_folder() / f"generated-{proteins}"
        super().__init__(self.folder, min_count=5, batch_size=batch_size)

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        write_generated_proteins(self.folder, self.proteins)
        return super().load()
