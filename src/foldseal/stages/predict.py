"""An inner fit's predictions for the rows that its view holds out, which its outer fit needs."""

import numpy as np

from foldseal.data.masks import held_view
from foldseal.format.division import division_of, read_folds
from foldseal.format.job_settings import Holdout
from foldseal.format.tables import write_table
from foldseal.stages.predictors import predictor_of
from foldseal.stages.task import Task


def predict(task: Task) -> None:
    """`row` counts in the outer view, and so says nothing of what that holds out."""
    view = task.view.take()
    division = division_of(read_folds(task.input("folds")), task.told(Holdout))
    folds = division.folds
    task.seed()
    found = task.function("predict")(predictor_of(task), held_view(view, folds, *division.held))
    is_held = np.array([folds[unit] in division.held for unit in view.units])
    write_table(task.output("out_of_fold"), {"row": np.flatnonzero(is_held[view[view.items].unit])} | found)
