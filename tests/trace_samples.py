"""Traces for tests."""

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import starts_of
from wherewalk.walks.measure.samples import Samples


def samples_of(*traces):
    """Traces of complex positions, 30 seconds apart."""
    at = np.concatenate(traces).astype(complex)
    return Samples(
        interval_s=30.0,
        starts=starts_of(np.array([len(trace) for trace in traces])),
        x_m=at.real.copy(),
        y_m=at.imag.copy(),
        sources=pa.repeat("a", len(traces)),
        start_s=np.zeros(len(traces)),
        origins=np.full((len(traces), 2), np.nan),
    )


def fixes_of(walked):
    """A walk's positions as a table of somebody's fixes, with nothing to say that they are invented."""
    frame = walked.table.replace_schema_metadata().to_pandas()
    return frame.assign(t_s=frame["t_s"] + 1.7e9).rename(columns={"t_s": "time", "node": "user"})
