"""Whether a run may use its results folder: it must be writable, and no other study file's."""

import os
from pathlib import Path
from tempfile import TemporaryFile

from foldseal.errors import InputError
from foldseal.files import read_json, write_json
from foldseal.provenance.layout import STORE, Results
from foldseal.study.parsing import parse
from foldseal.study.study import Study


def require_writable(results: Results) -> None:
    for folder in filter(Path.exists, (Path(), results.root.parent, results.root, STORE)):
        try:
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(
                f"A run must write in {folder.absolute()}, and cannot: {error.strerror}. Name another "
                "folder for its results with --workdir."
            ) from error


def require_own(study: Study, results: Results) -> None:
    """A file that has since been moved, or given another name, has no claim."""
    if not results.owner.exists() or not (other := Path(read_json(results.owner))).is_file():
        return
    try:
        has_claim = not other.samefile(study.path) and parse(other)["name"] == study.name
    except (InputError, LookupError, TypeError):
        has_claim = not other.samefile(study.path)
    if has_claim:
        raise InputError(
            f'{results.root} has the results of {other}, which is named "{study.name}" too. Give this '
            "study another name, or pass --replace. The bundles there stay either way."
        )


def take(study: Study, results: Results) -> None:
    """By a relative path, which still holds when the whole project is moved or copied."""
    write_json(results.owner, os.path.relpath(study.path))
