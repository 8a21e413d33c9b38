"""The linear model by L-BFGS, and a network by AdamW. Every encoder is fitted on the training rows."""

import copy
from functools import cache

import torch
from torch import Tensor

from foldseal.data.dataset import Block, Dataset
from foldseal.errors import InputError
from foldseal.format.gates import STARTING_LOSS
from foldseal.provenance.importing import resolve
from foldseal.studies.table.columns import ALL, chosen_features, column, look_up
from foldseal.studies.table.disclosure import disclosure
from foldseal.studies.table.encoding import Encoding, Inputs
from foldseal.studies.table.lessons import Lessons, lessons_of
from foldseal.studies.table.linear import Linear, LinearObjective, usual_penalty
from foldseal.studies.table.losses import Loss, own_loss, usual_loss
from foldseal.studies.table.model import VERSION, Config, Examples, Model
from foldseal.studies.table.network import Network
from foldseal.studies.table.settings import Options
from foldseal.studies.table.start import start
from foldseal.training.adam import AdamW
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine, Plateau
from foldseal.training.loop import Learner, Phase, Training
from foldseal.training.quasi_newton import Solver

_PROBED = 16

_TOLERANCE = 1e-5
"""The mean loss is then within about half its square of the minimum."""
_OWN_LOSS_TOLERANCE = 1e-3
"""The user's loss is in float32, whose rounding hides any closer approach."""


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    """Set up the fit of the user's `model`, of a network with `hidden` layers, or else of the linear model.

    Raises:
        InputError: No row has a target, the classes are too few or too many, or the user's model could not
            be saved.
    """
    device = options["device"]
    lessons = lessons_of(training, validation, options)
    features = chosen_features(options["features"], list(training.shared.get(ALL, ())))
    config = _configure(lessons, features, options)
    model = Model(config, resolve(options["model"]) if options["model"] else None).to(device)
    loss = own_loss(options["loss"]) if options["loss"] else usual_loss

    def examples(rows: Block) -> Examples:
        values = column(rows, options["target"])
        target = look_up(values, config["classes"]) if "classes" in config else values[:, None]
        return Examples(model.encoding.table(rows, device), torch.tensor(target, device=device))

    taught = examples(lessons.training)
    aside = examples(lessons.validation) if lessons.validation else None
    model.inputs.fit(taught.table[:, : len(model.encoding.numeric)])
    if not lessons.classes:
        model.target.fit(taught.target)
    if options["model"]:
        _require_whole_state(model, config, taught.table[:_PROBED])

    discloses = disclosure(lessons, model.encoding, options["target"])
    del training, validation, lessons  # the tensors have all of it, and a long table leaves no room for both
    if isinstance(model.net, Linear):
        fitted, phase = _solving(model, model.net, taught, aside, loss, options)
        patience = None
    else:
        fitted, phase = _descending(model, taught, aside, loss, options)
        patience = options["patience"]
    return Training(fitted, [phase], dict(config), patience, validates=aside is not None, discloses=discloses)


def _solving(
    model: Model, linear: Linear, taught: Examples, aside: Examples | None, loss: Loss, options: Options
) -> tuple[Learner, Phase]:
    objective = LinearObjective(
        linear,
        lambda: (model.encode_all(taught.table), model.standardised(taught.target)),
        loss,
        usual_penalty(model.outputs, len(taught.table)),
    )
    tolerance = _OWN_LOSS_TOLERANCE if options["loss"] else _TOLERANCE
    solver = Solver(model, objective, tolerance=tolerance)
    if aside:
        solver.validation_loss = lambda: model.mean_loss(aside, loss).item()
    # A loss with a kink, such as the absolute error, has no small gradient even at its minimum.
    return solver, Phase(options["epochs"], [Plateau(patience=1)], tolerance=tolerance)


def _descending(
    model: Model, taught: Examples, aside: Examples | None, loss: Loss, options: Options
) -> tuple[Learner, Phase]:
    rows = len(taught.table)
    rate = options["learning_rate"]
    epochs = options["epochs"]

    @cache
    def encoded() -> tuple[Tensor, ...]:
        """It waits for the first batch, as a warm start replaces the scalers."""
        return *model.encode_all(taught.table), model.standardised(taught.target)

    def batch_loss(batch: Tensor) -> Tensor:
        numbers, slots, target = (tensor.index_select(0, batch) for tensor in encoded())
        if isinstance(model.net, Network):
            return model.net.training_loss(Inputs(numbers, slots), target, loss, rows)
        return loss(model.respond(Inputs(numbers, slots)), target)

    fitted = GradientLearner(
        model,
        AdamW(model.parameters(), rate, options["weight_decay"]),
        batch_loss,
        rows,
        options["batch_size"] or min(max(rows // 8, 32), 512),
        precision=options["precision"],
    )
    if isinstance(model.net, Network):
        starting_loss = start(model, model.net, taught, aside, loss)
        fitted.metrics = lambda: {STARTING_LOSS: starting_loss}
        # The user's module gets none, since an average could break its constraints or running statistics.
        fitted.average = judged = copy.deepcopy(model).eval()
    else:
        judged = model
    if aside:
        fitted.validation_loss = lambda: judged.mean_loss(aside, loss)
    return fitted, Phase(epochs, [Cosine(rate, epochs)])


@torch.no_grad()
def _require_whole_state(model: Model, config: Config, rows: Tensor) -> None:
    """What is scored is a new instance with the fitted `state_dict`, so that must be all there is to it."""
    with torch.random.fork_rng(devices=[]):
        twin = Model(config, resolve(config["model"])).to(rows.device).eval()
        twin(rows)  # a lazy layer takes its shape
        outputs = model.eval()(rows)
        twin.load_state_dict(model.state_dict())
        if not torch.allclose(twin(rows), outputs, atol=1e-6, equal_nan=True):
            raise InputError(
                f'Two instances of "{config["model"]}" with one state_dict give different outputs, so the '
                "fitted model could not be saved. Use register_buffer for its tensors and ModuleList for its "
                "lists of layers, and draw nothing at random in eval mode."
            )


def _configure(lessons: Lessons, features: list[str], options: Options) -> Config:
    encoding = Encoding.fit(lessons.training, features, options["most_categories"])
    config = Config(features=features, version=VERSION)
    if encoding.categories:
        config["categories"] = encoding.categories
    if encoding.gaps:
        config["gaps"] = encoding.gaps
    if encoding.cycles:
        config["cycles"] = encoding.cycles
    if lessons.classes:
        config["classes"] = lessons.classes
    if options["model"]:
        return config | {"model": options["model"], "model_options": options["model_options"]}
    if options["model_options"]:
        raise InputError("model_options are for a model of your own. Name it in options.model.")
    return config | {"hidden": options["hidden"]}
