"""One request's work: it takes turns with other heavy work, and ends when its client has gone."""

import math
import threading
import time
from collections import deque
from contextvars import ContextVar

_TURN_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 0.03
_LIGHT_TRIALS = 5000  # a question that reads no more never waits


class Abandoned(Exception):
    """Nobody is waiting for this answer any more."""


class Turns:
    """One at a time, in order. Threads share one interpreter, so more would only slow all else."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.line: deque[Errand] = deque()
        self.light: set[Errand] = set()  # under way, and not known to be heavy


class Errand:
    """`notes` are what a reader of its answer must know."""

    def __init__(self, turns: Turns) -> None:
        self._turns, self._is_abandoned, self._since = turns, False, 0.0
        self._read = 0.0
        turns.light.add(self)
        self.notes: dict[str, None] = {}

    @property
    def note(self) -> str | None:
        return " ".join(self.notes) or None

    def abandon(self) -> None:
        self._is_abandoned = True
        self.step_aside()

    def raise_if_abandoned(self) -> None:
        if self._is_abandoned:
            raise Abandoned

    def take_turn(self, trials: float = math.inf) -> None:
        """Call before each piece of heavy work, holding no lock or connection."""
        line, self._read = self._turns.line, self._read + trials
        if self._read <= _LIGHT_TRIALS:
            return
        with self._turns.changed:
            if line and line[0] is self:
                if len(line) == 1 or time.monotonic() - self._since < _TURN_SECONDS:
                    return
                self.step_aside()
            self.raise_if_abandoned()
            self._turns.light.discard(self)
            line.append(self)
            self._turns.changed.wait_for(lambda: self._is_abandoned or line[0] is self)
            self.raise_if_abandoned()
            self._since = time.monotonic()

    def give_way(self) -> None:
        """Let light requests finish. A driver holds the interpreter while it converts rows."""
        turns = self._turns
        if turns.light and self not in turns.light:
            with turns.changed:
                turns.changed.wait_for(lambda: not turns.light, _LONGEST_PAUSE_SECONDS)

    def step_aside(self) -> None:
        """Give up the turn, while waiting for something else."""
        with self._turns.changed:
            self._turns.light.discard(self)
            if self in self._turns.line:
                self._turns.line.remove(self)
            self._turns.changed.notify_all()


CURRENT: ContextVar[Errand] = ContextVar("errand")


def errand() -> Errand:
    """That of the request being served. Outside one, an errand that waits for nobody."""
    return CURRENT.get(None) or Errand(Turns())
