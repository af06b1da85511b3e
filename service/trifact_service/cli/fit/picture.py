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
from trifact.fitting.factors import Factors
from trifact.fitting.reading import LabelledMatrix
from trifact_service.figures.panels import TRUETYPE_FONTS

MAX_PIXELS = 600
MAX_LABELS = 50


def save_picture(matrix: LabelledMatrix, factors: Factors, path: Path) -> None:
    with matplotlib.rc_context(TRUETYPE_FONTS):
        draw(matrix, factors).savefig(path, dpi=150)


def draw(matrix: LabelledMatrix, factors: Factors) -> Figure:
    figure = Figure(figsize=(13, 7), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    (rows, row_groups), (columns, column_groups) = _grouped(factors.A), _grouped(factors.B)
    picture = _pooling(rows) @ matrix.values @ _pooling(columns).T
    picture = picture.toarray() if sparse.issparse(picture) else picture
    # A few large entries would wash out the rest.
    pooled, sizes = picture.shape != matrix.values.shape, np.abs(picture[picture != 0])
    limit = np.quantile(sizes, 0.995 if pooled else 0.95) if len(sizes) else 1
    _heat_map(left, picture, float(limit), (0, len(columns), len(rows), 0))
    averaged = ", in averaged blocks" * pooled
    left.set_title(f"R by leading component{averaged} (error {factors.relative_error:.3g})")
    k = len(factors.S)
    _mark(left, "y", "a", rows, row_groups, matrix.rows, k)
    _mark(left, "x", "b", columns, column_groups, matrix.columns, k)

    _heat_map(right, factors.S, float(np.abs(factors.S).max()), (0.5, k + 0.5, k + 0.5, 0.5))
    right.set(title="S", xlabel="component of B", ylabel="component of A", aspect="equal")
    for axis in (right.xaxis, right.yaxis):
        axis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    return figure


def _grouped(X: Floats) -> tuple[Integers, Integers]:
    """Rows in the order of their leading components (k for a zero row), and those components."""
    strengths = np.abs(X).max(axis=1)
    groups = np.where(strengths > 0, np.abs(X).argmax(axis=1), X.shape[1])
    order = np.lexsort((-strengths, groups))
    return order, groups[order]


def _pooling(order: Integers) -> sparse.csr_array:
    """The matrix that reorders rows and averages neighbours, down to MAX_PIXELS of them."""
    n = len(order)
    pixels = np.arange(n) * min(n, MAX_PIXELS) // n
    return sparse.csr_array((1 / np.bincount(pixels)[pixels], (pixels, order)))


def _heat_map(
    axes: Axes, values: Floats, limit: float, extent: tuple[float, float, float, float]
) -> None:
    signed = values.min() < 0
    image = axes.imshow(
        values,
        cmap="RdBu_r" if signed else "Reds",
        vmin=-limit if signed else 0,
        vmax=limit,
        extent=extent,
        aspect="auto",
        interpolation="nearest",
    )
    clipped = np.abs(values).max() > limit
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
