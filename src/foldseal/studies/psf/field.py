"""An image and its catalogue as a data set whose units are tiles.

Nothing that belongs to one tile may depend on the pixels of another, and nothing shared on any pixel.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from foldseal import digests
from foldseal.data.components import components
from foldseal.data.dataset import Array, Block, Dataset, Source
from foldseal.errors import InputError
from foldseal.studies.psf.geometry import Flags, Floats, Index, centres, cores, cut, overlapping
from foldseal.studies.psf.scatter import MOST_RATIO, Scatter, measure
from foldseal.studies.psf.settings import FieldSettings, field_settings, models_of

MOST_PAIRS = 5_000_000
_FLAT_TOP = 5
"""Pixels of one value."""
_COINCIDENT = 0.25
"""Pixels. Two stars this close have no separate fluxes to speak of."""


@dataclass(frozen=True)
class Field:
    image: Floats
    noise: Floats | None
    masked: Flags
    positions: Floats
    """(stars, 2), by the header's WCS."""
    magnitude: Floats
    colour: Floats
    """NaN where it is unknown, as for the magnitude."""
    scale: float = 1.0
    """From the unit of the image, its noise, `sky` and `saturation` to e⁻/s."""
    notes: tuple[str, ...] = ()


def saturated(image: Floats, settings: FieldSettings) -> Flags:
    return image >= (np.inf if settings["saturation"] is None else settings["saturation"])


