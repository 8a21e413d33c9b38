"""A noise plane as standard deviations, or a refusal if the image does not bear its meaning out."""

import numpy as np

from foldseal.errors import InputError
from foldseal.studies.psf.geometry import Flags, Floats
from foldseal.studies.psf.planes import Plane
from foldseal.studies.psf.scatter import MOST_RATIO, Scatter, measure
from foldseal.studies.psf.settings import FileSettings

_POWERS = {"sigma": 1.0, "variance": 0.5, "weight": -0.5}
"""What turns each into a standard deviation."""

_NAMES = {
    "sigma": ("ERR", "ERROR", "SIGMA", "RMS", "STDDEV", "UNCERT", "STDDEVUNCERTAINTY"),
    "variance": ("VAR", "VARIANCE", "STAT", "VARIANCEUNCERTAINTY"),
    "weight": ("WHT", "WEIGHT", "IVAR", "INVVAR", "INVERSEVARIANCE"),
}
"""Of an HDU, or in the UTYPE that astropy's CCDData writes."""

_OFTEN_RELATIVE = ("WHT", "WEIGHT")
"""Drizzle's weights are often exposure times, which may come near an inverse variance by chance."""

_CLOSE = 1.5
_MOST_SAMPLES = 1 << 20


def standard_deviations(
    plane: Plane, image: Floats, usable: Flags, positions: Floats, settings: FileSettings
) -> tuple[Floats, str]:
    """In the image's own unit and NaN where there is none, with a note for the report."""
    values = plane.values.astype(np.float64)
    if np.array_equal(values, image, equal_nan=True) or np.mean(values < 0) > 0.2:
        raise InputError(
            f"{plane.place}: the noise plane is the image itself, or is often negative. Name its HDU in "
            "source.hdu.noise."
        )
    valid = usable & np.isfinite(values) & (values > 0)
    values[~valid] = np.nan
    meaning, reason = _meaning(plane, settings["noise_is"])
    noise = values ** _POWERS[meaning] * (settings["noise_scale"] or 1)
    note = f"The noise plane is read as {meaning}, {reason or 'the default'}."
    if not (scatter := measure(image, valid, positions)):
        return noise, note

    ratios = {candidate: scatter.over(values**power) for candidate, power in _POWERS.items()}
    if settings["noise_scale"] is None or not reason:
        following = _following(values, image, valid)
        relative = not settings["noise_is"] and plane.hdu.name.upper() in _OFTEN_RELATIVE
        rival = _rival(meaning, ratios, following, stated=bool(reason))
        beyond = _factor(ratios[meaning]) > (_CLOSE if relative else MOST_RATIO)
        if rival or (beyond and settings["noise_scale"] is None):
            found = f"{plane.place}, is read as {meaning}, {reason or 'the default'}."
            raise InputError(f"{found} {_contradiction(noise, scatter, rival, meaning)}")
    if not scatter.fine.any():
        return noise, f"{note} The stars leave no sky on which to check that it is large enough."
    return noise, f"{note} The quietest parts of the image scatter {scatter.over(noise):.2g} times as much."


def _meaning(plane: Plane, declared: str | None) -> tuple[str, str | None]:
    """With what says so, if anything does."""
    if declared:
        return declared, "by source.noise_is"
    for keyword in ("UTYPE", "EXTNAME"):
        for meaning, names in _NAMES.items():
            if str(plane.header.get(keyword, "")).strip().upper() in names:
                return meaning, f"by its {keyword}"
    return "sigma", None


def _factor(ratio: float) -> float:
    return max(ratio, 1 / ratio) if ratio else np.inf


def _following(values: Floats, image: Floats, valid: Flags) -> dict[str, float]:
    """For each meaning, the correlation of its variance with the light. Photon noise makes it 1."""
    some = np.flatnonzero(valid)[:: valid.size // _MOST_SAMPLES + 1]
    light = image.ravel()[some]
    own = values.ravel()[some]
    if own.min() == own.max():
        return dict.fromkeys(_POWERS, 0.0)
    with np.errstate(all="ignore"):
        return {
            meaning: float(np.nan_to_num(np.corrcoef(own ** (2 * power), light)[0, 1]))
            for meaning, power in _POWERS.items()
        }


def _rival(
    meaning: str, ratios: dict[str, float], following: dict[str, float], *, stated: bool
) -> str | None:
    """Another meaning that the image clearly favours.

    Near a noise of 1 all meanings fit the sky, and only the stars tell them apart. No true variance falls
    with the light, or rises much more slowly. But an error of the flat field makes it rise faster, so that
    sign alone overrules no stated meaning.
    """
    factors = {candidate: _factor(ratio) for candidate, ratio in ratios.items()}
    nearest = min(factors, key=factors.__getitem__)
    plausible = [candidate for candidate in factors if factors[candidate] <= MOST_RATIO]
    lit = max(plausible, key=following.__getitem__, default=meaning)
    if following[lit] > 0.9:
        if lit == meaning:
            return None
        too_slow = lit == "sigma" and 1 - following[meaning] > 10 * (1 - following[lit]) + 0.002
        if not stated or following[meaning] < 0 or too_slow:
            return lit
    if following[meaning] > 0.9 and following[nearest] < 0:
        return None
    margin = _CLOSE if stated else 1.2
    return nearest if factors[nearest] < _CLOSE and factors[meaning] > margin * factors[nearest] else None


def _contradiction(noise: Floats, scatter: Scatter, rival: str | None, meaning: str) -> str:
    ratio = scatter.over(noise)
    typical = scatter.typical(noise)
    found = f"That gives a noise of {typical:.3g}, where the image scatters by {ratio * typical:.3g}."
    if not rival:
        return (
            f"{found} Check source.noise_is, and that source.hdu.noise is this image's plane. If the plane "
            "is only relative, or in another unit, set source.noise_scale to the factor on the noise, about "
            f"{ratio:.3g}. If it is right as it is, set that to 1."
        )
    if _factor(ratio) < 1.2:
        found = "The sky allows that, but not the way in which the plane changes under the stars."
    return (
        f"{found} It fits the image as {rival}, so set source.noise_is to {rival}. If it does hold "
        f"{meaning}, set source.noise_is to that, and source.noise_scale to 1 or to the factor on its noise."
    )
