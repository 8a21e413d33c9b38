"""A study, checked and with every default filled in."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from foldseal.files import Json
from foldseal.format.job_settings import Reading
from foldseal.format.source_paths import mapped, paths_of, with_roots
from foldseal.format.study import Settings
from foldseal.provenance.trees import Tree
from foldseal.study.donors import Donors
from foldseal.study.kind import Kind
from foldseal.study.resources import Resources
from foldseal.study.sources import Sources
from foldseal.study.written import WrittenOverride


@dataclass(frozen=True)
class Study:
    path: Path
    settings: Settings
    """What a bundle seals of it."""
    kind: Kind
    declaration: str
    """The `module:name` of the kind."""
    sources: Sources
    inputs: dict[str, Tree]
    """What any `options.inputs` declares."""
    donors: Donors
    resources: Resources
    requests: list[WrittenOverride]
    """The resources that some fits get instead."""
    locked: bool
    """Whether it has a reserve, and a lock lies beside it."""

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def arms(self) -> dict[str, Json]:
        """The whole options of each arm."""
        return self.settings.arms

    @property
    def lock_file(self) -> Path:
        return lock_file_of(self.path)

    @property
    def ledger_file(self) -> Path:
        return self.path.with_suffix(".ledger.json")

    def resources_of(self, arm: str, fold: int, part: str | None = None) -> Resources:
        resources = self.resources
        for request in self.requests:
            if request.covers(arm, fold, part):
                resources = structs.replace(resources, **request.resources)
        return resources

    @property
    def reading(self) -> Reading:
        settings = self.settings
        sources = with_roots(settings.sources, None)
        demands = [
            {name: (settings.evaluate | options)[name] for name in self.kind.admitted}
            for options in settings.fit_options()
        ]
        dividing = {*settings.split.labels, *(settings.compare.links or ())}
        return Reading(
            source=sources.get(None, {}),
            parts={part: source for part, source in sources.items() if part} or None,
            paths=[mapped(paths_of(source), settings.roots.index) for source in settings.sources.values()],
            split={name: value for name, value in settings.split_settings.items() if name != "seed"},
            uses=sorted({repr(demand): demand for demand in demands}.values(), key=repr),
            labels=sorted({*dividing, *settings.compare.subgroups}),
            only_subgroups=sorted(set(settings.compare.subgroups) - dividing),
            format="".join(path.suffix.lower() for path in self.sources.roots.values() if path.is_file()),
            diagnostic=bool(settings.diagnostic),
        )


def lock_file_of(study_file: Path) -> Path:
    return study_file.with_suffix(".lock.json")
