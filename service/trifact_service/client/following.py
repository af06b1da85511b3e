"""Follow experiments to their end, with a progress bar on standard error or in a notebook."""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from trifact.common.terminal import is_watched

if TYPE_CHECKING:
    from trifact_service.client.experiment import Experiment

_LAYOUT = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} trials [{elapsed}{postfix}]"
# A file gets a plain line this often.
_LOGGED_SECONDS = 5
_NONE_YET = "starting; a first run also compiles"


def follow(
    experiments: Sequence["Experiment"], meanwhile: Callable[[], None], *, show: bool = True
) -> None:
    """Return when none is queued or running. `meanwhile` runs after each look, and may raise."""
    with warnings.catch_warnings(action="ignore"):  # tqdm remarks on a notebook without widgets
        from tqdm.auto import tqdm

    def total(name: str) -> int:
        return sum(experiment.state[name] for experiment in experiments)

    def remark(active: "list[Experiment]") -> str:
        if len(active) != 1:
            return f"{len(active)} experiments left" if active else ""
        speed, left = active[0].trials_per_second, active[0].seconds_left
        if active[0].waiting or not speed:
            return active[0].waiting or ("" if active[0].trials_done else _NONE_YET)
        ahead = "searching" if left is None else f"{tqdm.format_interval(left)} left"
        return f"{speed:,.{0 if speed >= 10 else 2}f}/s, {ahead}"

    drawn, logged = show and is_watched(), show and not is_watched()
    options = {"bar_format": _LAYOUT, "miniters": 0, "dynamic_ncols": True}
    began, active = time.monotonic(), list(experiments)
    next_line = began + _LOGGED_SECONDS
    with tqdm(total=total("trials_total"), disable=not drawn, **options) as bar:
        while True:
            active = [experiment for experiment in active if experiment.refresh().is_active]
            done, planned, now = total("trials_done"), total("trials_total"), time.monotonic()
            if drawn:
                bar.total = planned
                bar.set_postfix_str(remark(active), refresh=False)
                bar.update(done - bar.n)
            elif logged and (now >= next_line or not active):
                state = ", ".join(filter(None, [tqdm.format_interval(now - began), remark(active)]))
                print(f"{done:,}/{planned:,} trials [{state}]", file=sys.stderr)
                next_line = now + _LOGGED_SECONDS
            if not active:
                return
            meanwhile()
            time.sleep(min(0.03 + (now - began) / 50, 0.25) * len(active) ** 0.5)
