"""Miniature protein files in the true formats, and short runs of the real command line on them."""

import gzip
import random
from pathlib import Path

import numpy as np

from poset_sol.cli import main

CONFIGS = Path(__file__).parents[1] / "configs"
MF, CC = "molecular_function", "cellular_component"
TERMS = {
    "GO:0003674": (MF, []),
    "GO:0000010": (MF, ["GO:0003674"]),
    "GO:0000011": (MF, ["GO:0003674"]),
    "GO:0000012": (MF, ["GO:0000010", "GO:0000011"]),
    "GO:0000013": (MF, ["GO:0000010"]),
    "GO:0000014": (MF, ["GO:0000013"]),
    "GO:0005575": (CC, []),
    "GO:0000020": (CC, ["GO:0005575"]),
    "GO:0000021": (CC, ["GO:0005575"]),
}
RARE = "GO:0000014"
MOTIFS = {
    "GO:0000011": "WWCWW",
    "GO:0000012": "HHYHH",
    "GO:0000013": "MMFMM",
    "GO:0000020": "PPNPP",
    "GO:0000021": "QQRQQ",
}
QUIET = ["--trainer.enable_progress_bar=false", "--trainer.enable_model_summary=false"]


def ancestors(term):
    return {term}.union(*map(ancestors, TERMS[term][1]))


def proteins(count=90):
    """``{id: (sequence, terms)}``. Half have a location, and every 15th the rare function."""
    rng, made = random.Random(0), {}
    for number in range(count):
        terms = [rng.choice(list(MOTIFS)[:3])] + [rng.choice(list(MOTIFS)[3:])] * (number % 2)
        filler = "".join(rng.choices("ADEGIKLSTV", k=rng.randint(8, 40)))
        sequence = filler[:5] + "".join(MOTIFS[term] for term in terms) + filler[5:]
        made[f"P{number:05d}"] = sequence, terms + [RARE] * (number % 15 == 0)
    return made


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def obo():
    text = "format-version: 1.2\ndata-version: releases/2020-01-01\n"
    for term, (namespace, parents) in TERMS.items():
        text += f"\n[Term]\nid: {term}\nname: name of {term}\nnamespace: {namespace}\n"
        text += "alt_id: GO:0000099\n" * (term == "GO:0000012")
        text += "".join(f"is_a: {parent}\n" for parent in parents)
    return text + "\n[Term]\nid: GO:0000098\nname: obsolete\nis_obsolete: true\n"


def fasta(made, header="{0}"):
    return "".join(f">{header.format(name)}\n{sequence}\n" for name, (sequence, _) in made.items())


def rows(made):
    return [(name, term) for name, (_, terms) in made.items() for term in terms]


def write_cafa3(root, made=None, suffix=""):
    made = made or proteins()
    aspect = {term: "F" if namespace == MF else "C" for term, (namespace, _) in TERMS.items()}
    table = "".join(f"{name}\t{term}\t{aspect.get(term, 'F')}\n" for name, term in rows(made))
    write(root / f"go.obo{suffix}", obo())
    write(root / f"uniprot_sprot_exp.fasta{suffix}", fasta(made))
    write(root / f"uniprot_sprot_exp.txt{suffix}", table)
    return root


def write_embeddings(path, made=None):
    """Each protein's counts of the letters."""
    made = made or proteins()
    counts = [[sequence.count(chr(c)) for c in range(65, 91)] for sequence, _ in made.values()]
    np.savez(path, ids=np.array(list(made)), embeddings=np.array(counts, np.float32) / 4)
    return path


def write_config(folder):
    """A config for a tiny model on both namespaces, with its files."""
    text = f"""
trainer:
  accelerator: cpu
  max_epochs: 3
  default_root_dir: {folder / "run"}
  enable_progress_bar: false
  enable_model_summary: false
data:
  class_path: ProteinDataModule
  init_args: {{root: {write_cafa3(folder / "data")}, min_count: 8, batch_size: 16}}
model:
  class_path: MultiLabelTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.DilatedCNN
      init_args: {{channels: [8, 8], pooling: max, dropout: 0.1}}
    head:
      class_path: LatticeHead
      init_args: {{channels: 2, width: 3}}
    lr: 0.02
"""
    return write(folder / "config.yaml", text)


def cli(*args):
    main([str(arg) for arg in args])


def read_scores(path):
    """``{(id, label): score}`` of a prediction table, in the file's order."""
    lines = [line.split("\t") for line in Path(path).read_text().splitlines()]
    assert lines[0][:3] == ["id", "label", "score"]
    return {(name, label): float(score) for name, label, score, *_ in lines[1:]}
