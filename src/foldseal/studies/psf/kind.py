"""The declaration of the `psf` kind."""

from collections.abc import Mapping
from dataclasses import replace

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.studies.psf.settings import FieldSettings, Options
from foldseal.study import schema
from foldseal.study.kind import Agreement, Answers, Chart, Estimate, Evaluator, Kind, Picture, Table
from foldseal.study.settings import closed

_HERE = "foldseal.studies.psf"
_CORE = {"group": "core"}
_TEXT = {"type": "string"}
_PAIR = {
    "type": ["array", "null"],
    "items": {"type": "number"},
    "minItems": 2,
    "maxItems": 2,
    "default": None,
}


def _optional(kind: str | list[str], **more: float) -> Json:
    return {"type": [*([kind] if isinstance(kind, str) else kind), "null"], "default": None, **more}


def _positive(default: float) -> Json:
    return {"type": "number", "exclusiveMinimum": 0, "default": default}


_FIELD = {
    "tile": schema.integer(128, least=16),
    "offset": schema.integer(0, least=0),
    "stamp": schema.integer(15, least=7, most=51),
    "core_radius": schema.number(3, least=1),
    "core_pixels": schema.integer(15),
    "axis": _PAIR,
    "bright": _optional("number"),
    "saturation": _optional("number"),
    "sky": _optional("number"),
}

_BITS = {"type": "array", "items": {"type": "integer", "minimum": 0, "maximum": 2**63}}

_FILES = {
    **schema.SHEET,
    "path": closed(dict.fromkeys(("image", "catalogue", "noise", "mask"), _TEXT))
    | {"required": ["image", "catalogue"]},
    "hdu": closed(dict.fromkeys(("image", "noise", "mask", "catalogue"), _optional(["integer", "string"])))
    | {"default": {}},
    "columns": closed(
        dict.fromkeys(("ra", "dec", "magnitude", "flux"), _optional("string"))
        | {"colour": _optional(["string", "array"]) | {"items": _TEXT, "minItems": 1}}
    )
    | {"default": {}},
    "frame": {"enum": ["icrs", "fk5", "fk4", "galactic", None], "default": None},
    "noise_is": {"enum": ["sigma", "variance", "weight", None], "default": None},
    "noise_scale": _optional("number", exclusiveMinimum=0),
    "mask_bits": closed({"except": _BITS}) | _BITS | _optional(["array", "object"]),
    "unit": _optional("string"),
    "gain": _optional("number", exclusiveMinimum=0),
    "trim": {
        "type": "array",
        "items": {"type": "integer", "minimum": 0},
        "minItems": 4,
        "maxItems": 4,
        "default": [0] * 4,
    },
    "exposure": _optional("number", exclusiveMinimum=0),
    "read_noise": _optional("number", exclusiveMinimum=0),
}

_GENERATED: Json = {
    "generator": {"const": "stars"},
    "sky": {"const": 0, "default": 0},
    "size": schema.integer(512, least=48, most=4096),
    "stars": schema.integer(400, least=10, most=100_000),
    "blends": schema.number(0.1, most=0.5),
    "colour_shift": schema.number(0, least=-0.5, most=0.5),
    "colour_width": schema.number(0, least=-0.2, most=0.2),
    "seed": schema.SEED,
}


def _for_source(source: Mapping[str, object]) -> Kind:
    if "generator" in source:
        return replace(PSF, read=f"{_HERE}.simulation:generate", source=_FIELD | _GENERATED)
    return PSF


def _unit(source: FieldSettings, split: Mapping[str, object]) -> str:
    return f"tile ({source['tile']} px, offset {source['offset']}, {split.get('folds')} folds)"


def _for_options(options: Options) -> Options:
    if options["device"] != "cpu" or options["precision"] != "float32":
        raise InputError(
            "the kind psf runs on the CPU, in its own precision. Leave device and precision out."
        )
    if any(extension["learning_rate"] for extension in options["extend"]):
        raise InputError("the kind psf has no learning rate. Give an extension just its epochs.")
    return options


