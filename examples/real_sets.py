"""The three real sets of records that the examples share.

The folder of data holds records/foursquare_nyc.csv.gz (Yang et al. 2015), records/yjmob.csv.gz (Yabe et al.
2024), and records/hangzhou.csv.gz with hangzhou_towers.csv (Xiaming Chen's movr).
"""

import argparse
from pathlib import Path

import wherewalk

SETS = {
    "Foursquare NYC": ("foursquare_nyc.csv.gz", None),
    "YJMob": ("yjmob.csv.gz", None),
    "Hangzhou": ("hangzhou.csv.gz", "hangzhou_towers.csv"),
}
DAYS = 14
RECORDS = 600_000


def parser(about):
    made = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("data", type=Path, help="the folder of data sets")
    return made


def source(data, name):
    """A set's file, and the options to read it with."""
    records, towers = SETS[name]
    return data / "records" / records, {"towers": towers and data / "records" / towers}


def synthetic(model, method):
    """Two weeks of enough people that their own noise is small beside the real set's."""
    people = round(RECORDS / DAYS / model.to_dict()["records_a_day"])
    return wherewalk.generate(model, people=people, days=DAYS, method=method, seed=1)
