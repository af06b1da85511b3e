"""The verb that factorises a user's own matrix."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trifact_service.cli.options import Format, Output

_READING, _TRUST = "If the file is ambiguous", "Can I trust these factors?"
_LONG = "A long table, with one entry a line"


def fit(
    file: Annotated[
        Path,
        Argument(
            help="Delimited text, .xlsx, .parquet, .gct, .h5ad, .mtx, .npy, .npz or .mat.",
            metavar="FILE",
        ),
    ],
    k: Annotated[
        int | None,
        Option("-k", "--components", help="The side of S. By default, chosen from the data."),
    ] = None,
    s: Annotated[
        str | None,
        Option(
            "-s",
            "--sparsity",
            metavar="S[,S]",
            help="Nonzeros a row; 3,5 sets A and B apart. By default, chosen from the data.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A folder for the factors as CSV, or an .npz file. By default, NAME-factors.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the reordered matrix and S: a .png, .svg or .pdf file.")
    ] = None,
    top: Annotated[int, Option(min=0, help="Leading rows and columns to show.")] = 4,
    seed: Annotated[int, Option(min=0, help="Seeds the search.")] = 0,
    format: Output = Format.table,
    stability: Annotated[
        int,
        Option(
            min=0,
            max=1000,
            metavar="RUNS",
            help="Compare with this many restarts, and as many samples of the rows.",
            rich_help_panel=_TRUST,
        ),
    ] = 0,
    spec: Annotated[
        Path | None,
        Option(help="Write the matching recovery spec: .yaml or .json.", rich_help_panel=_TRUST),
    ] = None,
    long: Annotated[
        str | None,
        Option(
            metavar="ROW,COLUMN[,VALUE]",
            help="The columns to read, by their headings or by their positions from 1.",
            rich_help_panel=_LONG,
        ),
    ] = None,
    absent: Annotated[
        str | None,
        Option(
            metavar="zero|unknown",
            help="A pair that is not listed. Unknown with a VALUE column, and zero without.",
            rich_help_panel=_LONG,
        ),
    ] = None,
    repeats: Annotated[
        str | None,
        Option(
            metavar="mean|sum|last",
            help="What a pair that is listed several times stands for.",
            rich_help_panel=_LONG,
        ),
    ] = None,
    wide: Annotated[
        bool,
        Option("--wide", help="It is a matrix, though it looks long.", rich_help_panel=_LONG),
    ] = False,
    pick: Annotated[
        str | None, Option(help="The sheet, variable or layer to read.", rich_help_panel=_READING)
    ] = None,
    header: Annotated[
        bool | None, Option(help="The first line holds labels.", rich_help_panel=_READING)
    ] = None,
    header_rows: Annotated[
        int | None,
        Option(min=0, metavar="N", help="This many lines hold labels.", rich_help_panel=_READING),
    ] = None,
    row_labels: Annotated[
        bool | None, Option(help="The first column holds labels.", rich_help_panel=_READING)
    ] = None,
    label_columns: Annotated[
        str | None,
        Option(
            metavar="COLUMNS",
            help="These hold labels and the rest data: headings, or positions such as 1,2.",
            rich_help_panel=_READING,
        ),
    ] = None,
    drop: Annotated[
        str | None,
        Option(metavar="COLUMNS", help="Leave these out.", rich_help_panel=_READING),
    ] = None,
    decimal: Annotated[
        str | None, Option(help="The decimal mark: . or ,", rich_help_panel=_READING)
    ] = None,
    encoding: Annotated[
        str, Option(help="Of a text file.", show_default="UTF-8", rich_help_panel=_READING)
    ] = "utf-8-sig",
) -> None:
    """Factorise a matrix as R ≈ A S Bᵀ, with few nonzeros in each row of A and B.

    Example: trifact fit counts.csv -k 12 -s 2 --plot counts.png
    """
    import numpy as np

    from trifact.fitting.inputs import check_sizes
    from trifact_service.cli.fit.outputs import Outputs
    from trifact_service.cli.fit.source import Source

    sparsity = _pair(s)
    check_sizes(k, sparsity or (), "-k", "-s")
    source = Source(file, pick, long)
    outputs = Outputs(source, output or source.default_folder(), plot, spec)
    outputs.check()

    from trifact.fitting.fit import fit_matrix
    from trifact.fitting.inputs import has_gaps
    from trifact.fitting.reading import ReadOptions, read_matrix
    from trifact.fitting.stability import measure_stability
    from trifact_service.cli.fit.account import print_summary, summarise

    options = ReadOptions(
        pick=pick,
        long=long,
        absent=absent,
        repeats=repeats,
        wide=wide,
        header=header,
        header_rows=header_rows,
        row_labels=row_labels,
        label_columns=label_columns,
        drop=drop,
        decimal=decimal,
        encoding=encoding,
    )
    matrix, rng = read_matrix(file, options), np.random.default_rng(seed)
    if has_gaps(matrix.values):
        outputs.check_offsets()
    factors = fit_matrix(matrix.values, k, sparsity, rng, progress=True)
    if output is None:  # again, because a fit of another input may have taken it meanwhile
        outputs = replace(outputs, factors=source.claim_folder())
    outputs.write_fit(matrix, factors)
    agreement = None
    if stability:
        agreement = measure_stability(matrix.values, factors, stability, rng, progress=True)
    summary = summarise(file, matrix, factors, agreement, top)
    try:
        outputs.write_spec(matrix, factors)  # first, because a reader such as `head` may stop us
    finally:
        if format is Format.json:
            print(json.dumps(summary, indent=2, allow_nan=False))
        else:
            print_summary(summary)
    print(f"Wrote {', '.join(map(str, outputs.written(factors)))}", file=sys.stderr)


def _pair(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        first, second = map(int, text.split(",") if "," in text else (text, text))
    except ValueError:
        raise ValueError(f"-s: must be a whole number, or two such as 3,5, not {text!r}") from None
    return first, second
