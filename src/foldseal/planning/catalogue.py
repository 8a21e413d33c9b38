"""Every stage, with what it reads and writes. The planner, the lock, replay and the rules go by this.

No worker imports it, so an edit here changes a job's key only by changing what that job is given.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from foldseal.format import layout, schemas
from foldseal.format.evaluations import Weights
from foldseal.format.job_id import JobId
from foldseal.format.study import Settings
from foldseal.planning.jobs import Output, Sealed
from foldseal.provenance.layout import POINTER as POINTER_FILE
from foldseal.report import ASSETS
from foldseal.statistics.analysis import EVALUATIONS


class Scope(Enum):
    """What a stage has a job for."""

    STUDY = auto()
    VIEW = auto()
    FIT = auto()
    GATE = auto()
    TRIAL = auto()
    REFIT = auto()
    SUBJECT = auto()
    """Each fit, and each baseline on each view. A refit is a subject of `answer` alone."""


@dataclass(frozen=True)
class Reprise:
    """The kind's headline table, scored once more on other items or with other weights.

    Which those are is part of a bundle's meaning, and so stands in `statistics.analysis.EVALUATIONS`.
    """

    table: str
    suffix: str
    """For the names of its estimates."""
    by: str
    """The column that groups them."""
    is_asked_for: Callable[[Settings], bool]


@dataclass(frozen=True)
class Stage:
    name: str
    scope: Scope
    function: str
    """As `module:function` in `foldseal.stages`."""
    reads: tuple[Output, ...] = ()
    """What every job reads, from the job that writes it for the same view or fit."""
    may_read: tuple[str, ...] = ()
    """The roles of what the planner gives some of its jobs."""
    writes: tuple[Output, ...] = ()
    """An evaluator's tables are added to these."""
    locked: bool = False
    """Whether a lock freezes its code."""
    seeded: bool = False
    resumable: bool = False
    rescored: bool = False
    """Whether `replay --score-only` runs it."""
    assets: tuple[str, ...] = ()
    """The shipped files that count in its key."""
    reprise: Reprise | None = None

    @property
    def roles(self) -> list[str]:
        """Of all that its jobs may read, beside the files that the user's code declares."""
        return [*(output.role for output in self.reads), *self.may_read]

    def arms_of(self, study: Settings) -> list[str]:
        """Of a reprise, those that have it."""
        if not (self.reprise and self.reprise.is_asked_for(study)):
            return []
        return study.traced_arms if STATE in self.reads else list(study.arms)

    def job_for(self, other: JobId) -> JobId:
        """Its job for the same view, fit or baseline as another."""
        if self.scope is Scope.STUDY:
            return JobId(self.name)
        if self.scope is Scope.VIEW:
            return JobId(self.name, other.view, inner=other.inner)
        return replace(other, stage=self.name, extensions=None, gate=None, trial=None, trial_fold=None)


def _twin(original: Output, sealed: Sealed = Sealed.ALWAYS) -> Output:
    return Output(f"public {original.role}", layout.TWINS[original.file], sealed, stands_for=original.file)


DATASET = Output("dataset", layout.DATASET, Sealed.NEVER)
ADMISSION = Output("admission", layout.ADMISSION)
FOLDS = Output("folds", layout.FOLDS)
COHORT = Output("cohort", layout.COHORT)
VIEW = Output("view", layout.VIEW, Sealed.NEVER)
SELECTION = Output("selection", layout.SELECTION, Sealed.NEVER)
PROOF = Output("proof", layout.PROOF, Sealed.ALWAYS)
INNER_FOLDS = Output("inner_folds", layout.INNER_FOLDS, Sealed.NEVER)
TRIAL_SCORE = Output("trial", layout.TRIAL)
TUNING = Output("tuning", layout.TUNING, Sealed.ALWAYS)
CHOICE = Output("choice", layout.CHOICE, Sealed.ALWAYS)
GATE_HISTORY = Output("history", layout.GATE)
HISTORY = Output("history", layout.HISTORY)
STATE = Output("state", layout.STATE, Sealed.NEVER)
MODEL = Output("model", layout.MODEL, Sealed.WITH_FIT)
REFITTED_MODEL = Output("model", layout.MODEL, Sealed.NEVER)
OUT_OF_FOLD = Output("out_of_fold", layout.OUT_OF_FOLD, Sealed.NEVER)
ANSWERS = Output("answers", layout.ANSWERS, Sealed.ALWAYS)
SUMMARY = Output("summary", layout.SUMMARY)
PAGE = Output("page", layout.REPORT)
POINTER = Output("pointer", POINTER_FILE, Sealed.NEVER)

IN_TRAINING = Output("in_training", "in_training.parquet", Sealed.NEVER)
"""`summarize` writes it under `compare.in_training`."""

TOTALS = Output("totals", layout.TOTALS, Sealed.ALWAYS)
MARGINS = Output("margins", layout.MARGINS, Sealed.ALWAYS)
PUBLIC_SUMMARY = _twin(SUMMARY)
PUBLIC_PAGE = _twin(PAGE)
"""These four are written for a private bundle only."""

