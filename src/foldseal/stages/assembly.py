"""A kind's learner on a training view, with the callbacks that the study's options add."""

import inspect
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.data.hdf5 import read_dataset
from foldseal.data.masks import keep
from foldseal.errors import InputError
from foldseal.files import Json, write_json
from foldseal.format.concealment import public_history
from foldseal.provenance.collector import collect_as_usual
from foldseal.provenance.importing import resolve
from foldseal.stages.task import Task
from foldseal.training.determinism import GlobalStreams, configure_torch
from foldseal.training.extension import further
from foldseal.training.hooks import Plateau
from foldseal.training.loop import Callback, Phase, Training
from foldseal.training.periodic_snapshots import PeriodicSnapshots
from foldseal.training.selection import RULES, USUAL_SHARE, VALIDATION_LOSS, Selection, validation_units

MOST_SNAPSHOTS = 1000


@dataclass(frozen=True)
class Assembly:
    training: Training
    phases: list[Phase]
    """The kind's and then the extensions, each with all its callbacks."""
    rule: str
    """The arm's `select`, or `last` where the view has no validation units to spare."""
    selection: Selection
    album: PeriodicSnapshots | None
    units: tuple[str, ...]
    validation_units: list[str]
    training_items: int
    validation_items: int

    @property
    def cap(self) -> int:
        return sum(phase.epochs for phase in self.phases)

    def write_history(self, path: Path, history: Json) -> None:
        """With what decides whether a private bundle may hold the fit, and beside it the twin for that."""
        history = history | {"training_items": self.training_items, "validation_items": self.validation_items}
        history["discloses"] = self.training.discloses
        write_json(path, history)
        write_json(path.with_suffix(".public.json"), public_history(history))


def assemble(task: Task, items: int | None = None) -> Assembly:
    """With `items`, the learner is given only so many to train on."""
    options = task.settings["options"]
    view = read_dataset(task.inputs["view"], roots=task.roots)
    if "needs" in task.calls:
        view = task.function("needs")(task, view)
    # An inner view may have lost some of the declared validation units, or all.
    declared = task.settings["validation"] or ()
    aside = sorted(set(declared).intersection(view.units))
    aside = aside or validation_units(view.units, USUAL_SHARE if declared else options["validation"])
    lessons, validation = (
        (keep(view, set(view.units) - set(aside)), keep(view, set(aside))) if aside else (view, None)
    )

    configure_torch(task.settings["stream"], options["threads"], options["device"])
    lessons = _first(lessons, items) if items else lessons
    training: Training = task.function("learner")(lessons, validation, options)
    collect_as_usual()  # a long fit's cycles may hold large tensors
    aside = aside if training.validates else []
    rule = options["select"] if aside else "last"
    selection = RULES[rule]()
    album = PeriodicSnapshots(options["snapshot_every"]) if options["snapshot_every"] else None
    hooks: list[Callback] = [*map(_hook, options["hooks"]), selection, *([album] if album else [])]
    hooks.append(GlobalStreams(options["device"]))
    # A gate's few items are there to be overfitted.
    if rule == "best_validation" and training.patience and not items:
        hooks.append(Plateau(VALIDATION_LOSS, training.patience))
    phases = list(training.phases)
    for number, extension in enumerate(options["extend"], start=1):
        phases.append(further(training.phases[-1], f"extension {number}", **extension))
    phases = [replace(phase, callbacks=[*phase.callbacks, *hooks]) for phase in phases]

    counts = len(lessons[view.items]), len(validation[view.items]) if validation else 0
    assembly = Assembly(training, phases, rule, selection, album, view.units, aside, *counts)
    if album and assembly.cap > MOST_SNAPSHOTS * album.every:
        raise InputError(
            f"snapshot_every: {album.every} would keep over {MOST_SNAPSHOTS:,} snapshots of {assembly.cap:,} "
            "epochs. Raise it."
        )
    return assembly


def _first(view: Dataset, count: int) -> Dataset:
    items = view[view.items].select(np.arange(len(view[view.items])) < count)
    return replace(view, blocks={**view.blocks, view.items: items})


def _hook(declared: Json) -> Callback:
    factory = resolve(declared["use"])
    try:
        inspect.signature(factory).bind(**declared["with"])
    except TypeError as error:
        raise InputError(
            f'The hook "{declared["use"]}" cannot be made from its "with": {error}. A hook names a class or '
            "function that takes those settings and returns the callback."
        ) from error
    callback: Callback = factory(**declared["with"])
    return callback
