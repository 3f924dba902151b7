"""The ways in which people give the residents of zones."""

import pandas as pd
import pytest
from census_town import zones

import wherewalk
from wherewalk import InputError


def census(residents, ids=("centre", "north")):
    flows = {"origin": [ids[1]], "destination": [ids[0]], "count": [100]}
    return wherewalk.census(flows, zones=zones()[:2].assign(zone=ids), residents=residents)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_zones_may_be_mapped_to_counts_and_unknown_ones_are_named(kind):
    model = census(kind({"Centre": 600, "north": 1200}))
    assert "600 residents of unknown zones such as 'Centre'" in repr(model)
    assert ("Left out", "nothing") not in model.reading.section().rows


@pytest.mark.parametrize("tract", [["000101", "000102"], [101, 102], ["11001000101", "11001000102"]])
def test_the_parts_of_a_us_code_are_joined(tract):
    table = pd.DataFrame({"P1_001N": [600, 1200], "state": "11", "county": "001", "tract": tract})
    reading = census(table, ("110010001011000", "110010001021000")).reading
    assert (reading.residents_left_out, reading.residents_added) == (0, 0)


@pytest.mark.parametrize(
    ("residents", "complaint"),
    [
        ("2.100", "neither a whole number nor a file"),
        ("2.1k", "neither a whole number nor a file"),
        ({"Bezirk": ["north"], "population": [600]}, "has no zone column.*--residents-zone-column"),
    ],
)
def test_slips_are_named(residents, complaint):
    with pytest.raises(InputError, match=complaint):
        census(residents)
