"""What the scorer said while it trained, from the outputs that the objective had at hand."""

import torch

from foldseal.studies.horizon.coral import saturated
from foldseal.studies.horizon.objective import Backup

_FIGURES = ("q/predicted", "q/target", "td_error", "saturation")


class Diagnostics:
    """Means over an epoch's supported candidates: over all, and if `detailed` for each horizon too."""

    def __init__(self, horizon: int, *, detailed: bool, bounded: bool) -> None:
        self._detailed = detailed
        self._names = _FIGURES if bounded else _FIGURES[:-1]
        self._sums = torch.zeros(horizon + 1, 1 + len(_FIGURES), dtype=torch.float64)

    @torch.no_grad()
    def note(self, backup: Backup) -> None:
        value, target = backup.scores.value, backup.target
        columns = [torch.ones_like(value), value, target, (value - target).abs(), saturated(backup.scores)]
        self._sums.index_add_(0, backup.steps_left.cpu(), torch.stack(columns, dim=1).double().cpu())

    def __call__(self) -> dict[str, float]:
        """The epoch's metrics. The next one starts afresh."""
        count, *sums = self._sums.sum(dim=0).tolist()
        metrics = {name: total / count for name, total in zip(self._names, sums, strict=False)}
        for horizon, (count, *sums) in enumerate(self._sums.tolist()):
            if count and self._detailed:
                for name, total in zip(self._names, sums, strict=False):
                    metrics[f"{name.replace('/', '_')}_by_horizon/{horizon}"] = total / count
        self._sums.zero_()
        return metrics
