"""Extracts of OpenStreetMap (its contributors, ODbL), and of the US Census Bureau's TIGER lines."""

import subprocess
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import osmium
import pytest
from street_city import invented_city
from street_samples import costs_beside_dijkstra, judged, legs_of

import wherewalk
from wherewalk.formats.exports.plans import NETCONVERT_OPTIONS, SUMO_OPTIONS
from wherewalk.streets.extract import Extract

EXTRACTS = [
    "asu_campus.osm.gz",
    *(
        f"{name}.osm.pbf"
        for name in ("helsinki", "lower_manhattan", "nyc_south_rebuilt", "dc_tiger", "honolulu")
    ),
]


@pytest.mark.parametrize("name", EXTRACTS)
def test_people_keep_to_the_streets_and_take_the_quickest_paths(name, real_data):
    path = real_data / "streets" / name
    made = wherewalk.generate(invented_city(path), people=400, days=1, seed=1, streets=path)
    found = wherewalk.tracks(made.diary, streets=path)
    near, against_m = judged(path, found, legs_of(found, made.diary))
    assert near >= 0.95
    assert against_m == 0
    for network in range(3):
        costs_s, _, expected_s = costs_beside_dijkstra(Extract.open(path), network, 12)
        assert costs_s == pytest.approx(expected_s, abs=1e-3)


def test_exported_persons_finish_their_day_in_sumo(real_data, tmp_path):
    def run(program, arguments):
        command = [Path(sysconfig.get_path("scripts"), program), *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr

    path = real_data / "streets/helsinki.osm.pbf"
    with osmium.SimpleWriter(tmp_path / "city.osm") as writer:
        osmium.apply(path, writer)
    run("netconvert", f"--osm-files city.osm -o city.net.xml {NETCONVERT_OPTIONS}")
    made = wherewalk.generate(invented_city(path), people=500, days=1, seed=1, streets=path)
    wherewalk.export(made.diary, tmp_path / "persons.xml", to="sumo")
    warnings = run(
        "sumo", f"-n city.net.xml -r persons.xml --tripinfo-output trips.xml --end 90000 {SUMO_OPTIONS}"
    )
    planned = {person.get("id"): person for person in ElementTree.parse(tmp_path / "persons.xml").getroot()}
    finished = [
        person
        for person in ElementTree.parse(tmp_path / "trips.xml").findall("personinfo")
        if len(person.findall("stop")) == len(planned[person.get("id")].findall("stop"))
    ]
    rides = sum(len(person.findall("ride")) for person in finished)
    wanted = sum(leg.get("modes") in ("car", "bicycle") for person in planned.values() for leg in person)
    assert len(finished) - warnings.count("No connection") >= 0.98 * len(planned)
    assert rides > 0.8 * wanted
