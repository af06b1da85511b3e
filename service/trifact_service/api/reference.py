"""The catalogue, the probes and the metrics."""

from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from trifact.study.registry import Registry
from trifact_service.api.models import CatalogueEntry, KindEntry, Name, Page
from trifact_service.api.queries import CurrentArchive
from trifact_service.results.descriptions import describe_checks, describe_kinds, describe_names
from trifact_service.results.view import Archive
from trifact_service.store import requests
from trifact_service.store.database import Database
from trifact_service.store.lease import scheduler_report
from trifact_service.store.schema import ACTIVE

router = APIRouter(tags=["service"])


def _registry(archive: Archive, kind: str | None) -> Registry:
    registry = archive.installed.registry
    if kind is not None:
        registry.kind(kind)
    return registry


@router.get("/v1/kinds", response_model=Page[KindEntry])
def kinds(archive: CurrentArchive) -> Any:
    """What this server can run, plug-ins included: parameters, measures, solvers and laws."""
    return {"items": describe_kinds(archive.installed.registry)}


@router.get("/v1/checks", response_model=Page[CatalogueEntry])
def checks(archive: CurrentArchive, kind: str | None = None) -> Any:
    """Every built-in check, with its formula."""
    entries = describe_checks(_registry(archive, kind))
    return {"items": [entry for entry in entries if kind in (None, entry["kind"])]}


@router.get("/v1/statistics", response_model=Page[Name])
def statistics(archive: CurrentArchive, kind: str | None = None) -> Any:
    """Every name that an inequality may use: statistics, parameters and constants."""
    entries = describe_names(_registry(archive, kind))
    return {"items": [entry for entry in entries if kind in (None, *entry["kinds"])]}


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
def readyz(archive: CurrentArchive) -> dict[str, Any]:
    """The database answers, so requests can be served. Reads and submissions do not need Ray."""
    report = scheduler_report(archive.database)
    return {"status": "ok", "scheduler": report is not None, "cpus": (report or {}).get("cpus", 0)}


class _Metrics(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        report = scheduler_report(self._database) or {}
        with self._database.reading() as connection:
            by_status = requests.count_by_status(connection)
        counted = GaugeMetricFamily(
            "trifact_experiments", "Experiments by status", labels=["status"]
        )
        for status, (count, _) in by_status.items():
            counted.add_metric([status], count)
        yield counted
        gauges = {
            "scheduler_up": ("Whether a scheduler holds the lease", bool(report)),
            "trials_per_second": ("Recent throughput", sum(report.get("rates", {}).values())),
            "trials_queued": (
                "Trials asked for and not yet done",
                sum(by_status.get(s, (0, 0))[1] for s in ACTIVE),
            ),
            "trials_buffered": ("Results not yet committed", report.get("trials_buffered", 0)),
            "batches_in_flight": ("Ray tasks under way", report.get("batches_in_flight", 0)),
            "nodes": ("Nodes that run trials", report.get("nodes", 0)),
            "nodes_refused": (
                "Nodes with another engine or a fault",
                len(report.get("refused_nodes", ())),
            ),
            "cpus": ("CPUs of those nodes", report.get("cpus", 0)),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"trifact_{name}", meaning, value)
        counters = {
            "trials_stored": "Trials stored",
            "errors_stored": "Error rows stored",
            "retries": "Batches run again",
        }
        for name, meaning in counters.items():
            yield CounterMetricFamily(
                f"trifact_{name}", f"{meaning} by the present scheduler", report.get(name, 0)
            )


@router.get("/metrics", response_class=Response)
def metrics(archive: CurrentArchive) -> Response:
    """Throughput, queue depth and retries, for Prometheus."""
    return Response(generate_latest(_Metrics(archive.database)), media_type=CONTENT_TYPE_LATEST)
