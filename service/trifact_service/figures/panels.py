"""The frame of every figure: its style, its heading, and as many panels as its results need."""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure, SubFigure

from trifact.common.errors import InputError

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MARKERS = "osD^PX*h"
MAX_PANELS = 24
# Publishers refuse matplotlib's default of Type 3 fonts, and ask for 300 dots an inch.
FOR_PRINT: Any = {"pdf.fonttype": 42, "savefig.dpi": 300}
STYLE: Any = FOR_PRINT | {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "font.size": 9.5,
    "grid.color": "#e8e8e8",
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "svg.hashsalt": "trifact",
    "text.parse_math": False,  # a user's $ is a dollar sign
}
_PAPER, _INK = "#14181f", "#e2e6ec"  # those of the pages' dark theme
DARK: Any = (
    dict.fromkeys(("figure.facecolor", "axes.facecolor"), _PAPER)
    | dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK)
    | {"axes.edgecolor": _INK, "grid.color": "#2e3542"}
)
# Sizes in inches, and how many letters fit in an inch.
_TITLE_LINE, _SMALL_LINE, _LEGEND_ROW, _NARROWEST_PANEL = 0.19, 0.15, 0.19, 3.4
_TITLE_LETTERS, _SMALL_LETTERS = 10, 14
_LOWEST_PLOT = 1.2  # with its ticks and its label


@dataclass(frozen=True)
class Panel:
    heading: str
    draw: Callable[[SubFigure], None]


@dataclass(frozen=True)
class Drawing:
    """A figure whose data has been read. Empty notes are skipped."""

    title: str
    notes: Sequence[str]
    panels: Sequence[Panel]

    @property
    def caption(self) -> str:
        """All that `untitled` leaves out."""
        lone = [panel.heading for panel in self.panels if len(self.panels) == 1]
        return sentences([self.title, *self.notes, *lone])

    def untitled(self) -> "Drawing":
        """Headings stay where they tell panels apart."""
        lone = len(self.panels) == 1
        return Drawing("", [], [replace(self.panels[0], heading="")] if lone else self.panels)


def refuse_too_many_panels(count: int) -> None:
    if count > MAX_PANELS:
        raise InputError(
            "cell",
            f"this figure needs {count:,} panels, and the limit is {MAX_PANELS}; ask for less with "
            "a filter, such as `--where cell=0` or `--where s=3` (in a query, `cell=0` or `s=3`), "
            "or name fewer checks",
        )


def sentences(notes: Iterable[str]) -> str:
    return ". ".join(filter(None, notes))


def compose(
    drawing: Drawing, width: float, height: float | None = None, *, is_dark: bool = False
) -> Figure:
    """Without a height the figure grows downwards, so that no text is cut and no panel squeezed."""
    panels = drawing.panels
    across = max(1, min(len(panels), int(width / _NARROWEST_PANEL)))
    down, panel_width = -(-len(panels) // across), width / across
    title = textwrap.wrap(drawing.title, int(width * _TITLE_LETTERS))
    notes = textwrap.wrap(sentences(drawing.notes), int(width * _SMALL_LETTERS))
    first = 1 if title or notes else 0  # the first row of panels

    figure = Figure(figsize=(width, width), layout="constrained")
    grid, text_heights = figure.add_gridspec(first + down, across), []
    top = [_head(figure.add_subfigure(grid[0, :]), title, notes, is_dark=is_dark)] if first else []
    for number, panel in enumerate(panels):
        part = figure.add_subfigure(grid[first + number // across, number % across])
        panel.draw(part)
        if is_dark:
            _lighten(part)
        text_heights.append(_annotate(part, panel.heading, int(panel_width * _SMALL_LETTERS) - 2))
    texts = [max(text_heights[at : at + across]) for at in range(0, len(panels), across)]
    taken, plot = sum(top) + sum(texts), max(2.9 if len(panels) == 1 else 2.4, 0.5 * panel_width)
    if height is not None:
        if height < (least := math.ceil(10 * (taken + down * _LOWEST_PLOT)) / 10):
            raise InputError("height", f"this figure needs at least {least:g} inches at this width")
        plot = (height - taken) / down
    grid.set_height_ratios([*top, *(plot + text for text in texts)])
    figure.set_size_inches(width, height or taken + down * plot)
    return figure


def _head(header: SubFigure, title: list[str], notes: list[str], *, is_dark: bool) -> float:
    """Write these lines, and return the height that they take."""
    below_title = 0.1 + _TITLE_LINE * len(title)
    height = below_title + _SMALL_LINE * len(notes)
    for lines, depth, look in (
        (title, 0.06, {"fontsize": 11, "fontweight": "bold"}),
        (notes, below_title, {"fontsize": 8.5, "color": "#a5aebd" if is_dark else "#555555"}),
    ):
        header.text(0.01, 1 - depth / height, "\n".join(lines), look, va="top")
    return height


def _lighten(part: SubFigure) -> None:
    """Turn dark greys light, so that no figure need know of themes. An image keeps its colours."""

    def lighter(colours: Any) -> Any:
        table = to_rgba_array(colours).copy()
        is_dark_grey = (np.ptp(table[:, :3], axis=1) < 0.02) & (table[:, 0] < 0.45)
        table[is_dark_grey, :3] = 1 - table[is_dark_grey, :3]
        return table

    for axes in (axes for axes in part.axes if not axes.images):
        for artist in (*axes.lines, *axes.texts):
            artist.set_color(tuple(lighter(artist.get_color())[0]))  # type: ignore[attr-defined]
        for shapes in (shapes for shapes in axes.collections if shapes.get_array() is None):
            shapes.set_edgecolor(lighter(shapes.get_edgecolor()))
            shapes.set_facecolor(lighter(shapes.get_facecolor()))


def _annotate(part: SubFigure, heading: str, letters: int) -> float:
    """Put the heading above a panel and its legend below, and return the height that they take."""
    lines = textwrap.wrap(heading, letters)
    if lines:
        part.suptitle("\n".join(lines), x=0.02, ha="left", fontsize=8.5)
    entries = {
        textwrap.fill(label, letters - 6): handle
        for axes in part.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    height = _SMALL_LINE * len(lines)
    if entries:
        across = max(1, min(4, letters // (max(map(len, entries)) + 8)))
        placement: dict[str, Any] = {"loc": "outside lower center", "ncols": across}
        part.legend(entries.values(), entries.keys(), **placement)
        height += _LEGEND_ROW * -(-sum(label.count("\n") + 1 for label in entries) // across)
    return height
