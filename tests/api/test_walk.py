import json

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wherewalk
from wherewalk import InputError
from wherewalk.formats.modelfile import ModelFile
from wherewalk.formats.traces.tracks import read_tracks
from wherewalk.walks.model.choices import chosen_walk
from wherewalk.walks.model.laws import SpeedRange, Stable, Uniform
from wherewalk.walks.model.presets import PRESETS
from wherewalk.walks.model.walk import Walk, load


@pytest.mark.parametrize("name", ["t.parquet", "t.csv.gz", "t/"])
def test_the_command_writes_what_the_function_holds(cli, tmp_path, name):
    path = f"{tmp_path}/{name}"
    printed = cli(
        "walk", "-o", path, "--nodes", 3, "--duration", "2h", "--area", "2x1km", "--seed", 5, "--json"
    )
    held = wherewalk.walk(nodes=3, duration=7200, area=(2000, 1000), seed=5)
    tracks, _ = read_tracks(path)
    assert (tracks.x_m == held.tracks.x_m).all()
    assert (tracks.frame.area_m, tracks.frame.privacy.level) == ((0, 0, 2000, 1000), "public")
    assert (printed["rows"], printed["flights"], printed["seed"]) == (len(held.table), held.flights, 5)


def test_the_saved_metadata_makes_the_same_tracks_again(tmp_path):
    result = wherewalk.walk(None, tmp_path / "t.parquet", preset="ncsu", nodes=2, duration="3h")
    saved = json.loads(pq.read_schema(tmp_path / "t.parquet").metadata[b"wherewalk"])
    again = wherewalk.walk(
        Walk.from_dict(saved["walk"]), nodes=2, duration=saved["duration_s"], seed=saved["seed"]
    )
    assert again.table.equals(result.table)


@pytest.mark.parametrize("kind", ["levy", "places"])
def test_a_node_depends_on_the_seed_and_its_number_alone(monkeypatch, kind):
    few = wherewalk.walk(kind=kind, nodes=8, duration="20h", seed=1, threads=1).table
    for part_rows in (8000, 100):  # several nodes a part, then each node in many chunks
        monkeypatch.setattr("wherewalk.walks.generate.run._BATCH_ROWS", part_rows)
        assert (
            wherewalk.walk(kind=kind, nodes=20, duration="20h", seed=1, threads=3)
            .table[: len(few)]
            .equals(few)
        )
    assert not wherewalk.walk(kind=kind, nodes=8, duration="20h", seed=2).table.equals(few)


def test_options_change_single_parts():
    base = PRESETS["kaist"]
    walk = chosen_walk(preset="KAIST", beta=1.5, max_flight="1km", speed=2)
    assert walk.pauses_s == Stable(exponent=1.5, scale=base.pauses_s.scale, max=base.pauses_s.max)
    assert (walk.flights_m.exponent, walk.flights_m.max) == (base.flights_m.exponent, 1000)
    assert walk.timing == SpeedRange(min_m_s=2, max_m_s=2)
    assert chosen_walk(pause="1-2min").pauses_s == Uniform(min=60, max=120)
    brownian = chosen_walk(preset="ncsu", kind="brownian")
    assert (brownian.kind, brownian.flights_m.short_share) == ("brownian", 0)
    assert chosen_walk(brownian, alpha=1.2).kind == "levy"
    with pytest.raises(InputError, match="give an --alpha"):
        chosen_walk(brownian, kind="levy")


