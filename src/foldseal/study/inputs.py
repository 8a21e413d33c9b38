"""`options.inputs`: the files and folders that the user's code opens."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from foldseal import digests
from foldseal.errors import InputError
from foldseal.files import tidy
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.trees import Tree

HUB = "hf://"
"""Before the name of a model in the Hugging Face cache."""

_HUB_AT_HOME = Path(".cache/huggingface/hub")


def find_inputs(folder: Path, declared: Iterable[str], source: Tree, results: Results) -> dict[str, Tree]:
    """Find the files of each of the `declared`, which are relative to the study's `folder`.

    Raises:
        InputError: One is missing, or overlaps the source, the results or the store.
    """
    found = {}
    for entry in declared:
        if not (path := locate(entry, folder)).exists():
            remedy = (
                f" Fetch it first: hf download {entry.removeprefix(HUB)}" if entry.startswith(HUB) else ""
            )
            raise InputError(f'options.inputs lists "{entry}", but there is no {path}.{remedy}')
        for own in (results.root.resolve(), STORE.resolve(), *(root.resolve() for root in source.roots)):
            if own.is_relative_to(path.resolve()):
                raise InputError(
                    f'options.inputs lists "{entry}", which {"is" if own == path.resolve() else "holds"} '
                    f"{own}. A job may not read the study's source, its results or the store."
                )
        if any(path.resolve().is_relative_to(own.resolve()) for own in (results.root, STORE)):
            raise InputError(
                f'options.inputs lists "{entry}", which this very study wrote. To start from one of its '
                "models, use warm_start."
            )
        found[entry] = tree_of(path)
        _refuse_source(entry, found[entry], source)
    return found


def locate(declared: str, folder: Path) -> Path:
    """Where an entry of `options.inputs` lies, for a study in `folder`. It need not exist."""
    if not declared.startswith(HUB):
        return tidy(folder / Path(declared).expanduser())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    hub = os.environ.get("HF_HUB_CACHE") or Path(os.environ.get("HF_HOME") or cache / "huggingface", "hub")
    return Path(hub, _hub_folder(declared)).expanduser()


def tree_of(path: Path) -> Tree:
    """A file, or all the files under a folder, through links and without bytecode."""
    if path.is_file():
        return Tree([path], [[""]])
    members = [
        f"{folder}/{file}".removeprefix(str(path))
        for folder, _, files in os.walk(path, followlinks=True)
        if Path(folder).name != "__pycache__"
        for file in files
        if Path(folder, file).is_file()
    ]
    return Tree([path], [sorted(members)])


def is_beside_study(declared: str) -> bool:
    """Whether an entry of `options.inputs` is relative to the study's folder."""
    return not declared.startswith((HUB, "/", "~"))


def at_home(declared: str, path: Path) -> Iterator[Path]:
    """Where in its home a job's code may look for the input that lies at `path`."""
    if declared.startswith(HUB):
        yield _HUB_AT_HOME / _hub_folder(declared)
    elif hub := next((place for place, part in enumerate(path.parts) if part.startswith("models--")), None):
        yield _HUB_AT_HOME.joinpath(*path.parts[hub:])
    if declared.startswith("~/"):
        yield Path(declared.removeprefix("~/"))
    elif path.is_relative_to(Path.home()):
        yield path.relative_to(Path.home())


def room_for(declared: Iterable[str], base: Path) -> Path:
    """A study's folder within `base`, deep enough that an input such as `../weights` stays in `base` too."""
    depths = (PurePosixPath(os.path.normpath(entry)).parts.count("..") for entry in declared)
    return base.joinpath(*["study"] * max(depths, default=0))


def link(place: Path, target: Path) -> None:
    """Unless a link to a folder around it leads there already. Make the outer ones first."""
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(target)


def _hub_folder(declared: str) -> str:
    return "--".join(["models", *declared.removeprefix(HUB).split("/")])


def _refuse_source(declared: str, tree: Tree, source: Tree) -> None:
    """By content, so that neither a link nor a copy brings the held-out data in."""
    by_size: dict[int, list[Path]] = {}
    for path in map(Path, tree.files().values()):
        by_size.setdefault(path.stat().st_size, []).append(path)
    for theirs in map(Path, source.files().values()):
        for ours in by_size.get(theirs.stat().st_size or -1, ()):
            if digests.of_file(ours) == digests.of_file(theirs):
                raise InputError(
                    f'options.inputs lists "{declared}", but {ours} is the study\'s source {theirs}, '
                    "or a copy. It holds the held-out data, which no fit may read."
                )
