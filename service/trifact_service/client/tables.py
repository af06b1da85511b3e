"""The questions that an experiment answers with a table."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from trifact_service.client.transport import Transport
from trifact_service.common.records import (
    ARROW,
    Record,
    arrow_frame,
    as_frame,
    as_query,
    by_statistic,
)

if TYPE_CHECKING:
    from pandas import DataFrame


Checks = str | Iterable[str] | None


class Tables:
    _transport: Transport
    _path: str

    def records(self, what: str, **query: Any) -> Iterator[Record]:
        """The items of one of the experiment's lists, as dicts.

        Parameters
        ----------
        what : str
            The last part of its path in the API.
        **query
            Its query keys.

        Examples
        --------
        >>> next(experiment.records("violation-rates"))["check"]
        'lemma15.b'
        """
        return self._transport.items(f"{self._path}/{what}", as_query(query))

    def violation_rates(self, check: Checks = None, **parameters: Any) -> "DataFrame":
        """A row for each cell, evaluation point and check, with the rate and its interval.

        Parameters
        ----------
        check : str or list of str
            Ids, prefixes or inequalities. By default, the spec's.
        **parameters
            Filters such as `m=500`, or another evaluation value such as `delta=0.2`.

        Examples
        --------
        >>> experiment.violation_rates("l_s >= 0", m=50)["violations"].tolist()
        [0]
        """
        return as_frame(
            self.records("violation-rates", check=check, page_size=10_000, **parameters)
        )

    def curve(self, check: Checks = None, **parameters: Any) -> "DataFrame":
        """Rate rows over a grid of Δ.

        Parameters
        ----------
        check : str or list of str
            Ids, prefixes or inequalities. By default, the spec's.
        **parameters
            Filters, such as `m=500`.

        Examples
        --------
        >>> experiment.curve("lemma15.b", m=50)["delta"].tolist()[:3]
        [0.001, 0.002, 0.005]
        """
        return as_frame(self.records("curve", check=check, page_size=10_000, **parameters))

    def smallest_delta(
        self, check: Checks = None, share: float = 0.95, **parameters: Any
    ) -> "DataFrame":
        """The least Δ at which each check holds in a share of the trials.

        Parameters
        ----------
        check : str or list of str
            Ids, prefixes or inequalities. By default, the spec's.
        share : float
            From 0 to 1.
        **parameters
            Filters, such as `m=500`.

        Examples
        --------
        >>> len(experiment.smallest_delta("lemma9.both.a", share=0.9))
        2
        """
        return as_frame(self.records("smallest-delta", check=check, share=share, **parameters))

    def tightness(self, check: Checks = None, **parameters: Any) -> "DataFrame":
        """Quantiles of observed/bound, the closest trial, and what becomes of the promise.

        Parameters
        ----------
        check : str or list of str
            Ids, prefixes or inequalities. By default, the spec's.
        **parameters
            Filters, evaluation values, and `constant` for a known C.

        Examples
        --------
        >>> experiment.tightness("lemma15.b", m=50)["direction"].tolist()
        ['at_most']
        """
        return as_frame(self.records("tightness", check=check, page_size=10_000, **parameters))

    def thresholds(self, **parameters: Any) -> "DataFrame":
        """What the spec's `solve` has found: a row for each setting of the other parameters.

        Parameters
        ----------
        **parameters
            Filters, such as `m=500`.

        Examples
        --------
        >>> solve = {"for": "n", "between": [20, 200], "check": "lemma9.both.a", "rate": 0.5}
        >>> len(client.submit({"solve": solve, "parameters": {"k": 5}}).cancel().thresholds())
        1
        """
        return as_frame(self.records("thresholds", **parameters))

    def decay(
        self, check: Checks = None, exponent: str | None = None, **parameters: Any
    ) -> "DataFrame":
        """For each check, the constant C that fits rate ∝ exp(-C · the printed exponent).

        Parameters
        ----------
        check : str or list of str
            Ids, prefixes or inequalities. By default, the spec's.
        exponent : str
            A formula to use instead.
        **parameters
            Filters, such as `m=500`.

        Examples
        --------
        >>> len(experiment.decay("lemma15.b", exponent="m"))
        1
        """
        return as_frame(self.records("decay", check=check, exponent=exponent, **parameters))

    def summary(self, statistic: Checks = None, **parameters: Any) -> "DataFrame":
        """Moments and quantiles, in a row for each cell and statistic.

        Parameters
        ----------
        statistic : str or list of str
            By default, all.
        **parameters
            Filters, such as `m=500`.

        Examples
        --------
        >>> experiment.summary("l_s")["count"].tolist()
        [40, 40]
        """
        return as_frame(by_statistic(self.records("summary", statistic=statistic, **parameters)))

    def compare(self, by: str = "method", check: Checks = None, **parameters: Any) -> "DataFrame":
        """Each pair of values of a swept parameter, trial by trial, with an exact test.

        Parameters
        ----------
        by : str
            The parameter.
        check : str or list of str
            Ids, prefixes or inequalities. By default, the spec's.
        **parameters
            Filters such as `m=500`, or another evaluation value such as `delta=0.2`.

        Examples
        --------
        >>> experiment.compare("m", "lemma15.b")[["first", "second"]].values.tolist()
        [[40, 50]]
        """
        return as_frame(self.records("compare", by=by, check=check, **parameters))

    def timings(self, **parameters: Any) -> "DataFrame":
        """Quantiles of the CPU seconds of each cell's solver.

        Parameters
        ----------
        **parameters
            Filters, such as `m=500`.

        Examples
        --------
        >>> experiment.timings()["m"].tolist()
        [40, 50]
        """
        return as_frame(self.records("timings", **parameters))

    def error_rows(self, **parameters: Any) -> "DataFrame":
        """The trials that raised, crashed or ran out of time, each with its cause.

        Parameters
        ----------
        **parameters
            Filters, such as `m=500`.

        Examples
        --------
        >>> experiment.error_rows().empty
        True
        """
        return as_frame(self.records("errors", page_size=10_000, **parameters))

    def trials(
        self, violated: str | None = None, limit: int | None = None, **parameters: Any
    ) -> "DataFrame":
        """The stored trials with their statistics, by cell and index.

        Parameters
        ----------
        violated : str
            Only those that violate this check.
        limit : int
            At most so many.
        **parameters
            Filters such as `m=500`, or another evaluation value such as `delta=0.2`.

        Examples
        --------
        >>> experiment.trials(limit=3)["index"].tolist()
        [0, 1, 2]
        """
        size = max(1, min(limit or 10_000, 10_000))
        query = as_query({"violated": violated, "page_size": size, **parameters})
        pages = self._transport.binary_pages(f"{self._path}/trials", query, ARROW)
        return arrow_frame(islice(pages, limit and -(-limit // size))).iloc[:limit]

    def counterexamples(self, check: str, limit: int = 100, **parameters: Any) -> "DataFrame":
        """The trials that violate a check worst, with `observed` and `bound`.

        Parameters
        ----------
        check : str
            One id, or an inequality.
        limit : int
            At most so many.
        **parameters
            Filters such as `m=500`, or another evaluation value such as `delta=0.2`.

        Examples
        --------
        >>> len(experiment.counterexamples("l_s <= 0", limit=5))
        5
        """
        size = min(limit, 10_000)
        rows = self.records("counterexamples", check=check, page_size=size, **parameters)
        return as_frame(islice(rows, limit))
