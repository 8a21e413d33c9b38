"""A model out of a bundle."""

import atexit
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from types import ModuleType
from typing import Any

from foldseal.bundle.opened import Opened
from foldseal.errors import InputError, listing, suggest
from foldseal.format.job_id import JobId, view_name
from foldseal.format.job_settings import Fitting
from foldseal.format.layout import MODEL
from foldseal.format.options import Declarations
from foldseal.format.receipts import USER_CODE
from foldseal.provenance.importing import exact_imports, resolve, top_level
from foldseal.study.kind import find_kind
from foldseal.study.recovery import lay_out_folder
from foldseal.study.trust import references
from foldseal.training.snapshots import Snapshot


def load(
    bundle: str | Path,
    *,
    sha256: str | None = None,
    fold: int | None = None,
    part: str | None = None,
    arm: str | None = None,
    seed: int | None = None,
    device: str = "cpu",
    trust_code: bool = False,
    inputs: Sequence[str | Path] = (),
    items: str | Path | None = None,
) -> Any:
    """Verify `bundle`, and return one of its models as its kind's predictor.

    Args:
        bundle: A bundle's folder or zip file, or your own folder `results/NAME`, which stands for its newest.
        sha256: The bundle's digest. Your own folder needs none.
        fold: The fold that the model held out. Without one, it is the final fit on all the data.
        part: Needed if the study has parts.
        arm: Needed if the study has several.
        seed: Needed if the study has several.
        device: Where its network is to compute, such as `"cuda"`. It takes and gives the same arrays on any.
        trust_code: Whether to run a model or a kind of the authors' own, which is their code.
        inputs: The files that this code opens, if they are not near the bundle.
        items: The folder of what a private bundle withholds, if that is not near the bundle.

    Raises:
        IntegrityError: The bundle does not have that digest, or disagrees with itself.
        InputError: It has no such model, withholds it, or does not mean it for deployment.
    """
    opened = Opened.trusted(Path(bundle), sha256).with_items(Path(items) if items else None)
    study = opened.study
    if study.diagnostic:
        raise InputError(
            f'The study "{study.name}" is marked diagnostic. Its bundle is evidence, and its models are '
            "not for deployment."
        )
    arm = _choose("arm", arm, study.arms)
    seed = int(_choose("seed", seed, list(map(str, study.seeds))))
    part = _choose("part", part, study.parts or ()) if part or study.parts else None
    if study.split.reserves(part) and (fold is None or not opened.found.analysis.confirmation):
        raise InputError(
            f'The part "{part}" is reserved. It has fits only for its folds, and only after a lock.'
        )
    fit = JobId("train", view_name(fold, part), arm, seed)
    if not (receipt := opened.found.receipts.get(fit.receipt)):
        folds = f"Give a fold from 0 to {study.split.fold_count - 1}"
        raise InputError(
            f"This study has no final fit. {folds}, or run it with final: true."
            if fold is None
            else f"{folds}."
        )

    if not (path := opened.output(fit.file(MODEL))):
        raise InputError(
            f"The bundle withholds this model, since {opened.found.withheld_fits[fit.folder]}. "
            "Pass items=, with its authors' folder results/NAME/items/DIGEST."
        )

    if ":" in study.kind and not trust_code:
        raise InputError(_distrust([study.kind]))
    snapshot = replace(Snapshot.read(path), device=device)
    options = receipt.settings_as(Fitting).options
    declared = receipt.settings_as(Declarations)
    with _as_in_its_job(opened, declared, list(map(Path, inputs))) if trust_code else nullcontext() as folder:
        kind = find_kind(study.kind, folder)[0]
        if privilege := kind.privileged and kind.privileged(options):
            raise InputError(
                f'The arm "{fit.arm}" is a control that is given {privilege}. It is not for deployment.'
            )
        own = references(kind.loads, options)
        if own and not trust_code:
            raise InputError(_distrust(own.values()))
        return resolve(kind.of_arm(options).load)(
            snapshot, **{name: resolve(call) for name, call in own.items()}
        )


def _choose(what: str, given: object, choices: Collection[str]) -> str:
    if given is None and len(choices) > 1:
        raise InputError(f"Say which {what} to load: {listing(choices, most=20)}.")
    if given is not None and str(given) not in choices:
        raise InputError(f'The study has no {what} "{given}". {suggest(str(given), choices)}')
    return next(iter(choices)) if given is None else str(given)


def _distrust(names: Collection[str]) -> str:
    return f"This model runs its authors' {listing(names)}. Read data/code/, then pass trust_code=True."


@contextmanager
def _as_in_its_job(opened: Opened, declared: Declarations, inputs: Sequence[Path]) -> Iterator[Path]:
    """With the sealed modules, their inputs beside them, and their variables. Yields their folder."""
    folder = opened.root / USER_CODE
    variables = declared.environment
    if declared.inputs:
        base = mkdtemp(prefix="foldseal-load-")
        atexit.register(shutil.rmtree, base)  # the model may open an input later
        folder = lay_out_folder(opened, Path(base), declared.inputs, inputs, "inputs=[PATH]")
    usual = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        with _sealed_modules(folder), chdir(folder) if declared.inputs else nullcontext():
            yield folder
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(usual)


@contextmanager
def _sealed_modules(folder: Path) -> Iterator[None]:
    """The bundle's modules, in place of any others of their names, and only for this while."""
    names = {path.stem for path in folder.glob("*") if not path.is_symlink()} - {"foldseal"}

    def take() -> dict[str, ModuleType]:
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
