"""Which nodes may be given work, and which work each cannot take."""

import logging
import time
from collections.abc import Iterable

from trifact_service.scheduler.work import Work
from trifact_worker.cluster import Node, usable_memory

log = logging.getLogger(__name__)

_REPROBE_SECONDS = 30
_STARTING_SECONDS = 20
_SILENT = (
    "node {} does not answer: it is frozen, is short of memory, "
    "or it and the scheduler's machine cannot reach each other on every port"
)


def _code_of(work: Work) -> tuple[str, ...]:
    return tuple(plugin.digest for plugin in work.job.plugins)


class Roster:
    """A refusal lapses after a while, so that a node which has been mended is used again."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.admitted: set[str] = set()
        # The reason, and when to try again: for a node, and for a node with some plug-ins.
        self._refused: dict[str, tuple[str, float]] = {}
        self._lacking: dict[tuple[str, tuple[str, ...]], tuple[str, float]] = {}
        self._unheard: dict[str, float] = {}  # since when each other node has had to answer
        self._silent: set[str] = set()

    @property
    def usable(self) -> list[Node]:
        return [node for id, node in self.nodes.items() if id in self.admitted]

    def update(self, alive: Iterable[Node]) -> list[Node]:
        """Returns the nodes that are due to be probed."""
        earlier, self.nodes = self.nodes, {node.id: node for node in alive}
        for id in earlier.keys() - self.nodes.keys():
            log.warning("Node %s is gone", earlier[id].name)
            self.admitted.discard(id)
            self._refused.pop(id, None)
        now = time.monotonic()
        waiting = self.nodes.keys() - self.admitted
        self._unheard = {id: self._unheard.get(id, now) for id in waiting - self._refused.keys()}
        silent = {id for id, since in self._unheard.items() if now > since + _STARTING_SECONDS}
        for id in silent - self._silent:
            log.error("The %s", _SILENT.format(self.nodes[id].name))
        self._silent = silent
        return [self.nodes[id] for id in waiting if self._refused.get(id, ("", now))[1] <= now]

    def admit(self, node: Node) -> None:
        self._refused.pop(node.id, None)
        self._unheard.pop(node.id, None)
        self._silent.discard(node.id)
        if node.id in self.nodes and node.id not in self.admitted:
            self.admitted.add(node.id)
            log.info("Node %s joined with %d CPUs", node.name, node.cpus)

    def refuse(self, node: Node, why: str, seconds: float = _REPROBE_SECONDS) -> None:
        reason = f"node {node.name} is refused: {why}"
        if self._refused.get(node.id, ("",))[0] != reason:
            log.error("The %s", reason)
        self.admitted.discard(node.id)
        if node.id in self.nodes:
            self._refused[node.id] = (reason, time.monotonic() + seconds)

    def cannot_load(self, node: Node, work: Work, cause: str) -> None:
        """The node goes on with all other work."""
        key = node.id, _code_of(work)
        reason = f"node {node.name} cannot load a plug-in: {cause.splitlines()[0]}"
        if self._lacking.get(key, ("",))[0] != reason:
            log.error("The node %s cannot load a plug-in: %s", node.name, cause)
        self._lacking[key] = (reason, time.monotonic() + _REPROBE_SECONDS)

    def objection(self, node: Node, work: Work) -> str | None:
        if work.cost.bytes > usable_memory(node):
            return "no Ray node has the memory that one trial needs"
        if work.job.plugins and (lack := self._lacking.get((node.id, _code_of(work)))):
            return lack[0] if time.monotonic() < lack[1] else None
        return None

    def refusals(self) -> list[str]:
        now = time.monotonic()
        lacking = (
            reason
            for (id, _), (reason, until) in self._lacking.items()
            if id in self.nodes and now < until
        )
        silent = (_SILENT.format(self.nodes[id].name) for id in self._silent - self._refused.keys())
        return [*(reason for reason, _ in self._refused.values()), *silent, *lacking]

    def why_idle(self) -> str | None:
        if self.admitted:
            return None
        if starting := self.nodes.keys() - self._refused.keys() - self._silent:
            return f"{len(starting)} Ray nodes are starting"
        return "; ".join(["no usable Ray node is alive", *self.refusals()])