def test_a_fitted_walk_is_among_places_unless_another_kind_is_asked_for():
    preset = PRESETS["ncsu"]
    assert chosen_walk(preset="ncsu").kind == chosen_walk(preset, kind="places").kind == "places"
    assert chosen_walk(preset="ncsu", kind="levy") == preset.levy
    assert chosen_walk(preset, kind="waypoint").kind == "waypoint"
    assert chosen_walk(chosen_walk(kind="places"), kind="levy") == Walk()
    with pytest.raises(InputError, match="has no places; fit it again"):
        chosen_walk(preset.levy, kind="places")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--alpha 2.5", "--alpha is 2.5"),
        ("--beta nan", "--beta is nan"),
        ("--kind run", "choose from levy"),
        ("--preset paris", "choose from ncsu"),
        ("--kind brownian --alpha 1", "does not go with"),
        ("--area 1x2x3", "--area"),
        ("--area 0x5", "--area"),
        ("--speed 0-2", "--speed"),
        ("--speed 2-1", "lower end first"),
        ("--area 0.001x0.001", "almost no flight"),
        ("--area 10000x0.001", "almost no flight"),
        ("--max-flight 0.001", "almost no flight"),
        ("--max-pause 0.0001", "almost no pause"),
        ("--speed 0.001-1e9 --max-pause 0", "almost no step"),
        ("--kind places --area 0.001x0.001", "almost no flight"),
        ("--kind places --max-pause 0.0001", "almost no pause"),
        ("--kind places --alpha 2 --flight-scale 1e-6 --speed 1e6 --max-pause 0 --nodes 1000", "limit"),
        ("--nodes 0", "--nodes"),
        ("--duration 1e6d", "100 years"),
        ("--every 1e-9", "limit"),
        ("--alpha 2 --flight-scale 1e-6 --speed 100 --max-pause 0", "limit"),
    ],
)
def test_bad_options_get_a_message_and_no_file(cli, tmp_path, options, message):
    outcome = cli(
        "walk", "-o", tmp_path / "t.csv", "--nodes", 2, "--duration", "1h", *options.split(), status=2
    )
    assert message in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_a_misspelt_option_is_no_silent_default():
    with pytest.raises(TypeError, match="alfa"):
        wherewalk.walk(nodes=1, duration=1, alfa=2)


@pytest.mark.parametrize(
    ("options", "idle"),
    [
        ({"kind": "waypoint"}, {"max_flight": "1km"}),
        ({"pause": "0-9"}, {"beta": 1.5}),
        ({"max_pause": 0}, {"beta": 1.5}),
        ({"every": 1e-3}, {"scheduler": object()}),
    ],
)
def test_an_option_with_no_effect_is_listed(monkeypatch, options, idle):
    monkeypatch.setattr("wherewalk.walks.generate.run._BATCH_ROWS", 1000)
    plain, result = (wherewalk.walk(nodes=1, duration=9, seed=1, **options, **more) for more in ({}, idle))
    assert (plain.unused, result.unused) == ([], [f"--{name.replace('_', '-')}" for name in idle])
    assert result.table.equals(plain.table)


def test_too_much_to_hold_is_refused():
    with pytest.raises(InputError, match="give an output path"):
        wherewalk.walk(nodes=10_000, duration="300h")


@pytest.mark.parametrize("walk", [*PRESETS.values(), chosen_walk(kind="waypoint", speed="1-2", pause="0-9")])
def test_a_model_comes_back_from_its_file(tmp_path, walk):
    walk.save(tmp_path / "walk.ww")
    assert load(tmp_path / "walk.ww") == walk


HEADER = {
    "kind": "levy",
    "flights_m": {
        "law": "stable",
        "exponent": 1,
        "scale": 10,
        "most": 3000,
        "short_share": 0,
        "short_scale": 1,
    },
    "pauses_s": {
        "law": "stable",
        "exponent": 1,
        "scale": 1,
        "most": 100_800,
        "short_share": 0,
        "short_scale": 1,
    },
    "timing": {"law": "power", "k": 18.72, "rho": 0.79, "long_k": 1.37, "long_rho": 0.36, "long_m": 500},
    "width_m": 3500,
    "height_m": 3500,
    "privacy": {"level": "public", "min_people": None, "epsilon": None},
}


def test_the_format_stays_as_promised():
    assert Walk().to_dict() == HEADER


@pytest.mark.parametrize("sound", [HEADER, PRESETS["ncsu"].to_dict()], ids=["levy", "places"])
@given(st.data(), st.sampled_from([None, "x", "speed", -1, 0, 1e300, True, [], {}, [1]]))
def test_a_damaged_model_walks_or_is_named(tmp_path_factory, sound, data, value):
    header = part = json.loads(json.dumps(sound))
    key = data.draw(st.sampled_from(list(header)))
    if isinstance(header[key], dict) and data.draw(st.booleans()):
        part, key = header[key], data.draw(st.sampled_from(list(header[key])))
    part[key] = value
    ModelFile("walk", header, {}).save(path := tmp_path_factory.getbasetemp() / "damaged.ww")
    try:
        outcome = f"{wherewalk.walk(path, nodes=1, duration=60).tracks.t_s[-1]}"
    except InputError as error:
        outcome = str(error)
    assert outcome == "60.0" or "damaged.ww is damaged" in outcome


def test_the_plot_draws_the_first_nodes():
    result = wherewalk.walk(nodes=9, duration="1h", seed=1)
    lines = result.plot().axes[0].lines
    assert len(lines) == 6
    assert (lines[0].get_xdata() == result.tracks.x_m[: result.tracks.starts[1]]).all()
