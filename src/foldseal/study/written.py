"""A study file that has passed its schema, with that schema's defaults and nothing else resolved."""

from msgspec import Struct

from foldseal.files import Json
from foldseal.format.options import Gate
from foldseal.format.study import CrossFitting, Publish
from foldseal.format.tuning import Better
from foldseal.study.resources import Resources


class WrittenOverride(Struct, frozen=True, omit_defaults=True):
    """It is for every arm, fold or part, unless it names one."""

    arm: str | None = None
    fold: int | None = None
    part: str | None = None
    options: Json = {}
    resources: dict[str, int | str | list[str]] = {}

    def covers(self, arm: str, fold: int | None, part: str | None) -> bool:
        return self.arm in (None, arm) and self.fold in (None, fold) and self.part in (None, part)


class WrittenResampling(Struct, frozen=True):
    refits: int = 20


class WrittenTuning(Struct, frozen=True):
    folds: int = 3
    metric: str | None = None
    better: Better | None = None
    trials: dict[str, list[Json]] = {}
    """Those of a sealed study, which has no `tune`."""


class Written(Struct, frozen=True):
    name: str
    kind: str
    source: Json
    split: Json
    seeds: list[int]
    options: Json
    arms: dict[str, Json | None]
    """What each replaces of `options`."""
    overrides: list[WrittenOverride]
    evaluate: Json
    compare: Json
    diagnostic: bool
    publish: Publish
    resources: Resources
    parts: dict[str, Json | None] | None = None
    """What each replaces of `source`."""
    gates: list[Gate] | None = None
    cross_fit: CrossFitting = CrossFitting()
    resample: WrittenResampling = WrittenResampling()
    tuning: WrittenTuning = WrittenTuning()
