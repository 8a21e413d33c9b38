"""The loops over rays, points and boxes in which a room's time is spent. Lengths are in metres."""

import numpy as np

from foldseal.compiling import kernel, summing_kernel
from foldseal.integer_codes import Array


@kernel
def first_hits(start: Array, half: Array, yaw: Array, rays: Array) -> Array:
    """The least t ≥ 0 at which each of the (3, N) rays meets a box, and inf for a miss.

    `start` is (B, 3): the rays' origin, as each box's own frame has it.
    """
    nearest = np.full(rays.shape[1], np.inf)
    for box in range(len(yaw)):
        cos, sin = np.cos(yaw[box]), np.sin(yaw[box])
        low_x, low_y, low_z = -half[box] - start[box]
        high_x, high_y, high_z = half[box] - start[box]
        for ray in range(len(nearest)):
            x = 1 / (cos * rays[0, ray] + sin * rays[1, ray])
            y = 1 / (cos * rays[1, ray] - sin * rays[0, ray])
            z = 1 / rays[2, ray]
            enters = max(
                min(low_x * x, high_x * x), min(low_y * y, high_y * y), min(low_z * z, high_z * z), 0.0
            )
            leaves = min(max(low_x * x, high_x * x), max(low_y * y, high_y * y), max(low_z * z, high_z * z))
            nearest[ray] = min(nearest[ray], enters if enters <= leaves else np.inf)
    return nearest


@kernel
def box_distances(centre: Array, half: Array, yaw: Array, points: Array) -> Array:
    """From each of the (3, N) points to the nearest box, and negative inside one."""
    nearest = np.full(points.shape[1], np.inf)
    for box in range(len(yaw)):
        cos, sin = np.cos(yaw[box]), np.sin(yaw[box])
        centre_x, centre_y, centre_z = centre[box]
        half_x, half_y, half_z = half[box]
        for point in range(len(nearest)):
            east, north = points[0, point] - centre_x, points[1, point] - centre_y
            x = abs(cos * east + sin * north) - half_x
            y = abs(cos * north - sin * east) - half_y
            z = abs(points[2, point] - centre_z) - half_z
            outside = np.sqrt(max(x, 0.0) ** 2 + max(y, 0.0) ** 2 + max(z, 0.0) ** 2)
            nearest[point] = min(nearest[point], outside + min(max(x, y, z), 0.0))
    return nearest


@kernel
def nearest_distances(places: Array, points: Array) -> Array:
    """From each of the (3, N) `places` to the nearest of the (M, 3) points, and inf without any."""
    squares = np.full(places.shape[1], np.inf, places.dtype)
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        for place in range(len(squares)):
            square = (places[0, place] - x) ** 2 + (places[1, place] - y) ** 2 + (places[2, place] - z) ** 2
            squares[place] = min(squares[place], square)
    return np.sqrt(squares)


@kernel
def projected(position: Array, axes: Array, tangent: float, side: int, points: Array) -> tuple[Array, Array]:
    """For each of the (3, N) points, its pixel in a square image or −1 outside it, and its distance."""
    pixel = np.empty(points.shape[1], np.int64)
    distance = np.empty(points.shape[1])
    (right_x, right_y, right_z), (up_x, up_y, up_z), (ahead_x, ahead_y, ahead_z) = axes
    from_x, from_y, from_z = position
    for point in range(len(pixel)):
        x, y, z = points[0, point] - from_x, points[1, point] - from_y, points[2, point] - from_z
        ahead = ahead_x * x + ahead_y * y + ahead_z * z
        scale = side / (2 * tangent * max(ahead, 1e-9))
        row = np.floor((right_x * x + right_y * y + right_z * z) * scale + side / 2)
        column = np.floor((up_x * x + up_y * y + up_z * z) * scale + side / 2)
        inside = (ahead > 0) & (row >= 0) & (row < side) & (column >= 0) & (column < side)
        pixel[point] = np.int64(row * side + column if inside else -1.0)
        distance[point] = np.sqrt(x * x + y * y + z * z)
    return pixel, distance


@kernel
def hidden_by(
    points: Array,
    sort: Array,
    positions: Array,
    axes: Array,
    tangent: float,
    side: int,
    pixel: Array,
    depth: Array,
) -> tuple[Array, Array]:
    """What the (3, N) points hide from each camera, and how far it is from the nearest of them.

    `pixel` and `depth` are (cameras, places), and say where each place is in an image of that `side`. The
    first result is (2, cameras, places): whether a point of the `sort` 0, or 1, is nearer in its pixel.
    """
    hidden = np.zeros((2, *pixel.shape), np.bool_)
    clearance = np.empty(len(positions))
    for camera in range(len(positions)):
        nearest = np.full((2, side * side + 1), np.inf)  # the spare pixel is for all outside the image
        falls, distance = projected(positions[camera], axes[camera], tangent, side, points)
        for point in range(len(falls)):
            nearest[sort[point], falls[point]] = min(nearest[sort[point], falls[point]], distance[point])
        clearance[camera] = nearest.min()
        nearest[:, -1] = np.inf
        for own in range(2):
            for place in range(pixel.shape[1]):
                hidden[own, camera, place] = depth[camera, place] > nearest[own, pixel[camera, place]]
    return hidden, clearance


@summing_kernel
def least_error(path: Array, steps: int, legal: Array, gaps: Array, misfit: Array, points: Array) -> float:
    """The least error that so many further views can leave, by trying every way on. A dead end counts too.

    For each pose, `legal` says where it may lead, `gaps` how far its points are from each sample of the
    surface, `points` how many it has, and `misfit` the sum of their distances to the surface.
    """
    poses, samples = gaps.shape
    taken = np.zeros(poses, np.bool_)
    left = np.full((steps + 1, samples), np.inf, gaps.dtype)
    for pose in path:
        taken[pose] = True
        left[0] = np.minimum(left[0], gaps[pose])
    way = np.full(steps + 2, -1)
    way[0] = path[-1]
    misfits = np.full(steps + 1, misfit[path].sum())
    counts = np.full(steps + 1, points[path].sum())
    least, depth = np.inf, 0
    while depth >= 0:
        tried = way[depth + 1]
        pose = tried + 1 if depth < steps else poses
        while pose < poses and (taken[pose] or not legal[way[depth], pose]):
            pose += 1
        if pose < poses:
            depth += 1
            way[depth], way[depth + 1], taken[pose] = pose, -1, True
            misfits[depth], counts[depth] = (
                misfits[depth - 1] + misfit[pose],
                counts[depth - 1] + points[pose],
            )
            before, seen, after = left[depth - 1], gaps[pose], left[depth]
            for sample in range(samples):
                after[sample] = min(before[sample], seen[sample])
            continue
        if tried < 0:
            total, final = np.float32(0), left[depth]
            for sample in range(samples):
                total += final[sample]
            least = min(least, misfits[depth] / counts[depth] + float(total) / samples)
        taken[way[depth]] = False
        depth -= 1
    return least
