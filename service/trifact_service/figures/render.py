"""Turn a figure's name into a file."""

import io
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import matplotlib

from trifact.common.errors import InputError, unknown
from trifact_service.common.errand import errand
from trifact_service.figures import (
    FigureOptions,
    decay_plot,
    rate_plots,
    replay_plots,
    statistic_plots,
    threshold_plot,
)
from trifact_service.figures.panels import DARK, STYLE, Drawing, compose
from trifact_service.figures.restyling import restyle
from trifact_service.results.provenance import KEY, Provenance
from trifact_service.results.view import View

# Each reads its data at once, and returns what to draw.
_FIGURES: dict[str, Callable[[View, FigureOptions], Drawing]] = {
    "rates": rate_plots.against_parameter,
    "heatmap": rate_plots.heatmap,
    "curve": rate_plots.against_delta,
    "decay": decay_plot.against_exponent,
    "thresholds": threshold_plot.boundary,
    "bound": statistic_plots.observed_and_bound,
    "statistics": statistic_plots.against_parameter,
    "time": statistic_plots.against_time,
}
_MOST_PIXELS = 40_000_000
_DRAWING = threading.Lock()  # matplotlib's settings are global


def render(
    name: str, view: View, options: FigureOptions, format: str, provenance: Provenance
) -> bytes:
    figures = _FIGURES | {
        own.name: partial(replay_plots.replayed, own) for own in view.kind.figures
    }
    if name not in figures:
        for other in view.design.registry.relatives(view.kind):
            if any(figure.name == name for figure in other.figures):
                raise InputError("name", f"{name} is a figure of the kind {other.name}")
        raise InputError("name", unknown("figure", name, figures))
    drawing, file = figures[name](view, options), io.BytesIO()
    errand().take_turn()
    drawing = replace(drawing, notes=[*drawing.notes, errand().note or ""])
    is_dark = options.theme == "dark"
    with _DRAWING, matplotlib.rc_context(STYLE | DARK if is_dark else STYLE):
        shown = drawing if options.title else drawing.untitled()
        figure = compose(shown, options.width, options.height, is_dark=is_dark)
        restyle(figure, options)
        metadata = _metadata(format, provenance.as_json(caption=drawing.caption))
        dpi = min(
            STYLE["savefig.dpi"], int((_MOST_PIXELS / figure.get_size_inches().prod()) ** 0.5)
        )
        figure.savefig(file, format=format, dpi=dpi, metadata=metadata)
    return file.getvalue()


def _metadata(format: str, record: str) -> dict[str, str | None]:
    """PDF and SVG have a fixed set of keys. None removes what matplotlib would write."""
    by_format: dict[str, dict[str, str | None]] = {
        "png": {KEY: record},
        "pdf": {"Subject": record, "Creator": None, "CreationDate": None},
        "svg": {"Description": record, "Creator": None, "Date": None},
    }
    return by_format[format]
