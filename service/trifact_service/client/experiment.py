"""An experiment on a server, as the client presents it: its state, its steering and its files."""

import json
import os
import secrets
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trifact_service.client.following import follow
from trifact_service.client.tables import Tables
from trifact_service.client.transport import Transport
from trifact_service.common.problems import ServiceError
from trifact_service.common.records import (
    Record,
    as_query,
    plain,
)

PathLike = str | os.PathLike[str]

_EXPORT_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".parquet": "parquet", ".tex": "latex"}


class Experiment(Tables):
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
        """Fetch its state again.

        Examples
        --------
        >>> experiment.refresh().status
        'completed'
        """
        return self._update("GET")

    def cancel(self) -> "Experiment":
        """Stop asking for trials. Those that are done stay, and their rates are valid.

        Examples
        --------
        >>> client.submit({"trials": 10**5}).cancel().status
        'cancelled'
        """
        return self._update("POST", "/cancel")

    def resume(self) -> "Experiment":
        """Carry on, and try any error rows again.

        Examples
        --------
        >>> experiment.resume().trials_done
        80
        """
        return self._update("POST", "/resume")

    def extend(self, trials: float) -> "Experiment":
        """Set a new total for each cell, and carry on.

        Parameters
        ----------
        trials : int
            It can be lowered too, down to what is done.

        Examples
        --------
        >>> client.submit({"trials": 10}).extend(500).cancel().trials_total
        500
        """
        return self._update(
            "POST",
            "/extend",
            content=json.dumps({"trials": trials}, default=plain),
            headers={"Content-Type": "application/json"},
        )

    def rename(self, name: str) -> "Experiment":
        """Give it another name.

        Parameters
        ----------
        name : str
            One line.

        Examples
        --------
        >>> experiment.rename("first try").name
        'first try'
        """
        return self._update("PATCH", json={"name": name})

    def spec_yaml(self) -> str:
        """The spec with its defaults, as the text of a file that runs the same trials.

        Examples
        --------
        >>> "trials: 40" in experiment.spec_yaml()
        True
        """
        return b"".join(self.stream("spec")).decode()

    def delete(self) -> None:
        """Delete it, and the trials that no other experiment shares.

        Examples
        --------
        >>> client.submit({"trials": 10}).delete()
        """
        self._transport.request("DELETE", self._path)

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> "Experiment":
        """Return once it is completed or cancelled. Raises ServiceError if it has failed.

        Parameters
        ----------
        timeout : float
            The seconds after which to raise TimeoutError. The experiment carries on.
        progress : bool
            Whether to show a bar.

        Examples
        --------
        >>> experiment.wait(progress=False).status
        'completed'
        """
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

    def replay(self, cell: int, index: int) -> Record:
        """Rebuild a trial. `matches` says whether it gave the stored statistics.

        Parameters
        ----------
        cell, index : int
            The numbers of the cell and of its trial, from 0.

        Examples
        --------
        >>> experiment.replay(0, 7)["matches"]
        True
        """
        replayed: Record = self._transport.json(
            "GET", f"{self._path}/replay", params={"cell": cell, "index": index}
        )
        return replayed

    def save_trial(self, cell: int, index: int, path: PathLike) -> str:
        """Write a trial's matrices. Returns `matches`, `differs`, `error-row` or `not-stored`.

        Parameters
        ----------
        cell, index : int
            The numbers of the cell and of its trial, from 0.
        path : path
            It ends in .npz or .mat.

        Examples
        --------
        >>> experiment.save_trial(0, 7, folder / "trial.npz")
        'matches'
        """
        format = _format_of(path, {".npz": "npz", ".mat": "mat"})
        return self._download("replay", {"cell": cell, "index": index, "format": format}, path)[
            "Trifact-Replay"
        ]

    def export(self, what: str, path: PathLike, **query: Any) -> None:
        """Write a table to a file.

        Parameters
        ----------
        what : {"rates", "trials"}
            Which table.
        path : path
            It ends in .csv, .jsonl or .parquet or, for rates, .tex.
        **query
            Filters, `check` for rates, and `violated` for trials.

        Examples
        --------
        >>> experiment.export("rates", folder / "rates.csv", check="lemma15.b")
        """
        self._download(
            f"export/{what}", {"format": _format_of(path, _EXPORT_FORMATS)} | query, path
        )

    def stream(self, what: str, **query: Any) -> Iterator[bytes]:
        with self._transport.streaming(f"{self._path}/{what}", as_query(query)) as response:
            yield from response.iter_bytes()

    def figure(self, name: str = "rates", **options: Any) -> "Figure":
        """A figure, to show in a notebook or to save.

        Parameters
        ----------
        name : str
            rates, heatmap, bound, curve, decay, thresholds, statistics, time, or its kind's own.
        **options
            Filters, `check`, and for a paper `width`, `height`, `xlabel`, `ylabel`, `xscale`,
            `yscale` and `title=False`. docs/results.md lists them all.

        Examples
        --------
        >>> experiment.figure("rates", check="lemma15.b").save(folder / "rates.pdf")
        """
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
