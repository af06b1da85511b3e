"""A progress bar for an experiment, on standard error or in a notebook."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(
    first: dict[str, Any], *, enabled: bool = True
) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function that shows a new state. The speed and the time left are the server's."""
    with warnings.catch_warnings(action="ignore"):  # tqdm remarks on a notebook without widgets
        from tqdm.auto import tqdm

    interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    layout = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} trials [{elapsed}{postfix}]"
    options = {"mininterval": 0.1 if interactive else 5, "miniters": 0, "dynamic_ncols": True}
    with tqdm(
        total=first["trials_total"],
        initial=first["trials_done"],
        bar_format=layout,
        disable=not enabled,
        **options,
    ) as bar:

        def show(state: dict[str, Any]) -> None:
            note = state["waiting"] or ""
            if not note and state["seconds_left"] is not None:
                speed = state["trials_per_second"]
                left = tqdm.format_interval(state["seconds_left"])
                note = f"{speed:,.{0 if speed >= 10 else 2}f}/s, {left} left"
            bar.total = state["trials_total"]
            bar.set_postfix_str(note, refresh=False)
            bar.update(state["trials_done"] - bar.n)

        yield show
