"""`emd`: how far apart two maps are."""

import numpy as np
from numpy.typing import ArrayLike

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.units import Quantity, metres
from wherewalk.stats.emd.transport import transport


def emd(a: ArrayLike, b: ArrayLike, cell_m: Quantity) -> float:
    """The earth mover's distance between two 2-D arrays of weights, in metres, proved to be within 0.1%.

    Each map is scaled to a total of one, and mass travels in straight lines between the middles of square
    cells. The maps may differ in up to 1,048,576 cells.

    >>> round(emd([[1, 0, 0]], [[0, 5, 5]], cell_m=500), 6)
    750.0
    """
    cell = metres(cell_m, "cell_m")
    first, second = _shares(a, "a"), _shares(b, "b")
    if first.shape != second.shape:
        raise InputError(f"a has shape {first.shape} and b {second.shape}; give two maps of the same grid")
    surplus = first - second
    row, column = np.nonzero(np.abs(surplus) > 1e-14 * first)  # less is what scaling rounded off
    return transport(column, row, surplus[row, column]).middle * cell


def _shares(weights: ArrayLike, name: str) -> Floats:
    try:
        image = np.ma.filled(np.asanyarray(weights), 0)
        image = np.asarray(image).astype(
            np.float64, casting="unsafe" if image.dtype == object else "same_kind"
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} is no array of numbers; give a 2-D array of weights") from None
    if image.ndim != 2:
        raise InputError(f"{name} has shape {image.shape}; give a 2-D array of weights")
    if not (np.isfinite(image) & (image >= 0)).all():
        raise InputError(f"{name} has a negative, infinite or missing weight; give weights of 0 or more")
    if not image.any():
        raise InputError(f"{name} is empty, so it has no EMD; give a map with some weight")
    image /= image.max()  # the sum of very large weights would overflow
    image /= image.sum()
    return image
