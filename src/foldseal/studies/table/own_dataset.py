"""`options.dataset`: the user's torch `Dataset` gives each row's input, and foldseal attaches the target."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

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


class _Examples(NamedTuple):
    inputs: Any
    """An instance of the user's dataset."""
    targets: Targets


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
        output = self.net(**batch) if self._takes_keywords(batch) else self.net(batch)
        return self.checked(output, len(next(iter(batch.values()))))

    @torch.no_grad()
    def in_batches(self, inputs: Any) -> Tensor:
        batches = [rows.tolist() for rows in torch.split(torch.arange(len(inputs)), self.batch_size)]
        return torch.cat(list(map(self, batches_of(inputs, batches))))

    def mean_loss(self, examples: _Examples, loss: Loss) -> Tensor:
        return loss(self.in_batches(examples.inputs), *self.truth(examples.targets))

    def labelled(self, examples: _Examples) -> Labelled:
        return Labelled(examples.inputs, self.truth(examples.targets))

    def _takes_keywords(self, batch: Mapping[str, object]) -> bool:
        try:
            inspect.signature(self.net.forward).bind(**batch)
        except TypeError:
            return False
        return True


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Set up the fit of the user's `model`, by AdamW or by the user's own loop.

    Raises:
        InputError: The dataset or the model breaks its contract.
    """
    lessons = lessons_of(training, validation, options)
    config = configure(training, lessons, options)
    dataset, net = resolve(str(options["dataset"])), resolve(str(options["model"]))

    def examples(rows: Block, *, train: bool) -> _Examples:
        return _Examples(_inputs(dataset, rows, config, train=train), Targets.of(rows, config, options))

    taught = examples(lessons.training, train=True)
    aside = examples(lessons.validation, train=False) if lessons.validation else None
    probe = _probe(taught.inputs, str(options["dataset"]))
    config["model"], config["model_options"] = str(options["model"]), options["model_options"]
    config["inputs"] = probe[0].numel() if isinstance(probe, Tensor) else 0
    config["batch_size"] = options["batch_size"] or 32
    make = partial(DatasetModel, config, net)
    model = make().to_device(options["device"])
    model.learn_scale(taught.targets)
    make_savable(model, make, probe, config, options)

    loss = own_loss(options["loss"]) if options["loss"] else usual_loss
    judge = partial(model.mean_loss, aside, loss) if aside else None
    fitted: Learner
    if options["fit"]:
        fitted = OwnLoop(
            model, options, lambda: (model.labelled(taught), aside and model.labelled(aside)), judge
        )
        phase = Phase(1, is_whole=True)
    else:
        fitted = _descending(model, taught, loss, options)
        fitted.validation_loss = judge
        phase = Phase(options["epochs"], [Cosine(options["learning_rate"], options["epochs"])])
    discloses = disclosure(lessons, encoding_of(config), options["target"])
    return Training(fitted, [phase], dict(config), options["patience"], aside is not None, discloses)


def load(snapshot: Snapshot, model: Callable[..., nn.Module], dataset: Callable[..., Any]) -> Predictor:
    """Rebuild a frozen model, with the user's classes."""
    config = cast(Config, snapshot.config)
    fitted = DatasetModel(config, model)
    leave_out(fitted, config.get("pretrained", {}))
    frozen(fitted, snapshot, fitted.single_precision)

    def respond(rows: Block) -> Array:
        return fitted.response(fitted.in_batches(_inputs(dataset, rows, config, train=False)))

    return Predictor.of(config, respond)


def _descending(model: DatasetModel, taught: _Examples, loss: Loss, options: Options) -> GradientLearner:
    inputs, targets = taught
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
    parts = batch.values() if isinstance(batch, Mapping) else [batch]
    return [part for part in parts if isinstance(part, Tensor)]
