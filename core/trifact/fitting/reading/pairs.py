"""From entries that are listed one by one to a matrix."""

import numpy as np
from scipy import sparse

from trifact.common.arrays import Floats, Integers
from trifact.fitting.known import KnownEntries
from trifact.fitting.reading.content import counted
from trifact.solving.linear import Matrix

_TAKEN_AS = {"mean": "averaged", "sum": "added up", "last": "taken from the last line"}


def matrix_of_pairs(
    rows: Integers,
    columns: Integers,
    values: Floats,
    shape: tuple[int, int],
    absent: str,
    repeats: str | None,
) -> tuple[Matrix, list[str]]:
    """The matrix and remarks on it. A pair that repeats is asked about unless `repeats` is set."""
    notes = []
    if (gaps := np.isnan(values)).any():
        notes.append(f"{counted(gaps.sum(), 'line')} without a value")
    if extra := repeated(rows, columns, shape):
        if repeats is None:
            raise ValueError(
                f"it has {counted(extra, 'repeated pair')} of a row and a column; "
                "pass --repeats sum, --repeats mean or --repeats last"
            )
        notes.append(f"{counted(extra, 'repeated pair')} {_TAKEN_AS[repeats]}")
        places, values = _merged(rows * shape[1] + columns, values, repeats)
        rows, columns = np.divmod(places, shape[1])
    if absent == "zero":
        return sparse.csr_array((values, (rows, columns)), shape=shape), notes
    if gaps.any():
        known = ~np.isnan(values)
        rows, columns, values = rows[known], columns[known], values[known]
    return KnownEntries(rows, columns, values, shape), notes


def repeated(rows: Integers, columns: Integers, shape: tuple[int, int]) -> int:
    """How many entries stand where an earlier one does."""
    places = rows * shape[1] + columns
    places.sort()
    return int(np.count_nonzero(places[1:] == places[:-1]))


def _merged(places: Integers, values: Floats, repeats: str) -> tuple[Integers, Floats]:
    """One value for each place, from those that are known there."""
    order = np.argsort(places, kind="stable")
    places, values = places[order], values[order]
    del order
    starts = np.flatnonzero(np.r_[True, places[1:] != places[:-1]])
    places, known = places[starts], ~np.isnan(values)
    if repeats == "last":
        last = np.maximum.reduceat(np.where(known, np.arange(len(known)), -1), starts)
        return places, np.where(last >= 0, values[last], np.nan)
    values[~known] = 0
    counts, totals = np.add.reduceat(known, starts, dtype=np.int32), np.add.reduceat(values, starts)
    totals[counts == 0] = np.nan
    if repeats == "mean":
        totals /= np.maximum(counts, 1)
    return places, totals
