"""All that a report or an export shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from foldseal.format.job_id import JobId
from foldseal.format.records import Admission, FitRecord, Proof
from foldseal.format.summary import Summary
from foldseal.format.tuning import Tuned
from foldseal.report.page_settings import Page
from foldseal.statistics.estimates import Estimate


class Drawn(NamedTuple):
    """One of the kind's own pictures."""

    title: str
    caption: str
    image: str
    """As `foldseal.report.canvas.encoded` gives it."""


@dataclass(frozen=True)
class Findings:
    page: Page
    summary: Summary
    estimates: Sequence[Estimate]
    admission: Admission | None
    """None where these come from a private bundle, and not from the run."""
    proofs: Mapping[str, Proof]
    """By the name to show for each view."""
    histories: Mapping[JobId, FitRecord]
    tuned: Mapping[JobId, Tuned] = field(default_factory=dict)
    pictures: Sequence[Drawn] = ()
    reserved_pictures: Sequence[Drawn] = ()
    private: bool = False
    """Whether the page is for a bundle that withholds the items."""
    withheld_fits: Mapping[str, str] = field(default_factory=dict)
    """By folder, why such a bundle lacks a fit."""

    def estimate(self, name: str | None) -> Estimate | None:
        return next((estimate for estimate in self.estimates if estimate.name == name), None)

    def for_a_private_bundle(self, summary: Summary, withheld_fits: Mapping[str, str]) -> "Findings":
        """With that bundle's `summary`, and without what could give an item away."""
        return replace(
            self,
            summary=summary,
            admission=self.admission and structs.replace(self.admission, notes=[]),
            histories={
                fit: structs.replace(history.public(), epochs=[])
                if fit.folder in withheld_fits
                else history.public()
                for fit, history in self.histories.items()
            },
            pictures=(),
            reserved_pictures=(),
            private=True,
            withheld_fits=withheld_fits,
        )
