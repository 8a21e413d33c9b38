"""A FITS image with its WCS, its noise and mask, and a catalogue."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.utils.exceptions import AstropyWarning
from astropy.wcs import WCS

from foldseal.data.dataset import Dataset, Source
from foldseal.data.grouping import open_sheet
from foldseal.data.readers import Sheet
from foldseal.errors import InputError, listing
from foldseal.studies.psf.field import Field, as_dataset
from foldseal.studies.psf.geometry import Floats

MOST_PIXELS = 2**26
_RATE = r"(e|electrons?|counts?|ct|photons?|ph)[-\s]*(/\s*s|per s|s(\^|\*\*)?-1)"
_USUAL = {"magnitude": ("magnitude", "mag"), "colour": ("colour", "color")}


def read(source: Source) -> Dataset:
    path, hdus = source.files["image"], source.settings["hdu"]
    image, wcs, unit = _plane(path, hdus["image"], with_wcs=True)
    if source.settings["exposure"] and unit and not re.match(_RATE, unit, re.IGNORECASE):
        raise InputError(
            f'{path.name} is in "{unit}", but the noise follows from source.exposure only for e⁻/s. Convert '
            "it, or give a noise plane."
        )
    planes: dict[str, Floats] = {}
    for name in ("noise", "mask"):
        if name in source.files or hdus[name] is not None:
            planes[name] = _plane(source.files.get(name, path), hdus[name])[0]
            if planes[name].shape != image.shape:
                raise InputError(
                    f"The {name} has the shape {planes[name].shape}, but the image has {image.shape}."
                )
    if "noise" in planes and (
        np.array_equal(planes["noise"], image, equal_nan=True) or np.mean(planes["noise"] < 0) > 0.2
    ):
        raise InputError(
            "The noise plane is the image itself, or is often negative. Name its HDU in source.hdu.noise."
        )
    left, bottom, right, top = source.settings["trim"]
    masked = np.ones(image.shape, dtype=bool)
    masked[bottom : max(len(image) - top, 0), left : max(image.shape[1] - right, 0)] = False
    masked |= planes.get("mask", 0) != 0

    columns = _catalogue(source)
    positions = _project(wcs, columns["ra"], columns["dec"], image.shape)
    return as_dataset(
        Field(image, planes.get("noise"), masked, positions, columns["magnitude"], columns["colour"]), source
    )


@contextmanager
def _opened(path: Path) -> Iterator[fits.HDUList]:
    try:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning), fits.open(path) as file:
            yield file
    except (OSError, ValueError, TypeError, fits.VerifyError) as error:
        raise InputError(f"{path.name} cannot be read as FITS: {error}") from error


def _plane(path: Path, hdu: int | str | None, *, with_wcs: bool = False) -> tuple[Floats, WCS, str]:
    """With its WCS and its unit. By default, the first image."""
    with _opened(path) as file:
        images = [
            index
            for index, each in enumerate(file)
            if each.is_image and sum(size > 1 for size in each.shape) >= 2
        ]
        named = [
            index
            for index in images
            if hdu is None or str(hdu).upper() in (str(index), file[index].name.upper())
        ]
        if not named:
            others = (
                f" It has {listing(f'{index} {file[index].name}'.strip() for index in images)}."
                if images
                else ""
            )
            raise InputError(
                f"{path.name} has no 2-D image{'' if hdu is None else f' in HDU {hdu}'}.{others}"
            )
        chosen = file[named[0]]
        if sum(size > 1 for size in chosen.shape) > 2:
            raise InputError(
                f"{path.name}, HDU {named[0]}, is a cube of {chosen.shape}. Save each exposure as an image, "
                "and make them parts."
            )
        if np.prod(chosen.shape) > MOST_PIXELS:
            raise InputError(
                f"{path.name} has an image of {chosen.shape}. It may have {MOST_PIXELS:,} pixels."
            )
        wcs = WCS(chosen.header, file, naxis=2) if with_wcs else WCS()
        if with_wcs and not wcs.has_celestial:
            raise InputError(
                f"{path.name}, HDU {named[0]}, has no celestial WCS, so the catalogue cannot be placed on "
                "it. Solve its astrometry, or name another HDU in source.hdu."
            )
        if with_wcs and (wcs.wcs.lngtyp not in ("RA", "GLON") or wcs.wcs.radesys == "GAPPT"):
            raise InputError(
                f"{path.name} has a WCS in {wcs.wcs.lngtyp} {wcs.wcs.radesys}. Only mean equatorial and "
                "galactic ones will do."
            )
        return (
            np.array(chosen.data, dtype=np.float64).squeeze(),
            wcs,
            str(chosen.header.get("BUNIT", "")).strip(),
        )


def _project(wcs: WCS, ra: Floats, dec: Floats, shape: tuple[int, ...]) -> Floats:
    """NaN for a star far from the image, where a distortion's polynomial could fold back onto it."""
    stars = SkyCoord(ra, dec, unit="deg")
    middle = wcs.pixel_to_world(shape[1] / 2, shape[0] / 2)
    corners = wcs.pixel_to_world([-32, shape[1] + 32] * 2, [-32, -32, shape[0] + 32, shape[0] + 32])
    near = middle.separation(stars) <= middle.separation(corners).max()
    positions = np.full((len(ra), 2), np.nan)
    if near.any():
        positions[near] = np.column_stack(wcs.world_to_pixel(stars[near]))
    return positions


