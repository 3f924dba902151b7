"""From a reader's traces to one set of samples."""

from typing import NamedTuple

from wherewalk.core.errors import InputError
from wherewalk.core.tracks import Tracks
from wherewalk.formats.gps.fixes import TraceReading
from wherewalk.formats.gps.read import TraceReader
from wherewalk.formats.tables.sources import name_of
from wherewalk.walks.measure.cleaning import cleaned
from wherewalk.walks.measure.samples import ALONE, Samples, check_size, sampled


class Loaded(NamedTuple):
    """The samples of every input, and those inputs that were tracks, whose waypoints are exact."""

    samples: Samples
    tracks: list[Tracks]


def load_traces(reader: TraceReader, interval_s: float, gap_s: float | None, exact: bool) -> Loaded:
    """Clean fixes and sample tracks. With ``exact``, only tracks will do."""
    reading = reader.reading
    parts = []
    tracks = []
    size = 0
    for traces in reader:
        if isinstance(traces, Tracks):
            tracks.append(traces)
            parts.append(sampled(traces, reading, interval_s))
        elif exact:
            raise InputError("--exact needs tracks, whose waypoints are exact; leave it out for GPS fixes")
        else:
            parts.append(cleaned(traces, reading, interval_s, gap_s))
        size += len(parts[-1].x_m)
        check_size(size)
    if not size or reading.left_out.counts[ALONE] > max(reading.points, 100):
        raise InputError(f"{name_of(reader.source)} has too few fixes in unbroken traces: {_causes(reading)}")
    return Loaded(Samples.joined(parts), tracks)


def _causes(reading: TraceReading) -> str:
    causes = reading.worded()
    if reading.left_out.counts.total():
        causes.insert(0, reading.left_out.commonest())
    text = "; ".join(causes) or "it has no track points"
    if reading.left_out.counts[ALONE]:
        text += ". If the fixes are far apart, raise --interval or --gap"
    return text
