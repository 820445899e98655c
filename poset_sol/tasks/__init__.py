"""Lightning modules, one for each kind of target, and their checkpoints."""

from poset_sol.tasks.checkpoint import load_model
from poset_sol.tasks.classification import ClassificationTask
from poset_sol.tasks.homology import HomologyTask
from poset_sol.tasks.label_set import LabelSetTask
from poset_sol.tasks.multi_label import MultiLabelTask
from poset_sol.tasks.ranking import RankingTask
from poset_sol.tasks.regression import RegressionTask
from poset_sol.tasks.run_folder import RunFolder
from poset_sol.tasks.table import TableTask
from poset_sol.tasks.task import Task

__all__ = [
    "ClassificationTask",
    "HomologyTask",
    "LabelSetTask",
    "MultiLabelTask",
    "RankingTask",
    "RegressionTask",
    "RunFolder",
    "TableTask",
    "Task",
    "load_model",
]
