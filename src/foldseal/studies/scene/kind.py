"""The declaration of the `scene` kind, which depends on its source."""

from dataclasses import replace

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.studies.scene.settings import Options
from foldseal.study import schema
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Picture, Table
from foldseal.study.settings import closed

_HERE = "foldseal.studies.scene"
_POSITIVE = {"type": "number", "exclusiveMinimum": 0}


def _numbers(count: int, item: Json, **more: object) -> Json:
    return {"type": "array", "items": item, "minItems": count, "maxItems": count, **more}


def _error(name: str, label: str, most: float | None = None) -> Estimate:
    return Estimate(name, name, label=label, better="lower", bounds=(0, most))


def _share(name: str, label: str) -> Estimate:
    return Estimate(name, name, label=label, better="higher", bounds=(0, 1))


_POOLED = (
    _error("point_error", "metres between the predicted and the true point"),
    Estimate(
        "point_rmse",
        "point_mse",
        "root-mean/2",
        label="of the points, over the box's diagonal",
        better="lower",
    ),
    _error("chamfer", "metres, as the mean of both ways"),
    *(_share(f"fscore_{centimetres:03}", f"within {centimetres} cm") for centimetres in (5, 25, 50)),
    _error("depth_absrel", "the depth's error over the depth"),
    Estimate("depth_rmse", "depth_mse", "root-mean/2", label="metres", better="lower"),
    _share("depth_delta", "the share within a factor of 1.25"),
    _error("normal_angle", "degrees", 180),
    Estimate("psnr", "psnr", label="decibels", better="higher"),
    Estimate("ssim", "ssim", label="structural similarity", better="higher", bounds=(-1, 1)),
    _share("visibility_iou", "at a visibility of one half"),
    Estimate(
        "coverage",
        "supported",
        "ratio/2",
        given=("queries",),
        label="the queries that meet the box",
        bounds=(0, 1),
    ),
    Estimate(
        "inside",
        "visible",
        "ratio/2",
        given=("valid",),
        label="the known surfaces that lie in the box",
        bounds=(0, 1),
    ),
    Estimate("valid", "valid", label="a view's queries in the support with a known depth", bounds=(0, None)),
    Estimate(
        "valid_normals",
        "valid_normals",
        label="a view's visible surfaces with a known normal",
        bounds=(0, None),
    ),
)

_WINDOWS = {
    "resolution": _numbers(2, {"type": "integer", "minimum": 8, "maximum": 2048}, default=[192, 256]),
    "context": schema.integer(3, most=16),
    "stride": schema.integer(1, most=1000),
    "windows": {"type": ["integer", "null"], "minimum": 1, "maximum": 100_000, "default": None},
    "exclude": {"type": "array", "items": {"type": "string"}, "default": []},
    "tolerance": _POSITIVE | {"default": 0.025},
}

_FOLDER = {"path": {"type": "string"}, **_WINDOWS}
_RECORDING = (
    "color/[!.]*",
    "depth/[!.]*",
    "pose.txt",
    "trajectory.log",
    "pose/[!.]*",
    *(f"[!.]*.{role}.*" for role in ("color", "depth", "pose")),
    "intrinsics.txt",
    "intrinsic/intrinsic_depth.txt",
)
_FORMATS: dict[str, tuple[Json, tuple[str, ...]]] = {
    "hypersim": (
        _FOLDER,
        (
            "metadata_camera_parameters.csv",
            "ai_*/_detail/metadata_scene.csv",
            "ai_*/_detail/cam_*/camera_keyframe_positions.hdf5",
            "ai_*/_detail/cam_*/camera_keyframe_orientations.hdf5",
            "ai_*/images/*_geometry_hdf5/*.depth_meters.hdf5",
            "ai_*/images/*_geometry_hdf5/*.normal_world.hdf5",
            "ai_*/images/*_final_preview/*.tonemap.jpg",
        ),
    ),
    "rgbd": (
        _FOLDER
        | {
            "intrinsics": _numbers(4, {"type": "number"}, type=["array", "null"], default=None),
            "depth_scale": _POSITIVE,
            "depth": {"enum": ["z", "ray"]},
            "axes": {"enum": ["opencv", "opengl"]},
            "poses": {"enum": ["camera_to_world", "world_to_camera"]},
            "quaternion": {"enum": ["xyzw", "wxyz"], "default": "xyzw"},
            "position_scale": _POSITIVE | {"default": 1},
        },
        tuple(f"{folder}/{files}" for folder in ("*", "*/*") for files in _RECORDING),
    ),
}

_BOUNDS = {
    "x": _numbers(2, {"type": "number"}, default=[-6, 6]),
    "y": _numbers(2, {"type": "number"}, default=[-4, 4]),
    "z": _numbers(2, {"type": "number"}, default=[0.05, 12.05]),
}
_LOSS_WEIGHTS = {
    "colour": schema.number(1),
    "depth": schema.number(1),
    "normal": schema.number(0.2),
    "point": schema.number(0.3),
    "visibility": schema.number(0.2),
    "variance": schema.number(0.01),
    "context": schema.number(5),
}

