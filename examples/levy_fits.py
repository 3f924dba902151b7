"""Fit a Levy walk to each site of Rhee et al. 2008, and show how like the traces it is (their Figure 9).

    python examples/levy_fits.py FOLDER [-o OUTPUT]

FOLDER holds a folder for each site of the CRAWDAD data set ncsu/mobilitymodels, by Rhee, Shin, Hong, Lee,
Kim and Chong. OUTPUT gets each site's model and report. These are the presets' Levy walks.
"""

import argparse
from pathlib import Path

import wherewalk
from wherewalk.report.text.walk import walk_section

SITES = ("NCSU", "KAIST", "NewYork", "Orlando", "Statefair")


def main(folder: Path, output: Path | None) -> None:
    results = {}
    print("Site       flights KS  pauses KS  slope off  MSD factor  MSD slopes (traces)")
    for site in SITES:
        files = {"output": output / f"{site}.ww", "report": output / f"{site}.html"} if output else {}
        result = results[site] = wherewalk.flights(folder / site, fit=True, kind="levy", **files)
        fidelity = result.fidelity
        observed, simulated = result.msd, fidelity.diffusion
        print(
            f"{site:<10}{fidelity.flights_ks:>11.3f}{fidelity.pauses_ks:>11.3f}{fidelity.slope_error:>+11.2f}"
            f"{fidelity.msd_factor:>12.2f}  {simulated.gamma_short:.2f} / {simulated.gamma_long:.2f} "
            f"({observed.gamma_short:.2f} / {observed.gamma_long:.2f})"
        )
    for site, result in results.items():
        print(f"\n{site}")
        for label, text in walk_section(result.model).rows[:-1]:
            print(f"  {label:<15}{text}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("-o", "--output", type=Path)
    try:
        main(**vars(parser.parse_args()))
    except wherewalk.InputError as error:
        parser.error(str(error))