PSF = Kind(
    read=f"{_HERE}.source:read",
    learner=f"{_HERE}.learner:learner",
    load=f"{_HERE}.fitted:load",
    evaluators=(
        Evaluator(
            "score",
            f"{_HERE}.scores:score",
            (
                Table("scores"),
                Table("residuals", reveals="each star's flux, and the residuals of its middle 49 pixels"),
            ),
            settings=("magnitude_bin", "offsets"),
            baselines=False,
            whole=True,
        ),
    ),
    estimates=(
        Estimate(
            "core_chi2",
            "core_chi2",
            "median/2",
            bounds=(0, None),
            where=_CORE,
            label="a core's mean squared residual, in units of its noise",
            better="lower",
        ),
        Estimate(
            "boundary_chi2",
            "core_chi2",
            "median/2",
            bounds=(0, None),
            where={"group": "boundary"},
            label="the same, for cores that training partly saw",
            better="lower",
        ),
        Estimate(
            "nonpositive",
            "nonpositive",
            "sum/2",
            label="stars whose flux is 0 or less, which are scored all the same",
            better="lower",
        ),
        Estimate(
            "core_chi2_by_magnitude",
            "core_chi2",
            "median/2",
            bounds=(0, None),
            where=_CORE | {"has_magnitude": True},
            by=("magnitude",),
            label="core_chi2",
        ),
    ),
    charts=(
        Chart(
            "By magnitude",
            ("core_chi2_by_magnitude",),
            "The median held-out score, in bins of the catalogue's magnitude.",
            "catalogue magnitude",
        ),
    ),
    pictures=(
        Picture(
            "Masks and cohorts",
            f"{_HERE}.pictures:masks",
            "scores",
            "A held tile is blanked in the loss, the flux solve and the start. Invalid pixels are dark. Only "
            "cores that lie wholly in a held tile make up the cohort.",
        ),
        Picture(
            "Stacked residuals",
            f"{_HERE}.stacks:residuals",
            "residuals",
            "Medians over the held-out cohort, by catalogue magnitude and colour. All arms have the first "
            "arm's fluxes as their denominator. The differences between residuals have colour scales of "
            "their own.",
        ),
        Picture(
            "Single stars",
            f"{_HERE}.stacks:single_stars",
            "residuals",
            "Held-out stars of the first arm, less the background. The model has the neighbours too. Each "
            "star has its own scale, and red is positive.",
            reveals="the middle 49 pixels of up to eight stars",
        ),
        Picture(
            "Size and ellipticity",
            f"{_HERE}.stacks:shape_map",
            "residuals",
            "Measured less modelled, as the median of the brighter half of the held-out cohort in each cell "
            "of the detector. A pattern means that the nodes are too few, or too tightly tied.",
        ),
    ),
    agreements=(
        Agreement("score_ratio", "ratio/1", ("core_chi2",), where=_CORE),
        Agreement("flux_difference", "relative/1", ("flux",), where=_CORE),
        Agreement("wcs_displacement", "distance/1", ("dx", "dy"), where=_CORE),
    ),
    answers=Answers(f"{_HERE}.scores:answer"),
    notes={
        "What the figures assume": (
            "They are conditional on the prepared image, catalogue and noise. A score has no correction for "
            "the flux that was fitted to it. Components join the held tiles of one fold that share an "
            "island of overlapping stamps. They do not join across folds, and the intervals are conditional "
            "on that choice. colour_shift is in pixels toward the optical axis, for one unit of colour. "
            "failed_starts counts the nodes that began from the others' mean. In training, a pixel's noise "
            "is noise_factor times the admitted one, with noise_floor times its starlight added in "
            "quadrature. outliers counts the training stars that lie far beyond even that, and roughness is "
            "the scatter of the catalogue's positions in pixels."
        )
    },
    requires=("astropy", "photutils", "threadpoolctl"),
    unit=_unit,
    defaults={"split": {"column": "lattice"}, "compare": {"links": ["island"]}},
    source=_FIELD | _FILES,
    options={
        "model": {"enum": ["achromatic", "base", "detector-shift", "fixed-width"], "default": "achromatic"},
        "start": {"enum": ["photutils", "mean"], "default": "photutils"},
        "nodes": _optional("integer", minimum=1, maximum=12),
        "oversampling": schema.integer(4, most=8),
        "caps": closed(
            {"wcs": schema.integer(300), "epsf": schema.integer(3000), "colour": schema.integer(2000)}
        )
        | {"default": {}},
        "plateau": schema.number(1e-4),
        "patience": schema.integer(20),
        "tolerance": schema.number(0.1),
        "smooth_grid": _optional("number", exclusiveMinimum=0),
        "smooth_nodes": _optional("number", exclusiveMinimum=0),
        "nuisance_prior": _positive(1),
        "noise_floor": _optional("number", minimum=0, maximum=1),
        "width_per_charge": schema.number(0.8e-3),
        "read_seconds": _positive(2),
    },
    evaluate={"magnitude_bin": _positive(1), "offsets": {"enum": ["refit", "none"], "default": "refit"}},
    admitted=("model",),
    for_source=_for_source,
    for_options=_for_options,
    question="predicting the pixels of held-out stars",
)
