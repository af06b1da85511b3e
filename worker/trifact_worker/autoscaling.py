"""Tell a cluster's autoscaler what is wanted. Tasks go to live nodes, so it sees no queue."""


class Request:
    """Ray keeps one request for the whole cluster, until it is replaced."""

    def __init__(self) -> None:
        self._last: tuple[int, int] | None = None  # so one that a killed scheduler left is replaced

    def ask(self, cpus: int, memory: int) -> None:
        """So many CPUs in all, for trials of up to `memory` bytes. Call once Ray is running."""
        from ray.autoscaler.sdk import request_resources

        from trifact_worker.cluster import live_nodes, usable_memory

        # An autoscaler may not know its machines' memory, so that is named only when it is lacking.
        if memory <= max(map(usable_memory, live_nodes()), default=memory):
            memory = 0
        if (cpus, memory) != self._last:
            large = [{"CPU": 1, "memory": memory}] if memory else []
            request_resources(num_cpus=cpus - len(large), bundles=large)
            self._last = cpus, memory
