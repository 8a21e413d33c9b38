"""The pixels that are left out: those that a mask flags, and the trimmed edges."""

import numpy as np

from foldseal.errors import InputError
from foldseal.studies.psf.geometry import Flags
from foldseal.studies.psf.planes import Plane
from foldseal.studies.psf.settings import FileSettings, MaskBits


def masked_pixels(shape: tuple[int, ...], mask: Plane | None, settings: FileSettings) -> Flags:
    left, bottom, right, top = settings["trim"]
    masked = np.ones(shape, dtype=bool)
    masked[bottom : max(shape[0] - top, 0), left : max(shape[1] - right, 0)] = False
    if mask:
        return masked | _flagged(mask, settings["mask_bits"])
    if settings["mask_bits"] is not None:
        raise InputError("source.mask_bits needs a mask. Name it in source.path.mask or source.hdu.mask.")
    return masked


def _flagged(mask: Plane, chosen: MaskBits | None) -> Flags:
    values = mask.values
    if chosen is None:
        return np.asarray(values != 0)
    bits = chosen["except"] if isinstance(chosen, dict) else chosen
    if odd := [bit for bit in bits if bit.bit_count() != 1]:
        raise InputError(
            f"source.mask_bits has {odd[0]}, which is no power of two. List each flag by its value, as 1, 2, "
            "4, 8 and so on: bit number 3 has the value 8."
        )
    unknown = ~np.isfinite(values)
    if values.dtype.kind == "f":
        values = np.where(unknown, 0, values)
        if len(wrong := np.argwhere((values != values.round()) | (np.abs(values) >= 2.0**63))):
            y, x = wrong[0]
            raise InputError(
                f"{mask.place}, holds {values[y, x]:g} at x = {x}, y = {y}, which is no sum of flags. Leave "
                "source.mask_bits out, or name another HDU in source.hdu.mask."
            )
        values = values.astype(np.int64)
    flags = values.astype(f"u{values.itemsize}").astype(np.uint64)  # a sign is just the highest flag
    listed = np.uint64(sum(set(bits)))
    return np.asarray(unknown | (flags & (~listed if isinstance(chosen, dict) else listed) != 0))
