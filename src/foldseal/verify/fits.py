"""Whether each view is proved, and each model says that it was trained on its own view. It does no I/O."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from foldseal import digests
from foldseal.errors import InputError, IntegrityError
from foldseal.format import layout
from foldseal.format.concealment import Ids, conceal
from foldseal.format.division import Division, division_of
from foldseal.format.gates import failure_of
from foldseal.format.job_id import JobId
from foldseal.format.job_settings import Gating
from foldseal.format.model_header import Origin, Provenance, units_digest
from foldseal.format.records import FitRecord, Proof
from foldseal.format.spelling import spelling
from foldseal.format.tables import Columns
from foldseal.verify.steps import FOLDS, ExpectedView, Flow


class SealedFit(NamedTuple):
    """As much of a model's header and its history as the checks need."""

    model: Path
    history: Path
    header: Provenance
    epochs: int
    selected_epoch: int
    inherited: Ids | None


class Fits(NamedTuple):
    """Each by the job that wrote it. What a private bundle withholds is absent."""

    proofs: Mapping[JobId, Proof]
    fits: Mapping[JobId, SealedFit]
    gates: Mapping[JobId, FitRecord]


def check_fits(flow: Flow, sealed: Fits, folds: Columns | None) -> None:
    """Without the fold table, this checks all but which units each view has."""
    for outer in flow.views:
        for view in (outer, *flow.inner_views(outer)):
            try:
                division = None if folds is None else division_of(folds, view.holdout)
            except InputError as error:
                raise IntegrityError(FOLDS, f"cannot give the study's views: {error}") from error
            _check_view(flow, view, sealed, division)
    for job_id, record in sealed.gates.items():
        if cause := failure_of(record, flow.receipts[job_id.receipt].settings_as(Gating).gate.fall):
            raise IntegrityError(job_id.file(layout.GATE), f"does not pass: {cause}.")


def _check_view(flow: Flow, view: ExpectedView, sealed: Fits, division: Division | None) -> None:
    digest = dict(flow.receipts[view.mask.receipt].outputs)[flow.data_of(view.mask)]
    held = division.held_units if division else []
    if view.proved and (held or not division):
        proof = sealed.proofs.get(view.mask.at("prove"))
        is_poisoned = proof and proof.poisoned_values > 0 and (not division or proof.held_units == len(held))
        if not (proof and is_poisoned and proof.view == proof.poisoned_view == digest):
            raise IntegrityError(
                view.mask.file(layout.PROOF), "does not prove the training view that the fits read."
            )
    units = units_digest(division.training_units) if division else None
    held_spellings = cache(lambda: set(map(spelling, held)))
    for job_id in filter(sealed.fits.__contains__, flow.fits(view)):
        fit = sealed.fits[job_id]
        if not 0 < fit.selected_epoch <= fit.epochs:
            raise IntegrityError(fit.history, "selects an epoch that it does not have.")
        units = units or fit.header.origin.units
        if fit.header.origin != Origin(
            digest, units, digests.of_json(flow.receipts[job_id.receipt].settings)
        ):
            raise IntegrityError(fit.model, "was trained on another fold, or with other settings.")
        inherited = fit.header.inherited if fit.inherited is None else fit.inherited
        if conceal(inherited) != conceal(fit.header.inherited):
            raise IntegrityError(fit.model, "and its history disagree about the units that its donors saw.")
        if division and not isinstance(inherited, list):
            raise IntegrityError(fit.history, "does not list the units that its donors saw.")
        if isinstance(inherited, list) and any(spelling(unit) in held_spellings() for unit in inherited):
            raise IntegrityError(fit.model, "was started from a donor that saw a unit which it holds out.")
