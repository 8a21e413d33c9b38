"""The metrics of one view. All are over the support, and NaN where they have nothing to measure."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from foldseal.integer_codes import Array
from foldseal.studies.scene.box import Queries
from foldseal.studies.scene.cameras import Floats, Shape, unit
from foldseal.studies.scene.predictors import View
from foldseal.studies.scene.windows import Labels

THRESHOLDS = {"fscore_005": 0.05, "fscore_025": 0.25, "fscore_050": 0.5}


def measure(found: View, labels: Labels, queries: Queries, shape: Shape, diagonal: float) -> dict[str, float]:
    """One row of the table `scores`. `shape` is the view's, and `diagonal` the box's, in metres."""
    known = labels.known
    visible = labels.visible
    faced = labels.normal.any(axis=1)
    ours = found.depth[visible].astype(np.float64)
    truth = labels.depth[visible]
    solid = known & (found.visibility >= 0.5)
    error = np.abs(ours - truth)
    images = [(colour * known[:, None]).reshape(*shape, 3) for colour in (found.colour, labels.colour)]
    cosine = np.sum(np.nan_to_num(unit(found.normal[faced])) * unit(labels.normal[faced]), axis=1)

    def cloud(depth: Array, rays: Array) -> Floats:
        return np.asarray(queries.origin[rays] + depth[rays, None] * queries.direction[rays])

    return {
        "point_error": _mean(error),
        "point_mse": _mean(error**2) / diagonal**2,
        **cloud_metrics(cloud(found.depth, solid), cloud(labels.depth, visible), diagonal),
        "depth_absrel": _mean(error / truth),
        "depth_mse": _mean(error**2),
        "depth_delta": _mean((ours < 1.25 * truth) & (truth < 1.25 * ours)),
        "normal_angle": _mean(np.degrees(np.arccos(cosine.clip(-1, 1)))),
        "psnr": -10 * np.log10(np.maximum(_mean((found.colour - labels.colour)[known] ** 2), 1e-10)),
        "ssim": _mean(similarity(images[0], images[1]).reshape(-1, 3)[known]),
        "visibility_iou": _mean((solid & visible)[solid | visible]),
        "queries": len(known),
        "supported": queries.support.sum(),
        "valid": known.sum(),
        "visible": visible.sum(),
        "valid_normals": faced.sum(),
    }


def cloud_metrics(ours: Floats, truth: Floats, diagonal: float) -> dict[str, float]:
    """Chamfer's distance is the mean of the two ways. A cloud with no point is a diagonal away."""
    if not len(truth):
        return dict.fromkeys(("chamfer", *THRESHOLDS), np.nan)
    to_truth = to_ours = np.array([diagonal])
    if len(ours):
        to_truth = KDTree(truth).query(ours)[0]
        to_ours = KDTree(ours).query(truth)[0]
    found = {"chamfer": (to_truth.mean() + to_ours.mean()) / 2}
    for name, limit in THRESHOLDS.items():
        precision, recall = np.mean(to_truth < limit), np.mean(to_ours < limit)
        found[name] = 2 * precision * recall / max(precision + recall, 1e-12)
    return found


def similarity(one: Array, other: Array) -> Floats:
    """SSIM at each pixel (Wang et al., 2004), in a Gaussian window of 1.5 pixels, for values from 0 to 1."""
    a, b = one.astype(np.float64), other.astype(np.float64)
    mean_a, mean_b, squares, products = (
        gaussian_filter(image, 1.5, truncate=3.5, axes=(0, 1)) for image in (a, b, a**2 + b**2, a * b)
    )
    level = mean_a**2 + mean_b**2
    together = mean_a * mean_b
    return np.asarray(
        (2 * together + 0.01**2)
        / (level + 0.01**2)
        * (2 * (products - together) + 0.03**2)
        / (squares - level + 0.03**2)
    )


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else np.nan
