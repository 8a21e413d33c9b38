"""`split`, checked against the study's kind and parts, and with its defaults."""

from collections.abc import Collection, Mapping

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.format.splits import Forward, Split, parse_split, scheme_of
from foldseal.study.kind import Kind
from foldseal.study.written import Written

_SETS = ("train", "validation", "test")
_OF_FORWARD = ("gap", "window", "fold_size")
_USUAL_FOLDS = 5


def resolve_split(written: Written, kind: Kind, sources: Mapping[str | None, Json]) -> Json:
    """Raise `InputError` if the settings contradict one another, the kind or the `sources` of the parts."""
    settings = _completed(written.split)
    if kind.split is not None:
        if settings not in (fixed := _completed(kind.split), _completed({})):
            raise InputError(f"the kind {written.kind} makes its own split. Leave split out.")
        settings = fixed
    split = parse_split(settings)
    if written.parts:
        _check_with_parts(split, written.parts)
    if kind.unit is None:
        return settings
    unit = ", ".join(sorted({kind.unit(source, settings) for source in sources.values()}))
    name = unit.partition(" (")[0]
    if split.by is not None and split.by.partition(" (")[0] != name:
        raise InputError(f'split.by is "{split.by}", but the units of this source are {name}s. Leave it out.')
    return settings | {"by": unit}


def _completed(given: Json) -> Json:
    if withheld := [name for name in (*_SETS, "reserve") if isinstance(given.get(name), dict)]:
        raise InputError(
            f"split.{withheld[0]} must list ids. A private bundle's study.json has only their digest, and "
            "the one among its items has the ids."
        )
    lists = {
        name: sorted({unit if isinstance(unit, str) else str(int(unit)) for unit in units})
        for name in (*_SETS, "reserve")
        if isinstance(units := given.get(name), list)
    }
    has_sets = not given.keys().isdisjoint(_SETS)
    if "train" in given and "test" in given.keys() - lists.keys():
        raise InputError(
            "with a share as split.test, the other units are for training. Leave split.train out."
        )
    if has_sets and "reserve" in given.keys() - lists.keys():
        raise InputError("with declared sets or a share as split.test, split.reserve must list its units.")
    scheme = scheme_of(given)
    if scheme is not Forward and (stray := [name for name in _OF_FORWARD if name in given]):
        raise InputError(
            f"split.{stray[0]} is for a forward split. Name the column of times in split.forward."
        )
    settings = {name: value for name, value in (given | lists).items() if (name, value) != ("repeats", 1)}
    if "repeats" in settings and (has_sets or not scheme.is_drawn):
        raise InputError(
            "split.repeats draws the folds anew, but this split is given, so there is nothing to draw. "
            "For more fits, list several seeds."
        )
    if has_sets and (scheme.has_folds or settings.keys() & {"folds", "seed"}):
        raise InputError("split takes either folds and seed, or test with train and validation if wanted.")
    settings.setdefault("duplicates", "together" if given.get("by") == "row" else "refuse")
    if has_sets:
        return settings
    return settings | {"folds": given.get("folds", _USUAL_FOLDS), "seed": int(given.get("seed", 0))}


def _check_with_parts(split: Split, parts: Collection[str]) -> None:
    if not split.has_folds:
        raise InputError("a study with parts takes folds, and no declared sets.")
    if split.reserve is None:
        return
    if not (isinstance(split.reserve, list) and 0 < len(split.reserve) < len(parts)):
        raise InputError("with parts, split.reserve lists some of them, but not all.")
    if unknown := sorted(set(split.reserve).difference(parts)):
        raise InputError(
            f'split.reserve lists "{unknown[0]}", which is no part. {suggest(unknown[0], parts)}'
        )
