"""Figure 13 of the WHERE paper (Isaacman et al., MobiSys 2012): 10% of Manhattan's workers telecommute.

    python examples/where_telecommuting.py DATA [-o figure13.png]

DATA holds census/nyc_tract_od_2015.csv.gz and ny_tracts.csv (US Census Bureau, LEHD, as cut by Liu et al.
2020) and census/manhattan.geojson (NYC Department of City Planning). The paper uses where2; we add routine.
"""

import real_sets

import wherewalk
from wherewalk.core.units import MILE_M
from wherewalk.report.figures.style import colour, panels, styled

METHODS = ("where2", "routine")


def comparisons(data, people):
    """For each method, a week of the baseline against the same week with telecommuting."""
    folder = data / "census"
    baseline = wherewalk.census(folder / "nyc_tract_od_2015.csv.gz", zones=folder / "ny_tracts.csv")
    change = {"kind": "telecommute", "share": 0.1, "region": folder / "manhattan.geojson"}
    models = baseline, wherewalk.whatif(baseline, [change])
    run = {"people": people, "days": 7, "seed": 1}
    return {
        method: wherewalk.compare(*(wherewalk.generate(model, method=method, **run) for model in models))
        for method in METHODS
    }


@styled()
def figure(found):
    """Boxes span the middle half of the days, and whiskers reach the 2nd and 98th percentiles."""
    picture, axes = panels(1, len(found), height=4, sharey=True)
    for own, (method, comparison) in zip(axes, found.items(), strict=True):
        for at, one in enumerate((comparison.real, *comparison.synthetic)):
            miles = [value / MILE_M for value in one.percentiles["daily_range_m"].values()]
            box = dict(zip(("whislo", "q1", "med", "q3", "whishi"), miles, strict=True))
            look = {"boxprops": {"facecolor": colour(at)}, "medianprops": {"color": "white", "linewidth": 2}}
            own.bxp([box], [at], widths=0.5, showfliers=False, patch_artist=True, **look)
        own.set_xticks([0, 1], ["Baseline", "10% of Manhattan telecommutes"])
        own.set(title=method, ylabel="daily range, miles")
    return picture


def main():
    parser = real_sets.parser(__doc__)
    parser.add_argument("-o", "--output", default="figure13.png")
    parser.add_argument("--people", type=int, default=10_000)
    given = parser.parse_args()
    found = comparisons(given.data, given.people)
    print("Daily range in miles: the 2nd, 25th, 50th, 75th and 98th percentiles")
    for method, comparison in found.items():
        for label, one in zip(
            ("baseline", "scenario"), (comparison.real, *comparison.synthetic), strict=True
        ):
            print(
                f"{method:8}{label:9}",
                *(f"{m / MILE_M:6.2f}" for m in one.percentiles["daily_range_m"].values()),
            )
        paired = comparison.scenarios[0].differences["daily_range_m"]
        mean, low, high = (f"{m / MILE_M:+.3f}" for m in (paired.mean, paired.low, paired.high))
        print(f"{method:8}paired difference of the mean {mean}, 95% interval {low} to {high}")
    figure(found).savefig(given.output, dpi=150)
    print(f"Wrote {given.output}")


if __name__ == "__main__":
    main()
