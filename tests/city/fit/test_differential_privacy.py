"""OpenDP takes no seed, so these tests hold for any noise, or miss by chance under once in a million runs."""

from functools import cache, partial

import numpy as np
import pytest
from city_samples import MONDAY_NUMBER, assert_sound, invented_frame, part_of, quick_fit, with_towers
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import kstest, laplace, norm

import wherewalk
from wherewalk import InputError
from wherewalk.city import demo as invented
from wherewalk.city.fit.budget import SHARES, Budget
from wherewalk.city.fit.count import MAPS, ContributionBounds, Plan
from wherewalk.city.fit.noise import count_sizes, noised
from wherewalk.core.executor import Executor
from wherewalk.core.grid import Grid
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import Customs
from wherewalk.stats.quadtree import unpacked
from wherewalk.stats.tally import UNIT

pytest.importorskip("opendp")

GRID, DAYS = Grid(1000, 5), (MONDAY_NUMBER, MONDAY_NUMBER + 29)
PUBLIC = {"bounds": invented.BOUNDS, "tz": invented.ZONE, "since": "2026-06-01", "until": "2026-06-14"}


def person(seed, records, places, spread_m, days):
    rng = np.random.default_rng(seed)
    seconds = np.unique((DAYS[0] + rng.choice(days, records)) * 86_400 + rng.integers(86_400, size=records))
    spots = (rng.uniform(-1, 1, 2) * (16_000 - spread_m)) + rng.uniform(-spread_m, spread_m, (places, 2))
    return np.c_[seconds, spots[rng.integers(places, size=len(seconds))]]


ANYBODY = st.builds(
    person,
    st.integers(0, 10**6),
    st.sampled_from([1, 2, 30, 1000, 20_000]),
    st.sampled_from([1, 2, 12, 3000]),
    st.sampled_from([10, 3000, 16_000]),
    st.sampled_from([range(30), [29], [0, 29], [5, 6, 12, 13], range(1, 30, 2), range(20, 25)]),
)
EVERYWHERE = person(0, 100_000, 12, 16_000, range(30))
# Nobody has a record on days 20 to 24.
CROWD = [person(seed, 5 + seed % 40, 4, 5000, np.r_[:20, 25:30][seed % 12 :][:14]) for seed in range(150)]


class Transcript:
    """Stands in for `Budget.look`. Given another transcript, it gives that one's answers again.

    The same answers lead to the same questions, so two sets of people can be compared look by look.
    """

    def __init__(self, replaying=None):
        self.replaying, self.asked, self.answers = replaying, [], []

    def run(self, function, *arguments, **options):
        real = Budget.look

        def look(budget, table, counts, *terms, **named):
            answer = real(budget, table, counts.ravel()[:1] if self.replaying else counts, *terms, **named)
            self.asked.append((table, counts.copy()))
            self.answers.append(self.replaying.answers[len(self.answers)] if self.replaying else answer)
            return type(answer)(self.answers[-1].counts.copy(), self.answers[-1].sd)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Budget, "look", look)
            return function(*arguments, **options)


def release(people, replaying=None):
    transcript, budget = Transcript(replaying), Budget(500)
    with Executor(1) as executor:
        transcript.run(noised, [partial(part_of, people)], Coverage(GRID), Customs(), DAYS, budget, executor)
    return transcript, {line["table"]: line for line in budget.ledger()}


@cache
def crowds_release():
    return release(CROWD)


def moved_by(neighbours):
    """For each look, how far its exact counts lie from the crowd's, over its sensitivity."""
    crowd, ledger = crowds_release()
    other, same_ledger = release(neighbours, crowd)
    assert same_ledger == ledger
    moved = []
    for (table, counts), (same_table, changed) in zip(crowd.asked, other.asked, strict=True):
        assert (table, counts.shape) == (same_table, changed.shape)
        moved.append((table, abs(changed - counts).sum() / (ledger[table]["sensitivity"] * UNIT)))
    return moved


@settings(max_examples=25)
@given(ANYBODY)
def test_one_more_person_moves_no_table_beyond_its_sensitivity(somebody):
    assert [table for table, share in moved_by([*CROWD, somebody]) if share > 1] == []


@pytest.mark.parametrize("gone", [0, 39, 149])
def test_one_person_fewer_moves_no_table_beyond_its_sensitivity(gone):
    assert [table for table, share in moved_by(CROWD[:gone] + CROWD[gone + 1 :]) if share > 1] == []


def test_two_more_people_do_move_tables_beyond_it():
    beyond = {table for table, share in moved_by([*CROWD, EVERYWHERE, EVERYWHERE]) if share > 1}
    assert beyond >= {"people", "homes", "visits", "hourly", "jumps", "range", "day_records"}


