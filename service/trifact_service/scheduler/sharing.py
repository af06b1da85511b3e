"""The holder of the lease serves for the schedulers that stand by, or makes way for them."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from trifact.plugins.installed import Installed
from trifact_service.store import intake
from trifact_service.store.lease import Standby, standing_by


class Sharing:
    """`patience` is how long an experiment waits for a scheduler with its plug-ins to appear."""

    def __init__(self, installed: Installed, since: int, patience: float) -> None:
        self._installed, self._own_since, self._patience = installed, since, patience
        self._others: Sequence[Standby] = ()
        self._unserved_since: dict[str, float] = {}
        self.deferred: dict[str, str] = {}  # why each waits
        self.is_turn_of_another = False

    @property
    def since(self) -> int:
        """Requests up to this one are wanted by no scheduler."""
        return min([self._own_since, *(other.since for other in self._others)])

    def look(self, connection: Connection) -> None:
        self._unserved_since = {id: self._unserved_since[id] for id in self.deferred}
        self._others, self.deferred, self.is_turn_of_another = standing_by(connection), {}, False

    def defers(self, connection: Connection, id: str) -> bool:
        """Whether it must wait for a scheduler that has its plug-ins."""
        needed = intake.plugins_of(connection, id)
        if not (lacking := [plugin.name for plugin in needed if not self._installed.find(plugin)]):
            return False
        now, labels = time.monotonic(), {plugin.label for plugin in needed}
        if any(labels <= set(other.plugins) for other in self._others):
            self._unserved_since[id], self.is_turn_of_another = now, True
        elif now >= self._unserved_since.setdefault(id, now) + self._patience:
            return False
        self.deferred[id] = f"it waits for a scheduler that has the plug-in {lacking[0]}"
        return True
