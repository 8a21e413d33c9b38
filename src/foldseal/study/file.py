"""A study file, checked and with every default filled in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from foldseal.errors import InputError
from foldseal.files import Json, read_json, shipped
from foldseal.format import schemas
from foldseal.format.declared import NAMES, alias, inputs_of
from foldseal.format.source_paths import roots_of, sources_of, with_roots, without_paths
from foldseal.format.splits import SETS
from foldseal.provenance.layout import Results
from foldseal.provenance.trees import Tree
from foldseal.study.arms import limit_fits, require_labels, resolve_cross_fit
from foldseal.study.comparing import resolve_comparisons
from foldseal.study.donors import Donors
from foldseal.study.inputs import find_inputs
from foldseal.study.kind import Kind, find_kind
from foldseal.study.options import Options
from foldseal.study.parsing import parse
from foldseal.study.parts import check_split_of_parts, merged, resolve_sources
from foldseal.study.settings import closed, resolve
from foldseal.study.sources import Sources, find_sources


@dataclass(frozen=True)
class Study:
    path: Path
    kind: Kind
    declaration: str
    """The `module:name` of the kind."""
    sources: Sources
    inputs: dict[str, Tree]
    """What any `options.inputs` declares."""
    settings: Json
    """What a bundle seals: the file as resolved, with no folder in `source.path` and no `resources`."""
    resources: Json
    requests: list[Json]
    """The `resources` that some fits get instead, each with the `arm` or `fold` that it is for."""
    donors: Donors
    locked: bool
    """Whether it has a reserve, and a lock lies beside it."""

    @property
    def lock_file(self) -> Path:
        return self.path.with_suffix(".lock.json")

    @property
    def ledger_file(self) -> Path:
        return self.path.with_suffix(".ledger.json")

    @property
    def labels(self) -> list[str]:
        """What the split and the intervals need to know of each item."""
        split = self.settings["split"]
        return sorted(
            {
                *(split[name] for name in ("stratify", "column") if name in split),
                *self.settings["compare"]["links"],
            }
        )

    @property
    def name(self) -> str:
        return str(self.settings["name"])

    @property
    def arms(self) -> dict[str, Json]:
        """The whole options of each arm."""
        return dict(self.settings["arms"])

    @property
    def parts(self) -> list[str | None]:
        return list(sources_of(self.settings))

    def options_of(self, arm: str, fold: int, part: str | None = None) -> Json:
        return dict(self.settings["arms"][arm] | self._overrides.get((arm, fold, part), {}))

    def resources_of(self, arm: str, fold: int, part: str | None = None) -> Json:
        resources, here = dict(self.resources), {"arm": arm, "fold": fold, "part": part}
        for request in self.requests:
            if all(request.get(name, value) == value for name, value in here.items()):
                resources |= request["resources"]
        return resources

    @cached_property
    def _overrides(self) -> dict[tuple[str, int, str | None], Json]:
        return {
            (each["arm"], each["fold"], each.get("part")): each["options"]
            for each in self.settings["overrides"]
        }

    @property
    def task(self) -> Json:
        options = next(iter(self.arms.values()))
        return {name: options[name] for name in self.kind.task}

    @property
    def source(self) -> Json:
        return {name: value for name, value in self.settings["source"].items() if name != "path"}

    @property
    def reading(self) -> Json:
        """All that `read` is told. In place of each path it has that root's number."""
        numbered = sources_of(with_roots(self.settings, list(range(len(self.sources.roots)))))
        parts = {"parts": without_paths(self.settings)["parts"]} if "parts" in self.settings else {}
        return parts | {
            "source": self.source,
            "paths": [source.get("path") for source in numbered.values()],
            "split": {name: value for name, value in self.settings["split"].items() if name != "seed"},
            "uses": self.uses,
            "labels": self.labels,
        }

    @property
    def uses(self) -> list[Json]:
        """The distinct demands that the arms make of the source."""
        every = [*self.arms.values(), *(self.options_of(*fit) for fit in self._overrides)]
        demands = [
            {name: (self.settings["evaluate"] | options)[name] for name in self.kind.admitted}
            for options in every
        ]
        return sorted({repr(demand): demand for demand in demands}.values(), key=repr)


