"""Expected failures. Each reaches the user as a message and an exit status, never as a traceback."""

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path


class FoldsealError(Exception):
    """A check or a job failed."""

    exit_status = 1


class InputError(FoldsealError):
    """A study file, a source or an argument cannot be used."""

    exit_status = 2


class NoLegalCandidateError(InputError):
    """A deployed model was asked to choose, and nothing may be chosen."""


class IntegrityError(FoldsealError):
    """A file is not what its digest, its schema or the files around it say that it is."""

    def __init__(self, file: str | Path, problem: str) -> None:
        super().__init__(f"{file}: {problem}")


class LeakError(FoldsealError):
    """A training view depends on what it holds out."""


class FenceError(FoldsealError):
    """A job reached for a file that its key does not name."""


class ChangedError(FoldsealError):
    """A job found other code or other inputs than its key names."""


class BusyError(FoldsealError):
    """Another process holds the folder."""


class QueueError(FoldsealError):
    """A cluster's queue does not answer."""


class TrainingError(FoldsealError):
    """A fit cannot go on."""


class PausedError(FoldsealError):
    """A job was asked to stop. It must not exit with 0, or Snakemake would take it for finished."""

    def __init__(
        self, epochs: int | None = None, updates: int | None = None, checkpoint: str | None = None
    ) -> None:
        kept = f"after epoch {epochs}, which is saved" if checkpoint else "with nothing saved"
        super().__init__(f"Paused {kept}. Run the same command to go on.")
        progress = {"epochs": epochs, "updates": updates, "checkpoint": checkpoint}
        self.progress = {name: value for name, value in progress.items() if value is not None}


def causes(error: BaseException | None) -> list[BaseException]:
    """It, and then each exception that was being handled when the one before was raised."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    known = list(choices)
    folded = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f'Did you mean "{folded[nearest[0]]}"?'
    return f"The choices are {listing(known, most=20)}." if known else "There is nothing to choose from."


def require_known(owner: str, what: str, word: str, known: Collection[str]) -> None:
    """Raise `InputError`, saying that `owner` names an unknown `what`, unless `word` is `known`."""
    if word not in known:
        raise InputError(f'{owner} names the unknown {what} "{word}". {suggest(word, known)}')


def listing(names: Iterable[str], most: int = 5) -> str:
    """The first few `names`, quoted, and a count of the rest."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
