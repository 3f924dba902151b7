"""Figure 10 of the WHERE paper (Isaacman et al., MobiSys 2012): public, hybrid and all-records models.

    python examples/where_public_data.py DATA [-o figure10.png]

DATA holds records/foursquare_nyc.csv.gz (Yang et al. 2015), and census/nyc_tract_od_2015.csv.gz with
ny_tracts.csv (US Census Bureau, LEHD, as cut by Liu et al. 2020). As in the paper, the models are scored
against the records that were fitted. The flows cover the five boroughs, so the records are cut to their box.
"""

import numpy as np
import real_sets

import wherewalk
from wherewalk.core.units import MILE_M
from wherewalk.report.figures.style import MUTED, panels, styled

BOROUGHS = "-74.26,40.49,-73.69,40.92"


def comparison(data, people):
    """The paper's three models against the check-ins."""
    records, flows = data / "records/foursquare_nyc.csv.gz", data / "census/nyc_tract_od_2015.csv.gz"
    zones = data / "census/ny_tracts.csv"
    fitted = wherewalk.fit(records, bounds=BOROUGHS, min_people=1)  # the paper's model, which has no noise
    hybrid = wherewalk.census(flows, zones=zones, hourly_from=fitted)
    models = {
        "All public (where2)": (wherewalk.census(flows, zones=zones), "where2"),
        "Hybrid (where2)": (hybrid, "where2"),
        "Hybrid (where3)": (hybrid, "where3"),
        "All records (where2)": (fitted, "where2"),
        "All records (where3)": (fitted, "where3"),
    }
    sets = {
        name: wherewalk.generate(model, people=people, days=14, seed=1, method=method)
        for name, (model, method) in models.items()
    }
    return wherewalk.compare(records, sets, bounds=BOROUGHS)


@styled()
def figure(found):
    """The EMD at each hour."""
    picture, (axes,) = panels(height=4)
    for one in found.synthetic:
        axes.plot(np.array(one.errors.emd_by_hour_m, float) / MILE_M, label=one.name)
    axes.plot(np.array(found.floor.emd_by_hour_m, float) / MILE_M, "--", color=MUTED, label="Noise floor")
    axes.set(xlabel="hour", ylabel="EMD, miles", xlim=(0, 23), ylim=(0, None), xticks=range(0, 24, 3))
    picture.legend(loc="outside right upper")
    return picture


def main():
    parser = real_sets.parser(__doc__)
    parser.add_argument("-o", "--output", default="figure10.png")
    parser.add_argument("--people", type=int, default=10_000)
    given = parser.parse_args()
    found = comparison(given.data, given.people)
    print("Mean hourly EMD in miles. The paper, on call records over 50 miles, has 8, 6.8 and about 3.")
    for name, errors in [*((one.name, one.errors) for one in found.synthetic), ("Noise floor", found.floor)]:
        print(f"{name:24}{errors.hourly_emd_m / MILE_M:6.2f}")
    figure(found).savefig(given.output, dpi=150)
    print(f"Wrote {given.output}")


if __name__ == "__main__":
    main()
