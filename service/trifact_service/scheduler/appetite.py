"""How large a cluster the backlog could use."""

import math

from trifact_service.scheduler.backlog import Backlog
from trifact_service.scheduler.work import Work

_SECONDS_PER_CPU = 60  # a new machine takes about this long to start
_MOST_CPUS = 1000


def appetite(backlog: Backlog) -> tuple[int, int]:
    """The CPUs that would each have a minute's work, and the bytes of the largest trial."""
    left: dict[Work, int] = {}
    for demand in backlog.demands.values():
        for work, wanted in demand.wanted.items():
            if trials := max(wanted - work.stored, 0) + len(work.retries):
                left[work] = max(left.get(work, 0), trials)
    cpus = 0.0
    for work, trials in left.items():
        seconds = work.seconds_per_trial if work.is_timed else work.cost.seconds
        cpus += trials * min(seconds / _SECONDS_PER_CPU, 1)
    memory = max((int(work.cost.bytes) for work in left), default=0)
    return min(math.ceil(cpus), _MOST_CPUS), memory
