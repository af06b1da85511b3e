"""The verb that predicts entries from the files of a fit."""

import csv
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trifact.common.errors import shown
from trifact.common.spreadsheet import spreadsheet_text


def predict(
    factors: Annotated[
        Path, Argument(help="The folder or .npz file that `trifact fit` wrote.", metavar="FACTORS")
    ],
    pairs: Annotated[
        Path | None, Argument(help="A table with a row and a column on each line.", metavar="PAIRS")
    ] = None,
    row: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Predict all of this row, highest first. May be repeated."),
    ] = None,
    long: Annotated[
        str,
        Option(metavar="ROW,COLUMN", help="The columns of PAIRS, by heading or position from 1."),
    ] = "1,2",
    header: Annotated[bool | None, Option(help="The first line of PAIRS holds headings.")] = None,
    encoding: Annotated[str, Option(help="Of PAIRS.", show_default="UTF-8")] = "utf-8-sig",
) -> None:
    """Predict entries from a fit, and print them as CSV: row, column, prediction.

    Example: trifact predict ratings-factors pairs.csv > predictions.csv
    """
    import numpy as np

    from trifact.fitting.reading import ReadOptions, read_matrix
    from trifact_service.cli.fit.outputs import read_fit

    if (pairs is None) == (not row):
        raise ValueError("give either a file of pairs or --row LABEL")
    fit, rows, columns = read_fit(factors)
    if pairs:
        # A third name is that of the values, as it was for the fit.
        keys = ",".join(long.split(",")[:2])
        wanted = read_matrix(pairs, ReadOptions(long=keys, header=header, encoding=encoding))
        assert wanted.rows is not None
        assert wanted.columns is not None
        row_labels, column_labels = _as_written(wanted.rows), _as_written(wanted.columns)
        (i, j), column_places = wanted.values.nonzero(), _places(column_labels, columns)
    else:
        row_labels, column_labels = _as_written(row or []), columns
        i, j = np.divmod(np.arange(len(row_labels) * len(columns)), len(columns))
        column_places = list(range(len(columns)))
    at = np.array(_places(row_labels, rows))[i], np.array(column_places)[j]

    sides = zip(("row", "column"), (row_labels, column_labels), (i, j), at, strict=True)
    for side, labels, index, places in sides:
        new = np.unique(index[places < 0])
        if len(new) and ((places < 0).all() or row):
            raise ValueError(f"{factors} has no {side} {shown(labels[new[0]])}")
        if len(new):
            print(
                f"The fit lacks {len(new):,} of the {side}s, such as {shown(labels[new[0]])}. "
                "They are predicted as if nothing were known of them.",
                file=sys.stderr,
            )
    predictions = fit.with_empty_lines().at(at[0] % (len(rows) + 1), at[1] % (len(columns) + 1))
    order = np.lexsort((-predictions if row else j, i))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["row", "column", "prediction"])
    writer.writerows((row_labels[i[e]], column_labels[j[e]], predictions[e]) for e in order)


def _as_written(labels: Sequence[str]) -> list[str]:
    return [spreadsheet_text(label) for label in labels]


def _places(wanted: list[str], labels: list[str]) -> list[int]:
    """The position of each wanted label, or -1."""
    counts, places = Counter(labels), {label: i for i, label in enumerate(labels)}
    if (repeated := next((label for label in wanted if counts[label] > 1), None)) is not None:
        raise ValueError(f"the fit has the label {shown(repeated)} {counts[repeated]} times")
    return [places.get(label, -1) for label in wanted]
