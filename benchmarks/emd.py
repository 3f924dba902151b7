"""EMD beside POT's exact solver on the cancelled maps, and on grids that POT's dense costs cannot hold."""

import sys

import numpy as np
from harness import process, side_by_side, verdict

import wherewalk


def city(side, seed):
    """A dozen towns that thin out with distance."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side
    towns = rng.uniform([0.2, 0.2, 0.02, 0], [0.8, 0.8, 0.1, 1], (12, 4))
    return sum(size * np.exp(-np.hypot(x - east, y - north) / width) for east, north, width, size in towns)


def maps(kind, side):
    rng = np.random.default_rng(0)
    if kind == "different":
        return city(side, 1), city(side, 2)
    if kind == "similar":
        return city(side, 1) * rng.lognormal(0, 0.3, (2, side, side))
    return rng.poisson(np.pad(city(100, 1) ** 2, (side - 100) // 2) * 30), np.ones((side, side))


def by_pot(a, b):
    import ot

    surplus = a / a.sum() - b / b.sum()
    lengths = ot.dist(np.argwhere(surplus > 0) * 1.0, np.argwhere(surplus < 0) * 1.0, metric="euclidean")
    return ot.emd2(surplus[surplus > 0], -surplus[surplus < 0], lengths, numItermax=10**9)


def beside_pot(kind, target):
    a, b = maps(kind, 100)
    exact = []
    (ours,) = side_by_side(lambda: wherewalk.emd(a, b, 1))
    (theirs,) = side_by_side(lambda: exact.append(by_pot(a, b)), repeats=1)
    detail = f"{ours:.2f} s against {theirs:.1f} s"
    verdict(
        f"EMD, 100 x 100, {kind} maps: speed over POT's",
        theirs / ours,
        at_least=target,
        unit="x",
        detail=detail,
    )
    error = abs(wherewalk.emd(a, b, 1) / exact[0] - 1)
    verdict(f"EMD, 100 x 100, {kind} maps: off POT's answer by", 100 * error, at_most=0.1, unit="%")


def main():
    by_pot(*maps("different", 8))
    beside_pot("different", 10)
    beside_pot("similar", 5)
    for kind, side in (("different", 320), ("similar", 320), ("sparse and even", 512)):
        wall_s, peak = process(__file__, kind, str(side))
        what = f"EMD, {side} x {side}, {kind} maps: peak memory"
        verdict(what, peak / 1e9, at_most=1, unit="GB", detail=f"{wall_s:.1f} s, whole process")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        wherewalk.emd(*maps(sys.argv[1], int(sys.argv[2])), 1)
    else:
        main()