def load_study(path: Path, seeds: Sequence[int] = ()) -> Study:
    """`seeds` take the place of the file's, if there are any."""
    try:
        document = parse(path)
        if seeds and isinstance(document, dict):
            document["seeds"] = list(seeds)
        return _resolve(path.absolute(), document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _resolve(path: Path, document: object) -> Study:
    schema = read_json(shipped(schemas.file_name("study")))
    settings = resolve(schema, document)
    kind, declaration = find_kind(settings["kind"], path.parent)

    if kind.for_source:
        kind = kind.for_source(
            merged(settings["source"], next(iter(settings.get("parts", {}).values()), None))
        )
    if kind.defaults:
        assert isinstance(document, dict)
        sections = {
            name: each | document[name]
            for name, each in kind.defaults.items()
            if isinstance(document.get(name), dict)
        }
        settings = resolve(schema, {**kind.defaults, **document, **sections})
    settings = resolve_sources(settings, kind)
    sources = find_sources(path.parent, roots_of(settings), kind.source_files)
    settings = with_roots(settings, list(sources.roots))

    if kind.split is not None:
        fixed = resolve(schema, {"name": "fixed", "kind": "", "split": kind.split})["split"]
        if _split(settings["split"]) not in (_split(fixed), _split({})):
            raise InputError(f"the kind {settings['kind']} makes its own split. Leave split out.")
        settings["split"] = fixed
    split = settings["split"] = _split(settings["split"])
    if kind.unit:
        unit = ", ".join(sorted({kind.unit(source, split) for source in sources_of(settings).values()}))
        if (name := unit.partition(" (")[0]) != split.get("by", name).partition(" (")[0]:
            raise InputError(
                f'split.by is "{split["by"]}", but the units of this source are {name}s. Leave it out.'
            )
        split["by"] = unit
    if "parts" in settings:
        check_split_of_parts(split, settings["parts"])
    limit_fits(settings)
    keys, donors = (
        closed({**kind.options, **_common_options(schema, kind)}),
        Donors(path.parent, settings, sources),
    )
    options = Options(
        kind, keys, settings.pop("options"), settings["arms"], split, donors, list(settings.get("parts", ()))
    )
    requests = [each for each in settings["overrides"] if each["resources"]]
    settings["arms"], settings["overrides"] = options.of_arms(), list(options.of_folds(settings["overrides"]))
    resolve_cross_fit(settings, kind)
    settings["evaluate"] = resolve(closed(kind.evaluate), settings["evaluate"], "evaluate")
    if kind.for_task:
        shared = next(iter(settings["arms"].values()))
        kind = kind.for_task({name: shared[name] for name in kind.task}, settings["evaluate"])
    settings["compare"] = resolve_comparisons(settings["compare"], kind, list(settings["arms"]))
    if settings["compare"]["in_training"] and "test" in split:
        raise InputError(
            "compare.in_training needs folds: under a declared split, no model trains on a scored item."
        )
    if "validation" not in split:
        settings["compare"].pop("on_validation", None)
    if "gates" in settings:
        settings["gates"] = options.of_gates(settings["gates"])
    require_labels(settings, kind)
    settings["publish"] = _publishing(settings["publish"], generated=not sources.roots or bool(kind.split))
    resources = settings.pop("resources")
    if resources["tensorboard"] and not find_spec("tensorboard"):
        raise InputError('resources.tensorboard needs the extra of that name: pip install ".[tensorboard]".')
    ordered = {name: settings[name] for name in schema["properties"] if name in settings}
    locked = "reserve" in split and path.with_suffix(".lock.json").exists()
    inputs = find_inputs(path.parent, inputs_of(settings), sources.tree, Results.of(settings["name"]))
    return Study(path, kind, declaration, sources, inputs, ordered, resources, requests, donors, locked)


def _common_options(schema: Json, kind: Kind) -> Json:
    taken = kind.options.keys() & set(NAMES)
    return {
        alias(name) if name in taken else name: each
        for name, each in schema["$defs"]["options"]["properties"].items()
    }


def _publishing(publish: Json, *, generated: bool) -> Json:
    """Items that the study made itself are nobody's data."""
    implied = [name for name in ("data", "predictions") if publish[name]]
    if implied and publish["items"] is False:
        raise InputError(f"publish.{implied[0]} discloses the items, so publish.items cannot be false.")
    return publish | {"items": generated or bool(implied) if publish["items"] is None else publish["items"]}


def _split(split: Json) -> Json:
    if withheld := [name for name in (*SETS, "reserve") if isinstance(split.get(name), dict)]:
        raise InputError(
            f"split.{withheld[0]} must list ids. A private bundle's study.json has only their digest, and "
            "the one among its items has the ids."
        )
    split = split | {
        "duplicates": split.get("duplicates", "together" if split.get("by") == "row" else "refuse")
    }
    declared = {name: sorted({_id(unit) for unit in split[name]}) for name in SETS if name in split}
    if isinstance(split.get("reserve"), list):
        split = split | {"reserve": sorted(set(map(_id, split["reserve"])))}
    elif declared and "reserve" in split:
        raise InputError("with declared sets, split.reserve must list its units too.")
    if len(ways := [name for name in ("stratify", "column", "test") if name in split]) > 1:
        raise InputError(f"split.{ways[0]} and split.{ways[1]} are two ways to make the folds. Keep one.")
    if split.get("repeats") == 1:
        split = {name: value for name, value in split.items() if name != "repeats"}
    if "repeats" in split and (declared or "column" in split):
        raise InputError(
            "split.repeats draws the folds anew, but this split is given, so there is nothing to draw. "
            "For more fits, list several seeds."
        )
    if not declared:
        return split | {"folds": split.get("folds", 5), "seed": int(split.get("seed", 0))}
    if "test" not in declared or "folds" in split or "seed" in split:
        raise InputError("split takes either folds and seed, or test with train and validation if wanted.")
    return split | declared


def _id(unit: str | float) -> str:
    return unit if isinstance(unit, str) else str(int(unit))
