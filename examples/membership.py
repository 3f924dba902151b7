"""The table of docs/privacy.md: can an attacker tell who was fitted? People are drawn from the demo's city.

python examples/membership.py
"""

import numpy as np
import pyarrow as pa
from fidelity import row

import wherewalk
from wherewalk.city import demo as invented

DAYS = 14
DRAWS = 3


def attacks(people, min_people, seed):
    """The AUCs from the file and from its records, for everyone and for the busiest tenth."""
    records = pa.concat_tables(invented.invented_records(2 * people, DAYS, seed))
    found = wherewalk.compare(records, holdout=True, min_people=min_people, seed=seed, tz=invented.ZONE)
    both = found.holdout.membership, found["routine"].membership
    return [group.auc for attack in both for group in (attack.everyone, attack.busiest_tenth)]


if __name__ == "__main__":
    row("People fitted", "File", "File, busiest tenth", "Records", "Records, busiest tenth")
    for people in (1000, 4000):
        for label, min_people, draws in (("default", 10, DRAWS), ("unprotected", 1, 1)):
            means = np.mean([attacks(people, min_people, seed) for seed in range(draws)], axis=0)
            row(f"{people:,}, {label}", *(f"{auc:.2f}" for auc in means))
