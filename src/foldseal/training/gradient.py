"""A ready learner: minibatches, any torch optimizer, accumulation and autocast."""

import copy
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.errors import TrainingError
from foldseal.training.averaging import follow
from foldseal.training.devices import device_of
from foldseal.training.selection import VALIDATION_LOSS
from foldseal.training.state import State, map_tensors


@dataclass
class GradientLearner:
    """A learner whose epoch is one pass over `rows` rows, in shuffled batches of `batch_size`."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    loss: Callable[[Tensor], Tensor | None]
    """The mean loss of the rows with these indices, or None if they have nothing to teach."""
    rows: int
    batch_size: int
    accumulate: int = 1
    """Batches for each update."""
    precision: str = "float32"
    """`bfloat16` runs `loss` under autocast."""
    validation_loss: Callable[[], Tensor] | None = None
    after_update: Callable[[int], None] | None = None
    """Called with the count of updates so far."""
    companion: nn.Module | None = None
    """Tensors that training needs and inference does not, such as a target network."""
    metrics: Callable[[], Mapping[str, float]] | None = None
    """Further metrics of the epoch that has just ended."""
    updates: int = 0
    warmup: int = 0
    """The rate rises linearly over so many updates."""
    clip: float | None = None
    """A gradient of a greater norm is scaled down to it."""
    describe: Callable[[], Mapping[str, object]] | None = None
    """What to log of the update that has just ended. With it, `journal` has each of the last epoch's."""
    journal: list[dict[str, object]] = field(default_factory=list)
    average: nn.Module | None = None
    """A copy of `model` that follows a moving average of its weights. It is then the model that is saved."""
    announce: Callable[[list[Tensor], int], None] | None = None
    """Told of the batches that `loss` is about to be given, with a seed, so that they can be loaded ahead."""

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        return self.sample(index, rng, None)[0]

    def sample(
        self, index: int, rng: np.random.Generator, updates: int | None
    ) -> tuple[dict[str, float], float]:
        """The first `updates` of an epoch. Returns their metrics, and the seconds that all would take."""
        started = time.monotonic()
        device = self._device
        order = torch.from_numpy(rng.permutation(self.rows)).to(device_of(self.model))
        groups = _cut(order, self.batch_size * self.accumulate)
        # Dropout and the like draw from torch's global stream, so that too must follow from `rng`.
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            seed = torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed
            seed(int(rng.integers(2**63)))
            self.model.train()
            stepping = time.monotonic()
            if self.announce:
                batches = [batch for rows in groups[:updates] for batch in _cut(rows, self.batch_size)]
                self.announce(batches, int(rng.integers(2**32)))
            metrics = self._updates(groups[:updates], index)
            spared = (time.monotonic() - stepping) * (len(groups) / len(groups[:updates]) - 1)
            self.model.eval()
            if self.metrics:
                metrics |= self.metrics()
            if self.validation_loss:
                with torch.no_grad():
                    metrics[VALIDATION_LOSS] = self.validation_loss().item()
        return metrics, time.monotonic() - started + spared

    @property
    def _device(self) -> torch.device:
        """Where its weights are."""
        return next(self.model.parameters()).device

    def _updates(self, groups: Sequence[Tensor], epoch: int) -> dict[str, float]:
        """One step for each group of rows. A gradient that has overflowed is skipped, and counted."""
        total = 0.0
        taught = unsupported = 0
        norms = []
        self.journal = []
        for rows in groups:
            loss, count = self._backward(rows, epoch)
            total += loss
            taught += count
            status = "skipped"
            if not count:  # even a zero gradient would move the weights, by momentum and decay
                unsupported += 1
                status = "unsupported"
            elif math.isfinite(norm := self._gradient_norm()):
                norms.append(norm)
                self._step(norm)
                status = "applied"
            if self.describe:
                self.journal.append(
                    {"status": status, "loss": loss / count if count else None, **self.describe()}
                )
        if not taught:
            raise TrainingError(f"No batch of epoch {epoch + 1} had anything to learn from.")
        if not norms:
            raise TrainingError(
                f"No gradient was finite in epoch {epoch + 1}, from update {self.updates + 1} on, though the "
                "loss was. Look for a square root or a logarithm at 0."
            )
        return {
            "loss": total / taught,
            "learning_rate": self.optimizer.param_groups[0]["lr"]
            * min(self.updates / max(self.warmup, 1), 1),
            "gradient_norm": sum(norms) / len(norms),
            "skipped_updates": len(groups) - unsupported - len(norms),
        } | ({"unsupported_updates": unsupported} if unsupported else {})

    def _step(self, norm: float) -> None:
        if self.clip and norm > self.clip:
            nn.utils.clip_grads_with_norm_(self.model.parameters(), self.clip, torch.tensor(norm))
        rates = [(group, group["lr"]) for group in self.optimizer.param_groups if self.updates < self.warmup]
        for group, rate in rates:
            group["lr"] = rate * (self.updates + 1) / self.warmup
        self.optimizer.step()
        for group, rate in rates:
            group["lr"] = rate
        self.updates += 1
        if self.average is not None:
            follow(self.average, self.model, self.updates)
        if self.after_update:
            self.after_update(self.updates)

    def _backward(self, rows: Tensor, epoch: int) -> tuple[float, int]:
        """Take the gradient of the mean loss of `rows`. Returns the sum and the count of their losses."""
        self.optimizer.zero_grad()
        total, count = 0.0, 0
        for batch in _cut(rows, self.batch_size):
            with (
                torch.autocast(self._device.type, torch.bfloat16)
                if self.precision == "bfloat16"
                else nullcontext()
            ):
                loss = self.loss(batch)
            if loss is not None:
                torch.autograd.backward(loss if batch is rows else loss * (len(batch) / len(rows)))
                total += loss.item() * len(batch)
                count += len(batch)
        if not math.isfinite(total):
            raise TrainingError(
                f"The loss is {total} at update {self.updates + 1}, in epoch {epoch + 1}. "
                "Try a lower learning rate."
            )
        return total, count

    def _gradient_norm(self) -> float:
        parameters = (parameter for group in self.optimizer.param_groups for parameter in group["params"])
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        dense = [gradient.coalesce().values() if gradient.is_sparse else gradient for gradient in gradients]
        if len({values.device for values in dense}) > 1:
            dense = [values.cpu() for values in dense]
        norm = math.hypot(*torch.stack(torch._foreach_norm(dense)).tolist())
        if math.isinf(norm):  # the squares may have overflowed where the gradient has not
            return math.hypot(*(values.abs().cpu().double().norm().item() for values in dense))
        return norm

    def state(self) -> State:
        weights = {"model": self.model.state_dict()}
        if self.average is not None:
            weights = {"model": self.average.state_dict(), "unaveraged": weights["model"]}
        return weights | {
            "companion": self.companion.state_dict() if self.companion is not None else None,
            "optimizer": self.optimizer.state_dict(),
            # A callback may have changed these too: grown the batch, lowered a dropout, frozen a layer.
            "settings": [_scalars(owner) for owner in (self, *self.model.modules())],
            "trainable": [parameter.requires_grad for parameter in self.model.parameters()],
        }

    def restore(self, state: State) -> None:
        # An optimizer adopts the tensors that it is given, and would go on to change the caller's state.
        state = map_tensors(copy.deepcopy(state), torch.as_tensor)
        self.model.load_state_dict(state.get("unaveraged", state["model"]))
        if self.average is not None:
            self.average.load_state_dict(state["model"])
        if self.companion is not None:
            self.companion.load_state_dict(state["companion"])
        self.optimizer.load_state_dict(state["optimizer"])
        for owner, settings in zip((self, *self.model.modules()), state["settings"], strict=True):
            vars(owner).update(settings)
        for parameter, trainable in zip(self.model.parameters(), state["trainable"], strict=True):
            parameter.requires_grad_(trainable)


def _cut(rows: Tensor, size: int) -> Sequence[Tensor]:
    """A last row by itself joins the batch before it, since batch normalisation cannot train on one."""
    if len(rows) <= size + (size > 1):
        return [rows]
    return rows.tensor_split(list(range(size, len(rows) - (size > 1), size)))


def _scalars(owner: object) -> State:
    return {name: value for name, value in vars(owner).items() if type(value) in (bool, int, float, str)}
