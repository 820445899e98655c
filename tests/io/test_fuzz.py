"""A damaged file is read or refused in a short message that names it; nothing else may happen."""

import random

import pytest

from poset_sol.io.accretion import read_accretion
from poset_sol.io.annotations import read_annotations
from poset_sol.io.fasta import read_fasta
from poset_sol.io.obo import read_obo
from poset_sol.io.predictions import read_predictions
from poset_sol.io.splits import read_clusters, read_ids, read_splits
from tests.io.samples import OBO, gaf_row

SAMPLES = {
    "obo": (read_obo, OBO),
    "fasta": (lambda path: list(read_fasta(path)), ">sp|a|b c\nMKV\nAC*\n>d\nmk\n"),
    "table": (lambda path: list(read_annotations(path)), "id\tterm\na\tGO:1\nb\tGO:2\n"),
    "gaf": (lambda path: list(read_annotations(path, "IDA")), "!\n" + gaf_row("a", "GO:1") * 2),
    "predictions": (read_predictions, "AUTHOR x\nMODEL 1\na\tGO:1\t0.5\nb\tGO:2\t1\nEND\n"),
    "accretion": (read_accretion, "GO:1\t1.5\nGO:2\t0\n"),
    "ids": (read_ids, "id\na\nb\n"),
    "splits": (read_splits, "a,train\nb,test\n"),
    "clusters": (read_clusters, "a\ta\na\tb\n"),
}
PIECES = [*"\t\n\r ,;|\"'!#>:[]{}\\*%0é\0\x0c\u2028", "", "", "[Term]", "is_a:", "id:", "END"]


@pytest.mark.parametrize("kind", SAMPLES)
def test_mutations(save, kind):
    read, sample = SAMPLES[kind]
    generator, messages = random.Random(0), []
    for _ in range(400):
        text = sample
        for _ in range(generator.randint(1, 4)):
            start = generator.randint(0, len(text))
            end = start + generator.choice([0, 0, 1, 5, 20, 999])
            text = text[:start] + generator.choice(PIECES) + text[end:]
        try:
            read(save(text))
        except ValueError as error:
            messages.append(str(error))
    assert 0 < len(messages) < 400
    assert [text for text in messages if "file.txt" not in text or text.count("\n") > 1] == []
