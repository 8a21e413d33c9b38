"""What a stage is given."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foldseal.files import Json
from foldseal.provenance.importing import resolve


@dataclass(frozen=True)
class Task:
    settings: Json
    inputs: Mapping[str, Path]
    """By role."""
    calls: Mapping[str, str]
    """The `module:function` references in its key, by role."""
    libraries: Collection[str]
    """Those that its code may import."""
    out: Path
    """A private folder for its outputs."""
    results: Path
    """The study's folder, for the stages that gather from all of it."""
    log: Path
    """Where a fit writes its running log, in the attempt's folder."""
    checkpoints: Path | None
    """A folder that outlives this attempt and that only attempts with this key are given, if there is one."""
    resources: Json
    """They are in no key, so they must change no output."""
    roots: Sequence[Path] = ()
    """Where the source's files and folders lie. It can open only those files that it is given."""
    source: Mapping[str, str] = field(default_factory=dict)
    """If it reads the source, the digest of each file in that, by name."""

    @property
    def held(self) -> list[int]:
        """The folds that its view holds out: its own, and the reserve if there is one."""
        return [self.settings[name] for name in ("fold", "reserve") if name in self.settings]

    @property
    def part(self) -> str | None:
        return self.settings.get("part")

    def seed(self) -> None:
        """Start the global random streams from the job's own."""
        from foldseal.training.seeding import seed_global_streams

        seed_global_streams(self.settings["stream"], with_torch="torch" in self.libraries)

    def function(self, role: str) -> Any:
        return resolve(self.calls[role])