def _catalogue(source: Source) -> dict[str, Floats]:
    path, declared = source.files["catalogue"], source.settings["columns"]
    wanted = [name for name in declared.values() if name]
    plain = path.suffix.lower() in (".csv", ".tsv", ".txt", ".parquet")
    if not (plain or re.search(r"\.(fits?|fts|cat|ldac)(\.[gf]z)?$", path.name, re.IGNORECASE)):
        raise InputError(
            f"{path.name} is not a .fits, .csv, .tsv or .parquet file. Save the catalogue as one of those."
        )
    sheet = (
        open_sheet(path, source.settings | {"columns": None}, wanted) if plain else _fits_table(path, source)
    )
    names = declared | {
        role: declared[role] or next(filter(sheet.has, usual), None) for role, usual in _USUAL.items()
    }
    if declared["flux"]:
        names["magnitude"] = None
    sheet = sheet.with_decimal_of([name for name in names.values() if name], source.settings["decimal"])
    columns = {
        role: sheet.numbers(name) if name else np.full(len(sheet.rows), np.nan)
        for role, name in names.items()
    }
    for role, limit in (("ra", 360), ("dec", 90)):
        for row in np.flatnonzero(~(np.abs(columns[role]) <= limit))[:1].tolist():
            raise InputError(f"{sheet.place(row, names[role])} is missing, or no position in degrees.")
    if declared["flux"]:
        columns["magnitude"] = -2.5 * np.log10(np.where(columns["flux"] > 0, columns["flux"], np.nan))
    for row in np.flatnonzero(np.abs(columns["magnitude"]) >= 90)[:1].tolist():
        raise InputError(
            f"{sheet.place(row, names['magnitude'] or names['flux'])} is no magnitude. If it marks a missing "
            "one, list it under source.missing."
        )
    for row in np.flatnonzero(np.abs(columns["colour"]) >= 20)[:1].tolist():
        raise InputError(
            f"{sheet.place(row, names['colour'])} is no colour. If it marks a missing one, list it under "
            "source.missing."
        )
    return columns


def _fits_table(path: Path, source: Source) -> Sheet:
    with _opened(path) as file:
        tables = [each for each in file if isinstance(each, fits.BinTableHDU | fits.TableHDU)]
        if (hdu := source.settings["hdu"]["catalogue"]) is not None:
            tables = [
                each for each in tables if str(hdu).upper() in (str(file.index(each)), each.name.upper())
            ]
        if not tables:
            raise InputError(f"{path.name} has no table{'' if hdu is None else f' in HDU {hdu}'}.")
        placed = [
            each
            for each in tables
            if source.settings["columns"]["ra"].lower() in map(str.lower, each.columns.names)
        ]
        table, columns = Table.read((placed or tables)[0]), {}
        for name, column in table.columns.items():
            if column.ndim == 1 and column.dtype.kind in "iuf":
                values = np.ma.filled(np.ma.asarray(column).astype(np.float64), np.nan)
                if column.unit and column.unit.is_equivalent("deg"):
                    values = values * column.unit.to("deg")
                elif column.dtype.kind == "f":  # in its own width, 99.99 is still the mark of a missing value
                    values = values.astype(column.dtype.type)
                columns[name] = values
            elif column.ndim == 1 and column.dtype.kind in "SU":
                columns[name] = np.asarray(column).astype(str)
    sheet = Sheet(path.name, pa.table(columns), np.arange(len(table)) + 1)
    return replace(sheet, missing=list(map(str, source.settings["missing"])))
