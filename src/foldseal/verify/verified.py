"""What a bundle turned out to hold."""

from collections.abc import Mapping
from typing import NamedTuple

from foldseal.format.receipts import Receipt
from foldseal.format.study import Settings
from foldseal.format.summary import Summary
from foldseal.format.totals import Unchecked
from foldseal.statistics.analysis import Analysis


class Verified(NamedTuple):
    files: int
    study: Settings
    analysis: Analysis
    """What each figure is. The bundle declares that itself, so a reader should see it."""
    receipts: Mapping[str, Receipt]
    """By file name."""
    summary: Summary
    """As recomputed from the sealed tables or totals."""
    unchecked: Unchecked
    withheld_fits: Mapping[str, str]
    """By folder, why a private bundle lacks a fit."""
