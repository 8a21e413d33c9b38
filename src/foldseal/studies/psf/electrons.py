"""From the image's own unit to electrons a second."""

import re

from foldseal.data.dataset import Source
from foldseal.errors import InputError
from foldseal.studies.psf.planes import Plane
from foldseal.studies.psf.settings import file_settings, models_of

# astropy's parser knows few of the spellings that headers have, such as Kepler's and Hubble's.
_PIXEL = r"(?:(?:/|per)pix(?:els?)?|pix(?:el)?-1)?"
_UNIT = re.compile(
    r"(?:(?P<electrons>(?:photo)?electrons?|e|el|photons?|ph)-?|counts?|cts?|adus?|dns?|datanumbers?)"
    rf"{_PIXEL}(?P<rate>(?:/|per)(?:s|secs?|seconds?)|(?:s|sec|second)-1)?{_PIXEL}"
)


def to_electrons_a_second(image: Plane, source: Source, *, has_noise_plane: bool) -> float:
    """The factor. It is 1 where nothing counts electrons, since any unit will do then."""
    settings = file_settings(source)
    unit = settings["unit"] or image.unit
    gain = settings["gain"]
    seconds = settings["exposure"]
    if gain:
        need = "source.gain"
    elif seconds and not has_noise_plane:
        need = "The photon noise that source.exposure gives"
    elif "fixed-width" in models_of(source):
        need = "The model fixed-width"
    else:
        return 1.0
    if not unit:
        if gain:
            raise InputError(
                f"{image.place}, has no BUNIT, so its counts may be a second's or the whole exposure's. Set "
                "source.unit to ADU/s or ADU."
            )
        return 1.0

    found = f'{image.place}, is in "{unit}"'
    parts = _UNIT.fullmatch(re.sub(r"[\s.*^()\[\]]", "", unit.lower()).replace("cps", "ct/s"))
    if not parts:
        raise InputError(
            f"{found}. {need} needs electrons or counts. Convert the image, or do without that. If the "
            "header is wrong, set source.unit to e-/s, e-, ADU/s or ADU."
        )
    if parts["electrons"] and gain not in (None, 1):
        raise InputError(f"{found}, so its gain has been applied already. Leave source.gain out.")
    if not (parts["electrons"] or gain):
        raise InputError(
            f"{found}. {need} needs electrons, and counts are not electrons. Set source.gain to the "
            "electrons in one count."
        )
    if parts["rate"]:
        return float(gain or 1)
    if not seconds:
        raise InputError(f"{found}, over the whole exposure. {need} needs its seconds, in source.exposure.")
    return float((gain or 1) / seconds)
