"""A start from another model's weights alone, and the check that it brings no held unit along."""

from collections.abc import Collection, Mapping

from foldseal.differences import differences
from foldseal.errors import InputError, LeakError, listing
from foldseal.files import plain
from foldseal.format.spelling import spelling
from foldseal.training.loop import Training
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import Tensors


def require_unseen(held: Collection[str], seen: Collection[str]) -> None:
    """Ids that differ only in case or spacing are one unit here, as they are at admission."""
    known = set(map(spelling, seen))
    if shared := sorted(unit for unit in held if spelling(unit) in known):
        raise LeakError(
            f"The warm start is refused: its donor was trained or selected on {listing(shared)}, which this "
            "fit holds out. Take a donor that held them out too."
        )


def start_from(donor: Snapshot, training: Training) -> None:
    """Replace the model's tensors, and those of each copy of it, such as a target network."""
    config = plain(training.config)
    for name in sorted(donor.config.keys() | config.keys()):
        theirs, ours = donor.config.get(name), config.get(name)
        if isinstance(theirs, dict) and isinstance(ours, dict) and theirs != ours:
            change = next(differences(theirs, ours, name))
            raise InputError(f"The donor of the warm start is another model than this fit's: {change}.")
        if theirs != ours:
            raise InputError(f'The donor of the warm start has "{name}": {theirs}, but this fit has {ours}.')
    state = training.learner.state()
    model = state["model"]
    if _shapes(model) != _shapes(donor.weights):
        raise InputError("The donor of the warm start has other tensors than this fit's model.")
    weights = {**donor.weights, **{name: model[name] for name in training.measured}}
    copies = {name: dict(weights) for name, branch in state.items() if _equals(branch, model)}
    training.learner.restore(state | copies | {"model": weights})


def _shapes(tensors: Mapping[str, object]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(getattr(tensor, "shape", ())) for name, tensor in tensors.items()}


def _equals(branch: object, model: Tensors) -> bool:
    return (
        isinstance(branch, Mapping)
        and _shapes(branch) == _shapes(model)
        and all((branch[name] == tensor).all() for name, tensor in model.items())
    )
