"""What every data set must satisfy, whatever kind read it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from foldseal.data.components import components
from foldseal.data.copies import repeated_items, shared_files, unit_contents
from foldseal.data.dataset import TIME, TOGETHER, Array, Dataset
from foldseal.data.division import divide
from foldseal.data.suspicions import suspicions
from foldseal.errors import InputError, listing
from foldseal.format.records import Admission
from foldseal.format.spelling import spelling
from foldseal.format.splits import Forward, Split
from foldseal.integer_codes import Codes, representatives

_EXAMPLES = 3
_WAY_OUT = (
    "Set split.duplicates to together, which keeps such units in one fold, or to allow if they are truly "
    "distinct. The report records the choice."
)


def admit(
    dataset: Dataset, split: Split, labels: Iterable[str] = (), *, diagnostic: bool = False
) -> tuple[Dataset, Admission]:
    """Return `dataset` as admitted, with a description.

    Args:
        labels: What the study needs to know of each item.
        diagnostic: Whether privileged data are allowed.

    Raises:
        InputError: It is unsound, `split` cannot be made of it, or it has copies that `split` refuses.
    """
    _check_structure(dataset)
    if dataset.privileged and not diagnostic:
        raise InputError(
            f"The source marks {listing(dataset.privileged)} as privileged: a deployed model would not have "
            "that. Leave it out, or mark the study with diagnostic: true."
        )
    unit = dataset[dataset.items].unit
    if lacking := [name for name in labels if np.shape(dataset.labels.get(name, ())) != (len(unit),)]:
        raise InputError(f'The study asks for "{lacking[0]}" of each item, which this kind does not give.')
    split.check(dataset.units)
    if isinstance(split, Forward):
        dataset = replace(dataset, labels={**dataset.labels, TIME: _times(dataset, split.forward)})

    equal, earlier, is_copy = repeated_items(dataset)
    repeats, firsts = equal[is_copy], earlier[is_copy]
    pairs = _duplicate_units(dataset, equal, repeats, firsts, refuse=split.duplicates == "refuse")
    if split.duplicates == "together" and pairs:
        place = {name: index for index, name in enumerate(dataset.units)}
        ends = np.array([place[name] for pair in pairs for name in pair])
        clusters = components(len(place), [(ends, np.arange(len(ends)) // 2)])
        dataset = replace(dataset, labels={**dataset.labels, TOGETHER: clusters[unit]})
    suspected = suspicions(dataset, dataset.labels.get(TOGETHER, unit), equal)
    notes = _notes(dataset, len(equal), repeats, firsts, split.duplicates)
    never_held = list(divide(dataset, split)[0].values()).count(None) if split.walk else 0
    return dataset, Admission(
        units=len(dataset.units),
        items=len(unit),
        positional=dataset.positional,
        shared=sorted(dataset.shared),
        duplicates=_as_in_the_file(dataset, pairs),
        repeated_items=len(repeats),
        on_duplicates=split.duplicates,
        notes=[*dataset.notes, *notes, *_of_time(dataset, split, never_held), *suspected.notes],
        warnings=suspected.warnings,
        never_held=never_held,
        shuffled_dates=split.is_drawn and bool(dataset.dates),
    )


def _times(dataset: Dataset, column: str) -> Array:
    times = dataset.labels[column]
    if times.dtype.kind not in "iuf":
        raise InputError(f'split.forward names "{column}", which must hold numbers or dates, and no text.')
    if len(unknown := np.flatnonzero(~np.isfinite(times))):
        raise InputError(f'"{column}" gives {dataset.place(unknown[0])} no time. Fill it in, or remove that.')
    return times.astype(np.float64)


def _of_time(dataset: Dataset, split: Split, never_held: int) -> Iterator[str]:
    if never_held:
        yield f"The first {never_held:,} of the {len(dataset.units):,} units are never held out or scored."
    elif split.is_drawn and dataset.dates:
        yield (
            f"The folds are shuffled, but the data have dates in {listing(dataset.dates)}, so models train "
            "on the future of what they predict. To judge forecasts, set split.forward."
        )


def _duplicate_units(
    dataset: Dataset, equal: Codes, repeats: Codes, firsts: Codes, *, refuse: bool
) -> list[tuple[str, str]]:
    """Those that share a file, an item, all their content or nearly their id."""
    unit = dataset[dataset.items].unit
    files = list(shared_files(dataset))
    respelt = _repeats(dataset.units, map(spelling, dataset.units))
    copied = _repeats(dataset.units, unit_contents(dataset))
    if len(equal) and len(dataset.blocks) == 1:  # a unit of one item is a copy only if that item is
        single = {dataset.units[index] for index in unit[equal][np.bincount(unit)[unit[equal]] == 1]}
        copied = [(first, second) for first, second in copied if second not in single]
    if refuse and files:
        first, theirs, second, ours = files[0]
        raise InputError(
            f"{len(files):,} file(s) are also in another unit, so one could be trained on while its "
            f'copy is held out. The first is {ours} of "{second}", which equals {theirs} of "{first}".'
            f"\n{_WAY_OUT}"
        )
    if refuse and respelt:
        raise InputError(
            f'The units "{respelt[0][0]}" and "{respelt[0][1]}" differ only in case or spacing, and could '
            f"land in different folds. Spell them alike.\n{_WAY_OUT}"
        )
    if refuse and copied:
        raise InputError(
            f'The units "{copied[0][0]}" and "{copied[0][1]}" have identical content, so one could be '
            f"trained on while the other is held out. Remove one, or give both one id.\n{_WAY_OUT}"
        )
    if refuse and len(repeats):
        raise InputError(
            f"{len(repeats):,} item(s) repeat an item of another unit, so one could be trained on while "
            f"its copy is held out. The first is {dataset.place(repeats[0])}, which equals "
            f"{dataset.place(firsts[0])}.\n{_WAY_OUT}"
        )
    owners = zip(unit[firsts], unit[repeats], strict=True)
    sharing = [(dataset.units[one], dataset.units[other]) for one, other in owners]
    return sorted({*respelt, *copied, *sharing, *((first, second) for first, _, second, _ in files)})


def _notes(dataset: Dataset, equal: int, repeats: Codes, firsts: Codes, choice: str) -> Iterator[str]:
    if by_chance := equal - len(repeats):
        yield (
            f"{by_chance:,} item(s) equal an earlier one in the columns used. So few values could agree "
            "by chance, so they count as distinct."
        )
    if len(repeats):
        pairs = zip(firsts[:_EXAMPLES], repeats[:_EXAMPLES], strict=True)
        examples = "; ".join(f"{dataset.place(first)} and {dataset.place(copy)}" for first, copy in pairs)
        fate = "stay in the fold of their original" if choice == "together" else "may lie in any fold"
        end = "; …" if len(repeats) > _EXAMPLES else "."
        yield f"{len(repeats):,} item(s) are copies beyond chance, and {fate}: {examples}{end}"


def _as_in_the_file(dataset: Dataset, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """An id that only counts the rows means nothing to the user."""
    if not (pairs and dataset.positional and dataset.rows is not None):
        return pairs
    item = dict(zip(dataset.units, representatives(dataset[dataset.items].unit).tolist(), strict=True))
    return [
        (dataset.place(first), dataset.place(second))
        for first, second in sorted((item[a], item[b]) for a, b in pairs)
    ]


def _check_structure(dataset: Dataset) -> None:
    if not all(isinstance(unit, str) for unit in dataset.units):
        raise InputError("The ids in Dataset.units must be strings.")
    for unit, count in Counter(dataset.units).items():
        if "\0" in unit:
            raise InputError(f"The id {unit!r} holds a NUL character. Remove it.")
        if count > 1:
            raise InputError(f'The source has {count} units with the id "{unit}". Give each its own.')
    if dataset.items not in dataset.blocks or dataset[dataset.items].blank is not None:
        raise InputError(f'Dataset.items is "{dataset.items}", which is not one of its blocks of rows.')
    for name, block in dataset.blocks.items():
        if block.unit.dtype.kind not in "iu" or np.any((block.unit < 0) | (block.unit >= len(dataset.units))):
            raise InputError(f'In block "{name}", `unit` must hold indices into Dataset.units.')
    arrays = dataset[dataset.items].arrays
    declared = [] if dataset.target is None else [dataset.target, *dataset.features]
    if unfit := [name for name in declared if name not in arrays or arrays[name].ndim != 1]:
        raise InputError(
            f'Dataset.target and Dataset.features must name arrays of the block "{dataset.items}" that have '
            f"one value for each item. Leave out {listing(unfit)}."
        )
    items = np.bincount(dataset[dataset.items].unit, minlength=len(dataset.units))
    if not items.all():
        raise InputError(f'The unit "{dataset.units[items.argmin()]}" has nothing to score. Remove it.')


def _repeats(units: Sequence[str], marks: Iterable[Hashable]) -> list[tuple[str, str]]:
    """Each unit whose mark an earlier one bears, after that earlier one."""
    first: dict[Hashable, str] = {}
    pairs = [(first.setdefault(mark, unit), unit) for unit, mark in zip(units, marks, strict=True)]
    return [(earlier, unit) for earlier, unit in pairs if earlier != unit]
