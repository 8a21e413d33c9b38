"""From a data set's labels to the facts about each unit that a split and its intervals go by."""

import numpy as np

from foldseal.data.components import components
from foldseal.data.dataset import TIME, TOGETHER, Array, Dataset
from foldseal.errors import InputError
from foldseal.format.dealing import Folds
from foldseal.format.division import CLUSTER, STRATUM
from foldseal.format.splits import Assignment, Split, Stratified
from foldseal.format.timeline import FIRST_STEP, LAST_STEP, Timeline
from foldseal.integer_codes import Codes, factorize


def divide(dataset: Dataset, split: Split, repeat: int = 0) -> tuple[Folds, dict[str, Codes]]:
    """One repeat's fold table, and the facts about each unit that it follows from.

    Raises:
        InputError: A fold is empty, or two units that share a row lie in different ones.
    """
    units = AdmittedUnits(dataset)
    folds = dict(zip(dataset.units, split.assign(units, repeat), strict=True))
    if empty := sorted(set(split.folds_of(repeat)).difference(folds.values())):
        raise InputError(
            f"The split leaves fold {empty[0]} empty. Ask for fewer folds, or reserve fewer units."
        )
    firsts: dict[int, str] = {}
    for unit, cluster in zip(dataset.units, units.clusters or (), strict=False):
        if folds[first := firsts.setdefault(cluster, unit)] != folds[unit]:
            raise InputError(
                f'The split parts "{first}" and "{unit}", which share a row. Put them on one side.'
            )
    return folds, units.facts | ({CLUSTER: np.array(units.clusters)} if units.clusters else {})


def dependence(dataset: Dataset, links: list[str], blocks: Codes | None = None) -> Codes | None:
    """For each unit, its component: the units that any link, or its block of time, joins it to.

    An empty label joins nothing.
    """
    names = [*links, *({TOGETHER} & dataset.labels.keys())]
    if not names:
        return None if blocks is None else factorize(blocks)[1]
    ties = [] if blocks is None else [(np.arange(len(blocks)), blocks)]
    for label in map(dataset.labels.__getitem__, names):
        known = label != "" if label.dtype == object else ~np.isnan(label)
        ties.append((dataset[dataset.items].unit[known], factorize(label[known])[1]))
    return components(len(dataset.units), ties)


class AdmittedUnits:
    """The `Units` of a data set."""

    def __init__(self, dataset: Dataset) -> None:
        self._labels = dataset.labels
        self._unit = dataset[dataset.items].unit
        self.ids = dataset.units
        self.clusters = self._of_units(self._labels[TOGETHER]).tolist() if TOGETHER in self._labels else None
        self.facts: dict[str, Codes] = {}
        """What the scheme has been told, as columns for the fold table."""

    def ranks(self, column: str) -> list[int]:
        values, code = factorize(self._labels[column])
        if not {"", "nan"}.isdisjoint(map(str, values)):
            raise InputError(f'The column "{column}" gives some rows no fold. Fill it in.')
        level = self.facts[STRATUM] = self._of_units(code)
        if len(torn := self._unit[level[self._unit] != code]):
            raise InputError(f'The column "{column}" puts "{self.ids[torn[0]]}" into two folds. Give it one.')
        return list(level.tolist())

    def steps(self) -> list[int]:
        cluster = factorize(np.array(self.clusters))[1] if self.clusters else np.arange(len(self.ids))
        first, last = Timeline.of(cluster[self._unit], self._labels[TIME])
        self.facts |= {FIRST_STEP: first[cluster], LAST_STEP: last[cluster]}
        return list(first[cluster].tolist())

    def balanced(self, split: Stratified, repeat: int) -> Assignment:
        from foldseal.data.stratification import stratified  # it loads SciPy, which other splits do without

        return stratified(self, self._unit, self._labels[split.stratify], split, repeat)

    def _of_units(self, values: Array) -> Codes:
        own = np.zeros(len(self.ids), dtype=np.int64)
        own[self._unit] = values
        return own
