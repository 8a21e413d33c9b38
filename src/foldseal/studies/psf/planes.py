"""The image with its WCS, and the noise and the mask that belong to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from foldseal.data.dataset import Array, Source
from foldseal.errors import InputError
from foldseal.studies.psf.hdus import Hdu, choose, labels, opened
from foldseal.studies.psf.settings import file_settings

MOST_PIXELS = 2**26


@dataclass(frozen=True)
class Plane:
    path: Path
    hdu: Hdu
    namesakes: Sequence[Hdu]
    """All the file's images of that name, such as the chips of one camera."""
    is_first: bool
    """Among the file's images."""
    values: Array
    """In the file's own type, so that a mask keeps all its bits."""
    header: fits.Header
    unit: str

    @property
    def place(self) -> str:
        version = f",{self.hdu.version}" if len(self.namesakes) > 1 else ""
        name = f" ({self.hdu.name}{version})" if self.hdu.name not in ("", "PRIMARY") else ""
        return f"{self.path.name}, HDU {self.hdu.number}{name}"


def read_image(source: Source) -> tuple[Plane, WCS]:
    """By default, the file's first."""
    path = source.files["image"]
    asked = file_settings(source)["hdu"]["image"]
    with opened(path) as file:
        images = _images(file)
        hdu = choose(path, "image", "2-D image", images[:1] if asked is None else images, asked)
        image = _plane(path, file, hdu)
        wcs = WCS(image.header, file, naxis=2)
    if not wcs.has_celestial:
        raise InputError(
            f"{image.place}, has no celestial WCS, so the catalogue cannot be placed on it. Solve its "
            "astrometry, or name another HDU in source.hdu."
        )
    if wcs.wcs.lngtyp not in ("RA", "GLON") or wcs.wcs.radesys == "GAPPT":
        raise InputError(
            f"{path.name} has a WCS in {wcs.wcs.lngtyp} {wcs.wcs.radesys}. Only mean equatorial and galactic "
            "ones will do."
        )
    return image, wcs


def read_beside(image: Plane, role: str, source: Source) -> Plane | None:
    """The noise or the mask, if the study has one. A file's first image goes only with a first image."""
    path = source.files.get(role, image.path)
    asked = file_settings(source)["hdu"][role]
    if role not in source.files and asked is None:
        return None
    with opened(path) as file:
        images = _images(file)
        choices = images[:1] if asked is None and image.is_first else images
        partner = image.hdu if len(image.namesakes) > 1 else None
        plane = _plane(path, file, choose(path, role, "2-D image", choices, asked, partner))
    if path == image.path and plane.hdu == image.hdu:
        raise InputError(
            f"{plane.place}: the {role} plane is the image itself. Name its own HDU in source.hdu.{role}."
        )
    own = [hdu for hdu in plane.namesakes if hdu.version == image.hdu.version]
    if path == image.path and partner and own and plane.hdu not in own and plane.hdu.name != image.hdu.name:
        raise InputError(
            f"{plane.place}, is the {role} of another image than {image.place}. Set source.hdu.{role} to "
            f'"{own[0].name},{own[0].version}".'
        )
    if plane.values.shape != image.values.shape:
        raise InputError(
            f"The {role} in {plane.place}, has the shape {plane.values.shape}, but the image has "
            f"{image.values.shape}. Name the image's own in source.hdu.{role}."
        )
    return plane


def choice_notes(image: Plane) -> list[str]:
    if len(image.namesakes) == 1:
        return []
    return [f"The image is HDU {image.hdu.number}, of {labels(image.namesakes)}."]


def _images(file: fits.HDUList) -> list[Hdu]:
    return [
        Hdu(number, hdu.name, hdu.ver)
        for number, hdu in enumerate(file)
        if hdu.is_image and sum(size > 1 for size in hdu.shape) >= 2
    ]


def _plane(path: Path, file: fits.HDUList, hdu: Hdu) -> Plane:
    chosen = file[hdu.number]
    images = _images(file)
    if sum(size > 1 for size in chosen.shape) > 2:
        raise InputError(
            f"{path.name}, HDU {hdu.number}, is a cube of {chosen.shape}. Save each exposure as an image, "
            "and make them parts."
        )
    if np.prod(chosen.shape) > MOST_PIXELS:
        raise InputError(f"{path.name} has an image of {chosen.shape}. It may have {MOST_PIXELS:,} pixels.")
    unit = chosen.header.get("BUNIT") or file[0].header.get("BUNIT") or ""
    namesakes = [image for image in images if image.name == hdu.name]
    values = np.array(chosen.data).squeeze()
    return Plane(path, hdu, namesakes, hdu == images[0], values, chosen.header, str(unit).strip())
