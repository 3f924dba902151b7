"""Hypothetical cities (WHERE, section 7.3): changes applied to people after their baseline draw.

Each change draws from streams of its own, keyed by its position and the person. Whoever it passes over keeps
their home, workplace and records, and a later change never alters whom an earlier one chose.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wherewalk.city.generate.population import Draws, Population, along_rows, draw_people, with_fallback
from wherewalk.city.generate.region_sampler import RegionSampler
from wherewalk.city.generate.surfaces import Surfaces, TowerIndex, snap_to_tower
from wherewalk.city.generate.venues import NO_VENUE
from wherewalk.city.model.bins import RINGS
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.core.streams import Purpose, restart, uniforms
from wherewalk.formats.scenario import Change, Written
from wherewalk.people.places import HOME, WORK

NEWCOMERS = 10_000_000_000
"""The people whom change ``k`` adds, counting from 1, are numbered from ``k`` times this."""

_MAPS = {HOME: "homes", WORK: "jobs"}
_CHOICE, _CELL, _TOWER, *_POINT = range(6)


def settled(written: Written, surfaces: Surfaces) -> Change:
    """A change checked against a city, with the people that it adds as a share of the baseline."""
    change, city = written.change, surfaces.city
    try:
        for region in filter(None, (change.living_in, change.working_in)):
            if not RegionSampler(region, city.grid).cover.any():
                raise InputError(f"{region.name} lies outside the city. Are latitude and longitude swapped?")
        if change.to is None:
            return change
        plot = RegionSampler(change.to, city.grid)
        if plot.cover.sum() * city.grid.cell_m**2 < 0.999 * change.to.shape().area:
            raise InputError(
                f"{change.to.name} reaches beyond the model's map; give a region within the city"
            )
        existing = surfaces.dense(_MAPS[change.place])
        there = float(plot.cover @ existing / existing.sum())
        if there < 1e-9 and (change.spread == "existing" or written.growth):
            way_out = "give a count, not a share" if written.growth else 'give spread = "even"'
            raise InputError(f"{change.to.name} has no {_MAPS[change.place]} yet; {way_out}")
        if written.count is not None:
            return replace(change, share=written.count / float(city.maps["homes"].weights.sum(dtype=float)))
        if written.growth is not None:
            commutes = city.tables["commute"][0]
            having = 1 - commutes[0] / commutes.sum() if change.place == WORK else 1
            return replace(change, share=float(written.growth * there * having))
        return change
    except InputError as error:
        raise InputError(f"{written.label}: {error}") from error


@dataclass(frozen=True)
class _Target:
    """Where a change puts people: running sums by cell, and for one that adds people, how to draw them."""

    plot: RegionSampler
    sums: Floats
    draws: Draws | None


class Changes:
    """A city's scenario, laid out for one run whose baseline people come from ``draws``."""

    def __init__(self, surfaces: Surfaces, draws: Draws, seed: int) -> None:
        self._changes = surfaces.city.scenario
        self._draws = draws
        self._seed = seed
        self._targets = {
            step: _target(change, RegionSampler(change.to, surfaces.grid), surfaces, draws)
            for step, change in enumerate(self._changes, 1)
            if change.to
        }

    def newcomers(self, people: int) -> list[range]:
        """The numbers of those who are added to a baseline of this size."""
        return [
            range(step * NEWCOMERS, step * NEWCOMERS + round(change.share * people))
            for step, change in enumerate(self._changes, 1)
            if change.adds
        ]

    def draw(self, numbers: range) -> tuple[Population, Counter[int]]:
        """These people, less those who leave; and how many each change touched, counting changes from 1."""
        born, touched = numbers.start // NEWCOMERS, Counter[int]()
        keys = np.arange(numbers.start, numbers.stop)
        if born:
            people, touched[born] = self._arrivals(born, keys), len(keys)
        else:
            people = draw_people(self._draws, keys, self._seed)
        for step, change in enumerate(self._changes[born:], born + 1):
            if not change.adds:
                chosen = self._chosen(step, change, people)
                people, touched[step] = self._applied(step, change, people, chosen), int(chosen.sum())
        return people, touched

    def _chosen(self, step: int, change: Change, people: Population) -> Bools:
        chosen = self._uniforms(step, _CHOICE, people.numbers) < change.share
        chosen &= people.cells[:, change.place] >= 0
        for place, region in ((HOME, change.living_in), (WORK, change.working_in)):
            if region:
                chosen[chosen] = region.contains(*people.points_m[chosen, place].T)
        return chosen

    def _applied(self, step: int, change: Change, people: Population, chosen: Bools) -> Population:
        match change.kind:
            case "telecommute":
                _work_at_home(people, chosen)
            case "remove_jobs":
                people.cells[chosen, WORK] = people.towers[chosen, WORK] = -1
                people.points_m[chosen, WORK] = np.nan
            case "move_jobs" | "move_homes":
                at_home = (people.points_m[:, HOME] == people.points_m[:, WORK]).all(axis=1)
                sums = self._targets[step].sums
                drawn = self._uniforms(step, _CELL, people.numbers[chosen]) * sums[-1]
                people.cells[chosen, change.place] = np.searchsorted(sums, drawn)
                self._place(step, people, chosen, change.place)
                if change.place == HOME:  # a telecommuter's desk moves with them
                    _work_at_home(people, chosen & at_home)
            case "remove_homes":
                arrays = {name: value[~chosen] for name, value in vars(people).items() if name != "widened"}
                return replace(people, **arrays)
            case "call_rate":
                people.busier[chosen] *= change.factor
            case "working_hours":
                people.later_s[chosen] += change.shift_s
        return people

    def _arrivals(self, step: int, numbers: NDArray[np.int64]) -> Population:
        draws = self._targets[step].draws or self._draws
        people = draw_people(draws, numbers, self._seed)
        self._place(step, people, np.ones(len(numbers), np.bool_), HOME)
        if self._changes[step - 1].place == WORK:  # the workplace was drawn first, and a home around it
            for array in (people.cells, people.points_m, people.towers):
                array[:, [HOME, WORK]] = array[:, [WORK, HOME]]
        return people

    def _place(self, step: int, people: Population, chosen: Bools, place: int) -> None:
        """Give the chosen a point of the change's region, in the cell that they have."""
        numbers, cells = people.numbers[chosen], people.cells[chosen, place]
        points_m = self._targets[step].plot.points_m(
            cells, np.array([self._uniforms(step, n, numbers) for n in _POINT])
        )
        people.towers[chosen, place] = _snap_to_towers(
            self._draws.sites, numbers, self._seed, _purpose(step, _TOWER), cells, points_m
        )
        people.points_m[chosen, place] = points_m
        people.moved[chosen] = True
        if place == WORK:
            people.work_venues[chosen] = NO_VENUE

    def _uniforms(self, step: int, use: int, numbers: NDArray[np.int64]) -> Floats:
        return uniforms(numbers, self._seed, _purpose(step, use))


