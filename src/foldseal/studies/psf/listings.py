"""A catalogue's file as a sheet, with the units and frames that astronomy's own formats add."""

import re
import sys
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.io.votable import exceptions as complaints
from astropy.table import Table
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import ArrayLike

from foldseal.data.dataset import Source
from foldseal.data.grouping import open_sheet
from foldseal.data.readers import Sheet
from foldseal.errors import InputError
from foldseal.format.spelling import spelling
from foldseal.integer_codes import Array
from foldseal.studies.psf.frames import System
from foldseal.studies.psf.hdus import Hdu, choose, opened
from foldseal.studies.psf.planes import Plane
from foldseal.studies.psf.settings import file_settings
from foldseal.study.schema import SHEET

_NULLS = ("null", "NULL", "NA", "N/A", "n/a", "-", "--")
"""Neither VOTable nor ECSV allows these for a number, but archives write them."""

_BY_UCD = ("galactic", "supergalactic", "ecliptic")


@dataclass(frozen=True)
class Listing:
    sheet: Sheet
    unit: Mapping[str, units.UnitBase] = field(default_factory=dict)
    system: Mapping[str, System] = field(default_factory=dict)
    """Both by column, where the file states one."""
    general: System | None = None
    """What the file states of all its positions."""
    pairs: Sequence[tuple[str, str]] = ()
    """The columns that were saved from a SkyCoord."""


def read_listing(
    source: Source, image: Plane, longitudes: Collection[str], wanted: Collection[str]
) -> Listing:
    """Of several tables in a file, one that has any of the `longitudes`. Text is known by its `wanted`."""
    path = source.files["catalogue"]
    suffix = Path(re.sub(r"\.(gz|fz|bz2)$", "", path.name.lower())).suffix
    if suffix in (".fits", ".fit", ".fts", ".cat", ".ldac"):
        return _fits(path, source, image, longitudes)
    if suffix in (".xml", ".vot", ".votable"):
        return _votable(path, source, longitudes)
    if suffix == ".ecsv":
        return _ecsv(path, source)
    if suffix in (".csv", ".tsv", ".txt", ".parquet", ".xlsx"):
        return Listing(open_sheet(path, {name: source.settings[name] for name in SHEET}, wanted))
    raise InputError(
        f"{path.name} is not a .fits, .vot, .xml, .ecsv, .csv, .tsv or .parquet file. Save the catalogue as "
        "one of those."
    )


def _placed(tables: Mapping[Hdu, Collection[str]], longitudes: Collection[str]) -> list[Hdu]:
    wanted = set(map(spelling, longitudes))
    return [hdu for hdu, names in tables.items() if wanted & set(map(spelling, names))] or list(tables)[:1]


def _fits(path: Path, source: Source, image: Plane, longitudes: Collection[str]) -> Listing:
    asked = file_settings(source)["hdu"]["catalogue"]
    with opened(path) as file:
        tables = {
            Hdu(number, hdu.name, hdu.ver): hdu.columns.names
            for number, hdu in enumerate(file)
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        }
        choices = list(tables)
        if asked is None:
            choices = _placed(tables, longitudes)[: 1 if image.is_first else None]
        partner = image.hdu if len(image.namesakes) > 1 else None
        chosen = file[choose(path, "catalogue", "table", choices, asked, partner).number]
        name = chosen.header.get("RADESYS", chosen.header.get("RADECSYS"))
        equinox = chosen.header.get("EQUINOX")
        if not name and isinstance(equinox, int | float) and equinox != 2000:  # as the FITS standard rules
            name = "FK4" if equinox < 1984 else "FK5"
        general = System(str(name), str(equinox) if equinox else None) if name else None
        return _listing(path, source, Table.read(chosen), {}, general)


