"""What a notebook's study needs of the user's files, so that it can run from a folder of its own."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from foldseal.provenance.code import CodeIndex
from foldseal.provenance.importing import top_level
from foldseal.study.inputs import is_beside_study


def own_modules(references: Iterable[str], folder: Path) -> dict[str, bytes]:
    """By file name, the modules behind these `references` that this process can import and a job cannot.

    Those are the ones beside the notebook, or in a folder that was added to `sys.path`.
    """
    nowhere = folder / "(no modules)"
    of_jobs = CodeIndex(nowhere)
    ours = CodeIndex(nowhere, [str(Path(entry).absolute()) for entry in ("", *sys.path)])
    modules = {reference.partition(":")[0] for reference in references}
    own = [name for name in modules if not _is_found(of_jobs, name) and ours.has(name)]
    files = ours.closure(own).files
    return {
        name: module.path.read_bytes()
        for name, module in sorted(files.items())
        if not _is_found(of_jobs, name.removesuffix(".py").replace("/", "."))
    }


def link_inputs(declared: Iterable[str], folder: Path) -> None:
    """The study's code opens them from its folder, by the paths that hold in the working folder."""
    for name in filter(is_beside_study, declared):
        place = folder / name
        if not (place.exists() or place.is_symlink() or ".." in Path(name).parts):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(os.path.relpath(Path(name).absolute(), place.parent.resolve()))


def _is_found(index: CodeIndex, module: str) -> bool:
    return top_level(module) in sys.stdlib_module_names or index.has(top_level(module))
