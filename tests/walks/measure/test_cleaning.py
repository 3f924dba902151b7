from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wherewalk.core.executor import Executor
from wherewalk.formats.gps.fixes import Fixes, TraceReading
from wherewalk.walks.measure.cleaning import cleaned


def plain_cleaning(t_s, x_m, gap_s):
    traces, fixes = [], [[(t_s[0], x_m[0], False)]]
    for (before_s, before_m), (now_s, now_m) in pairwise(zip(t_s, x_m, strict=True)):
        gap = now_s - before_s > gap_s
        if gap and (abs(now_m - before_m) > 20 or now_s - before_s >= 86_400):
            fixes.append([(now_s, now_m, False)])
        else:
            fixes[-1].append((now_s, now_m, gap))
    for trace in fixes:
        slots = {}
        for now_s, now_m, bridged in trace:
            slot = int((now_s - trace[0][0] + 5) // 30)
            if bridged:
                slots.setdefault(slot - 1, slots[max(slots)])
            slots.setdefault(slot, []).append(now_m)
        if len(slots) > 1:
            traces.append(np.interp(range(max(slots) + 1), list(slots), [np.mean(v) for v in slots.values()]))
    return traces


@given(st.integers(0, 999))
def test_cleaning_is_that_of_the_plain_rule(seed):
    rng = np.random.default_rng(seed)
    t_s = np.cumsum(rng.choice([10.0, 50, 70, 900, 90_000], 300, p=[0.88, 0.03, 0.03, 0.03, 0.03]))
    x_m = np.cumsum(rng.normal(0, 20, 300))
    runs = {"sources": pa.array(["a"]), "owners": np.zeros(1, np.int64), "starts": np.array([0, 300])}
    samples = cleaned(
        Fixes(**runs, t_s=t_s, east=x_m, north=0 * x_m, planar=True),
        30.0,
        None,
        TraceReading(),
        Executor(),
    )
    expected = plain_cleaning(t_s, x_m, 60)
    assert np.diff(samples.starts).tolist() == list(map(len, expected))
    assert samples.x_m == pytest.approx(np.concatenate(expected))
