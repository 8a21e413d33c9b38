"""`options.dataset`: the user's torch `Dataset` gives each row's input, and foldseal attaches the target."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any, cast

import torch
from torch import Tensor, nn

from foldseal.data.dataset import Array, Block, Dataset
from foldseal.errors import InputError
from foldseal.provenance.importing import resolve
from foldseal.studies.table.config import Config, configure, encoding_of
from foldseal.studies.table.disclosure import disclosure
from foldseal.studies.table.lessons import lessons_of
from foldseal.studies.table.losses import Loss, Truth, own_loss, usual_loss
from foldseal.studies.table.own_loop import Labelled, OwnLoop
from foldseal.studies.table.own_model import PROBED, make_savable
from foldseal.studies.table.predictor import Predictor
from foldseal.studies.table.raw_columns import raw_columns
from foldseal.studies.table.settings import Options
from foldseal.studies.table.supervised import Supervised, Targets
from foldseal.training.adam import AdamW
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine
from foldseal.training.loading import batches_of
from foldseal.training.loop import Learner, Phase, Training
from foldseal.training.networks import frozen
from foldseal.training.pretrained import leave_out
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import map_tensors


class DatasetModel(Supervised):
    def __init__(self, config: Config, model: Callable[..., nn.Module]) -> None:
        super().__init__(config)
        self.batch_size = config["batch_size"]
        self.net = model(config["inputs"], self.outputs, **config["model_options"])

    def forward(self, batch: Any) -> Tensor:
        """A dict is given as keywords if the module's `forward` takes its keys, and otherwise whole."""
        batch = map_tensors(batch, lambda tensor: torch.as_tensor(tensor, device=self.target.mean.device))
        if not isinstance(batch, Mapping):
            return self.checked(self.net(batch), len(batch))
        output = self.net(**batch) if self._takes_keywords(tuple(batch)) else self.net(batch)
        return self.checked(output, len(next(iter(batch.values()))))

    @torch.no_grad()
    def in_batches(self, inputs: Any) -> Tensor:
        batches = [rows.tolist() for rows in torch.split(torch.arange(len(inputs)), self.batch_size)]
        return torch.cat(list(map(self, batches_of(inputs, batches))))

    @cached_property
    def _takes_keywords(self) -> Callable[[tuple[str, ...]], bool]:
        @cache
        def binds(keys: tuple[str, ...]) -> bool:
            try:
                return bool(inspect.signature(self.net.forward).bind(**dict.fromkeys(keys)))
            except TypeError:
                return False

        return binds


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Set up the fit of the user's `model`, by AdamW or by the user's own loop.

    Raises:
        InputError: The dataset or the model breaks its contract.
    """
    lessons = lessons_of(training, validation, options)
    config = configure(training, lessons, options)
    dataset, net = resolve(str(options["dataset"])), resolve(str(options["model"]))
    inputs = _inputs(dataset, lessons.training, config, train=True)
    probe = _probe(inputs, str(options["dataset"]))
    config["model"], config["model_options"] = str(options["model"]), options["model_options"]
    config["inputs"] = probe[0].numel() if isinstance(probe, Tensor) else 0
    config["batch_size"] = options["batch_size"] or 32
    model = DatasetModel(config, net).to(options["device"])
    targets = Targets.of(lessons.training, config, options)
    model.learn_scale(targets)
    make_savable(model, lambda: DatasetModel(config, net), probe, config, options)

    loss = own_loss(options["loss"]) if options["loss"] else usual_loss
    aside = lessons.validation and (
        _inputs(dataset, lessons.validation, config, train=False),
        Targets.of(lessons.validation, config, options),
    )

    def validation_loss() -> Tensor:
        assert aside
        return loss(model.in_batches(aside[0]), *model.truth(aside[1]))

    def datasets() -> tuple[Labelled, Labelled | None]:
        return Labelled(inputs, model.truth(targets)), Labelled(
            aside[0], model.truth(aside[1])
        ) if aside else None

    fitted: Learner
    if options["fit"]:
        fitted, phase = (
            OwnLoop(model, options, datasets, validation_loss if aside else None),
            Phase(1, is_whole=True),
        )
    else:
        fitted = _descending(model, inputs, targets, loss, options)
        fitted.validation_loss = validation_loss if aside else None
        phase = Phase(options["epochs"], [Cosine(options["learning_rate"], options["epochs"])])
    discloses = disclosure(lessons, encoding_of(config), options["target"])
    return Training(fitted, [phase], dict(config), options["patience"], bool(aside), discloses)


def load(snapshot: Snapshot, model: Callable[..., nn.Module], dataset: Callable[..., Any]) -> Predictor:
    """Rebuild a frozen model, with the user's classes."""
    config = cast(Config, snapshot.config)
    fitted = DatasetModel(config, model)
    leave_out(fitted, config.get("pretrained", {}))
    frozen(fitted, snapshot)

    def respond(rows: Block) -> Array:
        return fitted.response(fitted.in_batches(_inputs(dataset, rows, config, train=False)))

    return Predictor.of(config, respond)


def _descending(
    model: DatasetModel, inputs: Any, targets: Targets, loss: Loss, options: Options
) -> GradientLearner:
    loading: Iterator[Any] = iter(())
    truth: Truth = ()

    def announce(batches: list[Tensor], seed: int) -> None:
        nonlocal loading, truth
        loading, truth = batches_of(inputs, [rows.tolist() for rows in batches], seed), model.truth(targets)

    def batch_loss(rows: Tensor) -> Tensor:
        return loss(model(next(loading)), *(part[rows] for part in truth))

    optimizer = AdamW(model.parameters(), options["learning_rate"], options["weight_decay"])
    return GradientLearner(
        model,
        optimizer,
        batch_loss,
        len(inputs),
        model.batch_size,
        precision=options["precision"],
        announce=announce,
    )


def _inputs(dataset: Callable[..., Any], rows: Block, config: Config, *, train: bool) -> Any:
    inputs = dataset(raw_columns(rows, config), train)
    if len(inputs) != len(rows):
        raise InputError(
            f"The dataset was given {len(rows):,} rows, and has {len(inputs):,}. It must have one input for "
            "each, in their order."
        )
    return inputs


def _probe(inputs: Any, reference: str) -> Tensor | Mapping[str, Tensor]:
    """A first batch. It is loaded twice, since a fit can only be repeated if its batches can."""
    rows = list(range(min(PROBED, len(inputs))))
    probe, again = (next(batches_of(inputs, [rows])) for _ in range(2))
    if not isinstance(probe, Tensor | Mapping):
        raise InputError(
            f'"{reference}" must give each row\'s input as a tensor or a dict of them, and no target: '
            "foldseal attaches that."
        )
    try:
        torch.testing.assert_close(*map(_tensors_in, (probe, again)), rtol=0, atol=0, equal_nan=True)
    except AssertionError:
        raise InputError(
            f'"{reference}" gives other inputs for the same rows and seed, so its fit could be neither '
            "resumed nor replayed. Draw only from the global generators of torch, NumPy or Python."
        ) from None
    return probe


def _tensors_in(batch: Tensor | Mapping[str, object]) -> list[Tensor]:
    return (
        [batch]
        if isinstance(batch, Tensor)
        else [part for part in batch.values() if isinstance(part, Tensor)]
    )
