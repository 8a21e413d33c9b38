"""Imports that run the very source which a key names."""

import pkgutil
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from foldseal import digests
from foldseal.errors import ChangedError, InputError

_SITES = frozenset({"site-packages", "dist-packages"})


def top_level(module: str) -> str:
    """The outermost package of a dotted name: `torch` for `torch.nn`."""
    return module.partition(".")[0]


def file_name(spec: ModuleSpec) -> str:
    """A module's file relative to its import root, such as `models/net.py`."""
    depth = spec.name.count(".") + (1 if spec.submodule_search_locations is None else 2)
    return "/".join((spec.origin or "").split("/")[-depth:])


def is_installed(spec: ModuleSpec, study: Path) -> bool:
    """Whether an installer put it where it is: into site-packages, or beside its distribution's metadata.

    An editable install has its metadata elsewhere, or an .egg-info. What lies in the `study` is the user's.
    """
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    if not _SITES.isdisjoint(place.parts):
        return True
    depth = spec.name.count(".") + (place.name == "__init__.py")
    root = place.parents[depth] if place.is_absolute() and depth < len(place.parents) else study
    return root.resolve() != study.resolve() and top_level(spec.name) in _installed_in(root)


@cache
def _installed_in(folder: Path) -> set[str]:
    """The top-level modules of the distributions there."""
    names: set[str] = set()
    for record in folder.glob("*.dist-info"):
        files = metadata.PathDistribution(record).files or ()
        names |= {record.name.partition("-")[0], *(file.parts[0].partition(".")[0] for file in files)}
    return names


def find_on_path(name: str, folders: Iterable[str]) -> ModuleSpec | None:
    """Like `PathFinder.find_spec`, which needs the parents of a namespace package to be imported."""
    portions: list[str] = []
    for folder in folders:
        finder = pkgutil.get_importer(folder)
        if finder and (spec := finder.find_spec(name)):
            if spec.loader:
                return spec
            portions += spec.submodule_search_locations or ()
    namespace = ModuleSpec(name, None)
    namespace.submodule_search_locations = portions
    return namespace if portions else None


def resolve(reference: str) -> Any:
    """The object that `module:name` refers to. Raises `InputError` if it cannot be loaded."""
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f'"{reference}" cannot be loaded: {error}.') from error


@contextmanager
def exact_imports(folder: Path, files: Mapping[str, str] | None = None) -> Iterator[None]:
    """Make the modules in `folder` importable, from source.

    Python trusts cached bytecode while a file keeps its size and mtime, and so can run code that is no
    longer on disk. Given the `files` of a key, each is checked as it is compiled, and a module of the
    user's that is not among them is refused.
    """
    finder = _Finder(folder, files)
    for file, expected in (files or {}).items():
        _require_if_imported(file, expected)
    sys.path.append(str(folder))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.path.remove(str(folder))


def is_exact(spec: ModuleSpec) -> bool:
    """Whether `exact_imports` loaded it, as it does whatever counts by its content."""
    return isinstance(spec.loader, _Loader)


def module_name(file: str) -> str:
    """`models.net` for `models/net.py`, and `models` for `models/__init__.py`."""
    return file.partition(".")[0].removesuffix("/__init__").replace("/", ".")


def _require_if_imported(file: str, expected: str) -> None:
    spec = getattr(sys.modules.get(module_name(file)), "__spec__", None)
    if spec and spec.origin and not (isinstance(spec.loader, _Loader) and spec.loader.expected == expected):
        _require(file, Path(spec.origin).read_bytes(), expected)


class _Finder:
    def __init__(self, folder: Path, files: Mapping[str, str] | None) -> None:
        self._folder = folder
        self._files = files

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return spec
        file = file_name(spec)
        expected = (self._files or {}).get(file)
        beside_study = spec.origin == str(self._folder / file)
        library = is_installed(spec, self._folder) or top_level(name) in sys.stdlib_module_names
        if self._files is not None and not expected and not library and (beside_study or _keyed_importer()):
            raise ChangedError(
                f"{file} was loaded, but this stage's import statements do not lead to it, so an edit to it "
                f'would go unnoticed. Keep it beside the study file, and write "import {name}".'
            )
        if beside_study or expected:
            spec.loader = _Loader(name, spec.loader.path, file, expected)
        return spec


def _keyed_importer() -> bool:
    """Whether the import under way was asked for by a module of the key, rather than by a library."""
    for frame, _ in traceback.walk_stack(None):
        if top_level(frame.f_globals.get("__name__", "")) != "importlib" and frame.f_globals is not globals():
            return isinstance(frame.f_globals.get("__loader__"), _Loader)
    return False


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, file: str, expected: str | None) -> None:
        super().__init__(name, path)
        self._file = file
        self.expected = expected

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        if self.expected:
            _require(self._file, source, self.expected)
        return compile(source, self.path, "exec", dont_inherit=True)


def _require(file: str, source: bytes, expected: str) -> None:
    if digests.of_bytes(source) != expected:
        raise ChangedError(f"{file} has changed since this run was planned. Run it again.")
