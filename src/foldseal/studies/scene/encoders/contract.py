"""What any encoder must return."""

import numpy as np
from torch import Tensor

from foldseal.errors import InputError
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.renderer import State


def as_state(returned: object, name: str, box: Box, grid: tuple[int, ...] | None = None) -> State:
    """What the encoder `name` has returned. Without a `grid`, any grid will do.

    Raises:
        InputError: if it is no state over `box` and `grid`.
    """
    if not isinstance(returned, State):
        raise InputError(
            f'"{name}" must return a foldseal.studies.scene.renderer.State, and returns '
            f"{type(returned).__name__}."
        )
    grid = grid or tuple(np.shape(returned.density)[-3:])
    for field, wanted in {"density": grid, "colour": (3, *grid), "log_variance": grid}.items():
        found = getattr(returned, field)
        if not isinstance(found, Tensor) or found.shape != wanted:
            what = tuple(found.shape) if isinstance(found, Tensor) else type(found).__name__
            raise InputError(
                f'The {field} of "{name}" must be a tensor of {wanted}, and is {what}. It must follow the '
                "grid that its constructor is given, which is a smaller one in a gate."
            )
    if returned.colour.min() < 0 or returned.colour.max() > 1:
        raise InputError(f'The colour of "{name}" must lie from 0 to 1. End with a sigmoid.')
    if not np.array_equal([returned.box.low, returned.box.high], [box.low, box.high]):
        raise InputError(f'The state of "{name}" must have the box that it was given.')
    return returned


def finite(state: State, name: str) -> State:
    """For a state outside training, where no learning rate can be to blame.

    Raises:
        InputError: if it has NaN or infinity.
    """
    for field in ("density", "colour", "log_variance"):
        if not getattr(state, field).isfinite().all():
            raise InputError(
                f'The {field} of "{name}" is not finite. Look for a division by 0 where no view sees a cell, '
                "and for unknown depths, which are NaN."
            )
    return state