_TWO_STEPS = {"steps": 2, "epoch_steps": 1, "validation_windows": 1}
_GATES = [
    {"name": "smoke", "options": _TWO_STEPS | {"grid": [6, 4, 8], "rays": 64}},
    {"name": "full-smoke", "options": _TWO_STEPS},
    {
        "name": "overfit",
        "items": 1,
        "fall": 0.05,
        "options": _TWO_STEPS | {"steps": 60, "epoch_steps": 5, "warmup": 5, "accumulate": 1},
    },
]


def _for_source(source: Json) -> Kind:
    if "generator" in source:
        keys = {
            "generator": {"const": "rooms"},
            "scenes": schema.integer(100, 2, 10_000),
            "seed": schema.SEED,
        }
        return replace(SCENE, source=keys | _WINDOWS)
    if (name := str(source.get("format"))) not in _FORMATS:
        raise InputError(f"source needs a format, or else generator: rooms. {suggest(name, _FORMATS)}")
    keys, files = _FORMATS[name]
    return replace(
        SCENE, read=f"{_HERE}.{name}:read", source={"format": {"const": name}} | keys, source_files=files
    )


def _for_options(options: Options) -> Options:
    for axis, (low, high) in options["bounds"].items():
        if low >= high:
            raise InputError(f"bounds.{axis} must go from a lower value to a higher one.")
    if options["steps"] % options["epoch_steps"]:
        raise InputError(
            f"steps is {options['steps']}, which is no multiple of epoch_steps, {options['epoch_steps']}."
        )
    if options["model_options"] and not options["model"]:
        raise InputError("model_options is for a model of your own. Name it in options.model.")
    return options


def _privilege(options: Options) -> str | None:
    return "the bounds of the whole scene" if options["whole_scene"] else None


def _by_scene(estimate: Estimate) -> Estimate:
    name = estimate.name
    return replace(estimate, name=f"{name}_by_scene", by=("unit",), resample="item", label=name)


SCENE = Kind(
    read=f"{_HERE}.rooms.source:generate",
    learner=f"{_HERE}.learner:learner",
    load=f"{_HERE}.predictors:load",
    baselines={
        "mean-depth": f"{_HERE}.baselines.means:mean_depth",
        "nearest-view": f"{_HERE}.baselines.means:nearest_view",
        "plane-sweep": f"{_HERE}.baselines.plane_sweep:plane_sweep",
        "reprojection": f"{_HERE}.baselines.splatting:reprojection",
    },
    chance="mean-depth",
    evaluators=(
        Evaluator("score", f"{_HERE}.scores:score", (Table("scores"), Table("views", private=True))),
    ),
    estimates=(*_POOLED, *map(_by_scene, _POOLED)),
    charts=(
        Chart(
            "Each scene",
            ("point_error_by_scene", "fscore_025_by_scene"),
            "With intervals over its windows. summary.json has each of the other metrics by scene too.",
            "scene",
        ),
    ),
    pictures=(
        Picture(
            "Held-out views",
            f"{_HERE}.picture:draw",
            "views",
            "The first window of each of the first held scenes. The top row of each is the truth. The model "
            "is given only the context.",
            reveals="in the report, the images and the depth of up to three held windows",
        ),
    ),
    defaults={"split": {"by": "scene"}, "compare": {"on_validation": True}, "gates": _GATES},
    options={
        "bounds": closed(_BOUNDS) | {"default": {}},
        "max_range": {"type": ["number", "null"], "exclusiveMinimum": 0, "default": None},
        "whole_scene": {"type": "boolean", "default": False},
        "context_depth": {"type": "boolean", "default": False},
        "model": schema.CODE,
        "model_options": {"type": "object", "default": {}},
        "grid": _numbers(3, {"type": "integer", "minimum": 4, "maximum": 256}, default=[48, 32, 48]),
        "width": schema.integer(16, least=8, most=256) | {"multipleOf": 4},
        "blocks": schema.integer(1, most=16),
        "steps": schema.integer(50_000),
        "epoch_steps": schema.integer(100),
        "accumulate": schema.integer(1, most=1000),
        "warmup": schema.integer(500, least=0),
        "learning_rate": schema.number(0.002),
        "weight_decay": schema.number(0.01),
        "clip": schema.number(1),
        "rays": schema.integer(2048, most=2**20),
        "validation_windows": schema.integer(16),
        "weights": closed(_LOSS_WEIGHTS) | {"default": {}},
    },
    code=("model",),
    loads=("model",),
    task=("bounds", "max_range"),
    privileged=_privilege,
    for_source=_for_source,
    for_options=_for_options,
    question="reconstructing unseen views of 3-D scenes",
)
