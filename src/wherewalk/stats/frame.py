"""Which part of a map to draw."""

import numpy as np

from wherewalk.core.arrays import Floats

Frame = tuple[slice, slice]
"""Rows and columns."""


def square_frame(image: Floats, tail: float, min_side: int = 1) -> Frame:
    """A square, with a margin, that leaves at most the share ``tail`` of the weight beyond each side.

    >>> image = np.zeros((32, 32))
    >>> image[10, 20] = 1
    >>> square_frame(image, 0.01)
    (slice(8, 13, None), slice(18, 23, None))
    """
    spans = [np.searchsorted(image.sum(axis).cumsum() / image.sum(), [tail, 1 - tail]) for axis in (1, 0)]
    widest = max(last - first for first, last in spans)
    side = min(max(int(1.1 * widest) + 5, min_side), len(image))
    row, column = (
        int(np.clip((first + last + 1 - side) // 2, 0, len(image) - side)) for first, last in spans
    )
    return slice(row, row + side), slice(column, column + side)
