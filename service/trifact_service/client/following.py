"""Follow experiments to their end, with a progress bar on standard error or in a notebook."""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trifact_service.client.experiment import Experiment

_LAYOUT = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} trials [{elapsed}{postfix}]"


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
            return active[0].waiting or ""
        return f"{speed:,.{0 if speed >= 10 else 2}f}/s, {tqdm.format_interval(left)} left"

    interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    options = {"mininterval": 0.1 if interactive else 5, "miniters": 0, "dynamic_ncols": True}
    began, active = time.monotonic(), list(experiments)
    with tqdm(total=total("trials_total"), bar_format=_LAYOUT, disable=not show, **options) as bar:
        while True:
            active = [experiment for experiment in active if experiment.refresh().is_active]
            bar.total = total("trials_total")
            bar.set_postfix_str(remark(active), refresh=False)
            bar.update(total("trials_done") - bar.n)
            if not active:
                return
            meanwhile()
            time.sleep(min(0.03 + (time.monotonic() - began) / 50, 0.25) * len(active) ** 0.5)
