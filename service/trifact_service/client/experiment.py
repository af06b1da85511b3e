"""An experiment on a server, as the client presents it.

Keyword arguments named after parameters filter the cells (`m=500`) or, for evaluation parameters,
evaluate at another value (`delta=0.2`). Each may be a list.
"""

import json
import os
import secrets
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trifact_service.client.following import follow
from trifact_service.client.transport import Transport
from trifact_service.common.problems import ServiceError
from trifact_service.common.records import (
    ARROW,
    Record,
    arrow_frame,
    as_frame,
    as_query,
    by_statistic,
    plain,
)

if TYPE_CHECKING:
    from pandas import DataFrame


PathLike = str | os.PathLike[str]
Checks = str | Iterable[str] | None

_EXPORT_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".parquet": "parquet", ".tex": "latex"}


class Experiment:
    """An experiment on a server. The fields of its last known `state` are attributes too."""

    def __init__(self, transport: Transport, state: Record) -> None:
        self._transport, self.state = transport, state
        self._path = f"/v1/experiments/{state['id']}"

    def __getattr__(self, name: str) -> Any:
        if name == "state" or name not in self.state:
            raise AttributeError(f"an experiment has no attribute {name!r}")
        return self.state[name]

    def __repr__(self) -> str:
        done = f"{self.trials_done:,} of {self.trials_total:,} trials"
        return f"<Experiment {self.id} {self.name!r}: {self.status}, {done}>"

    def _update(self, method: str, path: str = "", **options: Any) -> "Experiment":
        self.state = self._transport.json(method, self._path + path, **options)
        return self

    def refresh(self) -> "Experiment":
        return self._update("GET")

    def cancel(self) -> "Experiment":
        return self._update("POST", "/cancel")

    def resume(self) -> "Experiment":
        return self._update("POST", "/resume")

    def extend(self, trials: float) -> "Experiment":
        """Set a new total for each cell. It can be lowered, down to what is done."""
        return self._update(
            "POST",
            "/extend",
            content=json.dumps({"trials": trials}, default=plain),
            headers={"Content-Type": "application/json"},
        )

    def rename(self, name: str) -> "Experiment":
        return self._update("PATCH", json={"name": name})

    def spec_yaml(self) -> str:
        """The spec with its defaults, as the text of a file that runs the same trials."""
        return b"".join(self.stream("spec")).decode()

    def delete(self) -> None:
        self._transport.request("DELETE", self._path)

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> "Experiment":
        """Return once it is completed or cancelled. Raises ServiceError if it has failed."""
        began = time.monotonic()

        def mind_the_time() -> None:
            self._transport.while_waiting()
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"{self!r} is not done after {timeout:g} s")

        follow([self], mind_the_time, show=progress)
        if self.status == "failed":
            raise ServiceError(f"the experiment failed: {self.message}")
        if trouble := self.trouble():
            warnings.warn(trouble, stacklevel=2)
        return self

    def trouble(self) -> str | None:
        """How many trials are errors, with the first cause, if any is."""
        for first in self.records("errors", page_size=1) if self.errors else ():
            where = f"trial {first['index']} of cell {first['cell']}"
            counted = f"{self.errors:,} of {self.trials_done:,} trials are errors"
            return f"{counted}. The first is {where}: {first['cause']}"
        return None

    def records(self, what: str, **query: Any) -> Iterator[Record]:
        """The items of one of the experiment's lists, such as `violation-rates`, as dicts."""
        return self._transport.items(f"{self._path}/{what}", as_query(query))

    def violation_rates(self, check: Checks = None, **parameters: Any) -> "DataFrame":
        """`check` takes ids, prefixes and inequalities of your own."""
        return as_frame(
            self.records("violation-rates", check=check, page_size=10_000, **parameters)
        )

    def curve(self, check: Checks = None, **parameters: Any) -> "DataFrame":
        """Rates over a grid of Δ."""
        return as_frame(self.records("curve", check=check, page_size=10_000, **parameters))

    def smallest_delta(
        self, check: Checks = None, share: float = 0.95, **parameters: Any
    ) -> "DataFrame":
        return as_frame(self.records("smallest-delta", check=check, share=share, **parameters))

    def tightness(self, check: Checks = None, **parameters: Any) -> "DataFrame":
        return as_frame(self.records("tightness", check=check, page_size=10_000, **parameters))

    def thresholds(self, **parameters: Any) -> "DataFrame":
        """What the spec's `solve` has found: a row for each setting of the other parameters.

        Keyword arguments filter the settings: `experiment.thresholds(method="auto")`.
        """
        return as_frame(self.records("thresholds", **parameters))

    def decay(
        self, check: Checks = None, exponent: str | None = None, **parameters: Any
    ) -> "DataFrame":
        """For each check, the constant C that fits rate ∝ exp(-C · the printed exponent).

        `exponent` is a formula to use instead: `experiment.decay(exponent="delta**2 * n")`.
        """
        return as_frame(self.records("decay", check=check, exponent=exponent, **parameters))

    def summary(self, statistic: Checks = None, **parameters: Any) -> "DataFrame":
        """One row for each cell and statistic."""
        return as_frame(by_statistic(self.records("summary", statistic=statistic, **parameters)))

    def compare(self, by: str = "method", check: Checks = None, **parameters: Any) -> "DataFrame":
        """Each pair of values of the swept parameter `by`, trial by trial, with an exact test."""
        return as_frame(self.records("compare", by=by, check=check, **parameters))

    def timings(self, **parameters: Any) -> "DataFrame":
        """The CPU seconds of each cell's solver."""
        return as_frame(self.records("timings", **parameters))

    def error_rows(self, **parameters: Any) -> "DataFrame":
        """The trials that raised, crashed or ran out of time, each with its cause."""
        return as_frame(self.records("errors", page_size=10_000, **parameters))

    def trials(
        self, violated: str | None = None, limit: int | None = None, **parameters: Any
    ) -> "DataFrame":
        size = max(1, min(limit or 10_000, 10_000))
        query = as_query({"violated": violated, "page_size": size, **parameters})
        pages = self._transport.binary_pages(f"{self._path}/trials", query, ARROW)
        return arrow_frame(islice(pages, limit and -(-limit // size))).iloc[:limit]

    def counterexamples(self, check: str, limit: int = 100, **parameters: Any) -> "DataFrame":
        """The `limit` trials that violate a check worst, with `observed` and `bound`."""
        size = min(limit, 10_000)
        rows = self.records("counterexamples", check=check, page_size=size, **parameters)
        return as_frame(islice(rows, limit))

    def replay(self, cell: int, index: int) -> Record:
        """Rebuild a trial. `matches` says whether it gave the stored statistics."""
        replayed: Record = self._transport.json(
            "GET", f"{self._path}/replay", params={"cell": cell, "index": index}
        )
        return replayed

    def save_trial(self, cell: int, index: int, path: PathLike) -> str:
        """Write a trial's matrices to .npz or .mat. Returns `matches`, `differs` or `error-row`."""
        format = _format_of(path, {".npz": "npz", ".mat": "mat"})
        return self._download("replay", {"cell": cell, "index": index, "format": format}, path)[
            "Trifact-Replay"
        ]

    def export(self, what: str, path: PathLike, **query: Any) -> None:
        """Write `rates` or `trials` to .csv, .jsonl or .parquet, or `rates` to .tex."""
        self._download(
            f"export/{what}", {"format": _format_of(path, _EXPORT_FORMATS)} | query, path
        )

    def stream(self, what: str, **query: Any) -> Iterator[bytes]:
        with self._transport.streaming(f"{self._path}/{what}", as_query(query)) as response:
            yield from response.iter_bytes()

    def figure(self, name: str = "rates", **options: Any) -> "Figure":
        """Rates, heatmap, bound, curve, decay, thresholds, statistics, time, or its kind's own."""
        return Figure(self, name, options)

    def _download(self, what: str, query: Record, path: PathLike) -> Mapping[str, str]:
        """A file that was there stays whole until the new one is complete."""
        target = Path(path)
        if not target.parent.is_dir():
            raise FileNotFoundError(f"the folder {target.parent} does not exist")
        partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        try:
            with (
                self._transport.streaming(f"{self._path}/{what}", as_query(query)) as response,
                partial.open("wb") as file,
            ):
                file.writelines(response.iter_bytes())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        headers: Mapping[str, str] = response.headers
        return headers


@dataclass(frozen=True)
class Figure:
    """A notebook shows it. It is drawn afresh each time, from the trials stored by then."""

    experiment: Experiment
    name: str
    options: Record

    def content(self, format: str = "svg") -> bytes:
        return b"".join(
            self.experiment.stream(f"figures/{self.name}", format=format, **self.options)
        )

    def save(self, path: PathLike) -> None:
        """As .svg, .png or .pdf."""
        format = _format_of(path, {f".{format}": format for format in ("svg", "png", "pdf")})
        self.experiment._download(f"figures/{self.name}", self.options | {"format": format}, path)

    def _repr_svg_(self) -> str:
        return self.content().decode()


def _format_of(path: PathLike, formats: dict[str, str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in formats:
        raise ValueError(
            f"the file name {os.fspath(path)!r} must end in one of {', '.join(formats)}"
        )
    return formats[suffix]