def as_dataset(field: Field, source: Source) -> Dataset:
    """A block of `pixels`, and one of the `stars` on the image, which are its items."""
    settings = field_settings(source)
    stamp = settings["stamp"]
    size = np.array(field.image.shape[::-1])
    if stamp % 2 == 0 or settings["core_radius"] > stamp // 2:
        raise InputError("source.stamp must be odd, and hold a circle of source.core_radius.")
    near = np.all(np.abs(field.positions - (size - 1) / 2) < size / 2 + stamp // 2 - 1e-6, axis=1)
    positions = field.positions[near]
    magnitude = field.magnitude[near]
    colour = field.colour[near]
    inside = np.flatnonzero(np.all((centres(positions) >= 0) & (centres(positions) < size), axis=1))
    _require_stars(source, positions, magnitude[inside], colour[inside])

    tile, lattice, names = _tiles(field.image.shape, positions[inside], source)
    pixels, counts = _pixels(field, tile, settings)
    coincident = _coincident(positions, magnitude)
    bright = magnitude < (-np.inf if settings["bright"] is None else settings["bright"])
    unit = tile[tuple(centres(positions[inside]).T[::-1])]
    group = _groups(positions[inside], (coincident | bright)[inside], unit, pixels, settings)
    if not np.any(group == "core"):
        raise InputError(
            "No star has a whole core in one tile, with enough valid pixels. Check the mask and the tile."
        )

    pairs = overlapping(positions, stamp)
    island = components(len(positions), [(pairs.ravel(), np.arange(pairs.size) // 2)])
    fold = lattice[unit].astype(np.float64)
    shared = {
        "positions": positions,
        "magnitude": magnitude,
        "colour": colour,
        "demoted": coincident | bright,
        "stamp": np.array(stamp),
        "core_radius": np.array(settings["core_radius"]),
        "core_pixels": np.array(settings["core_pixels"]),
        "axis": np.array(settings["axis"] or (size - 1) / 2, dtype=np.float64),
    }
    counts |= {
        "stars off the image and left out": np.sum(~near),
        "stars just beyond the edge, which get a flux only": len(positions) - len(inside),
        "stars that coincide with a brighter one": coincident.sum(),
        "stars without a colour": np.isnan(colour[inside]).sum(),
        "stars without a magnitude": np.isnan(magnitude[inside]).sum(),
    }
    stars = ", ".join(f"{np.sum(group == name):,} {name}" for name in ("core", "boundary", "nuisance"))
    found = "; ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return Dataset(
        names,
        {"pixels": pixels, "stars": Block(unit, {"star": inside, "group": group})},
        "stars",
        shared,
        identity=(),
        origin=digests.of_bytes(field.image.tobytes()),
        labels={"lattice": fold, "island": island[inside] * (source.folds or 1) + fold},
        notes=(
            f"Stars: {stars}.",
            *([f"Found: {found}."] if found else []),
            *field.notes,
            *_noise_note(field, settings),
        ),
    )


def _require_stars(source: Source, positions: Floats, magnitude: Floats, colour: Floats) -> None:
    if not len(magnitude):
        raise InputError(
            "No star of the catalogue falls on the image. Are its positions in degrees, and of this field?"
        )
    settings = field_settings(source)
    tree = KDTree(positions)
    if tree.count_neighbors(tree, settings["stamp"], p=np.inf) > 2 * MOST_PAIRS:
        raise InputError(
            f"Over {MOST_PAIRS:,} pairs of stamps overlap. Cut the catalogue at a brighter magnitude."
        )
    for model in models_of(source):
        if model != "achromatic" and len(np.unique(colour[~np.isnan(colour)])) < 2:
            raise InputError(
                f'The model "{model}" needs colours. Name their column in source.columns, or use achromatic.'
            )
        if np.isnan(magnitude).all() and (model == "fixed-width" or settings["bright"] is not None):
            raise InputError(
                "source.bright and the model fixed-width need magnitudes. Name them in source.columns."
            )


def _tiles(shape: tuple[int, ...], stars: Floats, source: Source) -> tuple[Index, Index, tuple[str, ...]]:
    """Each pixel's unit, and each unit's fold and id. A tile without a star joins the nearest of its fold."""
    settings = field_settings(source)
    side = settings["tile"]
    folds = source.folds or 1
    counts = [-(-length // side) for length in shape]
    row, column = np.indices(counts).reshape(2, -1)
    fold = (column + 2 * row + settings["offset"]) % folds
    places = np.column_stack([column, row])
    starred: Index = np.unique((centres(stars) // side) @ [1, counts[1]])
    unit = np.zeros(len(fold), dtype=np.int64)
    for number in range(folds):
        if not len(own := np.flatnonzero(fold[starred] == number)):
            raise InputError(f"With tiles of {side} pixels, fold {number} has no star. Lower source.tile.")
        unit[fold == number] = own[KDTree(places[starred[own]]).query(places[fold == number])[1]]
    of_pixels = unit.reshape(counts)[np.ix_(*(np.arange(length) // side for length in shape))]
    return of_pixels, fold[starred], tuple(f"tile-{x}-{y}" for x, y in places[starred])


def _pixels(field: Field, tile: Index, settings: FieldSettings) -> tuple[Block, dict[str, int]]:
    with np.errstate(over="ignore", invalid="ignore"):
        data = ((field.image - (settings["sky"] or 0)) * field.scale).astype(np.float32)
        full = saturated(field.image, settings)
        usable = np.isfinite(data) & ~field.masked & ~full
        noise = _noise(field, usable, tile, settings) if field.noise is None else field.noise * field.scale
        noise = noise.astype(np.float32)
    valid = usable & np.isfinite(noise) & (noise > 0)
    if not valid.any():
        raise InputError(
            "No pixel is valid. A mask is 0 where a pixel is good, unless source.mask_bits says which flags "
            "count, and the noise must be above 0."
        )
    if settings["saturation"] is None and np.sum(data[valid] == data[valid].max()) >= _FLAT_TOP:
        raise InputError(
            f"{np.sum(data[valid] == data[valid].max()):,} pixels have the image's greatest value, "
            f"{field.image[valid].max():.7g}, so it seems to be saturated there. Set source.saturation to "
            "that value, or a little less."
        )
    counts = {
        "pixels that are not finite": np.sum(~np.isfinite(data)),
        "masked pixels": field.masked.sum(),
        "saturated pixels": np.sum(full & np.isfinite(data)),
        "further pixels without a usable noise": np.sum(usable & ~valid),
    }
    arrays = {"data": np.where(valid, data, 0), "noise": np.where(valid, noise, 1), "valid": valid}
    return Block(tile, arrays, {"data": 0, "noise": 1, "valid": False}), counts


def _noise(field: Field, usable: Flags, tile: Index, settings: FieldSettings) -> Floats:
    """In e⁻/s: from the detector's figures, or else from the scatter within each tile by itself."""
    seconds = settings["exposure"]
    image = field.image * field.scale
    if settings["read_noise"] is not None:
        if seconds is None:
            raise InputError("source.read_noise needs source.exposure, in seconds.")
        noise = np.asarray(np.sqrt(image.clip(0) * seconds + settings["read_noise"] ** 2) / seconds)
        if settings["noise_scale"] is None:
            _require_borne_out(noise, measure(image, usable, field.positions))
        return np.asarray(noise * (settings["noise_scale"] or 1))
    order = np.argsort(tile[usable], kind="stable")
    ends = np.bincount(tile[usable], minlength=tile.max() + 1).cumsum()[:-1]
    by_tile = np.split(image[usable][order], ends)
    scatter = np.array([_scatter(values) if len(values) else 0 for values in by_tile])
    sky = np.array([np.median(values) if len(values) else 0 for values in by_tile])[tile]
    photons = (
        (image - (sky if settings["sky"] is None else settings["sky"] * field.scale)).clip(0) / seconds
        if seconds
        else 0
    )
    return np.asarray(np.sqrt(scatter[tile] ** 2 + photons))


def _require_borne_out(noise: Floats, scatter: Scatter | None) -> None:
    if scatter and not 1 / MOST_RATIO <= (ratio := scatter.over(noise)) <= MOST_RATIO:
        typical = scatter.typical(noise)
        raise InputError(
            f"source.exposure and source.read_noise give a noise of {typical:.3g} e⁻/s, where the image "
            f"scatters by {ratio * typical:.3g}. They are seconds, and electrons over the whole exposure, "
            "with the photons of a sky that was subtracted. Correct them or source.gain, or leave read_noise "
            "out, so that each tile's own scatter stands for it. If they are right, set source.noise_scale "
            "to 1."
        )


def _scatter(values: Array) -> float:
    """A standard deviation from the faint half, which stars hardly touch."""
    low, middle = np.quantile(values, [0.1587, 0.5])
    return float(middle - low)


def _noise_note(field: Field, settings: FieldSettings) -> list[str]:
    if field.noise is not None or settings["read_noise"] is not None:
        return []
    photons = "plus the stars' photon noise" if settings["exposure"] else "without the stars' photon noise"
    return [f"The noise is each tile's own scatter, {photons}."]


def _coincident(positions: Floats, magnitude: Floats) -> Flags:
    """The fainter of each such pair, or else the later."""
    first, second = KDTree(positions).query_pairs(_COINCIDENT, output_type="ndarray").T
    faintness = np.nan_to_num(magnitude, nan=np.inf)
    return np.isin(np.arange(len(positions)), np.where(faintness[first] > faintness[second], first, second))


def _groups(positions: Floats, demoted: Flags, unit: Index, pixels: Block, settings: FieldSettings) -> Array:
    """`core`, `boundary` or `nuisance`.

    Valid pixels are counted only for a core that lies in its own tile.
    """
    stamp = settings["stamp"]
    core = cores(positions, stamp, settings["core_radius"])
    owner = cut(pixels.unit, positions, stamp, -1)
    straddles = np.any(core & (owner >= 0) & (owner != unit[:, None, None]), axis=(1, 2))
    few = np.sum(core & cut(pixels["valid"], positions, stamp, False), axis=(1, 2)) < settings["core_pixels"]
    return np.select([demoted, straddles, few], ["nuisance", "boundary", "nuisance"], "core").astype(object)
