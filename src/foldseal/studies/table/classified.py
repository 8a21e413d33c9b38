"""The scores of held rows under a classifier."""

from collections.abc import Callable

import numpy as np

from foldseal.data.dataset import Array
from foldseal.data.words import named
from foldseal.integer_codes import factorize
from foldseal.statistics import pseudo_values
from foldseal.studies.table.predictor import Predictor

_LEAST = float(np.log(np.finfo(np.float64).eps))
"""The log probability that a class counts as having at least, such as one that the model never saw."""


def classified(
    logs: Array,
    truth: Array,
    target: Array,
    predictor: Predictor,
    positive: str | int | None,
    weights: Array | None = None,
) -> dict[str, dict[str, Array]]:
    """`logs` is (rows, classes) of log probabilities, and `truth` the place of each `target` among those."""
    classes = predictor.classes or []
    rows = np.arange(len(logs))
    best = logs.argmax(axis=1)
    names = np.array(classes, dtype=object)
    weights = np.ones(len(logs)) if weights is None else weights
    if predictor.tally is not None:
        # Among even classes, training's commonest is the held rows' rarest, and would lose to mere guessing.
        best[:] = (
            predictor.tally + np.bincount(truth[truth >= 0], weights[truth >= 0], len(classes))
        ).argmax()
    is_true = truth[:, None] == np.arange(len(classes))
    probabilities = np.exp(logs)
    own, rest = (np.logaddexp.reduce(np.where(side, logs, -np.inf), axis=1) for side in (is_true, ~is_true))
    held, label = factorize(target)
    all_classes = sorted({*classes, *held} - {""})
    squared = ((probabilities - is_true) ** 2).sum(axis=1) + (truth < 0)

    def ranked(measure: Callable[[Array, Array, Array], Array], wanted: list[str]) -> Array:
        """Pseudo-values of one class against the rest, averaged over the `wanted` ones that are held."""
        known = target != ""
        terms = np.zeros(len(target))
        present = [(name, place) for place, name in enumerate(held) if name in wanted]
        if not present or len(held) - ("" in held) < 2:
            return np.ma.MaskedArray(terms, mask=True)
        for name, place in present:
            score = logs[known, classes.index(name)] if name in classes else np.zeros(known.sum())
            terms[known] += measure(score, label[known] == place, weights[known]) / len(present)
        return terms

    of_interest = all_classes[-1:] if len(all_classes) == 2 else all_classes
    sought = of_interest if positive is None else named(positive, all_classes)
    # With no one class that is sought, each row is judged by the class that was predicted for it.
    about = (
        np.full_like(best, classes.index(sought[0])) if len(sought) == 1 and sought[0] in classes else best
    )
    log_odds = np.clip(own - rest, -1e6, 1e6)
    return {
        "scores": {
            "log_loss": -np.maximum(own, _LEAST),
            "correct": (best == truth).astype(np.float64),
            "log_odds": log_odds,
            "binary_log_odds": np.ma.MaskedArray(log_odds, mask=len(all_classes) != 2),
            "rivals_above": _false_positive_rates(logs, target, classes, sought, weights),
            "stated_probability": probabilities[rows, about],
            "probability_of": names[about],
            "brier": squared / 2 if len(all_classes) == 2 else squared,
            "auc": ranked(pseudo_values.of_auc, of_interest),
            "average_precision": ranked(pseudo_values.of_average_precision, sought),
            "precision_optimism": ranked(pseudo_values.optimism_of_average_precision, sought),
            "target": target,
            "predicted": names[best],
        },
        "predictions": {"prediction": names[best], "probability": probabilities[rows, best]},
        "probabilities": {
            "item": rows.repeat(len(classes)),
            "class": np.tile(names, len(rows)),
            "probability": probabilities.ravel(),
        },
    }


def _false_positive_rates(
    logs: Array, target: Array, classes: list[str], sought: list[str], weights: Array
) -> Array:
    """For each row of a `sought` class, the share of other classes' rows that seem more of its class."""
    known = np.flatnonzero(target != "")
    held, label = factorize(target[known])
    rates = np.ma.MaskedArray(np.zeros(len(target)), mask=True)
    for place, name in enumerate(held if len(held) > 1 else ()):
        if name in sought:
            score = logs[known, classes.index(name)] if name in classes else np.zeros(len(known))
            own = label == place
            placed = pseudo_values.placements(np.where(own, score, -score), own, weights[known])
            rates[known[own]] = 1 - placed[own]
    return rates
