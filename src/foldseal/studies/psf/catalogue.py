"""The stars' positions, magnitudes and colours."""

import re
import warnings
from dataclasses import dataclass
from itertools import chain

import numpy as np
from astropy import units
from astropy.coordinates import Angle, BaseCoordinateFrame, SkyCoord

from foldseal.data.dataset import Source
from foldseal.data.readers import Sheet
from foldseal.errors import InputError
from foldseal.studies.psf.frames import System, system_of
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.listings import Listing, read_listing
from foldseal.studies.psf.planes import Plane
from foldseal.studies.psf.settings import file_settings

_PAIRS = (("ra", "dec"), ("raj2000", "dej2000"), ("l", "b"), ("glon", "glat"))
_USUAL = {"magnitude": ("magnitude", "mag"), "colour": ("colour", "color")}
_SEXAGESIMAL = re.compile(r"[+\-−]?\d{1,3}([:hd°] ?\d\d?\b.*|[hd°] ?\d\d?m.*| +\d\d? +\d\d?(\.\d*)?)")
_SPELT_OUT = {
    **dict.fromkeys(("deg", "degree"), units.deg),
    **dict.fromkeys(("rad", "radian"), units.rad),
    **dict.fromkeys(("h", "hr", "hour"), units.hourangle),
}
"""What astropy does not know as an angle, such as `Degrees`."""


@dataclass(frozen=True)
class Catalogue:
    stars: SkyCoord
    magnitude: Floats
    colour: Floats
    """NaN where it is unknown, as for the magnitude."""
    titles: tuple[str, str]
    """Of the positions' columns."""


def read_catalogue(source: Source, image: Plane) -> Catalogue:
    settings = file_settings(source)
    declared = settings["columns"]
    colours = [declared["colour"]] if isinstance(declared["colour"], str) else declared["colour"] or []
    pair = declared["ra"] or "ra", declared["dec"] or "dec"
    pairs = (pair,) if declared["ra"] or declared["dec"] else _PAIRS
    wanted = {*chain(*pairs), *filter(None, [declared["flux"] or declared["magnitude"]]), *colours}
    listing = read_listing(source, image, [longitude for longitude, _ in pairs], sorted(wanted))
    sheet = listing.sheet

    if not (declared["ra"] or declared["dec"]):
        usual = (*_PAIRS, *(listing.pairs if len(listing.pairs) == 1 else ()))
        pair = next((candidate for candidate in usual if all(map(sheet.has, candidate))), pair)
    titles = sheet.title(pair[0]), sheet.title(pair[1])
    if titles[0] == titles[1]:
        raise InputError(f'source.columns names "{titles[0]}" for both ra and dec. Name a column for each.')
    brightness = (
        declared["flux"] or declared["magnitude"] or next(filter(sheet.has, _USUAL["magnitude"]), None)
    )
    colours = colours or list(filter(sheet.has, _USUAL["colour"]))[:1]
    decimal = [title for title in titles if not _is_sexagesimal(sheet, title)]
    sheet = sheet.with_decimal_of([*decimal, *filter(None, [brightness]), *colours], settings["decimal"])

    frame = _frame(listing, titles, settings["frame"])
    hours = units.deg if frame.name == "galactic" else units.hourangle
    longitude, latitude = (
        _decimal(sheet, title, listing.unit.get(title))
        if title in decimal
        else _sexagesimal(sheet, title, first)
        for title, first in zip(titles, (hours, units.deg), strict=True)
    )
    for title, degrees, limit in zip(titles, (longitude, latitude), (360, 90), strict=True):
        if len(wrong := np.flatnonzero(~(np.abs(degrees) <= limit))):
            raise InputError(
                f"{sheet.place(wrong[0], title)} is missing, or no position in degrees. Correct the cell, "
                "remove the row, or name another column in source.columns."
            )
    colour = np.full(len(sheet.rows), np.nan)
    for name in colours:
        colour = np.where(np.isnan(colour), _magnitudes(sheet, listing, name, "colour"), colour)
    return Catalogue(
        SkyCoord(longitude, latitude, unit="deg", frame=frame),
        _magnitudes(sheet, listing, brightness, "flux" if declared["flux"] else "magnitude"),
        colour,
        titles,
    )


