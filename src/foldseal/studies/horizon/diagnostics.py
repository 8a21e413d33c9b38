"""What the scorer said while it trained, from the outputs that the objective had at hand."""

from collections import defaultdict

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.horizon.coral import saturated
from foldseal.studies.horizon.objective import Backup
from foldseal.studies.horizon.settings import Options
from foldseal.studies.horizon.side_tasks import Feasibility


class Diagnostics:
    """Means over the candidates of an epoch's first update, and of every `diagnostics_every`-th after it."""

    def __init__(self, horizon: int, options: Options) -> None:
        self._detailed = options["diagnostics"] == "detailed"
        self._every = options["diagnostics_every"]
        self._most_samples = options["diagnostics_samples"]
        self._horizons = horizon + 1
        self._sums: dict[str, Array] = defaultdict(lambda: np.zeros((2, self._horizons)))
        """For each figure, its count and its sum at each horizon."""
        self._updates = 0
        self._samples: dict[str, object] = {}

    def note(self, backup: Backup, feasibility: Feasibility | None) -> None:
        self._updates += 1
        if (self._updates - 1) % self._every:
            return
        scores = backup.scores
        value = scores.value.numpy(force=True)
        columns = {"q/predicted": value, "q/target": backup.target, "td_error": np.abs(value - backup.target)}
        if scores.logits is not None:
            columns["saturation"] = saturated(scores).numpy(force=True)
        for name, column in columns.items():
            self._add(name, backup.steps_left, column)
        if feasibility:
            logit, legal, steps_left = (
                feasibility.logit.numpy(force=True),
                feasibility.legal,
                feasibility.steps_left,
            )
            self._add("validity_logit/legal", steps_left[legal], logit[legal])
            self._add("validity_logit/illegal", steps_left[~legal], logit[~legal])
        if self._most_samples:
            self._samples = {
                "samples": self._sampled(steps_left=backup.steps_left, q=value, target=backup.target)
            }
            if feasibility:
                self._samples["validity_samples"] = self._sampled(logit=logit, legal=legal)

    def samples(self) -> dict[str, object]:
        """Of the update that has just ended, for the running log. No bundle has that."""
        samples, self._samples = self._samples, {}
        return samples

    def metrics(self) -> dict[str, float]:
        """Of the epoch. The next one starts afresh."""
        metrics = {}
        for name, (count, total) in self._sums.items():
            if count.any():
                metrics[name] = total.sum() / count.sum()
            for horizon in np.flatnonzero(count) if self._detailed else ():
                metrics[f"{name.replace('/', '_')}_by_horizon/{horizon}"] = total[horizon] / count[horizon]
        self._sums.clear()
        self._updates = 0
        return metrics

    def _add(self, name: str, steps_left: Array, values: Array) -> None:
        count, total = self._sums[name]
        count += np.bincount(steps_left, minlength=self._horizons)
        total += np.bincount(steps_left, values, self._horizons)

    def _sampled(self, **columns: Array) -> dict[str, list[object]]:
        """Evenly spaced, since a draw would change the training's random stream."""
        count = len(next(iter(columns.values())))
        rows = np.linspace(0, count - 1, min(count, self._most_samples)).astype(int)
        return {name: column[rows].tolist() for name, column in columns.items()}
