"""What a job may read and write. Paths are strings, since a job may have 100,000 and opens many more."""

import os
from collections.abc import Collection, Iterator, Mapping
from enum import Enum, auto
from functools import cached_property

from foldseal.execution import landlock


class Zone(Enum):
    READ = auto()
    WRITE = auto()
    STUDY = auto()
    SOURCE = auto()
    RESULTS = auto()
    """And the store. To reach into one of these three fails the job, even if its code carries on."""
    ELSEWHERE = auto()

    @property
    def is_guarded(self) -> bool:
        return self in (Zone.STUDY, Zone.SOURCE, Zone.RESULTS)


class Fence:
    def __init__(
        self,
        zones: Mapping[str, Zone],
        files: Collection[str] = (),
        import_folders: Collection[str] = (),
        input_folders: Collection[str] = (),
    ) -> None:
        self.zones = zones
        """By the real path of a folder or file. The innermost one around a path decides."""
        self.files = files
        """Those that may be read, wherever they lie."""
        self.import_folders = import_folders
        """Those that may be listed, as Python must to find a module."""
        self.input_folders = input_folders
        """Those that may be listed, with all the folders in them."""
        self._guarded = [place for place, zone in zones.items() if zone.is_guarded]

    def zone_of(self, path: str) -> Zone:
        while path and path not in self.zones:
            path = path.rpartition("/")[0]
        return self.zones.get(path or "/", Zone.ELSEWHERE)

    def lets_read(self, path: str) -> bool:
        if path in self.files or self.zone_of(path) in (Zone.READ, Zone.WRITE):
            return True
        real = os.path.realpath(path)
        return real in self.files or self.zone_of(real) in (Zone.READ, Zone.WRITE) or real in self._targets

    def lets_list(self, path: str) -> bool:
        return any(
            form in self.import_folders
            or self.zone_of(form) in (Zone.READ, Zone.WRITE)
            or any(_is_within(form, folder) for folder in self.input_folders)
            for form in (path, os.path.realpath(path))
        )

    def lets_write(self, path: str) -> bool:
        return self.zone_of(path) is Zone.WRITE or self.zone_of(os.path.realpath(path)) is Zone.WRITE

    def guards_within(self, folder: str) -> bool:
        return any(_is_within(place, folder) for place in self._guarded)

    def enforce(self, abi: int) -> None:
        """In the kernel, for this process and all that it starts."""
        places = [(folder, landlock.LIST) for folder in (*self.import_folders, *self.input_folders)]
        for path, zone in self.zones.items():
            if rights := {Zone.READ: landlock.READ, Zone.WRITE: landlock.WRITE}.get(zone):
                places += ((piece, rights) for piece in self._around_guarded(path))
        landlock.restrict(abi, self.files, places)

    def _around_guarded(self, path: str) -> Iterator[str]:
        """Landlock can only allow. So for a study in /usr/src/app, the rest of /usr is allowed in pieces."""
        if not self.guards_within(path):
            yield path
        elif not self.zone_of(path).is_guarded:
            for entry in os.scandir(path):
                if not entry.is_symlink():
                    yield from self._around_guarded(entry.path)

    @cached_property
    def _targets(self) -> set[str]:
        """Where the files really lie, if links lead to them. Finding that is slow, and seldom needed."""
        return set(map(os.path.realpath, self.files))


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
