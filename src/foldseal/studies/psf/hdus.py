"""The parts of a FITS file or a VOTable, and the one that `source.hdu` names."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from foldseal.errors import InputError, listing

_UNREADABLE = (OSError, EOFError, LookupError, ValueError, TypeError, zlib.error, fits.VerifyError)
"""What astropy raises for a damaged file."""


@dataclass(frozen=True)
class Hdu:
    number: int
    name: str
    version: int = 1

    def answers_to(self, asked: int | str) -> bool:
        """By its number, its name, or its name and version, as in `SCI,2`."""
        text = str(asked).strip().upper()
        name = self.name.upper()
        first, _, last = text.rpartition(",")
        return text in (str(self.number), name) or (first.strip(), last.strip()) == (name, str(self.version))


@contextmanager
def opened(path: Path) -> Iterator[fits.HDUList]:
    try:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning), fits.open(path) as file:
            yield file
    except _UNREADABLE as error:
        raise InputError(f"{path.name} cannot be read as FITS: {error}") from error


def labels(hdus: Sequence[Hdu]) -> str:
    """With the versions, where a name alone would not do."""
    repeated = len({hdu.name for hdu in hdus}) < len({(hdu.name, hdu.version) for hdu in hdus})
    names = [
        f"{hdu.number} {hdu.name},{hdu.version}" if repeated else f"{hdu.number} {hdu.name}" for hdu in hdus
    ]
    return listing(map(str.strip, names), most=12)


def choose(
    path: Path, role: str, what: str, hdus: Sequence[Hdu], asked: int | str | None, image: Hdu | None = None
) -> Hdu:
    """One of a file's images or tables. Of several by one name, that with the version of the `image`.

    Args:
        role: The key under `source.hdu`.
        what: What `hdus` are, for a message.
        asked: None for the only one that there is.
    """
    found = [hdu for hdu in hdus if asked is None or hdu.answers_to(asked)]
    if not found:
        there = f" It has {labels(hdus)}." if hdus else ""
        raise InputError(f"{path.name} has no {what}{'' if asked is None else f' in HDU {asked}'}.{there}")
    if image and len({hdu.name for hdu in found}) == 1:
        found = [hdu for hdu in found if hdu.version == image.version] or found
    if len(found) > 1:
        last = found[-1]
        told_apart = last.name and sum(hdu.version == last.version for hdu in found) == 1
        raise InputError(
            f"{path.name} has {len(found)} {what}s that could be the {role}: {labels(found)}. Name one in "
            f"source.hdu.{role} by its number"
            + (f', or as "{last.name},{last.version}" with the quotes.' if told_apart else ".")
        )
    return found[0]
