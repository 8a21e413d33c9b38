"""What the scorer said while it trained, from the outputs that the objective had at hand."""

import numpy as np

from foldseal.studies.horizon.coral import saturated
from foldseal.studies.horizon.objective import Backup

_FIGURES = ("q/predicted", "q/target", "td_error", "saturation")


class Diagnostics:
    """Means over an epoch's supported candidates: over all, and if `detailed` for each horizon too."""

    def __init__(self, horizon: int, *, detailed: bool, bounded: bool) -> None:
        self._detailed = detailed
        self._names = _FIGURES if bounded else _FIGURES[:-1]
        self._sums = np.zeros((horizon + 1, 1 + len(self._names)))

    def note(self, backup: Backup) -> None:
        value = backup.scores.value.numpy(force=True)
        target = backup.target
        columns = [None, value, target, np.abs(value - target)]
        if backup.scores.logits is not None:
            columns.append(saturated(backup.scores).numpy(force=True))
        for index, column in enumerate(columns):
            self._sums[:, index] += np.bincount(backup.steps_left, column, len(self._sums))

    def __call__(self) -> dict[str, float]:
        """The epoch's metrics. The next one starts afresh."""
        count, *sums = self._sums.sum(axis=0).tolist()
        metrics = {name: total / count for name, total in zip(self._names, sums, strict=True)}
        for horizon, (count, *sums) in enumerate(self._sums.tolist()):
            if count and self._detailed:
                for name, total in zip(self._names, sums, strict=True):
                    metrics[f"{name.replace('/', '_')}_by_horizon/{horizon}"] = total / count
        self._sums.fill(0)
        return metrics
