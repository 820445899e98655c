"""A miniature run of every task and data module: from a folder to its flags and samples."""

from functools import partial

from tests import elections, miniature, own_classes, pictures, table_files
from tests.datamodules import digits
from tests.miniature import CONFIGS
from tests.tasks import test_label_set, test_regression


def proteins(folder):
    return ["--config", miniature.write_config(folder)], folder / "data/uniprot_sprot_exp.fasta"


RUNS = {
    "proteins": proteins,
    "own_classes": own_classes.miniature_run,
    "table": partial(table_files.miniature_run, config=CONFIGS / "table/hierarchy.yaml"),
    "label_sets": test_label_set.miniature_run,
    "voc": pictures.miniature_run,
    "images": partial(pictures.miniature_run, config="images/fine_tune.yaml"),
    "rankings": elections.miniature_run,
    "digits": digits.miniature_run,
    "sums": test_regression.miniature_run,
}
