"""An SEIR epidemic on the contacts of the District of Columbia, with and without telecommuting.

    python examples/epidemic.py DATA [-o epidemic.png]

DATA holds census/dc_od_main_JT00_2023.csv.gz and dc_xwalk.csv.gz (US Census Bureau, LEHD). The disease is
invented. One week of contacts repeats, and nobody changes their days when they fall ill.
"""

import numpy as np
import real_sets

import wherewalk
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.report.figures.style import panels, styled

RESIDENTS = 450_000
LATENT_DAYS, INFECTIOUS_DAYS = 3, 4
FIRST_CASES = 50
SUSCEPTIBLE, EXPOSED, INFECTIOUS, RECOVERED = range(4)


def week_of_contacts(model, people):
    """For each day of a week: the two people of every contact, and its hours on that day."""
    diary = wherewalk.generate(model, people=people, days=7, seed=1).diary
    found = wherewalk.contacts(diary, min_duration="15min", memory="8GB").table
    a, b, start_s, end_s = (found[name].to_numpy() for name in ("a", "b", "start_s", "end_s"))
    week = []
    for day in range(7):
        hours = (end_s.clip(max=(day + 1) * DAY_S) - start_s.clip(min=day * DAY_S)) / HOUR_S
        week.append((a[hours > 0], b[hours > 0], hours[hours > 0]))
    return week


def epidemic(week, people, hourly_risk, days, seed):
    """How many are in each state, as ``[day, state]``."""
    rng = np.random.default_rng(seed)
    state = np.full(people, SUSCEPTIBLE)
    state[rng.choice(people, FIRST_CASES, replace=False)] = INFECTIOUS
    counts = []
    for day in range(days):
        a, b, hours = week[day % len(week)]
        ill = state == INFECTIOUS
        exposure_h = np.zeros(people)
        for source, target in ((a, b), (b, a)):
            risky = ill[source]
            exposure_h += np.bincount(target[risky], hours[risky], people)
        moves_on = np.array([0, 1 / LATENT_DAYS, 1 / INFECTIOUS_DAYS, 0])[state]
        chance = np.where(state == SUSCEPTIBLE, -np.expm1(-hourly_risk * exposure_h), moves_on)
        state += rng.random(people) < chance
        counts.append(np.bincount(state, minlength=4))
    return np.array(counts)


def outbreaks(city, people, share, hourly_risk, days, runs):
    """By name, the share of people in each state, as ``[run, day, state]``."""
    changed = wherewalk.whatif(city, [{"kind": "telecommute", "share": share}])
    found = {}
    for name, model in {"Baseline": city, f"{share:.0%} telecommute": changed}.items():
        week = week_of_contacts(model, people)
        found[name] = (
            np.array([epidemic(week, people, hourly_risk, days, seed) for seed in range(runs)]) / people
        )
    return found


@styled()
def figure(found):
    picture, (axes,) = panels(height=3.6)
    for name, runs in found.items():
        infectious = 100 * runs[:, :, INFECTIOUS]
        axes.plot(infectious.mean(axis=0), label=name)
        axes.fill_between(range(runs.shape[1]), infectious.min(axis=0), infectious.max(axis=0), alpha=0.2)
    axes.set(title="Infectious people: the mean and the range of the runs", xlabel="day", ylabel="percent")
    axes.legend()
    return picture


def main():
    parser = real_sets.parser(__doc__)
    parser.add_argument("-o", "--output", default="epidemic.png")
    parser.add_argument("--people", type=int, default=RESIDENTS)
    parser.add_argument("--share", type=float, default=0.5, help="of workers, those who telecommute")
    parser.add_argument("--risk", type=float, default=0.01, help="of infection, for each hour of contact")
    parser.add_argument("--days", type=int, default=200)
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    folder = given.data / "census"
    flows, zones = folder / "dc_od_main_JT00_2023.csv.gz", folder / "dc_xwalk.csv.gz"
    city = wherewalk.census(flows, zones=zones, residents=RESIDENTS)
    found = outbreaks(city, given.people, given.share, given.risk, given.days, given.runs)
    for name, runs in found.items():
        peak, ever = runs[:, :, INFECTIOUS].max(axis=1), 1 - runs[:, -1, SUSCEPTIBLE]
        print(f"{name:18} infected {ever.min():.1%} to {ever.max():.1%}; at the peak {peak.mean():.1%}")
    figure(found).savefig(given.output, dpi=150)
    print(f"Wrote {given.output}")


if __name__ == "__main__":
    main()
