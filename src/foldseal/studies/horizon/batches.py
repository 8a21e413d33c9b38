"""A log's steps as the padded batches that the objective takes."""

import numpy as np
import torch
from torch import Tensor

from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.objective import Batch, States
from foldseal.studies.horizon.scorer import Scorer


class Batches:
    """Of the steps that teach anything."""

    def __init__(self, log: Log, scorer: Scorer, device: str) -> None:
        steps, useful = log.steps, log.reach > 0
        prepared = scorer.prepare(torch.tensor(log.candidates["features"]), torch.tensor(log.count))
        self._features = prepared.to(device)
        self._legal = torch.tensor(log.candidates["legal"], device=device)
        self._labels = torch.tensor(log.candidates["reward"], dtype=torch.float32, device=device)
        self._slots = torch.arange(int(log.count.max()), device=device)

        pair = np.stack([steps["state"], steps["successor"]])
        count = np.where(pair >= 0, log.count[pair], 0)
        columns = [*log.first[pair], *count, steps["chosen"], steps["terminal"], log.admitted]
        self._steps = torch.tensor(np.column_stack(columns)[useful], device=device)
        self._rewards = torch.tensor(steps["reward"][useful], dtype=torch.float32, device=device)
        self.reach = torch.tensor(log.reach[useful].clip(max=scorer.horizon), device=device)
        """For each, the longest horizon that it teaches."""

    def __len__(self) -> int:
        return len(self.reach)

    def at(self, rows: Tensor, number: Tensor) -> Batch:
        """Each step at one of the horizons that it teaches, picked by any `number`."""
        columns = self._steps.index_select(0, rows).T
        first, count, (choice, terminal, admitted) = columns[:2], columns[2:4], columns[4:]
        candidate = self._slots < count[..., None]
        places = ((first[..., None] + self._slots) * candidate).flatten()  # padding repeats row 0
        features = self._features.index_select(0, places).view(*candidate.shape, -1)
        legal = self._legal.index_select(0, places).view_as(candidate)
        now, successor = map(States, features, candidate, legal)

        chosen = self._slots == choice[:, None]
        labels = self._labels.index_select(0, places[: chosen.numel()]).view_as(chosen)
        reward = torch.where(chosen, self._rewards.index_select(0, rows)[:, None], labels)
        steps_left = number % self.reach.index_select(0, rows) + 1
        label = reward == reward  # not NaN
        return Batch(
            now, successor, reward, label, chosen, steps_left, terminal > 0, admitted > 0, count[0] > 0
        )
