"""Whether each view is proved, and each model says that it was trained on its own view."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from foldseal.errors import IntegrityError
from foldseal.files import Json, read_json
from foldseal.format.concealment import concealed_ids
from foldseal.format.gates import shortfall
from foldseal.format.job_id import JobId
from foldseal.format.model_header import origin, read_header, units_digest
from foldseal.format.receipts import Receipt
from foldseal.format.spelling import spelling
from foldseal.format.tables import Columns, division
from foldseal.verify.division import FOLDS
from foldseal.verify.malformed import malformed
from foldseal.verify.protocol import Protocol

Find = Callable[[str], Path | None]
"""Where the file of this name is, unless it is withheld."""


@dataclass(frozen=True)
class View:
    mask: JobId
    settings: Json
    fits: list[JobId]
    proved: bool


def views_of(protocol: Protocol) -> Iterator[View]:
    arms, seeds = protocol.analysis.arms, protocol.analysis.seeds
    for view in protocol.views():
        fits = [JobId("train", view["name"], arm, seed) for arm in arms for seed in seeds]
        yield View(JobId("mask", view["name"]), view["settings"], fits, view["proved"])
        for mask, settings in protocol.inner_views(view):
            inner = [replace(fit, inner=mask.inner) for fit in fits if protocol.is_cross_fitted(fit.arm)]
            yield View(mask, settings, inner, proved=True)


def check_view(
    root: Path, find: Find, view: View, receipts: Mapping[str, Receipt], folds: Columns | None
) -> None:
    """Without the fold table, all but which units the view has."""
    digest, units, held = receipts[view.mask.receipt].outputs[0].sha256, None, np.zeros(0, dtype=object)
    if folds is not None:
        with malformed(root / FOLDS):
            every, fold, out = division(folds, view.settings)
            units, held = units_digest(every[~np.isin(fold, out)].tolist()), every[np.isin(fold, out)]
    if view.proved if folds is None else len(held):
        with malformed(proof := root / view.mask.file("proof.json")):
            shown = read_json(proof)
            poisoned = (folds is None or shown["held_units"] == len(held)) and shown["poisoned_values"] > 0
            if not (poisoned and shown["view"] == shown["poisoned_view"] == digest):
                raise IntegrityError(proof, "does not prove the training view that the fits read.")
    spellings = cache(lambda: set(map(spelling, held)))
    for train in view.fits:
        if not (
            (model := find(train.file("model.safetensors"))) and (history := find(train.file("history.json")))
        ):
            continue
        with malformed(history):
            if not 0 < (fitted := read_json(history))["selected_epoch"] <= len(fitted["epochs"]):
                raise IntegrityError(history, "selects an epoch that it does not have.")
        with malformed(model):
            header = read_header(model)
            units = units or header["origin"]["units"]
            if header["origin"] != origin(digest, units, receipts[train.receipt].settings):
                raise IntegrityError(model, "was trained on another fold, or with other settings.")
            inherited = fitted.get("inherited", header.get("inherited", []))
            if concealed_ids(inherited) != concealed_ids(header.get("inherited", [])):
                raise IntegrityError(model, "and its history disagree about the units that its donors saw.")
            if folds is not None and any(spelling(unit) in spellings() for unit in inherited):
                raise IntegrityError(model, "was started from a donor that saw a unit which it holds out.")


def check_gates(find: Find, receipts: Mapping[str, Receipt]) -> None:
    for receipt in receipts.values():
        if receipt.job_id.stage == "gate" and (path := find(receipt.job_id.file("gate.json"))):
            with malformed(path):
                if cause := shortfall(read_json(path)["epochs"], receipt.settings["gate"]["fall"]):
                    raise IntegrityError(path, f"does not pass: {cause}.")
