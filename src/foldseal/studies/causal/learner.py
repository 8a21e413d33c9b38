"""A flow in a study: fitted on a training view, and cross-fitted on the views within it."""

from foldseal.data.dataset import Dataset
from foldseal.studies.causal.classical import NEWTON, Newton
from foldseal.studies.causal.dag import centred_treatments, not_linear, parents, resolve_dag
from foldseal.studies.causal.descent import adam, descent, mean_nll, watcher
from foldseal.studies.causal.mechanisms import pmf
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.settings import Options
from foldseal.studies.causal.values import Floats, Values
from foldseal.training.devices import home_of
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, Training

_PROPENSITY = "(propensity) "
_LEAST_UPDATES = 2000
"""An update moves a weight by about the rate at most, so few would shrink every effect."""


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Calibrate a flow on the training rows, and set up its fit by Newton's method or by Adam."""
    model = Model(
        options["dag"],
        init=options["init"],
        activation=options["activation"],
        inputs=options["inputs"],
        domain=options["domain"],
    )
    rows = training["rows"].arrays
    aside = validation["rows"].arrays if validation else None
    model.calibrate_on(rows)
    if options["method"] == "classical":
        newton = Newton(model, rows, (lambda: mean_nll(model, aside)) if aside else None)
        return Training(newton, [NEWTON], dict(model.config))

    model.to(home_of(options["device"]))  # its ranges are in float64
    batches = -(-len(training["rows"]) // options["batch_size"])
    rate = options["learning_rate"]
    epochs = options["epochs"] or max(100, -(-_LEAST_UPDATES // batches))

    def crossed(values: Values) -> Values:
        return {name: values[_PROPENSITY + name] for name in centred_treatments(model.dag)}

    fitted = descent(model, rows, crossed(rows), adam(model, rate), options["batch_size"])
    fitted.precision = options["precision"]
    if aside:
        fitted.validation_loss = watcher(model, aside, crossed(aside))
    return Training(fitted, [Phase(epochs, [Cosine(rate, epochs)])], dict(model.config))


def treatment_learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Just the centred treatments, as the arm declares them. Their parents need no more than to be nodes."""
    whole = options["dag"]
    treatments = {name: whole[name] for name in centred_treatments(whole)}
    specs = {name: dict(spec) for name, spec in options["variables"].items()}
    roots = {
        parent: specs[parent] | ({} if whole[parent]["levels"] else {"transform": "affine"})
        for node in treatments.values()
        for parent in parents(node)
    }
    dag = resolve_dag({**roots, **treatments})
    return learner(
        training, validation, options | {"dag": dag, "method": "adam" if not_linear(dag) else "classical"}
    )


def propensities(model: Model, held: Dataset) -> dict[str, Floats]:
    """For each node with two levels, every held row's probability of level 1, as `learner` looks for it."""
    mechanisms = model.mechanisms()
    rows = held["rows"]
    binary = [name for name, variable in model.variables.items() if variable.levels == 2]
    return {_PROPENSITY + name: pmf(mechanisms, name, rows.arrays, len(rows))[:, 1] for name in binary}
