"""Print Tables I and II of Rhee et al. 2008 beside what the released traces give.

    python examples/levy_tables.py FOLDER

FOLDER holds a folder for each site of the CRAWDAD data set ncsu/mobilitymodels, by Rhee, Shin, Hong, Lee,
Kim and Chong. The release has more traces than the paper for every site but NCSU.
"""

import argparse
from pathlib import Path

import wherewalk

# Traces; least, mean and most hours; least, mean and most radius in km.
TABLE_I = {
    "NCSU": (35, 1.71, 10.19, 21.69, 0.46, 1.82, 5.84),
    "KAIST": (46, 4.21, 10.62, 22.37, 0.43, 1.26, 4.16),
    "NewYork": (30, 1.23, 9.34, 22.66, 0.37, 4.18, 6.98),
    "Orlando": (15, 4.43, 8.68, 13.20, 0.39, 1.67, 4.43),
    "Statefair": (8, 1.81, 2.57, 3.12, 0.22, 0.28, 0.34),
}
# Alpha and its standard deviation, for each of MODELS.
TABLE_II = {
    "NCSU": ((0.65, 0.03), (0.66, 0.02), (0.24, 0.08)),
    "KAIST": ((1.11, 0.02), (1.07, 0.04), (0.51, 0.10)),
    "NewYork": ((0.45, 0.01), (0.59, 0.04), (0.23, 0.11)),
    "Orlando": ((1.31, 0.04), (1.19, 0.13), (0.79, 0.08)),
    "Statefair": ((1.55, 0.34), (1.13, 0.18), (0.62, 0.29)),
}
MODELS = {"rectangular": 0, "angle": 30, "pause_based": 180}


def main(folder: Path) -> None:
    results = {
        site: {
            model: wherewalk.flights(folder / site, angle=angle, sweep=model == "angle")
            for model, angle in MODELS.items()
        }
        for site in TABLE_I
    }
    print("Table I           traces  hours: min   mean    max     km: min   mean    max")
    row = "{:<10}{:<7}{:>7}{:>12.2f}{:>7.2f}{:>7.2f}{:>12.2f}{:>7.2f}{:>7.2f}".format
    for site, paper in TABLE_I.items():
        ours = results[site]["angle"].to_dict()
        hours = [value / 3600 for value in ours["duration_s"].values()]
        print(
            row(site, "ours", ours["traces"], *hours, *(value / 1000 for value in ours["radius_m"].values()))
        )
        print(row("", "paper", *paper))

    print(f"\n{'Table II':<23}{'paper':>12}{'alpha':>8}{'off by':>8}{'line fits':>14}  lowest AIC")
    for site, papers in TABLE_II.items():
        for model, (alpha, deviation) in zip(MODELS, papers, strict=True):
            flights, lines = results[site][model].flights, results[site]["angle"].sweep[model]
            print(
                f"{site:<10}{model:<13}{alpha:>5.2f} ({deviation:.2f}){flights.alpha:>8.2f}"
                f"{flights.alpha - alpha:>+8.2f}{lines.mean:>7.2f} ({lines.deviation:.2f})  "
                f"{flights.tail.best.law}"
            )

    print(f"\n{'Figures 6 and 7':<16}{'beta':>6}{'MSD to 30 min':>15}{'beyond':>8}  lowest AIC for pauses")
    for site, by_model in results.items():
        pauses, msd = by_model["angle"].pauses, by_model["angle"].msd
        print(
            f"{site:<16}{pauses.beta:>6.2f}{msd.gamma_short:>15.2f}{msd.gamma_long:>8.2f}  "
            f"{pauses.tail.best.law}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    try:
        main(parser.parse_args().folder)
    except wherewalk.InputError as error:
        parser.error(str(error))
