"""One id in two runs is two people."""

import pyarrow as pa
import pytest
from record_samples import CLEAN, ROWS, outcome, read, table

import wherewalk
from wherewalk import InputError
from wherewalk.formats.write.tables import write_table


def test_two_walks_and_their_contacts_are_not_merged_by_id(tmp_path):
    for seed in (1, 2):
        walk = wherewalk.walk(output=tmp_path / f"w{seed}.parquet", nodes=5, duration="1h", seed=seed)
        wherewalk.contacts(walk.output, tmp_path / f"c{seed}.csv", range="5km")
    for pattern in ("w?.parquet", "c?.csv"):
        with pytest.raises(InputError, match="different runs"):
            wherewalk.contacts(tmp_path / pattern)
    station = pa.table({"node": ["mast"], "t_s": [0.0], "x_m": [0.0], "y_m": [0.0]})
    assert (
        "mast" in wherewalk.contacts([tmp_path / "w1.parquet", station], range="50km").table["b"].to_pylist()
    )


@pytest.mark.parametrize(
    ("other", "same_people"),
    [({"start": "2024-01-13", "days": 9}, True), ({"seed": 2}, False), ({"scenario": ["x"]}, False)],
)
def test_replicates_are_refused_and_later_days_of_one_population_are_read(tmp_path, other, same_people):
    run = {"synthetic": True, "seed": 1, "start": "2024-01-09", "days": 4, "scenario": []}
    write_table(f"{tmp_path}/a/", [table(ROWS[:7]), table(ROWS[7:14])], run)
    write_table(tmp_path / "b.csv", [table(ROWS[14:])], run | other)
    if same_people:
        assert outcome(tmp_path) == (CLEAN, {})
    else:
        with pytest.raises(InputError, match="different runs"):
            read(tmp_path)
    with pytest.raises(InputError, match="different runs"):
        read([tmp_path / "a", table()])


def test_what_is_made_from_two_runs_of_a_personal_model_stays_apart(tmp_path):
    for seed, name in [(1, "one"), (1, "again"), (2, "two"), (None, "real")]:
        run = {"synthetic": True, "seed": seed, "privacy": {"level": "personal"}} if seed else {}
        write_table(records := tmp_path / f"{name}.parquet", [table()], run)
        tracks = wherewalk.tracks(records, tmp_path / f"{name}-tracks.csv")
        wherewalk.contacts(tracks, tmp_path / f"{name}-contacts.csv", range="5km")
        wherewalk.contacts(records, tmp_path / f"{name}-cells.csv")
    for kind in ("tracks", "contacts", "cells"):
        one, again, *others = (tmp_path / f"{name}-{kind}.csv" for name in ("one", "again", "two", "real"))
        assert wherewalk.contacts([one, again]).table.equals(wherewalk.contacts(one).table)
        for other in others:
            with pytest.raises(InputError, match="different runs"):
                wherewalk.contacts([one, other])