def _purpose(step: int, use: int) -> int:
    return Purpose.SCENARIO.value | use << 8 | step << 16


def _work_at_home(people: Population, chosen: Bools) -> None:
    for array in (people.cells, people.points_m, people.towers):
        array[chosen, WORK] = array[chosen, HOME]
    people.work_venues[chosen] = NO_VENUE


def _target(change: Change, plot: RegionSampler, surfaces: Surfaces, draws: Draws) -> _Target:
    weights = plot.cover * (surfaces.dense(_MAPS[change.place]) if change.spread == "existing" else 1)
    sums = (weights if weights.any() else plot.cover).cumsum()
    if not sums[-1] > 0:
        raise InputError("the model is damaged: its scenario has a region beyond its map")
    if change.kind == "add_jobs":
        with_work = surfaces.city.tables["commute"] * (np.arange(RINGS) > 0)
        lengths = with_fallback(with_work, np.eye(RINGS)[1])
        homes = along_rows(surfaces, surfaces.dense("homes"))
        draws = draws._replace(
            venues=None, jobs=homes, commutes=lengths.cumsum(axis=1), commute_row=0 * draws.commute_row
        )
    return _Target(plot, sums, draws._replace(homes=sums) if change.adds else None)


@kernel
def _snap_to_towers(
    sites: TowerIndex, numbers: Ints, seed: int, purpose: int, cells: Ints, points_m: Floats
) -> Ints:
    """Move each point onto one of its cell's public towers, if there are any, and return the towers."""
    towers, stream = np.empty(len(numbers), np.int64), np.empty(1, np.uint64)
    for p in range(len(numbers)):
        restart(stream, seed, purpose, numbers[p])
        points_m[p, 0], points_m[p, 1], towers[p] = snap_to_tower(
            stream, sites, cells[p], points_m[p, 0], points_m[p, 1]
        )
    return towers
