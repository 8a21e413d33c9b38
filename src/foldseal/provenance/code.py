"""Code identity: the static import closure of some functions, found without importing anything."""

import ast
import platform
import runpy
import subprocess
import sys
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from functools import cache, cached_property
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from foldseal import digests
from foldseal.errors import ChangedError, InputError
from foldseal.files import shipped
from foldseal.format.code import ANY_BUILD, Code, any_build
from foldseal.provenance.caches import KnownImports
from foldseal.provenance.importing import file_name, find_on_path, is_installed, top_level

_ASSET = "foldseal:"
_START_PATH = tuple(sys.path)


class Module(NamedTuple):
    path: Path
    sha256: str
    imports: frozenset[str]


class Closure(NamedTuple):
    files: dict[str, Module]
    libraries: set[str]


class CodeIndex:
    """Reads each module once, however many stages import it.

    Installed libraries count by version. Everything else counts by content: foldseal, the packages that
    hold the named functions, and any module that no installer put in its place.
    """

    def __init__(self, folder: Path, further: Iterable[str] = ()) -> None:
        """Modules are looked for where a job would find them, in `folder`, and then in `further` folders."""
        self._folder = folder
        self._search = [*_worker_path(), str(folder), *further]
        self._specs: dict[str, ModuleSpec | None] = {}
        self._modules: dict[str, Module] = {}
        self._imports = KnownImports()
        self._versions: dict[str, dict[str, str]] = {}

    def identify(
        self, calls: Mapping[str, str], assets: Iterable[str] = (), by_version: Container[str] = ()
    ) -> Code:
        """The `code` of a receipt, for `module:function` references by role and the files they load."""
        files, libraries = self.closure(calls.values(), by_version)
        contents = {name: module.sha256 for name, module in files.items()}
        contents |= {_ASSET + name: digests.of_file(shipped(name)) for name in assets}
        versions = {name: version for top in libraries for name, version in self._installed(top).items()}
        return Code(dict(calls), contents, versions, platform.python_version())

    def closure(self, references: Collection[str], by_version: Container[str] = ()) -> Closure:
        """Those `references` that are `by_version` count as any import does."""
        pending = [reference.partition(":")[0] for reference in references]
        for name in pending:
            if top_level(name) in sys.stdlib_module_names:
                raise InputError(f'"{name}" is a module of Python itself, which hides yours. Rename yours.')
            if self._spec(name) is None:
                raise InputError(f'There is no module "{name}" beside the study file or among the packages.')
        named = (name for name, call in zip(pending, references, strict=True) if call not in by_version)
        by_content = {"foldseal", *map(top_level, named)}
        found = Closure({}, set())
        seen: set[str] = set()
        while pending:
            name = pending.pop()
            top = top_level(name)
            if name in seen or top in sys.stdlib_module_names or (root := self._spec(top)) is None:
                continue
            seen.add(name)
            if top not in by_content and is_installed(root, self._folder) and self._installed(top):
                found.libraries.add(top)
            elif spec := self._spec(name):
                pending.append(name.rpartition(".")[0] or name)  # importing a module runs its packages
                if spec.origin:
                    module = found.files[file_name(spec)] = self._modules.get(name) or self._module(spec)
                    pending.extend(module.imports)
        self._imports.save()
        return found

    def has(self, module: str) -> bool:
        return self._spec(module) is not None

    def _spec(self, name: str) -> ModuleSpec | None:
        if name not in self._specs:
            parent = name.rpartition(".")[0]
            if not parent:
                # An editable install may be served by a finder of its own rather than by the path.
                others = (
                    finder.find_spec(name, None) for finder in sys.meta_path if finder is not PathFinder
                )
                spec = find_on_path(name, self._search) or next(filter(None, others), None)
            elif (package := self._spec(parent)) and package.submodule_search_locations:
                spec = find_on_path(name, package.submodule_search_locations)
            else:
                spec = None
            self._specs[name] = spec
        return self._specs[name]

    def _module(self, spec: ModuleSpec) -> Module:
        path = Path(str(spec.origin))
        content = path.read_bytes()
        digest = digests.of_bytes(content)
        if (known := f"{spec.parent}:{digest}") not in self._imports:
            try:
                tree = ast.parse(content if path.suffix == ".py" else "", path)
                self._imports[known] = frozenset(_imports(tree, spec.parent or ""))
            except (SyntaxError, ImportError) as error:
                raise InputError(f"{path} cannot be imported: {error}.") from error
        self._modules[spec.name] = Module(path, digest, self._imports[known])
        return self._modules[spec.name]

    def _installed(self, top: str) -> dict[str, str]:
        """The versions of the distributions that provide a top-level module."""
        if top not in self._versions:
            try:
                self._versions[top] = {top: metadata.version(top)}
            except metadata.PackageNotFoundError:
                self._versions[top] = {name: metadata.version(name) for name in self._providers.get(top, ())}
        return self._versions[top]

    @cached_property
    def _providers(self) -> Mapping[str, list[str]]:
        """Slow, and needed only where a module is not named after its distribution."""
        return metadata.packages_distributions()


def require_environment(code: Code) -> None:
    """Refuse to go on with another Python, library or asset than `code` names. Imports check the modules."""
    assets = {name: digest for name, digest in code.files.items() if name.startswith(_ASSET)}
    found = {"Python": platform.python_version()}
    found |= {name: installed_version(name) for name in code.libraries}
    found |= {name: digests.of_file(shipped(name.removeprefix(_ASSET))) for name in assets}
    for name, planned in ({"Python": code.python} | code.libraries | assets).items():
        if planned not in (found[name], any_build(found[name])):
            raise ChangedError(
                f"This run was planned with {name} {planned}, but the job finds {found[name]}."
            )


def builds_of(code: Code) -> dict[str, str]:
    """Which build of torch is installed here, if `code` admits any. Its metadata may not name its CUDA."""
    if not code.libraries.get("torch", "").endswith(ANY_BUILD):
        return {}
    file = metadata.distribution("torch").locate_file("torch/version.py")
    return {"torch": runpy.run_path(str(file))["__version__"]}


def installed_version(library: str) -> str:
    """It is remembered for as long as nothing is installed, which would change a folder on the path."""
    changes = tuple(folder.stat().st_mtime_ns for folder in map(Path, _START_PATH) if folder.exists())
    return _version(library, changes)


@cache
def _version(library: str, changes: tuple[int, ...]) -> str:
    return metadata.version(library)


@cache
def _worker_path() -> list[str]:
    """The import path of a fresh interpreter. This process has more on it, such as the Snakefile's folder."""
    command = [sys.executable, "-P", "-c", "import sys; print(ascii(sys.path))"]
    return list(ast.literal_eval(subprocess.check_output(command, text=True).splitlines()[-1]))


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """Every name that an import statement under `node` could load as a module."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = resolve_name("." * node.level + (node.module or ""), package)
        yield base
        yield from (f"{base}.{alias.name}" for alias in node.names)
    else:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):  # no statement hides in an expression
                yield from _imports(child, package)
