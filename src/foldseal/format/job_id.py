"""Which job is meant, and where its files lie."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property

from foldseal.format.layout import RECEIPT_SUFFIX

FINAL = "final"


def view_name(fold: int | None, part: str | None = None) -> str:
    """Without a `fold`, that of the final fit."""
    name = FINAL if fold is None else f"fold-{fold}"
    return f"{part}.{name}" if part else name


@dataclass(frozen=True)
class JobId:
    """A stage, for the whole study, for one view, or for one fit or baseline on that view."""

    stage: str
    view: str | None = None
    arm: str | None = None
    seed: int | None = None
    baseline: str | None = None
    extensions: int | None = None
    """Of a fit that is extended further: how many it has had so far."""
    inner: int | None = None
    """Of a view within a view: the inner fold that it holds out too."""
    gate: str | None = None
    trial: str | None = None
    trial_fold: int | None = None
    """Of a tuned fit: one of its settings, and the inner fold that this is tried on."""
    refit: int | None = None
    """Of a fit that is made again on half of its view's units: which half."""

    @cached_property
    def folder(self) -> str:
        """Relative to the results folder or a bundle's `data/`, with its final slash."""
        inner = "" if self.inner is None else f"inner-{self.inner}/"
        if self.arm is not None:
            gate = "" if self.gate is None else f"gate-{self.gate}/"
            earlier = "" if self.extensions is None else f"extended-{self.extensions}/"
            trial = "" if self.trial is None else f"trial-{self.trial}/inner-{self.trial_fold}/"
            refit = "" if self.refit is None else f"refit-{self.refit}/"
            return f"fits/{self.arm}/{self.view}/seed-{self.seed}/{earlier}{inner}{gate}{trial}{refit}"
        if self.baseline is not None:
            return f"baselines/{self.baseline}/{self.view}/"
        if self.view is not None:
            return f"views/{self.view}/{inner}"
        return "dataset/" if self.stage in ("admit", "split") else ""

    @property
    def name(self) -> str:
        return self.folder + self.stage

    @property
    def receipt(self) -> str:
        return self.name + RECEIPT_SUFFIX

    @property
    def coordinates(self) -> dict[str, str | int]:
        every = (field.name for field in fields(self)[1:])
        return {name: value for name in every if (value := getattr(self, name)) is not None}

    @property
    def stream(self) -> int:
        """What its random generators start from: a function of the seed and the view, and not of the arm.

        Folds then show the luck of training, and two arms with the same options give the same models.
        """
        inner = self.inner if self.trial_fold is None else f"trial {self.trial_fold}"
        inner = inner if self.refit is None else f"refit {self.refit}"
        digest = hashlib.sha256(f"{self.seed}/{self.view}/{inner}".encode()).digest()
        return int.from_bytes(digest[:4])

    def file(self, name: str) -> str:
        return self.folder + name

    def at(self, stage: str) -> "JobId":
        """Another stage of the same view, fit or baseline."""
        return replace(self, stage=stage)
