"""A statistic of your own. Run it with:

trifact run examples/fourth_moment.yaml --plugin examples/fourth_moment.py
"""

import trifact


@trifact.statistic
def fourth_moment_a(trial):
    """Mean fourth power of the nonzeros of A."""
    return (trial.A[trial.A != 0] ** 4).mean()