def _frame(listing: Listing, titles: tuple[str, str], declared: str | None) -> BaseCoordinateFrame:
    name = listing.sheet.name
    if declared:
        return System(declared).frame(name)
    systems = [system_of(title, listing.system.get(title), listing.general) for title in titles]
    first, second = (
        system.frame(f'{name}: column "{title}"') for system, title in zip(systems, titles, strict=True)
    )
    if not first.is_equivalent_frame(second):
        raise InputError(
            f'In {name}, column "{titles[0]}" is in the frame {systems[0]}, but "{titles[1]}" is in '
            f"{systems[1]}. Name a pair in source.columns, or set source.frame."
        )
    return first


def _is_sexagesimal(sheet: Sheet, title: str) -> bool:
    numbers = sheet.numbers_or_nan(title)
    if numbers is None or not np.isnan(numbers[0]):
        return False
    return bool(_SEXAGESIMAL.fullmatch(sheet.words(title)[0]))


def _sexagesimal(sheet: Sheet, title: str, first: units.UnitBase) -> Floats:
    """In degrees. `first` is the unit of the first field, where the text has no letter for it."""
    degrees = np.empty(len(sheet.rows))
    with warnings.catch_warnings(action="ignore"):  # 60.0 seconds come from rounding
        for row, text in enumerate(sheet.words(title)):
            try:  # a plain number among them would be taken for hours
                degrees[row] = Angle(text, first).degree if _SEXAGESIMAL.fullmatch(text) else np.nan
            except ValueError:
                degrees[row] = np.nan
            if np.isnan(degrees[row]):
                raise InputError(
                    f'{sheet.place(row, title)} holds "{text[:60]}", which is no sexagesimal angle such as '
                    "05:34:31.9. Correct the cell, or write the whole column in degrees."
                )
    return degrees


def _decimal(sheet: Sheet, title: str, unit: units.UnitBase | None) -> Floats:
    """In degrees."""
    if unit is None:
        return sheet.numbers(title)
    angle = unit if unit.is_equivalent("deg") else _SPELT_OUT.get(str(unit).lower().removesuffix("s"))
    if angle is None:
        raise InputError(
            f'{sheet.name}: column "{title}" is in "{unit}", which is no angle. Name the positions on the '
            "sky in source.columns, or correct the unit."
        )
    return np.asarray(sheet.numbers(title) * angle.to("deg"))


def _magnitudes(sheet: Sheet, listing: Listing, name: str | None, role: str) -> Floats:
    """From the column that has this `role`: a magnitude, a colour or a flux."""
    if name is None:
        return np.full(len(sheet.rows), np.nan)
    values = sheet.numbers(name)
    unit = listing.unit.get(sheet.title(name))
    logarithmic = unit is not None and (isinstance(unit, units.MagUnit) or unit.is_equivalent("mag"))
    linear = (
        unit is not None and not logarithmic and unit.is_equivalent(("Jy", "ct/s", "electron/s", "ct", "adu"))
    )
    contradicts_role = logarithmic if role == "flux" else linear
    if contradicts_role:
        raise InputError(
            f'{sheet.name}: column "{sheet.title(name)}" is in "{unit}", so it is no {role}. Name a '
            "magnitude under source.columns.magnitude, and a flux under source.columns.flux."
        )
    if role == "flux":
        values = -2.5 * np.log10(np.where(values > 0, values, np.nan))
    elif unit == units.mmag:
        values = values / 1000
    if len(wrong := np.flatnonzero(np.abs(values) >= (20 if role == "colour" else 90))):
        raise InputError(
            f"{sheet.place(wrong[0], name)} is no {role}. If it marks a missing one, list it under "
            "source.missing."
        )
    return values
