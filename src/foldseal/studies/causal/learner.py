"""A flow in a study: fitted on a training view, and cross-fitted on the views within it."""

import torch

from foldseal.data.dataset import Dataset
from foldseal.files import Json
from foldseal.studies.causal.classical import NEWTON, Newton
from foldseal.studies.causal.dag import SETTINGS, centred_treatments, not_linear, parents, resolve_dag
from foldseal.studies.causal.descent import adam, descent, mean_nll
from foldseal.studies.causal.mechanisms import pmf
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.values import Floats
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, Training

_PROPENSITY = "(propensity) "
_LEAST_UPDATES = 2000
"""An update moves a weight by about the rate at most, so few would shrink every effect."""


def learner(training: Dataset, validation: Dataset | None, options: Json) -> Training:
    model = Model(options["dag"], **{name: options[name] for name in SETTINGS})
    rows, aside = training["rows"].arrays, validation["rows"].arrays if validation else None
    model.calibrate_on(rows)
    if options["method"] == "classical":
        return Training(
            Newton(model, rows, (lambda: mean_nll(model, aside)) if aside else None), [NEWTON], model.config
        )

    model.to(options["device"])
    batches = -(-len(training["rows"]) // options["batch_size"])
    rate, epochs = options["learning_rate"], options["epochs"] or max(100, -(-_LEAST_UPDATES // batches))
    propensities = {name: rows[_PROPENSITY + name] for name in centred_treatments(model.dag)}
    fitted = descent(model, rows, propensities, adam(model, rate), options["batch_size"])
    fitted.precision = options["precision"]
    if aside:
        fitted.validation_loss = lambda: torch.tensor(mean_nll(model, aside), dtype=torch.float64)
    return Training(fitted, [Phase(epochs, [Cosine(rate, epochs)])], model.config)


def treatment_learner(training: Dataset, validation: Dataset | None, options: Json) -> Training:
    """Just the centred treatments, as the arm declares them. Their parents need no more than to be nodes."""
    whole = options["dag"]
    dag = {name: whole[name] for name in centred_treatments(whole)}
    for name in {each for node in dag.values() for each in parents(node)} - dag.keys():
        dag[name] = {"levels": whole[name]["levels"]} if whole[name]["levels"] else {"transform": "affine"}
    method = "adam" if not_linear(resolve_dag(dag)) else "classical"
    return learner(training, validation, options | {"dag": dag, "method": method})


def propensities(model: Model, held: Dataset) -> dict[str, Floats]:
    mechanisms, rows = model.mechanisms(), held["rows"]
    binary = [name for name, levels in model.levels.items() if levels == 2]
    return {_PROPENSITY + name: pmf(mechanisms, name, rows.arrays, len(rows))[:, 1] for name in binary}
