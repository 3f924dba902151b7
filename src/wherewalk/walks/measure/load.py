"""From a reader's traces to one set of samples."""

from typing import NamedTuple

import numpy as np

from wherewalk.core.errors import InputError
from wherewalk.core.privacy import Privacy
from wherewalk.core.tracks import Tracks
from wherewalk.core.units import DAY_S, show_duration
from wherewalk.formats.gps.fixes import Fixes, TraceReading
from wherewalk.formats.gps.read import TraceReader
from wherewalk.stats.empirical import quantiles
from wherewalk.walks.measure.cleaning import MAX_USUAL_GAP_S, SPARSE, cleaned, usual_silences_s
from wherewalk.walks.measure.samples import ALONE, Samples, sampled

INTERVAL_S = 30.0


class Loaded(NamedTuple):
    """The samples of every input, and what a fit needs to know of where they came from."""

    samples: Samples
    tracks: list[Tracks]
    """The inputs that were tracks."""
    generated: bool
    """Whether all of them are the exact waypoints of generated walks with no places."""
    privacy: Privacy
    summary_privacy: Privacy
    """The label of a few statistics over many of the walkers."""


def load_traces(reader: TraceReader, interval_s: float | None, gap_s: float | None, exact: bool) -> Loaded:
    """Clean fixes and sample tracks. With ``exact``, only the waypoints of tracks will do."""
    if exact and (reader.has_fixes or reader.sampled_every_s):
        raise InputError(
            "--exact needs tracks, whose waypoints are exact; leave it out for fixes and sampled positions"
        )
    reading = reader.reading
    inputs = list(reader)
    if interval_s is None:
        silence_s = _typical_silence_s([one for one in inputs if isinstance(one, Fixes)])
        if silence_s > MAX_USUAL_GAP_S and gap_s is None:
            raise InputError(
                f"{reader.name} has a fix about every {show_duration(silence_s)}, too seldom to "
                "show flights; to measure the moves between fixes all the same, give --interval"
            )
        # Samples made up between sparser fixes would pass for straight flights that were seen.
        silence_s = max(silence_s, reader.sampled_every_s)
        interval_s = float(min(round(silence_s), DAY_S)) if silence_s > SPARSE * INTERVAL_S else INTERVAL_S
    parts = [
        sampled(one, interval_s, reading, reader.executor)
        if isinstance(one, Tracks)
        else cleaned(one, interval_s, gap_s, reading, reader.executor)
        for one in inputs
    ]
    tracks = [one for one in inputs if isinstance(one, Tracks)]
    if not any(map(len, parts)) or reading.left_out.counts[ALONE] > max(reading.points, 100):
        raise InputError(f"{reader.name} has too few fixes in unbroken traces: {_causes(reading)}")
    return Loaded(Samples.joined(parts), tracks, reader.generated, reader.privacy, reader.summary_privacy)


def _typical_silence_s(inputs: list[Fixes]) -> float:
    """The usual time between fixes in the run of the median fix, or 0 if no fix follows another."""
    silences_s = np.concatenate([np.empty(0), *map(usual_silences_s, inputs)])
    counts = np.concatenate([np.empty(0, np.int64), *(np.diff(fixes.starts) - 1 for fixes in inputs)])
    order = np.argsort(silences_s)
    return float(quantiles(silences_s[order], 0.5, counts[order])) if counts.any() else 0.0


def _causes(reading: TraceReading) -> str:
    causes = reading.worded()
    if reading.left_out.counts.total():
        causes.insert(0, reading.left_out.commonest())
    text = "; ".join(causes) or "it has no track points"
    if reading.left_out.counts[ALONE]:
        text += ". If the fixes are far apart, raise --interval or --gap"
    return text
