"""A FITS image with its WCS, its noise and mask, and a catalogue."""

import numpy as np
from astropy.wcs import WCS

from foldseal.data.dataset import Dataset, Source
from foldseal.errors import InputError
from foldseal.studies.psf.catalogue import Catalogue, read_catalogue
from foldseal.studies.psf.electrons import to_electrons_a_second
from foldseal.studies.psf.field import Field, as_dataset, saturated
from foldseal.studies.psf.flags import masked_pixels
from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.noise import standard_deviations
from foldseal.studies.psf.planes import Plane, choice_notes, read_beside, read_image
from foldseal.studies.psf.settings import file_settings


def read(source: Source) -> Dataset:
    """Place the catalogue on the image by its WCS, and cut the image into tiles, in e⁻/s.

    Raises:
        InputError: A file cannot be read, a unit or a frame is in doubt, the image does not bear out its
            noise, or no star falls on it.
    """
    settings = file_settings(source)
    image, wcs = read_image(source)
    plane, mask = (read_beside(image, role, source) for role in ("noise", "mask"))
    scale = to_electrons_a_second(image, source, has_noise_plane=plane is not None)
    values = image.values.astype(np.float64)
    masked = masked_pixels(image.values.shape, mask, settings)
    catalogue = read_catalogue(source, image)
    positions = _project(catalogue, wcs, image, source)

    noise = None
    notes = choice_notes(image)
    if plane:
        usable = np.isfinite(values) & ~masked & ~saturated(values, settings)
        noise, note = standard_deviations(plane, values, usable, positions, settings)
        notes.append(note)
    elif settings["noise_is"] or (settings["noise_scale"] and not settings["read_noise"]):
        raise InputError(
            "source.noise_is and source.noise_scale need a noise plane. Name it in source.path.noise or "
            "source.hdu.noise."
        )
    if scale != 1:
        notes.append(f"The image is multiplied by {scale:.6g}, to be in electrons a second.")

    field = Field(
        values, noise, masked, positions, catalogue.magnitude, catalogue.colour, scale, tuple(notes)
    )
    return as_dataset(field, source)


def _project(catalogue: Catalogue, wcs: WCS, image: Plane, source: Source) -> Floats:
    """NaN for a star far from the image, where a distortion's polynomial could fold back onto it."""
    stars = catalogue.stars
    height, width = image.values.shape
    middle = wcs.pixel_to_world(width / 2, height / 2)
    corners = wcs.pixel_to_world([-32, width + 32] * 2, [-32, -32, height + 32, height + 32])
    centre = middle.transform_to(stars.frame, merge_attributes=False)
    distance = stars.separation(centre)
    near = distance <= middle.separation(corners).max()
    positions = np.full((len(stars), 2), np.nan)
    if near.any():
        positions[near] = np.column_stack(wcs.world_to_pixel(stars[near]))
    if not np.all((positions >= -0.5) & (positions < [width - 0.5, height - 0.5]), axis=1).any():
        first, second = catalogue.titles
        raise InputError(
            f'No star of the catalogue falls on the image. In {source.files["catalogue"].name}, "{first}" '
            f'and "{second}" are read as {stars.frame.name} degrees, and the nearest star is at '
            f"{stars[distance.argmin()].to_string()}. The centre of {image.place}, is at "
            f"{centre.to_string()}. Check source.columns "
            "and source.frame, and that the catalogue is of this field."
        )
    return positions
