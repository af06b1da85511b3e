"""The limits that a node reads. Real ones are in test_lab_clusters.py and under tests/lab."""

import os

import psutil
import pytest

from trifact_worker import grant
from trifact_worker.grant import Grant, for_trials, granted_here

MIB = 2**20
VERSION_1 = """\
30 25 0:26 /docker/1 {0}/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct
31 25 0:27 / {0}/memory rw shared:10 - cgroup cgroup rw,memory
"""


@pytest.fixture(autouse=True)
def large_machine(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    memory = psutil.virtual_memory()._replace(total=2**38, available=2**37)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)


def with_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.format(folder))
    return granted_here(folder)


def test_the_tightest_enclosing_group_counts(tmp_path):
    files = {
        "cgroup": "0::/job/step/task\n",
        "mountinfo": "35 24 0:30 / {0} rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
        "job/memory.max": f"{4096 * MIB}\n",
        "job/cpu.max": "max 100000\n",
        "job/step/memory.max": "max\n",
        "job/step/cpu.max": "350000 100000\n",
        "job/step/task/memory.max": f"{8192 * MIB}\n",
        "other/memory.max": "1\n",
    }
    assert with_files(tmp_path, files) == Grant(3, 4096 * MIB)


def test_the_first_version_of_cgroups_in_a_container(tmp_path):
    files = {
        "cgroup": "4:memory:/job\n2:cpu,cpuacct:/docker/1/inner\n0::/\n",
        "mountinfo": VERSION_1,
        "memory/memory.limit_in_bytes": "9223372036854771712\n",
        "memory/job/memory.limit_in_bytes": f"{2048 * MIB}\n",
        "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
        "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "cpu,cpuacct/inner/cpu.cfs_quota_us": "50000\n",
        "cpu,cpuacct/inner/cpu.cfs_period_us": "100000\n",
    }
    assert with_files(tmp_path, files) == Grant(1, 2048 * MIB)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, Grant(64, 2**38)),
        ({"CPUS_ON_NODE": 8, "MEM_PER_NODE": 0}, Grant(8, 2**38)),
        ({"CPUS_ON_NODE": 8, "MEM_PER_NODE": 3000}, Grant(8, 3000 * MIB)),
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 2, "MEM_PER_CPU": 900}, Grant(2, 1800 * MIB)),
    ],
)
def test_what_slurm_grants_without_enforcing(tmp_path, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert granted_here(tmp_path) == expected


def test_no_more_workers_start_than_fit_in_memory_unless_asked_for(monkeypatch):
    monkeypatch.setattr(grant, "granted_here", lambda: Grant(16, 2000 * MIB))
    assert for_trials(None, beside_head=False) == Grant(5, 700 * MIB)
    assert for_trials(None, beside_head=True) == Grant(3, 500 * MIB)
    assert for_trials(8, beside_head=False).cpus == 8
