"""A kind's learner on a training view, with the callbacks that the study's options add."""

import inspect
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.data.masks import keep
from foldseal.data.validation import sides_of
from foldseal.errors import InputError
from foldseal.format.documents import read_document, write_document
from foldseal.format.job_settings import Fitting, Halving, Seeding, Walking
from foldseal.format.options import Hook, common_options
from foldseal.format.records import FitRecord, PhaseEnd
from foldseal.format.tuning import Choice
from foldseal.provenance.importing import resolve
from foldseal.stages.task import Task
from foldseal.training.cores import SPARE_CORES
from foldseal.training.extension import further
from foldseal.training.history import History
from foldseal.training.hooks import Cosine, Plateau
from foldseal.training.loop import Callback, Phase, Training
from foldseal.training.periodic_snapshots import PeriodicSnapshots
from foldseal.training.selection import RULES, VALIDATION_LOSS, Selection

MOST_SNAPSHOTS = 1000


@dataclass(frozen=True)
class Assembly:
    training: Training
    phases: list[Phase]
    """The kind's and then the extensions, each with all its callbacks."""
    rule: str
    """The arm's `select`, or `last` where the view has no validation units to spare."""
    selection: Selection
    periodic: PeriodicSnapshots | None
    units: tuple[str, ...]
    validation_units: list[str]
    training_items: int
    validation_items: int

    @property
    def cap(self) -> int:
        return sum(phase.epochs for phase in self.phases)

    def record(self, history: History) -> FitRecord:
        """With what decides whether a private bundle may hold the fit."""
        return FitRecord(
            history.epochs,
            msgspec.convert(history.phases, list[PhaseEnd]),
            select=self.rule,
            validation_units=self.validation_units,
            training_items=self.training_items,
            validation_items=self.validation_items,
            discloses=self.training.discloses,
        )


def write_record(task: Task, record: FitRecord) -> None:
    write_document(task.output("history"), record)
    write_document(task.output("public history"), record.public())


def assemble(task: Task, items: int | None = None, view: Dataset | None = None) -> Assembly:
    """On the task's view, or on a `view` within that. With `items`, the learner trains on only so many.

    Raises:
        InputError: A hook cannot be made, or the fit would keep too many snapshots.
    """
    fitting = task.told(Fitting)
    chosen = read_document(task.input("choice"), Choice).options if "choice" in task.inputs else {}
    options = common_options(settings := fitting.options | chosen)
    view = view or task.view.take()
    if "needs" in task.code.calls:
        view = task.function("needs")(task, view)
    if "halved" in task.code.calls:
        view = task.function("halved")(view, task.told(Halving).half)
    declared = fitting.validation if isinstance(fitting.validation, list) else []
    taught, aside = sides_of(view, options.validation or 0, declared, task.told(Walking).walk)
    units = view.units
    sides = _sides(view, taught, aside, items)
    counts = [len(side[side.items]) if side else 0 for side in sides]
    del view

    streams: Callback | None = None
    if "torch" in task.code.calls:
        streams = task.function("torch")(task.told(Seeding).stream, options.threads, options.device)
    SPARE_CORES.set(max(task.resources.cores - options.threads, 0))
    task.seed()
    # Nothing here holds on to the data, so a learner that has made tensors of them can free them.
    training: Training = task.function("learner")(sides.pop(0), sides.pop(), settings)
    aside = aside if training.validates else []
    rule = (aside and options.select) or "last"
    selection = RULES[rule]("model")
    periodic = PeriodicSnapshots(options.snapshot_every) if options.snapshot_every else None
    hooks: list[Callback] = [*map(_callback, options.hooks), selection, *([periodic] if periodic else [])]
    if streams:
        hooks.append(streams)
    # A gate's few items are there to be overfitted.
    if rule == "best_validation" and training.patience and not items:
        hooks.append(Plateau(VALIDATION_LOSS, training.patience))
    phases = list(training.phases)
    for number, extension in enumerate(options.extend, start=1):
        name = f"extension {number}"
        phases.append(further(training.phases[-1], name, extension.epochs, extension.learning_rate))
    if options.rate_schedule:
        phases = [_rescheduled(task, phase, options.rate_schedule) for phase in phases]
    phases = [replace(phase, callbacks=[*phase.callbacks, *hooks]) for phase in phases]

    assembly = Assembly(training, phases, rule, selection, periodic, units, aside, counts[0], counts[1])
    if periodic and assembly.cap > MOST_SNAPSHOTS * periodic.every:
        raise InputError(
            f"snapshot_every: {periodic.every} would keep over {MOST_SNAPSHOTS:,} snapshots of "
            f"{assembly.cap:,} epochs. Raise it."
        )
    return assembly


def _sides(view: Dataset, taught: set[str], aside: list[str], items: int | None) -> list[Dataset | None]:
    """What to train on, and what to validate on."""
    lessons = keep(view, taught) if aside else view
    return [_first(lessons, items) if items else lessons, keep(view, set(aside)) if aside else None]


def _first(view: Dataset, count: int) -> Dataset:
    items = view[view.items].select(np.arange(len(view[view.items])) < count)
    return replace(view, blocks={**view.blocks, view.items: items})


def _rescheduled(task: Task, phase: Phase, wanted: Hook | str) -> Phase:
    """With that schedule in place of its cosine, if it has one."""
    make, arguments = (resolve(wanted.use), wanted.arguments) if isinstance(wanted, Hook) else (None, {})
    callbacks = [
        task.function("schedule")(callback.rate, make, arguments)
        if isinstance(callback, Cosine)
        else callback
        for callback in phase.callbacks
    ]
    return replace(phase, callbacks=callbacks)


def _callback(hook: Hook) -> Callback:
    factory = resolve(hook.use)
    try:
        inspect.signature(factory).bind(**hook.arguments)
    except TypeError as error:
        raise InputError(
            f'The hook "{hook.use}" cannot be made from its "with": {error}. A hook names a class or '
            "function that takes those settings and returns the callback."
        ) from error
    callback: Callback = factory(**hook.arguments)
    return callback
