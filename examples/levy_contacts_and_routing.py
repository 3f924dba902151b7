"""Figures 10 and 11 of the Levy paper (Rhee et al., INFOCOM 2008): inter-contact times and two-hop relay.

    python examples/levy_contacts_and_routing.py [DATA] [-o FOLDER]

The UCSD trace is shown by its slope. Given DATA, Figure 10(a) also shows a measured trace from there:
contacts/hospital.csv (SocioPatterns; Vanhems et al. 2013).

The set-up is the paper's for UCSD: 40 nodes in a 3.5 km square, a range of 250 m, flights
of up to 3 km and pauses of up to 28 h. The paper does not give its exponents; here beta is 1 throughout, and
alpha is 1 in Figure 10(a). These walks start in the steady state, so no first 100 h are discarded.
"""

import argparse
from pathlib import Path

import numpy as np

import wherewalk
from wherewalk.core.units import HOUR_S
from wherewalk.network.statistics import SLOPE_RANGE_S
from wherewalk.report.figures.network import draw_ccdf, time_axis
from wherewalk.report.figures.style import INK, MUTED, panels, styled
from wherewalk.stats.empirical import ecdf

PAPERS_SLOPE = 0.3
MODELS = {
    "random waypoint": {"kind": "waypoint"},
    "Levy, alpha 0.5": {"alpha": 0.5},
    "Levy, alpha 1": {"alpha": 1.0},
    "Levy, alpha 1.5": {"alpha": 1.5},
    "Brownian": {"kind": "brownian"},
}
UNDER = {"loc": "upper left", "bbox_to_anchor": (0, -0.17), "ncols": 2, "fontsize": 8.5}
RELAYS = (1, 2, 3, 5, 7, 10)


def ucsd_contacts(model, duration, seed):
    walk = wherewalk.walk(
        nodes=40, duration=duration, area="3500x3500", beta=1, max_pause="28h", seed=seed, **model
    )
    return wherewalk.contacts(walk, range="250m")


def two_hop(contacts, relays, during, seed):
    """Messages of the first 300 h, followed for as long as the contacts go on."""
    return wherewalk.route(
        contacts, protocol="two-hop", relays=relays, messages=20_000, during=during, seed=seed
    ).outcome


@styled()
def figure_10(seed, data):
    figure, (weeks, hours) = panels(1, 2, height=4.4)
    print("Inter-contact slope from 10 min to 12 h, over 11 weeks (the paper's measured one: 0.3)")
    for name, model in MODELS.items():
        gaps_s = ucsd_contacts(model, "300h", seed).inter_contact.values_s
        (line,) = draw_ccdf(hours, gaps_s, label=name)
        if name in ("random waypoint", "Levy, alpha 1", "Brownian"):
            long = ucsd_contacts(model, "11w", seed)
            slope = "ends before 12 h" if long.slope is None else f"slope {long.slope:.2f}"
            draw_ccdf(weeks, long.inter_contact.values_s, label=f"{name}: {slope}", color=line.get_color())
            print(f"  {name:18}{slope}", flush=True)
            if name == "Levy, alpha 1":
                at_s = np.array(SLOPE_RANGE_S)
                above = (
                    1.3 * (1 - ecdf(long.inter_contact.values_s, at_s[0])) * (at_s / at_s[0]) ** -PAPERS_SLOPE
                )
                weeks.plot(at_s, above, "--", color=INK, linewidth=1, label="UCSD trace: slope 0.3")
    if data:
        ward = wherewalk.contacts(data / "contacts/hospital.csv")
        draw_ccdf(weeks, ward.inter_contact.values_s, label=f"hospital: slope {ward.slope:.2f}", color=MUTED)
    for axes, title in ((weeks, "10(a): 11 weeks"), (hours, "10(b): 300 hours")):
        axes.set(title=title, ylabel="share longer", ylim=(1e-3, 1.5))
        time_axis(axes, "inter-contact time")
        axes.set_xlim(left=10)
        axes.legend(**UNDER)
    return figure


@styled()
def figure_11(seed, duration):
    figure, (delays, gains) = panels(1, 2, height=4.4)
    print(f"Two-hop relay{'median, h':>17}{'99%, h':>9}   99% delay with {RELAYS[1:]} relays, against one")
    for name, model in MODELS.items():
        contacts = ucsd_contacts(model, duration, seed)
        outcomes = [two_hop(contacts, relays, "300h", seed) for relays in RELAYS]
        draw_ccdf(delays, outcomes[0].delays_s, label=name)
        # A quantile that falls among the undelivered is unknown, and so is left out of the figure.
        median_h, *slow_h = (
            np.array([outcomes[0].delay_s(0.5), *(o.delay_s(0.99) for o in outcomes)], float) / HOUR_S
        )
        ratios = np.array(slow_h) / slow_h[0]
        gains.plot(RELAYS, ratios, "o-", markersize=3)
        print(
            f"  {name:18}{median_h:10.1f}{slow_h[0]:9.1f}   {'  '.join(f'{r:.2f}' for r in ratios[1:])}",
            flush=True,
        )
    delays.set(title="11(a): one relay", ylabel="share not yet delivered", ylim=(1e-3, 1.5))
    time_axis(delays, "delay")
    delays.set_xlim(left=60)
    delays.legend(**UNDER)
    gains.set(
        title="11(b): more relays", xlabel="relays", ylabel="99% delay, against one relay", ylim=(0, 1.05)
    )
    return figure


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", help="the folder of data sets")
    parser.add_argument("-o", "--output", type=Path, default=Path(), help="the folder for the two pictures")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--follow", default="11w", help="how long to follow the messages (default: 11w)")
    given = parser.parse_args()
    given.output.mkdir(parents=True, exist_ok=True)
    with styled():
        figure_10(given.seed, given.data).savefig(given.output / "levy_figure_10.png", dpi=130)
        figure_11(given.seed, given.follow).savefig(given.output / "levy_figure_11.png", dpi=130)


if __name__ == "__main__":
    main()
