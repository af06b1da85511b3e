"""A simulation that has nothing to do with the paper. Run it with:

trifact run examples/birthdays.yaml --plugin examples/birthdays.py

Two of 23 people share a birthday with probability 1 - 365!/(342! 365²³) = 0.5073.
"""

import numpy as np

import trifact


@trifact.kind
def birthdays(rng, *, people=23, days=365):
    """Birthdays drawn uniformly."""
    counts = np.bincount(rng.integers(days, size=people))
    return {"most_on_a_day": counts.max(), "days_taken": np.count_nonzero(counts)}
