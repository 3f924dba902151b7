"""How close census cities come to LODES, to London's trips and to the commutes of the ACS.

    python examples/census_fidelity.py DATA

DATA holds census/ (US Census Bureau, LEHD; New York's flows as cut by Liu et al. 2020) and travel/ (the
Bureau's American Community Survey of 2018, and Hillel, Elshafie and Jin 2018, from Transport for London).
"""

import numpy as np
import pandas as pd
import real_sets

import wherewalk
from wherewalk.formats.diaries.diary import MODES

CITIES = {
    "DC": ("dc_od_main_JT00_2023.csv.gz", "dc_xwalk.csv.gz", 450_000),
    "New York": ("nyc_tract_od_2015.csv.gz", "ny_tracts.csv", 2_500_000),
}
EDGES_KM = [0, 0.5, 1, 2, 4, 8, 16, np.inf]
FEWEST_TRAVELLERS = 100
"""A band of distance with fewer is not judged."""


def city(data, name, residents=False, **options):
    flows, zones, total = CITIES[name]
    folder = data / "census"
    return wherewalk.census(
        folder / flows, zones=folder / zones, residents=total if residents else None, **options
    )


def trips(model, people=20_000, days=7):
    diary = wherewalk.generate(model, people=people, days=days, start="2024-03-18", seed=1).diary.to_pandas()
    diary = diary.astype({"purpose": str})
    diary = diary.assign(before=diary.purpose.shift(), minutes=(diary.end_s - diary.start_s) / 60)
    made = diary[(diary.kind == "trip") & (diary.start_s > 0)]
    return made.assign(band=pd.cut(made.distance_m / 1000, EDGES_KM, labels=False))


def london_modes(data):
    """Trips as ``[band, mode]``."""
    table = pd.read_csv(data / "travel/london_modes.csv").pivot(
        index="up_to_km", columns="mode", values="trips"
    )
    return table.fillna(0)[list(MODES)].reset_index(drop=True)


def percent(counts):
    return 100 * counts.div(counts.sum(axis=1), axis=0)


def gaps_from_london(data, name, residents, people=20_000):
    """Given London's shares, the largest gap of any mode's share in each band, in points; and the trips."""
    london = london_modes(data)
    made = trips(city(data, name, residents, mode_shares=london.sum().to_dict()), people)
    gaps = (percent(pd.crosstab(made.band, made["mode"])) - percent(london)).abs().max(axis=1)
    return gaps[made.groupby("band").user.nunique().reindex(gaps.index) >= FEWEST_TRAVELLERS], made


def dc_commutes(data, people=20_000):
    """Given the ACS's shares, the trips from home to work; and the survey's column."""
    acs = pd.read_csv(data / "travel/acs_commuting_2018.csv").set_index("variable").dc
    rows = {"car": [2, 12], "transit": [9], "walk": [10], "bike": [11]}
    shares = {mode: sum(acs[f"S0801_C01_{row:03}E"] for row in own) for mode, own in rows.items()}
    return trips(city(data, "DC", commute_shares=shares), people).query(
        "before == 'home' and purpose == 'work'"
    ), acs


def main():
    data = real_sets.parser(__doc__).parse_args().data
    for residents, people in ((False, 220_857), (True, 450_000)):
        drawn = wherewalk.generate(city(data, "DC", residents), people=people, days=1, seed=1).population
        print(wherewalk.compare(data / "census" / CITIES["DC"][0], drawn).sections()[1].rows)
    for name in CITIES:
        for residents in (False, True):
            gaps, made = gaps_from_london(data, name, residents)
            print(
                f"\n{name}{', with residents' * residents}: gaps from London's modes", gaps.round(1).tolist()
            )
            other_end = made.purpose.where(
                made.before == "home", made.before.where(made.purpose == "home", "not home")
            )
            bands = percent(pd.crosstab(other_end, made.band)).round()
            print(bands.assign(share=(100 * other_end.value_counts(normalize=True)).round()).to_string())
    london = pd.read_csv(data / "travel/london_distances.csv").pivot(
        index="purpose", columns="up_to_km", values="trips"
    )
    print(percent(london).round().assign(share=(100 * london.sum(axis=1) / london.sum(axis=None)).round()))
    commutes, acs = dc_commutes(data)
    print(f"\nDC's mean commute: {commutes.minutes.mean():.1f} minutes; the ACS has {acs['S0801_C01_046E']}")


if __name__ == "__main__":
    main()