@given(ANYBODY, st.builds(ContributionBounds, st.integers(1, 300), st.integers(1, 30), st.integers(1, 300)))
@example(EVERYWHERE, ContributionBounds(1, 1, 1))
def test_nobody_weighs_more_than_their_cap_in_any_table(somebody, caps):
    parts = [partial(part_of, [somebody])]
    plan = Plan(
        coverage=Coverage(GRID),
        customs=Customs(),
        live_days=DAYS[0] + np.r_[:20, 25:29],
        centres=np.zeros((1, 24)),
        caps=caps,
    )
    for table, tally in plan(parts).items():
        keys, _, weights, _ = tally.entries()
        assert weights[unpacked(keys)[0] == 0 if table in MAPS else ...].sum() <= caps.of(table) * UNIT, table
    for table, tally in count_sizes(DAYS, parts).items():
        assert 0 < tally.entries()[2].sum() <= UNIT, table


def test_the_shares_add_up_to_epsilon_and_every_look_is_paid_for():
    transcript, ledger = crowds_release()
    assert set(ledger) == set(SHARES)
    assert sum(line["epsilon"] for line in ledger.values()) == pytest.approx(500, rel=1e-12)
    # The cost of a look is read off its noise, not taken from the ledger.
    costs = [
        2**0.5 * ledger[table]["sensitivity"] / answer.sd
        for (table, _), answer in zip(transcript.asked, transcript.answers, strict=True)
    ]
    assert sum(costs) <= 500 * (1 + 1e-12)


@pytest.mark.parametrize(
    "terms", [[(1, 1), (1, 1)], [(1, 2), (1, 2), (1, 2)], [(1, 2), (1, 3)], [(1, 2), (2, 2)]]
)
def test_a_share_cannot_be_overspent(terms):
    budget, counts = Budget(1), np.zeros(3, np.int64)
    for sensitivity, looks in terms[:-1]:
        budget.look("homes", counts, sensitivity, looks)
    with pytest.raises(RuntimeError, match="spent"):
        budget.look("homes", counts, *terms[-1])


def test_the_noise_is_laplace_at_the_stated_scale():
    budget, counts = Budget(2), np.arange(12_000).reshape(3, -1)
    noisy = budget.look("homes", counts * UNIT, 7, 3)
    noise, scale = (noisy.counts - counts).ravel(), 7 * 3 / budget.ledger()[0]["epsilon"]
    assert noisy.sd == pytest.approx(laplace(0, scale).std())
    assert kstest(noise, laplace(0, scale).cdf).pvalue > 1e-7
    assert kstest(noise, laplace(0, scale / 1.35).cdf).pvalue < 1e-7
    assert kstest(noise, norm(0, noisy.sd).cdf).pvalue < 1e-7
    assert not np.array_equal(Budget(2).look("homes", counts[0, :9] * UNIT, 7, 3).counts, noisy.counts[0, :9])


@pytest.mark.parametrize("missing", [*([name] for name in PUBLIC), list(PUBLIC)], ids=str)
def test_the_missing_options_are_named(missing):
    with pytest.raises(InputError) as error:
        wherewalk.fit("calls.csv", epsilon=1, **{k: v for k, v in PUBLIC.items() if k not in missing})
    assert [name for name in PUBLIC if f"--{name}" in str(error.value)] == missing


@pytest.mark.parametrize("epsilon", [0, -1, float("nan"), float("inf")])
def test_a_budget_must_be_a_positive_number(epsilon):
    with pytest.raises(InputError, match="--epsilon"):
        wherewalk.fit("calls.csv", epsilon=epsilon, **PUBLIC)


def test_too_few_people_get_a_message_that_does_not_count_them(tmp_path):
    with pytest.raises(InputError, match="too few people") as error:
        wherewalk.fit(invented_frame(37), tmp_path / "city.ww", epsilon=1, **PUBLIC)
    assert "37" not in str(error.value)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    transcript, path = Transcript(), tmp_path_factory.mktemp("private") / "city.ww"
    transcript.run(quick_fit, invented_frame(1000), path, epsilon=100, cell="2km", **PUBLIC)
    return transcript, path


def test_every_method_generates_from_a_private_model(private, cli):
    assert_sound(wherewalk.info(path := private[1]))
    shown = cli("info", path, "--json")
    assert (shown["privacy"]["level"], shown["privacy"]["epsilon"]) == ("differential", 100)
    assert sum(line["epsilon"] for line in shown["budget"]) == pytest.approx(100)
    assert shown["people"] == pytest.approx(1000, rel=0.2)


@pytest.mark.parametrize("by_tower", [False, True])
def test_the_file_depends_on_the_records_through_the_noisy_counts_alone(private, tmp_path, by_tower):
    """Other people, elsewhere and on other days, give the same bytes from the same noisy counts."""
    records, towers = invented_frame(12, 9), None
    records = records[records.time.dt.day > 7].assign(lat=lambda frame: frame.lat / 4 + 28.7)
    if by_tower:
        records, towers = with_towers(records)
    path = tmp_path / "other.ww"
    Transcript(private[0]).run(quick_fit, records, path, epsilon=100, cell="2km", towers=towers, **PUBLIC)
    assert path.read_bytes() == private[1].read_bytes()
