"""The loops over stars and pixels. Their sums are in float64."""

import numpy as np

from foldseal.compiling import summing_kernel
from foldseal.integer_codes import Array


@summing_kernel
def overlaps(ones: Array, others: Array, weight: Array, centres: Array, pairs: Array) -> Array:
    """For each pair of stars, the weighted product of their images over the pixels that they share."""
    found = np.zeros(len(pairs))
    side = ones.shape[1]
    for index in range(len(pairs)):
        one, other = pairs[index]
        dx, dy = centres[one, 0] - centres[other, 0], centres[one, 1] - centres[other, 1]
        total = 0.0
        for y in range(max(0, -dy), min(side, side - dy)):
            for x in range(max(0, -dx), min(side, side - dx)):
                total += np.float64(weight[one, y, x]) * ones[one, y, x] * others[other, y + dy, x + dx]
        found[index] = total
    return found


@summing_kernel
def moments(templates: Array, weight: Array, data: Array) -> Array:
    """(2, stars): each template's weighted product with itself, and with its stamp's data."""
    found = np.zeros((2, len(templates)))
    for star in range(len(templates)):
        own = templates[star].ravel()
        weights = weight[star].ravel()
        values = data[star].ravel()
        squares = products = 0.0
        for index in range(len(own)):
            weighted = np.float64(weights[index]) * own[index]
            squares += weighted * own[index]
            products += weighted * values[index]
        found[0, star], found[1, star] = squares, products
    return found


@summing_kernel
def subtract(templates: Array, flux: Array, pixel: Array, values: Array) -> None:
    for star in range(len(templates)):
        own = templates[star].ravel()
        places = pixel[star].ravel()
        for index in range(len(own)):
            values[places[index]] -= flux[star] * own[index]


@summing_kernel
def slopes(pull: Array, flux: Array, pixel: Array, out: Array) -> None:
    """Of ½χ² in each template, given each pixel's residual over its variance."""
    for star in range(len(out)):
        own = out[star].ravel()
        places = pixel[star].ravel()
        for index in range(len(own)):
            own[index] = -flux[star] * pull[places[index]]