def _votable(path: Path, source: Source, longitudes: Collection[str]) -> Listing:
    marks = "|".join(re.escape(str(mark)) for mark in (*_NULLS, *file_settings(source)["missing"]))
    try:
        with (
            warnings.catch_warnings(action="ignore", category=AstropyWarning),
            complaints.conf.set_temp("max_warnings", sys.maxsize),
        ):  # left to itself, astropy takes any number that it cannot read for a missing one
            warnings.filterwarnings("error", rf"(?!.*'\s*({marks})\s*'\.)", complaints.W30)
            document = votable.parse(str(path), verify="warn", filename=path.name)
    except complaints.W30 as error:
        found = str(error).partition(" Treating as empty")[0]
        raise InputError(f"{found}\nCorrect the cell, or list the text under source.missing.") from error
    except Exception as error:  # the parser has no error of its own
        raise InputError(f"{path.name} cannot be read as a VOTable: {error}") from error

    tables = {
        Hdu(number, table.name or table.ID or ""): table
        for number, table in enumerate(document.iter_tables())
    }
    choices = list(tables)
    asked = file_settings(source)["hdu"]["catalogue"]
    if asked is None:
        choices = _placed(
            {hdu: [column.name for column in table.fields] for hdu, table in tables.items()}, longitudes
        )
    chosen = tables[choose(path, "catalogue", "table", choices, asked)]
    systems = {
        coosys.ID: System(coosys.system or "eq_FK5", coosys.equinox) for coosys in document.iter_coosys()
    }
    table = chosen.to_table(use_names_over_ids=True)
    stated = {}
    for name, column in zip(table.colnames, chosen.fields, strict=True):
        if name != column.name:
            table[name].meta["title"] = column.name  # astropy has renamed the second of two
        if column.ref in systems:
            stated[name] = systems[column.ref]
    general = next(iter(systems.values())) if len(set(systems.values())) == 1 else None
    return _listing(path, source, table, stated, general)


def _ecsv(path: Path, source: Source) -> Listing:
    marks = [(str(mark), "0") for mark in ("", *_NULLS, *file_settings(source)["missing"])]
    encoding = file_settings(source)["encoding"]
    try:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            table = Table.read(
                path,
                format="ascii.ecsv",
                fill_values=marks,
                encoding="utf-8-sig" if encoding == "utf-8" else encoding,
            )
    except UnicodeError as error:
        raise InputError(
            f"{path.name} cannot be read as {encoding} text: {error}\nSave it as UTF-8, or name its encoding "
            "in source.encoding."
        ) from error
    except Exception as error:  # the header is YAML, which can hold anything
        raise InputError(
            f"{path.name} cannot be read as ECSV: {str(error)[:400]}\nCorrect the file, or list a text that "
            "marks a missing value under source.missing."
        ) from error
    return _listing(path, source, table, {}, None)


def _listing(
    path: Path, source: Source, table: Table, stated: Mapping[str, System], general: System | None
) -> Listing:
    if not len(table):
        raise InputError(f"{path.name} has no rows.")
    columns: list[tuple[str, Array]] = []
    system = dict(stated)
    pairs = []
    for name, column in table.columns.items():
        if isinstance(column, SkyCoord):
            longitude, latitude, *_ = (
                f"{name}.{component}" for component in column.representation_component_names
            )
            columns += [(longitude, column.spherical.lon), (latitude, column.spherical.lat)]
            equinox = getattr(column.frame, "equinox", None)
            system[longitude] = system[latitude] = System(column.frame.name, equinox and str(equinox))
            pairs.append((longitude, latitude))
        elif isinstance(column, np.ndarray):
            meta = getattr(column, "meta", None) or {}
            columns.append((meta.get("title", name), column))
            if frame := next((known for known in _BY_UCD if f"pos.{known}." in str(meta.get("ucd"))), None):
                system[name] = System(frame)
    cells = pa.table([_cells(column) for _, column in columns], [name for name, _ in columns])
    missing = list(map(str, file_settings(source)["missing"]))
    unit = {name: own for name, column in columns if str(own := getattr(column, "unit", None) or "")}
    return Listing(
        Sheet(path.name, cells, np.arange(len(table)) + 1, missing=missing), unit, system, general, pairs
    )


def _cells(column: ArrayLike) -> pa.Array:
    """Numbers keep their own width, in which 99.99 is still the mark of a missing value."""
    values = np.asarray(getattr(column, "unmasked", column))
    blank = getattr(column, "mask", False)
    if values.ndim > 1 or values.dtype.kind not in "iufSUO":
        return pa.nulls(len(values), pa.list_(pa.float64()))
    blank = np.array(np.broadcast_to(blank, len(values)))
    if values.dtype.kind in "iuf":
        return pa.array(values.astype(values.dtype.newbyteorder("=")), mask=blank)
    text = [
        cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in values.tolist()
    ]
    return pa.array(text, pa.string(), mask=blank)
