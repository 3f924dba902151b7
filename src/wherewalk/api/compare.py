"""`compare`: how close synthetic records are to real ones."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np

from wherewalk.api.comparison import Comparison
from wherewalk.api.options import RecordOptions, split
from wherewalk.api.result import TableResult
from wherewalk.core.errors import InputError, one_of, whole_number
from wherewalk.core.executor import Executor
from wherewalk.core.records import Records
from wherewalk.core.streams import seed_or_new
from wherewalk.core.units import Quantity, metres
from wherewalk.formats.records.read import RECORD_COLUMNS, ReadOptions, read_records
from wherewalk.formats.tables.sources import Source, files_and_frames, name_of, open_tables
from wherewalk.formats.write.output import PathLike, check_not_table, check_outputs
from wherewalk.report.text.compare import UNITS
from wherewalk.validate.findings import Described, Holdout, Scored
from wherewalk.validate.halves import EVERYONE, FITTED, SPLITS, half
from wherewalk.validate.heat import heat_maps
from wherewalk.validate.matches import matches
from wherewalk.validate.paired import PairedSample, is_scenario_of, mismatches
from wherewalk.validate.profile import Profile, Survey
from wherewalk.validate.scores import Scorer

if TYPE_CHECKING:
    from wherewalk.validate.messages import MessageComparison

_CHOOSE_REAL_RECORDS = ("tz", "bounds", "since", "until", "min_days")


def compare(
    real: Source,
    *synthetic: Source,
    report: PathLike | None = None,
    title: str | None = None,
    units: str = "km",
    cell: Quantity = "500m",
    min_people: int = 10,
    seed: int = 0,
    holdout: bool = False,
    method: str | Sequence[str] | None = None,
    people: int | None = None,
    days: int | None = None,
    messages: bool = False,
    **options: Unpack[RecordOptions],
) -> Comparison:
    """Score synthetic sets against the real one, beside the noise floor: real people against real people.

    The sets come one by one, in a list, or in a dict by name. Dates, bounds and ``min_days`` choose among the
    real records only. The ``report`` shows no place that rests on fewer than ``min_people`` real people.

    With ``holdout`` no sets are given. A model is fitted on half of the people, each ``method`` generates
    ``people`` over ``days`` from it, and these are scored against the other half. ``seed`` picks the halves.

    With ``messages``, messages are also flooded through every set, as in the WHERE paper's Table 4.

    If ``real`` is a baseline's records and a set comes from `whatif` on that model with the same seed, the
    result's ``scenarios`` has their paired differences, and the report has a difference map.
    """
    reading, customs, executor = split(options)
    cell_m, seed, units = metres(cell, "--cell"), seed_or_new(seed), one_of(units, "--units", UNITS)
    min_people = whole_number(min_people, "--min-people", 1, 1_000_000)
    given = _listed(synthetic)
    trial = None
    if holdout:
        from wherewalk.api.holdout import Trial

        if given:
            raise InputError("--holdout makes its own synthetic sets; give only the real records")
        trial = Trial.parse(method, people, days)
    elif not given:
        raise InputError("nothing to compare with; give one or more synthetic sets, or --holdout")
    elif (method, people, days) != (None, None, None):
        raise InputError("--method, --people and --days say what --holdout generates; leave them out")
    check_outputs([report], [real, reading.get("towers"), *(source for _, source in given)])
    check_not_table(report, "a report", "report.html")
    for _, source in given:
        files_and_frames(source)  # a mistyped name is refused before the real set is read

    with executor:
        truth = read_records(real, reading, executor)
        if truth.reading.people < 2:
            raise InputError(f"{truth.reading.name} has one person; a comparison needs a population")
        survey = Survey.of(truth, cell_m, customs, seed, fingerprinted=holdout)
        halves = None
        if trial:
            fitted = half(truth, FITTED, seed, executor)
            halves = Holdout(fitted.reading.people, truth.reading.people - fitted.reading.people)
            given = list(trial.run(fitted, survey, min_people, executor))
        profile = survey.profile(truth, executor, split=True, visitors=report is not None)
        baseline = (
            PairedSample.of(truth, survey.grid, customs, executor) if _has_scenario(truth, given) else None
        )
        effects, unpaired = [], {}
        to_flood = [half(truth, ~FITTED, seed, executor) if holdout else truth] if messages else []
        truth = replace(truth, parts=[])  # their memory goes to the next set
        described, profiles = [], []
        for name, records in _read(given, reading, truth, executor):
            personal = records.privacy.level == "personal"
            profiles.append(survey.profile(records, executor, visitors=personal and report is not None))
            described.append(_described(name, records, profiles[-1]))
            if baseline and is_scenario_of(truth.metadata, records.metadata):
                if differing := mismatches(truth.metadata, records.metadata):
                    unpaired[name] = differing
                else:
                    changes = list(map(str, records.metadata.get("scenario", ())))
                    effects.append(
                        baseline.effect_of(
                            PairedSample.of(records, survey.grid, customs, executor), name, changes
                        )
                    )
            if messages:
                to_flood.append(replace(records, reading=replace(records.reading, name=name)))
            del records
        judge, against = Scorer.of(profile, profiles, survey.grid, executor), ~FITTED if holdout else EVERYONE
        comparison = Comparison(
            real=replace(
                _described(truth.reading.name, truth, profile), distributions=judge.distributions(against)
            ),
            synthetic=[_scored(*one, judge, holdout) for one in zip(described, profiles, strict=True)],
            floor=judge.floor(SPLITS[:1] if holdout else SPLITS),
            means=judge.means(against),
            holdout=halves,
            cell_m=cell_m,
            emd_cell_m=judge.grid.cell_m,
            min_people=min_people,
            seed=seed,
            scenarios=effects,
            unpaired=unpaired,
            messages=_flooded(to_flood, seed, executor) if messages else None,
            units=units,
            report=None if report is None else os.fspath(report),
        )
    if report is not None:
        from wherewalk.report.html.compare import write_report

        write_report(report, comparison, heat_maps([profile, *profiles], survey, min_people), units, title)
    return comparison


def _flooded(sets: list[Records], seed: int, executor: Executor) -> "MessageComparison":
    from wherewalk.validate.messages import compare_messages

    return compare_messages(sets[0], sets[1:], executor, seed=seed)


def _listed(synthetic: Sequence[Source]) -> list[tuple[str | None, Source]]:
    """Each set with the name that the caller gave it. A streamed result is read from its file."""
    given: list[tuple[str | None, Source]] = []
    for item in synthetic:
        if isinstance(item, Mapping):
            given += [(str(name), source) for name, source in item.items()]
        else:
            given += [(None, source) for source in (item if isinstance(item, list | tuple) else [item])]
    return [
        (name, source.output if isinstance(source, TableResult) and source.held is None else source)
        for name, source in given
    ]


def _has_scenario(real: Records, given: Sequence[tuple[str | None, Source]]) -> bool:
    return "baseline" in real.metadata and any(
        is_scenario_of(real.metadata, open_tables(source, RECORD_COLUMNS)[0].metadata) for _, source in given
    )


def _read(
    given: Sequence[tuple[str | None, Source]], options: ReadOptions, real: Records, executor: Executor
) -> Iterator[tuple[str, Records]]:
    """Read the sets one at a time, and give each a name of its own."""
    layout = {key: value for key, value in options.items() if key not in _CHOOSE_REAL_RECORDS}
    names: set[str] = set()
    for name, source in given:
        records = _read_like(real, source, cast(ReadOptions, layout), executor)
        if name is None:
            on_disk = isinstance(source, str | os.PathLike | list | tuple)
            name = name_of(source) if on_disk else str(records.metadata.get("method", "synthetic"))
        name = name if name not in names else f"{name} ({len(names) + 1})"
        names.add(name)
        yield name, replace(records, reading=replace(records.reading, name=name))
        del records


def _read_like(real: Records, source: Source, layout: ReadOptions, executor: Executor) -> Records:
    """A table that we wrote needs no options. Another may be laid out like the real one, or like ours."""
    if layout and not open_tables(source, RECORD_COLUMNS)[0].metadata:
        try:
            return read_records(source, layout, executor, like=real)
        except InputError:
            with suppress(InputError):
                return read_records(source, {}, executor, like=real)
            raise
    return read_records(source, {}, executor, like=real)


def _described(name: str, records: Records, profile: Profile) -> Described:
    return Described(
        name=name, reading=records.reading, privacy=records.privacy, distributions=profile.distributions()
    )


def _scored(one: Described, profile: Profile, judge: Scorer, holdout: bool) -> Scored:
    fields: dict[str, Any] = vars(one)
    if not holdout:
        return Scored(**fields, errors=judge.errors(profile, one.name))
    return Scored(
        **fields,
        errors=judge.errors(profile, one.name, ~FITTED),
        fitted_errors=judge.errors(profile, one.name, FITTED),
        matches=matches(np.concatenate(judge.real.fingerprints), np.concatenate(profile.fingerprints)),
    )
