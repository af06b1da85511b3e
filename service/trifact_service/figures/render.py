"""Turn a figure's name into a file."""

import io
import threading
from collections.abc import Callable

import matplotlib
from matplotlib.figure import Figure

from trifact_service.figures import FigureName, FigureOptions, rates, replays, statistics
from trifact_service.figures.parts import STYLE, Drawing
from trifact_service.results.view import View

# Each reads its data at once, and returns what draws it.
_FIGURES: dict[FigureName, Callable[[View, FigureOptions], Drawing]] = {
    "rates": rates.against_parameter,
    "heatmap": rates.heatmap,
    "curve": rates.against_delta,
    "bound": statistics.observed_and_bound,
    "statistics": statistics.against_parameter,
    "convergence": replays.convergence,
    "pairs": replays.pairs,
}
_DRAWING = threading.Lock()  # matplotlib's settings are global


def render(
    name: FigureName, view: View, options: FigureOptions, format: str, width: float
) -> bytes:
    draw, file = _FIGURES[name](view, options), io.BytesIO()
    with _DRAWING, matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(width, max(3.8, 0.6 * width)), layout="constrained")
        draw(figure)
        metadata = {"Date": None} if format == "svg" else {}
        figure.savefig(
            file,
            format=format,
            dpi=150,
            metadata=metadata | {"Creator": None} if format != "png" else None,
        )
    return file.getvalue()
