"""The loops over stars and pixels. Each sums in a fixed order, so no result depends on the threads."""

import numpy as np

from foldseal.compiling import summing_kernel

Array = np.ndarray


@summing_kernel
def blend(table: Array, starts: Array, weights: Array, out: Array) -> None:
    """out[s] += the sum over k and c of weights[s, k, c] times the run of table[c] from starts[s, k]."""
    for star in range(len(out)):
        own = out[star]
        for k in range(starts.shape[1]):
            for channel in range(len(table)):
                run, weight = table[channel, starts[star, k] :], weights[star, k, channel]
                for index in range(len(own)):
                    own[index] += weight * run[index]


@summing_kernel
def weights_gradient(table: Array, starts: Array, upstream: Array, out: Array) -> None:
    for star in range(len(upstream)):
        own = upstream[star]
        for k in range(starts.shape[1]):
            for channel in range(len(table)):
                run, total = table[channel, starts[star, k] :], out[star, k, channel]
                for index in range(len(own)):
                    total += own[index] * run[index]
                out[star, k, channel] = total


@summing_kernel
def table_gradient(weights: Array, starts: Array, upstream: Array, out: Array) -> None:
    for star in range(len(upstream)):
        own = upstream[star]
        for k in range(starts.shape[1]):
            for channel in range(len(out)):
                run, weight = out[channel, starts[star, k] :], weights[star, k, channel]
                for index in range(len(own)):
                    run[index] += weight * own[index]


@summing_kernel
def overlaps(templates: Array, weight: Array, centres: Array, pairs: Array) -> Array:
    """For each pair of stars, the weighted product of their templates over the pixels that they share."""
    found, side = np.zeros(len(pairs)), templates.shape[1]
    for index in range(len(pairs)):
        one, other = pairs[index]
        dx, dy = centres[one, 0] - centres[other, 0], centres[one, 1] - centres[other, 1]
        total = 0.0
        for y in range(max(0, -dy), min(side, side - dy)):
            for x in range(max(0, -dx), min(side, side - dx)):
                total += weight[one, y, x] * templates[one, y, x] * templates[other, y + dy, x + dx]
        found[index] = total
    return found


@summing_kernel
def project(templates: Array, weight: Array, pixel: Array, values: Array) -> Array:
    """For each star, the weighted product of its template with these `values` of the pixels."""
    found = np.zeros(len(templates))
    for star in range(len(templates)):
        for y in range(templates.shape[1]):
            for x in range(templates.shape[2]):
                found[star] += weight[star, y, x] * templates[star, y, x] * values[pixel[star, y, x]]
    return found


@summing_kernel
def subtract(templates: Array, flux: Array, pixel: Array, values: Array) -> None:
    for star in range(len(templates)):
        for y in range(templates.shape[1]):
            for x in range(templates.shape[2]):
                values[pixel[star, y, x]] -= flux[star] * templates[star, y, x]
