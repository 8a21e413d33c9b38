"""A model out of a bundle."""

import atexit
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from foldseal.bundle.opened import Opened
from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json
from foldseal.format.job_id import JobId, view_name
from foldseal.format.private_files import TOTALS
from foldseal.format.receipts import USER_CODE, Receipt
from foldseal.format.splits import fold_count
from foldseal.provenance.importing import exact_imports, resolve, top_level
from foldseal.study.kind import find_kind
from foldseal.study.recovery import lay_out_folder
from foldseal.study.trust import references
from foldseal.training.snapshots import Snapshot


def load(
    bundle: str | Path,
    *,
    sha256: str,
    fold: int | None = None,
    part: str | None = None,
    arm: str | None = None,
    seed: int | None = None,
    trust_code: bool = False,
    inputs: Sequence[str | Path] = (),
    items: str | Path | None = None,
) -> Any:
    """Verify `bundle`, and return one of its models as its kind's predictor.

    Without a `fold` it is the final fit. `part`, `arm` and `seed` may be left out where there is just one.
    A model or kind of the authors' own is their code, and runs only with `trust_code`. `inputs` are the files
    that this code opens, and `items` the folder of what a private bundle withholds. Both are needed only if
    they are not near the bundle.
    """
    opened = Opened.verified(Path(bundle), sha256).with_items(Path(items) if items else None)
    study = opened.study
    if study.get("diagnostic"):
        raise InputError(
            f'The study "{study["name"]}" is marked diagnostic. Its bundle is evidence, and its models are '
            "not for deployment."
        )
    chosen = _choose("arm", arm, study["arms"]), int(_choose("seed", seed, list(map(str, study["seeds"]))))
    part = _choose("part", part, study.get("parts", ())) if part or "parts" in study else None
    if (
        part
        and part in study["split"].get("reserve", ())
        and (fold is None or not opened.summary.confirmation)
    ):
        raise InputError(
            f'The part "{part}" is reserved. It has fits only for its folds, and only after a lock.'
        )
    fit = JobId("train", view_name(fold, part), *chosen)
    if not (opened.root / fit.receipt).is_file():
        folds = f"Give a fold from 0 to {fold_count(study['split']) - 1}"
        raise InputError(
            f"This study has no final fit. {folds}, or run it with final: true."
            if fold is None
            else f"{folds}."
        )

    if not (path := opened.output(fit.file("model.safetensors"))):
        raise InputError(
            f"The bundle withholds this model, since {opened.read(TOTALS)['withheld_fits'][fit.folder]}. "
            "Pass items=, with its authors' folder results/NAME/items/DIGEST."
        )

    if ":" in study["kind"] and not trust_code:
        raise InputError(_distrust([study["kind"]]))
    path, settings = path.absolute(), Receipt.read(opened.root / fit.receipt).settings
    with _as_in_its_job(opened, settings, list(map(Path, inputs))) if trust_code else nullcontext() as folder:
        kind, options = find_kind(study["kind"], folder)[0], settings["options"]
        if privilege := kind.privileged and kind.privileged(options):
            raise InputError(
                f'The arm "{fit.arm}" is a control that is given {privilege}. It is not for deployment.'
            )
        own = references(kind.loads, options)
        if own and not trust_code:
            raise InputError(_distrust(own.values()))
        return resolve(kind.load)(Snapshot.read(path), **{name: resolve(each) for name, each in own.items()})


def _choose(what: str, given: object, choices: Collection[str]) -> str:
    if given is None and len(choices) > 1:
        raise InputError(f"Say which {what} to load: {listing(choices, most=20)}.")
    if given is not None and str(given) not in choices:
        raise InputError(f'The study has no {what} "{given}". {suggest(str(given), choices)}')
    return next(iter(choices)) if given is None else str(given)


def _distrust(names: Collection[str]) -> str:
    return f"This model runs its authors' {listing(names)}. Read data/code/, then pass trust_code=True."


@contextmanager
def _as_in_its_job(opened: Opened, settings: Json, inputs: Sequence[Path]) -> Iterator[Path]:
    """With the sealed modules, their inputs beside them, and their variables. Yields their folder."""
    folder, variables = opened.root / USER_CODE, settings.get("environment", {})
    if declared := settings.get("inputs"):
        base = mkdtemp(prefix="foldseal-load-")
        atexit.register(shutil.rmtree, base)  # the model may open an input later
        folder = lay_out_folder(opened, Path(base), declared, inputs, "inputs=[PATH]")
    usual = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        with _sealed_modules(folder), chdir(folder) if declared else nullcontext():
            yield folder
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(usual)


@contextmanager
def _sealed_modules(folder: Path) -> Iterator[None]:
    """The bundle's modules, in place of any others of their names, and only for this while."""
    names = {path.stem for path in folder.glob("*") if not path.is_symlink()} - {"foldseal"}

    def take() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if top_level(name) in names}

    usual = take()
    sys.path.insert(0, str(folder))
    try:
        with exact_imports(folder):
            yield
    finally:
        sys.path.remove(str(folder))
        take()
        sys.modules.update(usual)
