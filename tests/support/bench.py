"""The scheduler's own backlog and recorder, with trials run in this process instead of on Ray."""

import random
from collections import Counter
from contextlib import contextmanager

from trifact.study.trial_block import TrialBlock
from trifact.study.trials import run_trials
from trifact_service.runtime.hosting import private_client
from trifact_service.scheduler.backlog import Backlog
from trifact_service.scheduler.recorder import Recorder
from trifact_service.store.database import Database
from trifact_service.store.lease import Lease


class Bench:
    """Batches have random sizes and finish in random order. Indices in `failing` give errors."""

    def __init__(self, database, client, seed=0):
        self.database, self.client, self.random = database, client, random.Random(seed)
        self.lease, self.failing, self.trials_run = Lease(database, "bench"), set(), 0
        assert self.lease.renew({"waiting": None}, acquire=True)
        self.restart()

    def restart(self):
        self.backlog, self.in_flight = Backlog(), []
        self.recorder = Recorder(self.lease, self.backlog, since=0)

    def step(self):
        self.recorder.read_requests()
        self.recorder.catch_up()
        for work in self.backlog.cells.values():
            work.seconds_per_trial, work.is_timed = self.random.choice([0.002, 0.01, 0.05]), True
        while len(self.in_flight) < 4 and (batch := self.backlog.next_batch(2**40, Counter())):
            self.in_flight.append(batch)
        if self.in_flight:
            for piece in self.in_flight.pop(self.random.randrange(len(self.in_flight))).pieces:
                self.backlog.receive(piece, self._run(piece.work.cell, piece.start, piece.stop))
        self.recorder.commit()

    def _run(self, cell, start, stop):
        self.trials_run += stop - start
        block = run_trials(cell, start, stop)
        errors = {index: "=Boom: on purpose" for index in self.failing if start <= index < stop}
        block.values[[index - start for index in errors]] = float("nan")
        return TrialBlock(block.kind, start, block.values, errors)

    def finish(self):
        for _ in range(10_000):
            self.step()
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
    with private_client(database) as client:
        client.transport.patience = 0
        yield Bench(database, client)
    database.close()