ADMIT = Stage(
    "admit",
    Scope.STUDY,
    "admit:admit",
    may_read=("source",),
    writes=(DATASET, ADMISSION),
    locked=True,
    rescored=True,
)
SPLIT = Stage(
    "split", Scope.STUDY, "split:split", reads=(DATASET,), writes=(FOLDS, COHORT), locked=True, rescored=True
)
MASK = Stage(
    "mask",
    Scope.VIEW,
    "mask:mask",
    reads=(DATASET, FOLDS),
    may_read=("lock",),
    writes=(VIEW, SELECTION),
    locked=True,
    rescored=True,
)
PROVE = Stage("prove", Scope.VIEW, "prove:prove", reads=(DATASET, FOLDS, VIEW), writes=(PROOF,))
GATE = Stage(
    "gate",
    Scope.GATE,
    "gate:gate",
    reads=(VIEW,),
    may_read=("out_of_fold",),
    writes=(GATE_HISTORY, _twin(GATE_HISTORY, Sealed.WITH_FIT)),
    seeded=True,
)
NEST = Stage("nest", Scope.VIEW, "nest:nest", reads=(DATASET, FOLDS), writes=(INNER_FOLDS,), locked=True)
TRIAL = Stage(
    "trial",
    Scope.TRIAL,
    "trial:trial",
    reads=(VIEW,),
    may_read=("inner_folds",),
    writes=(TRIAL_SCORE,),
    locked=True,
    seeded=True,
    resumable=True,
)
CHOOSE = Stage(
    "choose", Scope.FIT, "choose:choose", may_read=("trial",), writes=(TUNING, CHOICE), locked=True
)
TRAIN = Stage(
    "train",
    Scope.FIT,
    "train:train",
    reads=(VIEW,),
    may_read=("choice", "out_of_fold", "earlier", "donor", "donor_history", "donor_folds", "folds"),
    writes=(STATE, HISTORY, _twin(HISTORY, Sealed.WITH_FIT)),
    locked=True,
    seeded=True,
    resumable=True,
)
SNAPSHOT = Stage("snapshot", Scope.FIT, "snapshot:snapshot", reads=(STATE,), writes=(MODEL,), locked=True)
REFIT = Stage(
    "refit",
    Scope.REFIT,
    "refit:refit",
    reads=(VIEW,),
    may_read=("choice", "out_of_fold"),
    writes=(REFITTED_MODEL,),
    seeded=True,
    resumable=True,
)
PREDICT = Stage(
    "predict",
    Scope.FIT,
    "predict:predict",
    reads=(MODEL, VIEW, FOLDS),
    writes=(OUT_OF_FOLD,),
    locked=True,
    seeded=True,
)

SCORE = Stage(
    "score",
    Scope.SUBJECT,
    "evaluate:evaluate",
    reads=(DATASET, COHORT),
    may_read=("model", "view", "lock"),
    locked=True,
    seeded=True,
    rescored=True,
)
REACH = replace(SCORE, name="reach")
ROLLOUT = replace(SCORE, name="rollout")
PROBE = replace(SCORE, name="probe")

ANSWER = Stage(
    "answer",
    Scope.SUBJECT,
    "answer:answer",
    reads=(VIEW,),
    may_read=("model",),
    writes=(ANSWERS,),
    seeded=True,
    rescored=True,
)


def _reprise(name: str, reprise: Reprise, *writes: Output) -> Stage:
    """Only a fit's state has its periodic snapshots, and no bundle holds that."""
    is_periodic = EVALUATIONS[name].weights is Weights.PERIODIC
    reads = (DATASET, COHORT, STATE if is_periodic else MODEL)
    return Stage(
        name,
        Scope.FIT,
        SCORE.function,
        reads,
        (),
        writes,
        seeded=True,
        rescored=not is_periodic,
        reprise=reprise,
    )


TRACE = _reprise(
    "trace",
    Reprise("trace", "_by_epoch", "epoch", lambda study: True),
    Output("snapshots", "snapshots.safetensors", Sealed.NEVER),
)
RECALL = _reprise(
    "recall", Reprise("recall", "_in_training", "seed", lambda study: study.compare.in_training)
)
VALIDATE = _reprise(
    "validate", Reprise("fit.validation", "_on_validation", "seed", lambda study: study.compare.on_validation)
)

SUMMARIZE = Stage(
    "summarize",
    Scope.STUDY,
    "summarize:summarize",
    may_read=("cohort", "tables", "proof", "answers", "history"),
    writes=(SUMMARY,),
    locked=True,
)
REPORT = Stage(
    "report",
    Scope.STUDY,
    "report:report",
    may_read=(
        "summary",
        "public summary",
        "totals",
        "admission",
        "proof",
        "history",
        "tuning",
        "dataset",
        "tables",
    ),
    writes=(PAGE,),
    assets=ASSETS,
)
SEAL = Stage(
    "seal",
    Scope.STUDY,
    "seal:seal",
    may_read=("receipts", "sealed outputs", "code", "lock", "source"),
    writes=(POINTER, Output("study", layout.STUDY, Sealed.NEVER)),
    assets=tuple(map(schemas.file_name, schemas.NAMES)),
)

STAGES = {
    stage.name: stage
    for stage in (
        *(ADMIT, SPLIT, MASK, PROVE, GATE, NEST, TRIAL, CHOOSE, TRAIN, SNAPSHOT, REFIT, PREDICT),
        *(SCORE, REACH, ROLLOUT, PROBE, ANSWER, TRACE, RECALL, VALIDATE),
        *(SUMMARIZE, REPORT, SEAL),
    )
}

_WRITERS = {output: stage for stage in STAGES.values() for output in stage.writes}


def name_of(output: Output, reader: JobId | None = None) -> str:
    """Where that output lies: the study's one, or the one of the `reader`'s own view or fit."""
    writer = _WRITERS[output]
    return (writer.job_for(reader) if reader else JobId(writer.name)).file(output.file)
