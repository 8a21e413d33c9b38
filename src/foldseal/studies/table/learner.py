"""Least squares or cross-entropy by AdamW, with every encoder fitted on the training units."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from foldseal.data.dataset import Block, Dataset
from foldseal.data.words import is_known, vocabulary
from foldseal.errors import InputError, listing
from foldseal.files import Json
from foldseal.provenance.importing import resolve
from foldseal.studies.table.columns import column, look_up
from foldseal.studies.table.encoding import Encoding
from foldseal.studies.table.model import BATCH, Model
from foldseal.training.gradient import GradientLearner
from foldseal.training.hooks import Cosine
from foldseal.training.loop import Phase, Training

_PROBED = 16


def learner(training: Dataset, validation: Dataset | None, options: Json) -> Training:
    device, rows = options["device"], _labelled(training, options)
    config = _configure(rows, options)
    model = Model(config, resolve(options["model"]) if options["model"] else None).to(device)
    usual = cross_entropy if "classes" in config else mse_loss
    objective = resolve(options["loss"]) if options["loss"] else usual
    objective = objective() if isinstance(objective, type) else objective

    def tensors(block: Block) -> tuple[Tensor, Tensor]:
        table, target = model.encoding.table(block, device), column(block, options["target"])
        if "classes" not in config:
            return table, model.target(torch.tensor(target, device=device)[:, None])
        label = torch.tensor(look_up(target, config["classes"]), device=device)
        return table[label >= 0], label[label >= 0]  # a validation unit may have a class of its own

    if "classes" not in config:
        model.target.fit(torch.tensor(column(rows, options["target"]))[:, None])
    x, y = tensors(rows)
    model.inputs.fit(x[:, : len(model.encoding.numeric)])
    if options["model"]:
        _require_whole_state(model, config, x[:_PROBED])

    rate, epochs = options["learning_rate"], options["epochs"]
    fitted = GradientLearner(
        model,
        torch.optim.AdamW(model.parameters(), rate, weight_decay=options["weight_decay"], fused=True),
        lambda batch: objective(model(x[batch]), y[batch]).mean(),
        len(x),
        options["batch_size"],
        precision=options["precision"],
    )
    if validation:
        aside, truth = tensors(_labelled(validation, options))
        fitted.validation_loss = lambda: objective(
            torch.cat(list(map(model, torch.split(aside, BATCH)))), truth
        ).mean()
    return Training(fitted, [Phase(epochs, [Cosine(rate, epochs)])], config)


@torch.no_grad()
def _require_whole_state(model: Model, config: Json, rows: Tensor) -> None:
    """What is scored is a new instance with the fitted `state_dict`, so that must be all there is to it."""
    with torch.random.fork_rng(devices=[]):
        twin = Model(config, resolve(config["model"])).to(rows.device).eval()
        twin(rows)  # a lazy layer takes its shape
        outputs = model.eval()(rows)
        twin.load_state_dict(model.state_dict())
        if not torch.allclose(twin(rows), outputs, atol=1e-6, equal_nan=True):
            raise InputError(
                f'Two instances of "{config["model"]}" with one state_dict give different outputs, so the '
                "fitted "
                "model could not be saved. Use register_buffer for its tensors and ModuleList for its lists "
                "of layers, and draw nothing at random in eval mode."
            )


def _labelled(view: Dataset, options: Json) -> Block:
    """The rows that have a target."""
    rows = view["rows"]
    known = is_known(column(rows, options["target"]))
    if not known.any():
        raise InputError(f'None of the units {listing(view.units)} has a value of "{options["target"]}".')
    return (
        rows
        if known.all()
        else Block(rows.unit[known], {name: each[known] for name, each in rows.arrays.items()})
    )


def _configure(rows: Block, options: Json) -> Json:
    config = Encoding.fit(rows, options["features"], options["most_categories"]).description()
    if options["problem"] == "classification":
        config["classes"] = classes = sorted(vocabulary(column(rows, options["target"])))
        if len(classes) < 2 or len(classes) > min(1000, max(len(rows) / 2, 20)):
            raise InputError(
                f'"{options["target"]}" has {len(classes):,} class(es) in {len(rows):,} training rows: '
                f"{listing(classes)}. A classification needs from 2 to 1,000, with several rows each."
            )
    if options["model"]:
        return config | {"model": options["model"], "model_options": options["model_options"]}
    if options["model_options"]:
        raise InputError("model_options are for a model of your own. Name it in options.model.")
    return config | {"hidden": options["hidden"]}
