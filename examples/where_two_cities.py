"""Figure 12 of the WHERE paper (Isaacman et al., MobiSys 2012): two cities' daily ranges, real and modelled.

python examples/where_two_cities.py DATA -o two_cities.png
"""

import real_sets

import wherewalk
from wherewalk.core.units import MILE_M
from wherewalk.report.figures.style import INK, colour, panels, styled

CITIES = ("YJMob", "Hangzhou")
METHODS = ("where2", "routine")
SHORTEST_MILES = 0.1


def draw(axes, found):
    sets = [found.real, *found.synthetic]
    for number, (one, ink) in enumerate(zip(sets, [INK, *map(colour, (1, 0))], strict=True)):
        miles = [value / MILE_M for value in one.percentiles["daily_range_m"].values()]
        name = one.name if number else "real"
        print(f"  {name:8}", *(f"{value:6.2f}" for value in miles))
        marks = dict(
            zip(("whislo", "q1", "med", "q3", "whishi"), (max(m, SHORTEST_MILES) for m in miles), strict=True)
        )
        lines = {f"{part}props": {"color": ink, "lw": 1.6} for part in ("box", "median", "whisker", "cap")}
        axes.bxp(
            [marks | {"label": name}],
            [-number],
            widths=0.55,
            showfliers=False,
            orientation="horizontal",
            **lines,
        )
    axes.set(xscale="log", xlabel="Daily range, miles (0 is drawn at 0.1)")


@styled()
def main():
    parser = real_sets.parser(__doc__)
    parser.add_argument("-o", "--output", default="two_cities.png")
    given = parser.parse_args()
    figure, boxes = panels(1, 2, height=2.8, sharex=True)
    for axes, city in zip(boxes, CITIES, strict=True):
        path, options = real_sets.source(given.data, city)
        model = wherewalk.fit(path, min_people=1, **options)
        print(f"{city}: miles at the 2nd, 25th, 50th, 75th and 98th percentile")
        draw(axes, wherewalk.compare(path, {m: real_sets.synthetic(model, m) for m in METHODS}, **options))
        axes.set_title(city)
    figure.savefig(given.output, dpi=130)


if __name__ == "__main__":
    main()
