"""What the files of a bundle's payload are called. A job's own lie in its folder."""

STUDY = "study.json"
LOCK = "lock.json"
CRATE = "ro-crate-metadata.json"

ADMISSION = "admission.json"
FOLDS = "folds.parquet"
COHORT = "cohort.parquet"
PROOF = "proof.json"
GATE = "gate.json"
HISTORY = "history.json"
MODEL = "model.safetensors"
TRIAL = "trial.json"
TUNING = "tuning.json"
CHOICE = "choice.json"
ANSWERS = "fit.answers.parquet"
"""With its two dots, it is the name of no kind's table."""

SUMMARY = "summary.json"
TOTALS = "totals.json"
MARGINS = "totals.parquet"
REPORT = "report.html"

TWINS = {
    GATE: "gate.public.json",
    HISTORY: "history.public.json",
    SUMMARY: "summary.public.json",
    REPORT: "report.public.html",
}
"""What a job writes beside each of these, for a private bundle to hold under the other's name."""

DATASET = "dataset.h5"
VIEW = "training.json"
SELECTION = "selection.json"
STATE = "state.safetensors"
OUT_OF_FOLD = "out_of_fold.parquet"
INNER_FOLDS = "inner_folds.parquet"
"""A bundle has only the digests of these six."""

EARLIER_VIEW = "training.h5"
"""Up to format 3, a view was a copy of its data."""

ITEMS = "items"
"""The folder, beside that of the bundles, with what each private one withholds."""

RECEIPT_SUFFIX = ".receipt.json"


def is_receipt(name: str) -> bool:
    return name.endswith(RECEIPT_SUFFIX)
