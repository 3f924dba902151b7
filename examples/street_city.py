"""Invent commuters for any OpenStreetMap extract, and draw their morning's traffic.

    python examples/street_city.py EXTRACT [-o traffic.png]

Zones are junctions taken at random. A few hold most of the jobs, and people prefer those that are near.
"""

import argparse

import numpy as np

import wherewalk
from wherewalk.streets.extract import Extract
from wherewalk.streets.network import CAR


def invented_city(extract, workers=400_000, zones=300):
    streets, rng = Extract.open(extract).streets, np.random.default_rng(0)
    junctions_m = np.unique(streets.points_m[streets.starts[:-1][streets.usable(CAR)]], axis=0)
    points_m = rng.permutation(junctions_m)[:zones]
    apart_m = np.linalg.norm(points_m[:, None] - points_m, axis=2)
    appeal = rng.lognormal(0, 1.5, len(points_m)) * np.exp(-apart_m / apart_m.mean() * 2)
    counts = rng.poisson(workers / len(points_m) * appeal / appeal.sum(axis=1, keepdims=True))
    origin, destination = np.nonzero(counts)
    flows = {"origin": origin, "destination": destination, "count": counts[origin, destination]}
    places = {"zone": np.arange(len(points_m))} | streets.projection.columns(*points_m.T)
    return wherewalk.census(flows, zones=places, public_flows=True, zone_radius="500m")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("extract")
    parser.add_argument("-o", "--output", default="traffic.png")
    parser.add_argument("--people", type=int, default=50_000)
    given = parser.parse_args()
    made = wherewalk.generate(
        invented_city(given.extract), people=given.people, days=1, streets=given.extract
    )
    tracks = wherewalk.tracks(made.diary, streets=given.extract)
    print(tracks)
    tracks.plot().savefig(given.output, dpi=150)


if __name__ == "__main__":
    main()
