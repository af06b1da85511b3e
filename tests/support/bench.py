"""The scheduler's own backlog and recorder, with trials run in this process instead of on Ray."""

import random
from collections import Counter
from contextlib import contextmanager

from trifact.plugins.sources import from_file, from_function
from trifact_service import Client
from trifact_service.runtime.hosting import private_api
from trifact_service.runtime.installing import install, installing
from trifact_service.scheduler.backlog import Backlog
from trifact_service.scheduler.recorder import Recorder
from trifact_service.store.database import Database
from trifact_service.store.lease import Lease


def anywhere(_):
    return True


class Bench:
    """Batches have random sizes and finish in random order. Indices in `failing` give errors.

    `run_by` counts the trials that were run, by measure.
    """

    def __init__(self, database, installed, client, seed=0):
        self.database, self.client, self.random = database, client, random.Random(seed)
        self.lease, self.failing, self.run_by = Lease(database, "bench"), set(), Counter()
        self.installed = installed
        assert self.lease.renew({"waiting": None}, acquire=True)
        self.restart()

    @property
    def trials_run(self):
        return self.run_by.total()

    def install(self, *plugins):
        """Decorated functions and files, in the place of any installed before."""
        found = ([from_function(p)] if callable(p) else from_file(p) for p in plugins)
        install(self.installed, [plugin for some in found for plugin in some])

    def restart(self):
        self.backlog, self.in_flight = Backlog(), []
        self.recorder = Recorder(self.lease, self.backlog, self.installed, since=0)

    def step(self):
        self.recorder.read_requests()
        self.recorder.catch_up()
        for work in self.backlog.works.values():
            work.seconds_per_trial, work.is_timed = self.random.choice([0.002, 0.01, 0.05]), True
        while len(self.in_flight) < 4 and (batch := self.backlog.next_batch(anywhere, Counter())):
            self.in_flight.append(batch)
        if self.in_flight:
            batch = self.in_flight.pop(self.random.randrange(len(self.in_flight)))
            self.backlog.receive(batch, [(self._run(piece), 0.01) for piece in batch.pieces])
        self.recorder.commit()

    def _run(self, piece):
        job, start, stop = piece.job, piece.start, piece.stop
        self.run_by[job.measure] += stop - start
        job.load()
        block = job.run(start, stop)
        for index in (
            index for index in self.failing if start <= index < stop and not job.counting
        ):
            block.errors[index], block.values[index - start] = "=Boom: on purpose", float("nan")
        return block

    def finish(self):
        for _ in range(10_000):
            self.step()
            self.recorder.read_requests()
            if not self.backlog.demands:
                return
        raise AssertionError("the experiments never finished")

    def run(self, spec):
        experiment = self.client.submit(spec)
        self.finish()
        return experiment.refresh()

    def sql(self, query):
        with self.database.writing() as connection:
            result = connection.exec_driver_sql(query)
            return result.all() if result.returns_rows else None


@contextmanager
def bench_on(url):
    database = Database(url).migrate()
    with (
        installing() as installed,
        private_api(database, installed) as address,
        Client(*address, patience=0) as client,
    ):
        yield Bench(database, installed, client)
    database.close()
