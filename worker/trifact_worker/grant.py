"""The CPUs and memory that this process may use, under taskset, cgroups or Slurm.

Ray counts the whole machine, and reads only the root cgroup.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_MIB = 2**20
# What is resident besides the trials' arrays.
_NODE_BYTES, _HEAD_BYTES, _WORKER_BYTES = 300 * _MIB, 600 * _MIB, 200 * _MIB
_SMALL_TRIAL_BYTES = 128 * _MIB


@dataclass(frozen=True)
class Grant:
    cpus: int
    memory: int


def for_trials(cpus: int | None, *, beside_head: bool) -> Grant:
    """What is left for trials. Without `cpus`, as many as are granted and have memory to work."""
    granted = granted_here()
    spare = granted.memory - _NODE_BYTES - beside_head * _HEAD_BYTES
    if cpus is None:
        cpus = max(1, min(granted.cpus, spare // (_WORKER_BYTES + _SMALL_TRIAL_BYTES)))
    # The allowances above are generous, so they never rule out a small trial.
    spare = min(spare - cpus * _WORKER_BYTES, psutil.virtual_memory().available)
    return Grant(cpus, max(spare, cpus * _SMALL_TRIAL_BYTES))


def granted_here(process: Path = Path("/proc/self")) -> Grant:
    """The tightest of all the limits on this process."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cpus = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    slurm_cpus = min(_slurm("CPUS_ON_NODE"), _slurm("CPUS_PER_TASK"))
    slurm_memory = min(_slurm("MEM_PER_NODE"), _slurm("MEM_PER_CPU") * slurm_cpus) * _MIB
    cpu_limits, memory_limits = [cpus, slurm_cpus], [psutil.virtual_memory().total, slurm_memory]
    for group in _cgroups(process):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        cpu_limits += [quota[0] // quota[1]] if quota else []
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            memory_limits += _numbers(group, name)
    return Grant(max(1, int(min(cpu_limits))), int(min(memory_limits)))


def _slurm(name: str) -> float:
    """Slurm may grant without enforcing. It writes 0 for all of a node."""
    value = os.environ.get(f"SLURM_{name}", "")
    return (value.isdecimal() and int(value)) or math.inf


def _numbers(group: Path, *files: str) -> list[int]:
    """Nothing where a file is missing or sets no limit, which is written `max` or -1."""
    with suppress(OSError):
        words = [word for file in files for word in (group / file).read_text().split()]
        if all(map(str.isdecimal, words)):
            return list(map(int, words))
    return []


def _cgroups(process: Path) -> Iterator[Path]:
    """The folders of the process's groups and of all that enclose them, in either version."""
    try:
        memberships, mounts = ((process / name).read_text() for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    for mount in map(str.split, mounts.splitlines()):
        (root, point), system, options = mount[3:5], mount[-3], mount[-1].split(",")
        for _, controllers, path in (line.split(":", 2) for line in memberships.splitlines()):
            is_here = controllers.split(",")[0] in options if controllers else system == "cgroup2"
            if system.startswith("cgroup") and is_here and Path(path).is_relative_to(root):
                inside = Path(path).relative_to(root)
                yield from (point / group for group in (inside, *inside.parents))
