"""What the scheduler asks of an autoscaler."""

from tests.support.rows import TINY
from trifact_service.scheduler.appetite import appetite


def test_a_cpu_for_each_minute_of_work_and_no_more_than_there_are_trials(shared_bench):
    bench, spec = shared_bench, {"trials": 600, "parameters": TINY, "checks": ["lemma15.b"]}
    assert appetite(bench.backlog) == (0, 0)
    twins = [bench.client.submit(spec) for _ in range(2)]  # which share their trials
    bench.recorder.read_requests()
    (work,) = bench.backlog.works.values()
    work.is_timed = True
    for work.seconds_per_trial, cpus in ((1e-4, 1), (0.95, 10), (3600, 600)):
        assert appetite(bench.backlog) == (cpus, work.cost.bytes)
    for experiment in twins:
        experiment.cancel()
    bench.recorder.read_requests()
    assert appetite(bench.backlog) == (0, 0)
