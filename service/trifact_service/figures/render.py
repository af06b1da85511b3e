"""Turn a figure's name into a file."""

import io
import threading
from collections.abc import Callable

import matplotlib

from trifact_service.figures import (
    FigureName,
    FigureOptions,
    rate_plots,
    replay_plots,
    statistic_plots,
)
from trifact_service.figures.panels import STYLE, Drawing, compose
from trifact_service.results.view import View

# Each reads its data at once, and returns what to draw.
_FIGURES: dict[FigureName, Callable[[View, FigureOptions], Drawing]] = {
    "rates": rate_plots.against_parameter,
    "heatmap": rate_plots.heatmap,
    "curve": rate_plots.against_delta,
    "bound": statistic_plots.observed_and_bound,
    "statistics": statistic_plots.against_parameter,
    "convergence": replay_plots.convergence,
    "pairs": replay_plots.pairs,
}
_DRAWING = threading.Lock()  # matplotlib's settings are global


def render(
    name: FigureName, view: View, options: FigureOptions, format: str, width: float
) -> bytes:
    drawing, file = _FIGURES[name](view, options), io.BytesIO()
    with _DRAWING, matplotlib.rc_context(STYLE):
        figure = compose(drawing, width)
        metadata = {"Date": None} if format == "svg" else {}
        figure.savefig(
            file,
            format=format,
            dpi=150,
            metadata=metadata | {"Creator": None} if format != "png" else None,
        )
    return file.getvalue()
