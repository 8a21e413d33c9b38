"""Verdicts that take more than one threshold. Sealed bundles name the rules, so none may change."""

from collections.abc import Callable

import numpy as np

from foldseal.errors import InputError
from foldseal.format.comparisons import CertificateLimits, ScreenLimits, limits_of
from foldseal.format.summary import (
    CERTIFICATE,
    SCREEN,
    CertificateOutcome,
    Certified,
    CheckOutcome,
    Screened,
    ScreenOutcome,
)
from foldseal.integer_codes import codes
from foldseal.statistics.analysis import CheckEntry, screen_name
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import E
from foldseal.statistics.evidence import Observed, figures_of
from foldseal.statistics.tally import Tally, Totals, WithheldError

Baseline = Callable[[str], Observed]
"""The scores of the baseline with this name."""


def judge(check: CheckEntry, arm: str, ours: Observed, baseline: Baseline) -> CheckOutcome:
    """The outcome for the `arm` whose scores are `ours`."""
    return outcome_of(check, arm, *_RULES[check.rule](check, ours, baseline))


def outcome_of(
    check: CheckEntry, arm: str, observed: Screened | Certified, left_out: list[str] | int
) -> CheckOutcome:
    """Whether what was `observed` passes. It must be what the check's rule observes."""
    stated = (arm, check.name, check.against, check.limits, left_out)
    if isinstance(observed, Certified):
        has_enough = observed.units >= limits_of(CertificateLimits, check.limits).units
        passed = has_enough and not any(observed.failing.values())
        return CertificateOutcome(*stated, passed, observed)
    loss, gain = observed.value, observed.gain
    limits = limits_of(ScreenLimits, check.limits)
    passed = loss is not None and gain is not None and loss <= limits.at_most and gain >= limits.margin
    return ScreenOutcome(*stated, passed, observed)


def screened(check: CheckEntry, ours: E, rival: E) -> Screened:
    """What a screen observes. It raises `WithheldError` where a bundle lacks the totals."""
    estimate = screen_estimate(check)
    if (pair := ours.paired(estimate, rival)) is None:
        raise InputError(f"{check.against} has {estimate.column} for other items than the arms have.")

    def mean(tally: Tally) -> float:
        if not isinstance(tally.found, Totals):
            raise WithheldError
        return float(figures_of(estimate, tally.found.whole))

    units = pair[0].counts.units
    loss, gain = (mean(pair[0]), mean(pair[1]) - mean(pair[0])) if units else (None, None)
    return Screened(estimate.column, loss, gain, units)


def screen_estimate(check: CheckEntry) -> Estimate:
    """The one that its tallies are of."""
    return Estimate(screen_name(check.name), check.columns[0], "unit-mean/2", check.table)


def _screen(check: CheckEntry, ours: Observed, baseline: Baseline) -> tuple[Screened | Certified, list[str]]:
    rival = baseline(check.against)
    observed = screened(check, ours, rival)
    unit = ours.scores.rows["unit"]
    pair = ours.paired_rows(screen_estimate(check), rival)
    available = set(unit[pair[0].layout.index]) if pair else set()
    return observed, sorted(set(unit) - available)


def _certificate(
    check: CheckEntry, ours: Observed, baseline: Baseline
) -> tuple[Screened | Certified, list[str]]:
    rows = ours.scores.rows
    limits = limits_of(CertificateLimits, check.limits)
    known = ~np.isnan(rows[check.against])
    exact, unit = rows[check.against][known], rows["unit"][known]
    item = codes([rows[name][known] for name in ("item", *ours.scores.keys)], len(exact))
    names, counts = np.unique(unit[np.unique(item, return_index=True)[1]], return_counts=True)
    enough = set(names[counts >= limits.rows])
    failing, largest = {}, {}
    for column in check.columns:
        error = np.abs(rows[column][known] - exact)
        failing[column] = len(set(item[~(error <= limits.atol + limits.rtol * np.abs(exact))]))
        largest[column] = float(np.nanmax(error)) if np.isfinite(error).any() else None
    return Certified(int(counts.sum()), len(enough), failing, largest), sorted(set(rows["unit"]) - enough)


_RULES = {SCREEN: _screen, CERTIFICATE: _certificate}
