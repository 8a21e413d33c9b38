"""One window for each batch, read from disk when it is drawn."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.studies.scene.encoders.building import state_of
from foldseal.studies.scene.encoders.stereo import StereoEncoder
from foldseal.studies.scene.losses import depth_map_loss, losses
from foldseal.studies.scene.renderer import render
from foldseal.studies.scene.settings import Config, Options
from foldseal.studies.scene.start import start
from foldseal.studies.scene.windows import Window
from foldseal.training.adam import AdamW
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, Training

_Drawn = dict[str, str | float]
"""For the log of an update: a window's `scene`, and the shares of its queries."""


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Fit an encoder through the renderer, on `options.rays` pixels of each drawn window's target.

    An epoch is `options.epoch_steps` updates.
    """
    model, config = start(training, options)
    rate = options["learning_rate"]
    steps = options["epoch_steps"]
    lessons = _Lessons(model, config, options)
    fitted = GradientLearner(
        model,
        AdamW(model.parameters(), rate, options["weight_decay"]),
        lambda _: lessons.drawn(training),
        rows=steps * options["accumulate"],
        batch_size=1,
        accumulate=options["accumulate"],
        precision=options["precision"],
        validation_loss=(lambda: lessons.fixed(validation)) if validation else None,
        metrics=lessons.of_epoch,
        warmup=options["warmup"],
        clip=options["clip"],
        describe=lessons.of_update,
    )
    epochs = options["steps"] // steps
    warmup_epochs = -(-options["warmup"] // steps)  # rounded up
    phases = [Phase(epochs, [Cosine(rate, epochs, warmup_epochs)])]
    return Training(
        fitted, phases, dict(config), measured=["usual"] if isinstance(model, StereoEncoder) else []
    )


@dataclass
class _Lessons:
    model: nn.Module
    config: Config
    options: Options
    _windows: list[_Drawn] = field(default_factory=list)
    _terms: list[dict[str, float]] = field(default_factory=list)

    def drawn(self, view: Dataset) -> Tensor:
        """A window with nothing to teach is logged, and another is drawn."""
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        for index in rng.permutation(len(view["windows"])).tolist():
            window = Window(view, index)
            terms, ratios = self._losses(window, rng)
            self._windows.append({"scene": window.scene, **ratios})
            if terms:
                self._terms.append({name: term.item() for name, term in terms.items()})
                return self._total(terms)
        raise InputError(
            f'No window to train on, such as that of "{window.scene}", has a known depth on a ray that meets '
            "the bounds. Widen them or, for a gate, list that scene under source.exclude."
        )

    def fixed(self, view: Dataset) -> Tensor:
        """The same windows and rays after every epoch."""
        totals = list(islice(self._totals(view), self.options["validation_windows"]))
        if not totals:
            raise InputError("No validation window has a known depth on a ray that meets the bounds.")
        return torch.stack(totals).mean()

    def of_update(self) -> dict[str, list[_Drawn]]:
        windows, self._windows = self._windows, []
        return {"windows": windows}

    def of_epoch(self) -> dict[str, float]:
        terms, self._terms = self._terms, []
        return {f"term/{name}": fmean(of_window[name] for of_window in terms) for name in terms[0]}

    def _totals(self, view: Dataset) -> Iterator[Tensor]:
        for index in np.random.default_rng(0).permutation(len(view["windows"])).tolist():
            if terms := self._losses(Window(view, index), np.random.default_rng(index))[0]:
                yield self._total(terms)

    def _losses(self, window: Window, rng: np.random.Generator) -> tuple[dict[str, Tensor], dict[str, float]]:
        """With the shares of the queries that are in the support, that are known, and that are visible."""
        box = window.box(self.options)
        queries = box.queries(window.target, window.shape)
        labels = window.labels(queries)
        masks = {"support": queries.support, "known": labels.known, "visible": labels.visible}
        ratios = {name: round(float(mask.mean()), 4) for name, mask in masks.items()}
        if not len(rays := rng.permutation(np.flatnonzero(labels.known))[: self.options["rays"]]):
            return {}, ratios
        context = window.given(self.config)
        terms = {}
        if type(self.model) is StereoEncoder and context.depths is None:
            state, log_distance = self.model.encode(context, box)
            truth = window.context_with_depth.depths_at(log_distance.shape[1:])
            terms["context"] = depth_map_loss(log_distance, truth)
        else:
            state = state_of(self.model, self.config, context, box)
        return losses(render(state, queries.select(rays)), labels.select(rays)) | terms, ratios

    def _total(self, terms: dict[str, Tensor]) -> Tensor:
        return torch.stack([self.options["weights"][name] * term for name, term in terms.items()]).sum()
