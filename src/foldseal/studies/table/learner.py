"""The linear model by L-BFGS, and a network by AdamW. Every encoder is fitted on the training rows."""

import copy
from functools import cache, partial

from torch import Tensor

from foldseal.data.dataset import Block, Dataset
from foldseal.format.gates import STARTING_LOSS
from foldseal.provenance.importing import resolve
from foldseal.studies.table.config import configure
from foldseal.studies.table.disclosure import disclosure
from foldseal.studies.table.inputs import Inputs
from foldseal.studies.table.lessons import lessons_of
from foldseal.studies.table.linear import Linear, LinearObjective, usual_penalty
from foldseal.studies.table.losses import Loss, own_loss, usual_loss
from foldseal.studies.table.model import Examples, Model
from foldseal.studies.table.network import Network
from foldseal.studies.table.own_loop import Labelled, OwnLoop
from foldseal.studies.table.own_model import PROBED, make_savable
from foldseal.studies.table.settings import Options
from foldseal.studies.table.start import start
from foldseal.studies.table.supervised import Targets
from foldseal.training.adam import AdamW
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine, Plateau
from foldseal.training.loop import Learner, Phase, Training
from foldseal.training.quasi_newton import Solver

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
    lessons = lessons_of(training, validation, options)
    config = configure(training, lessons, options)
    if options["model"]:
        config["model"], config["model_options"] = options["model"], options["model_options"]
    else:
        config["hidden"] = options["hidden"]
    make = partial(Model, config, resolve(options["model"]) if options["model"] else None)
    model = make().to_device(options["device"])
    loss = own_loss(options["loss"]) if options["loss"] else usual_loss

    def examples(rows: Block) -> Examples:
        return Examples(model.table(rows), Targets.of(rows, config, options))

    taught = examples(lessons.training)
    aside = examples(lessons.validation) if lessons.validation else None
    model.inputs.fit(taught.table[:, : len(model.encoding.numeric)])
    model.learn_scale(taught.targets)
    if options["model"]:
        make_savable(model, make, taught.table[:PROBED], config, options)

    discloses = disclosure(lessons, model.encoding, options["target"])
    del training, validation, lessons  # the tensors have all of it, and a long table leaves no room for both
    patience = None
    if isinstance(model.net, Linear):
        fitted, phase = _solving(model, model.net, taught, aside, loss, options)
    elif options["fit"]:
        fitted, phase = _own_loop(model, taught, aside, loss, options), Phase(1, is_whole=True)
    else:
        fitted, phase = _descending(model, taught, aside, loss, options)
        patience = options["patience"]
    return Training(fitted, [phase], dict(config), patience, validates=aside is not None, discloses=discloses)


def _solving(
    model: Model, linear: Linear, taught: Examples, aside: Examples | None, loss: Loss, options: Options
) -> tuple[Learner, Phase]:
    objective = LinearObjective(
        linear,
        lambda: (model.encode_all(taught.table), model.truth(taught.targets)),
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
        return *model.encode_all(taught.table), *model.truth(taught.targets)

    def batch_loss(batch: Tensor) -> Tensor:
        numbers, slots, *truth = (tensor.index_select(0, batch) for tensor in encoded())
        if isinstance(model.net, Network):
            return model.net.training_loss(Inputs(numbers, slots), tuple(truth), loss, rows)
        return loss(model.respond(Inputs(numbers, slots)), *truth)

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


def _own_loop(
    model: Model, taught: Examples, aside: Examples | None, loss: Loss, options: Options
) -> OwnLoop:
    def labelled(examples: Examples) -> Labelled:
        inputs = model.encode_all(examples.table).expanded(model.encoding)
        return Labelled(inputs.cpu(), model.truth(examples.targets))

    judge = partial(model.mean_loss, aside, loss) if aside else None
    return OwnLoop(model, options, lambda: (labelled(taught), labelled(aside) if aside else None), judge)
