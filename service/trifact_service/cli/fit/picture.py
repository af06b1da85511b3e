"""The matrix with its rows and columns grouped by component, beside S."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import sparse

from trifact.common.arrays import Floats, Integers
from trifact.fitting.factors import Factors, leading_components
from trifact.fitting.inputs import has_gaps
from trifact.fitting.known import KnownEntries
from trifact.fitting.reading import LabelledMatrix
from trifact.solving.linear import Matrix
from trifact_service.figures.panels import FOR_PRINT

MAX_PIXELS = 600
MAX_LABELS = 50


def save_picture(matrix: LabelledMatrix, factors: Factors, path: Path) -> None:
    with matplotlib.rc_context(FOR_PRINT):
        draw(matrix, factors).savefig(path)


def draw(matrix: LabelledMatrix, factors: Factors) -> Figure:
    figure = Figure(figsize=(13, 7), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    (rows, row_groups), (columns, column_groups) = _grouped(factors.A), _grouped(factors.B)
    picture = _pooled(matrix.values, factors, rows, columns)
    # A few large entries would wash out the rest.
    pooled, sizes = picture.shape != matrix.values.shape, np.abs(picture[np.abs(picture) > 0])
    limit = np.quantile(sizes, 0.995 if pooled else 0.95) if len(sizes) else 1
    _heat_map(left, picture, float(limit), (0, len(columns), len(rows), 0))
    averaged = ", in averaged blocks" * pooled
    what = "R less its offsets," if factors.offsets else "R"
    gaps = "; grey is unknown" * bool(np.isnan(picture).any())
    left.set_title(
        f"{what} by leading component{averaged}\n(error {factors.relative_error:.3g}{gaps})"
    )
    k = len(factors.S)
    _mark(left, "y", "a", rows, row_groups, matrix.rows, k)
    _mark(left, "x", "b", columns, column_groups, matrix.columns, k)

    _heat_map(right, factors.S, float(np.abs(factors.S).max()) or 1, (0.5, k + 0.5, k + 0.5, 0.5))
    right.set(title="S", xlabel="component of B", ylabel="component of A", aspect="equal")
    for axis in (right.xaxis, right.yaxis):
        axis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    return figure


def _grouped(X: Floats) -> tuple[Integers, Integers]:
    """Rows in the order of their leading components (k for a zero row), and those components."""
    strengths = np.abs(X).max(axis=1)
    groups = leading_components(X) % (X.shape[1] + 1)
    order = np.lexsort((-strengths, groups))
    return order, groups[order]


def _pooled(R: Matrix, factors: Factors, rows: Integers, columns: Integers) -> Floats:
    """The mean of each block's known entries, less their offsets. NaN where it has none."""

    def means(M: Matrix, pixels: int) -> Floats:
        picture = _pooling(rows, pixels) @ M @ _pooling(columns, pixels).T
        return picture.toarray() if sparse.issparse(picture) else picture

    if not has_gaps(R):
        return means(R, MAX_PIXELS)
    known = KnownEntries.of(R)
    values = known.values - (factors.offsets.at(*known.positions) if factors.offsets else 0)
    # Blocks grow until most of them have an entry.
    pixels = min(max(int(np.sqrt(len(values) / 3)), 2 * MAX_LABELS), MAX_PIXELS)
    pixels = MAX_PIXELS if 2 * len(values) > R.shape[0] * R.shape[1] else pixels
    sums, shares = (
        means(sparse.csr_array((entries, known.positions), shape=R.shape), pixels)
        for entries in (values, np.ones(len(values)))
    )
    return sums / np.where(shares > 0, shares, np.nan)


def _pooling(order: Integers, most: int) -> sparse.csr_array:
    """The matrix that reorders rows and averages neighbours, down to this many."""
    n = len(order)
    pixels = np.arange(n) * min(n, most) // n
    return sparse.csr_array((1 / np.bincount(pixels)[pixels], (pixels, order)))


def _heat_map(
    axes: Axes, values: Floats, limit: float, extent: tuple[float, float, float, float]
) -> None:
    signed = np.nanmin(values) < 0
    image = axes.imshow(
        values,
        cmap=matplotlib.colormaps["RdBu_r" if signed else "Reds"].with_extremes(bad="0.75"),
        vmin=-limit if signed else 0,
        vmax=limit,
        extent=extent,
        aspect="auto",
        interpolation="nearest",
    )
    clipped = np.nanmax(np.abs(values)) > limit
    extend = ("both" if signed else "max") if clipped else "neither"
    axes.figure.colorbar(image, ax=axes, shrink=0.6, extend=extend)


def _mark(
    axes: Axes,
    direction: str,
    letter: str,
    order: Integers,
    groups: Integers,
    labels: Sequence[str] | None,
    k: int,
) -> None:
    """Rule off the groups, and name each row if there is room, or else each group."""
    axis, rule = (axes.xaxis, axes.axvline) if direction == "x" else (axes.yaxis, axes.axhline)
    present, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    for start in starts[1:] if len(starts) <= 2 * MAX_LABELS else ():
        rule(start, color="0.3", linewidth=0.4)
    if labels and len(order) <= MAX_LABELS:
        ticks, names = np.arange(len(order)) + 0.5, [labels[i][:24] for i in order]
    else:
        roomy = sizes >= len(order) / (1.5 * MAX_LABELS)
        ticks = (starts + sizes / 2)[roomy]
        names = [f"{letter}{j + 1}" if j < k else "none" for j in present[roomy]]
    axis.set_ticks(ticks, names, fontsize=7, rotation=90 * (direction == "x"), parse_math=False)
    axis.set_label_text(f"{len(order):,} {'columns' if direction == 'x' else 'rows'}")
