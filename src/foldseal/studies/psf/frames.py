"""The celestial frame of a catalogue's positions."""

import re
from dataclasses import dataclass

from astropy.coordinates import FK4, FK5, ICRS, BaseCoordinateFrame, FK4NoETerms, Galactic

from foldseal.errors import InputError

_GALACTIC = re.compile(r"_?(l|b|lii|bii|gl|gb|glong?|glat)|(.*[_. ])?gal(actic)?[_. ]?(l|b|long?|lat)")
"""The usual names of such columns."""

_PLAIN = {"icrs": ICRS, "galactic": Galactic}
_PRECESSED = {"fk5": (FK5, "J"), "fk4": (FK4, "B"), "fk4-no-e": (FK4NoETerms, "B")}


@dataclass(frozen=True)
class System:
    """As a file states it. It may be one that will not do, which matters only if its columns are used."""

    name: str
    equinox: str | None = None

    def frame(self, place: str) -> BaseCoordinateFrame:
        name = self.name.lower().removeprefix("eq_")
        if name in _PLAIN:
            return _PLAIN[name]()
        year = re.fullmatch(r"[BJ]?(\d{4}(\.\d*)?)", self.equinox or "")
        if name not in _PRECESSED or (self.equinox and not year):
            raise InputError(
                f'{place} is in the frame "{self}". Only ICRS, FK5, FK4 and galactic positions will do. Name '
                "other columns in source.columns, or set source.frame if the file is wrong."
            )
        kind, calendar = _PRECESSED[name]
        return kind(equinox=f"{calendar}{float(year[1])}") if year else kind()

    def __str__(self) -> str:
        return f"{self.name} {self.equinox or ''}".strip()


def system_of(title: str, own: System | None, general: System | None) -> System:
    """Of one column: by what the file says of it, by its name, or by what the file says of them all."""
    name = title.strip().lower()
    if _GALACTIC.fullmatch(name) and not (own and own.name.startswith("super")):
        return System("galactic")  # some services refer every position to their equatorial system
    if own:
        return own
    if "1950" in name:
        return System("FK4")
    if "2000" in name or "icrs" in name or (general and general.name == "galactic" and name in ("ra", "dec")):
        return System("ICRS")
    return general or System("ICRS")
