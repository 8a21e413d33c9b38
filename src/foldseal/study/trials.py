"""From `tune` to the settings to try: every combination of its lists, or so many draws.

A draw depends on its number and its key alone. So more trials, or one more value, leave most as they were.
"""

import math
from hashlib import sha256
from itertools import product

import msgspec

from foldseal.errors import InputError
from foldseal.files import Json

BUDGET = "trials"
MOST_TRIALS = 1000
_DRAWS_FOR_EACH = 50
"""After so many for each trial that is wanted, there are taken to be no further settings."""


class _Range(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    low: int | float
    high: int | float
    log: bool = False

    def at(self, share: float) -> int | float:
        """Whole numbers if both ends are, and otherwise three digits."""
        is_whole = isinstance(self.low, int) and isinstance(self.high, int)
        low, high = self.low, self.high + is_whole
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        if is_whole:
            return min(math.floor(value), int(self.high))
        digits = 2 - math.floor(math.log10(value if self.log else high - low))
        return float(min(max(round(value, digits), low), high))


def settings_to_try(tune: object, place: str) -> list[Json]:
    """Each gives a value to every key of `tune`.

    Raises:
        InputError: It is malformed, or has a range and no budget, or comes to too many.
    """
    if not isinstance(tune, dict) or not tune.keys() - {BUDGET}:
        raise InputError(f"{place} must give some options a list of values or a range.")
    spaces = {str(key): _space(given, f"{place}.{key}") for key, given in tune.items() if key != BUDGET}
    lists = [space for space in spaces.values() if isinstance(space, list)]
    combinations = math.prod(map(len, lists)) if len(lists) == len(spaces) else math.inf
    budget = tune.get(BUDGET, combinations)
    if budget == math.inf:
        raise InputError(f"{place} has a range, so it needs a budget too, such as {BUDGET}: 20.")
    if type(budget) is not int or not 1 <= min(budget, combinations) <= MOST_TRIALS:
        raise InputError(
            f"{place} comes to {budget} settings. Set its {BUDGET} to from 1 to {MOST_TRIALS:,}."
        )
    if combinations <= budget:
        return [dict(zip(spaces, values, strict=True)) for values in product(*lists)]
    drawn: dict[str, Json] = {}
    for number in range(_DRAWS_FOR_EACH * budget):
        values = {key: _draw(space, f"{number}/{key}") for key, space in spaces.items()}
        drawn.setdefault(repr(values), values)
        if len(drawn) == budget:
            break
    return list(drawn.values())


def _space(given: object, place: str) -> list[object] | _Range:
    if isinstance(given, list) and given:
        return given
    try:
        space = msgspec.convert(given, _Range)
    except msgspec.ValidationError:
        raise InputError(
            f"{place} must be a list of values, or a range such as {{low: 0.001, high: 0.1, log: true}}. To "
            "tune a key within an option, write a dot, as in model_options.width."
        ) from None
    if not (0 if space.log else -math.inf) < space.low < space.high < math.inf:
        raise InputError(f"{place} needs low below high and, with log, both above 0.")
    if isinstance(space.low, int) and space.high == space.low + 1 and isinstance(space.high, int):
        raise InputError(
            f"{place} has whole ends, and so only two values. List those, or write {space.low}.0."
        )
    return space


def _draw(space: list[object] | _Range, salt: str) -> object:
    if isinstance(space, list):
        return min(space, key=lambda value: _share(f"{salt}/{value!r}"))
    return space.at(_share(salt))


def _share(text: str) -> float:
    """In [0, 1). No library's generator or version can change it."""
    return int.from_bytes(sha256(text.encode()).digest()[:6]) / 2**48
