"""A FITS image with its WCS, its noise and mask, and a catalogue."""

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
_FITS = (".fits", ".fit", ".fts", ".fz", ".gz")
_USUAL = {"magnitude": ("magnitude", "mag"), "colour": ("colour", "color")}


def read(source: Source) -> Dataset:
    path, hdus = source.files["image"], source.settings["hdu"]
    image, wcs = _plane(path, hdus["image"], with_wcs=True)
    planes: dict[str, Floats] = {}
    for name in ("noise", "mask"):
        if name in source.files or hdus[name] is not None:
            planes[name] = _plane(source.files.get(name, path), hdus[name])[0]
            if planes[name].shape != image.shape:
                raise InputError(
                    f"The {name} has the shape {planes[name].shape}, but the image has {image.shape}."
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


def _plane(path: Path, hdu: int | str | None, *, with_wcs: bool = False) -> tuple[Floats, WCS]:
    """By default, the first 2-D image."""
    with _opened(path) as file:
        images = [
            index
            for index, each in enumerate(file)
            if each.is_image and sum(size > 1 for size in each.shape) == 2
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
        return np.array(chosen.data, dtype=np.float64).squeeze(), wcs


def _project(wcs: WCS, ra: Floats, dec: Floats, shape: tuple[int, ...]) -> Floats:
    """NaN for a star far from the image, where a distortion's polynomial could fold back onto it."""
    stars = SkyCoord(ra, dec, unit="deg")
    rough, size = np.column_stack(stars.to_pixel(wcs, mode="wcs")), np.array(shape[::-1])
    near = np.all(np.abs(rough - size / 2) < 0.6 * size + 64, axis=1)
    positions = np.full((len(ra), 2), np.nan)
    if near.any():
        positions[near] = np.column_stack(wcs.world_to_pixel(stars[near]))
    return positions


def _catalogue(source: Source) -> dict[str, Floats]:
    path, declared = source.files["catalogue"], source.settings["columns"]
    wanted = [name for name in declared.values() if name]
    sheet = _fits_table(path, source) if path.suffix.lower() in _FITS else open_sheet(path, source, wanted)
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
        if not tables:
            raise InputError(f"{path.name} has no table.")
        table, columns = Table.read(tables[0]), {}
        for name, column in table.columns.items():
            if column.ndim == 1 and column.dtype.kind in "iuf":
                to_degrees = column.unit.to("deg") if column.unit and column.unit.is_equivalent("deg") else 1
                columns[name] = np.ma.filled(np.ma.asarray(column).astype(np.float64), np.nan) * to_degrees
    sheet = Sheet(path.name, pa.table(columns), np.arange(len(table)) + 1)
    return replace(sheet, missing=list(map(str, source.settings["missing"])))
