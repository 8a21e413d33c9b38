"""Whatever a reader should know before believing a study's claim."""

from collections.abc import Iterator

from foldseal.format.records import FitRecord
from foldseal.format.summary import Outcomes
from foldseal.report.choices import best_of_many
from foldseal.report.findings import Findings

FEW_UNITS = 30

_LAST_SHARE = 0.9
"""Of its epochs. A fit whose best epoch came earlier had stopped improving before it reached its cap."""


def threats(findings: Findings) -> Iterator[str]:
    """Each in a sentence or two. The page adds those that `verify` holds to the summary."""
    summary, page, admission = findings.summary, findings.page, findings.admission
    yield from admission.warnings if admission else ()
    for arm, privilege in page.privileges.items():
        yield f"{arm} is a control. It is given {privilege}, which a deployed model would lack."
    if admission and admission.duplicates and admission.on_duplicates == "allow":
        pairs = len(admission.duplicates)
        yield f"{pairs:,} pair(s) of units look like copies, and may lie in different folds."
    if admission and admission.shuffled_dates:
        yield "The data have dates, but the folds are shuffled. These figures do not hold for forecasts."
    yield from _of_items(findings, summary, "held-out")
    if summary.confirmation:
        yield from _of_items(findings, summary.confirmation, "reserved")
    yield from _capped(findings)
    if best := best_of_many(summary, findings.estimate(page.endpoint)):
        yield (
            f"{best} has the best {page.endpoint} of {len(summary.arms)} arms. To pick it for that is to "
            "choose on the held-out data, so its figure would flatter it, and its interval does not allow "
            "for the choice. Tune within the folds, or confirm it on a reserve."
        )


def _of_items(findings: Findings, outcomes: Outcomes, held: str) -> Iterator[str]:
    if not (endpoint := findings.estimate(findings.page.endpoint)):
        return
    figures = {arm: own[endpoint.name] for arm, own in outcomes.arms.items()}
    by_count: dict[tuple[int, int], list[str]] = {}
    for arm, figure in figures.items():
        by_count.setdefault((figure.unscored, figure.unscored + figure.n), []).append(arm)
    for (unscored, items), arms in by_count.items():
        if unscored:
            names = ", ".join(arms)
            yield f"{unscored:,} of the {items:,} {held} items could not be scored under {names}."
    for flag, meaning in outcomes.flags.items():
        if count := max(figure.flagged.get(flag, 0) for figure in figures.values()):
            yield f"For {count:,} of the {held} items, {meaning}."
    counts = [figure.units for figure in figures.values()]
    counts += [
        contrast.components for contrast in outcomes.contrasts or () if contrast.metric == endpoint.name
    ]
    if not endpoint.exact and 0 < (units := min(counts)) < FEW_UNITS:
        yield (
            f"The {held} figures rest on only {units} independent units. With so few, a rare kind of unit "
            "may be missing altogether, and no interval can allow for that."
        )


def _capped(findings: Findings) -> Iterator[str]:
    counts = []
    for arm in findings.summary.arms:
        fits = [history for fit, history in findings.histories.items() if fit.arm == arm]
        if capped := [history for history in fits if _was_cut_short(history)]:
            epochs = max(map(_epochs, capped))
            at = f", at epoch {epochs:,}" if epochs > 1 else ""
            counts.append(f"{len(capped):,} of {len(fits):,} in {arm}{at}")
    if counts:
        yield f"Some fits ended at their cap, so more training might change the figures: {'; '.join(counts)}."


def _was_cut_short(history: FitRecord) -> bool:
    is_late = history.select == "last" or history.selected_epoch >= _LAST_SHARE * _epochs(history)
    return is_late and any(phase.stop == "cap" for phase in history.phases[-1:])


def _epochs(history: FitRecord) -> int:
    return sum(phase.epochs for phase in history.phases)
