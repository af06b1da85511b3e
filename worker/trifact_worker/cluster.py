"""The driver's view of Ray: its nodes, and tasks pinned to them. Import once Ray is running."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import ray
from ray import exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trifact_worker import inquiries, tasks

Task = Hashable
# Ray reuses a worker only for tasks that ask for the same resources, so memory comes in steps.
_MEMORY_STEP = 2**27


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: int
    memory: int


@dataclass(frozen=True)
class Failure:
    """`worker_died` may be the trial's fault, `raised` is the node's, and else it was lost."""

    cause: str
    worker_died: bool = False
    raised: bool = False
    is_out_of_memory: bool = False


def live_nodes() -> list[Node]:
    """The nodes that can run trials."""
    return [
        Node(
            node["NodeID"],
            f"{node['NodeName']} ({node['NodeManagerAddress']})",
            int(node["Resources"]["CPU"]),
            int(node["Resources"].get("memory", 0)),
        )
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
    ]


def usable_memory(node: Node) -> int:
    """The most that one task on this node can declare."""
    return node.memory // _MEMORY_STEP * _MEMORY_STEP


@lru_cache(maxsize=4096)
def _pinned(function: Any, node_id: str, cpus: int, memory: int) -> Any:
    # Retries are the scheduler's job: it must know which node an attempt ran on.
    placement = NodeAffinitySchedulingStrategy(node_id, soft=False)
    options: dict[str, Any] = {"num_cpus": cpus, "memory": memory, "max_retries": 0}
    options |= {"scheduling_strategy": placement, "enable_task_events": False}
    return ray.remote(**options)(function)


def submit_probe(node: Node, notes: Sequence[str]) -> Task:
    """Takes no CPU, so that it is answered however busy the node is."""
    task: Task = _pinned(inquiries.probe, node.id, 0, 0).remote(notes)
    return task


def submit_autopsy(node: Node, note: str, needed: int) -> Task:
    task: Task = _pinned(inquiries.autopsy, node.id, 0, 0).remote(note, needed)
    return task


def submit_batch(
    node: Node, note: str, ranges: Sequence[tasks.Range], memory: int, seconds: float
) -> Task:
    declared = -(-memory // _MEMORY_STEP) * _MEMORY_STEP
    task: Task = _pinned(tasks.run_batch, node.id, 1, declared).remote(note, ranges, seconds)
    return task


def abandon(task: Any) -> None:
    ray.cancel(task, force=True)


def finished(waiting: list[Any], timeout: float) -> Iterator[tuple[Task, Any]]:
    """Wait for one task, then yield all that are done, each with its result or a Failure."""
    if not ray.wait(waiting, timeout=timeout)[0]:
        return
    for task in ray.wait(waiting, num_returns=len(waiting), timeout=0)[0]:
        try:
            result = ray.get(task, timeout=10)
        except exceptions.RayTaskError as error:
            result = Failure(repr(error.cause)[-200:], raised=True)
        except exceptions.OutOfMemoryError:
            cause = "its worker was killed for lack of memory"
            result = Failure(cause, worker_died=True, is_out_of_memory=True)
        except exceptions.WorkerCrashedError:
            result = Failure("its worker process died", worker_died=True)
        except exceptions.RayError as error:
            result = Failure(type(error).__name__)
        yield task, result
