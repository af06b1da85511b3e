"""End a trial that takes too long, and leave a note of which trial a dying process was in."""

import faulthandler
import math
import mmap
import re
import signal
import struct
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from trifact.study.users_code import TrialFault, call_users

_PLACE = struct.Struct("qq64s")  # the range's position in its batch, the trial, and its measure
_GRACE_SECONDS = 10
# Importing and compiling are not the trial's doing, but may not go on for ever either.
_MOST_PREPARING_SECONDS = 300
_PREPARING = ("<frozen importlib", "numba/core/dispatcher.py")
_DUMPED_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')


def _path(note: str) -> Path:
    return Path(tempfile.gettempdir(), f"trifact-{note}")


def has_begun(note: str) -> bool:
    return _path(note).exists()


def overtime(limit: float) -> str:
    return f"the trial was still running after {limit:g} s; `time_limit` in the spec allows longer"


class Watchdog:
    """Use on the main thread. A signal interrupts a late trial where it stands.

    Compiled code hears no signal, so there faulthandler's own thread ends the process.
    """

    def __init__(self, note: str, limit: float) -> None:
        self._path, self._limit, self.position = _path(note), limit, 0
        self._began, self._is_late, self._prepared = math.inf, False, 0.0

    def __enter__(self) -> "Watchdog":
        self._path.touch(0o600, exist_ok=False)
        self._file = self._path.open("r+b", buffering=0)
        self._file.write(_PLACE.pack(-1, -1, b""))
        self._place = mmap.mmap(self._file.fileno(), _PLACE.size)
        faulthandler.enable(self._file)
        self._handler = signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, self._limit / 4, self._limit / 4)
        self._wind()
        return self

    def __exit__(self, *_: object) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, self._handler)
        faulthandler.cancel_dump_traceback_later()
        faulthandler.enable(sys.__stderr__ or 2)
        self._place.close()
        self._file.close()
        self._path.unlink(missing_ok=True)

    def watch(self, index: int | None, measure: str = "") -> None:
        """A trial begins, or with None it ends."""
        if index is not None:
            _PLACE.pack_into(self._place, 0, self.position, index, measure.encode())
            self._began = time.monotonic()
            return
        self._began = math.inf
        if self._is_late:
            self._is_late = False
            self._wind()

    def _wind(self) -> None:
        seconds = 1.25 * self._limit + _GRACE_SECONDS
        faulthandler.dump_traceback_later(seconds, file=self._file, exit=True)

    def _tick(self, _: int, frame: FrameType | None) -> None:
        if self._is_late:
            return
        files = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
        is_preparing = any(mark in file for file in files for mark in _PREPARING)
        if is_preparing and self._prepared < _MOST_PREPARING_SECONDS:
            self._prepared += self._limit / 4
            self._began += self._limit / 4
        elif time.monotonic() - self._began > self._limit:
            self._is_late = True
            raise TrialFault(overtime(self._limit))
        self._wind()


@dataclass(frozen=True)
class Death:
    """Where a process died. `frames` are those in a user's code, if it had time to say."""

    position: int
    index: int
    was_late: bool
    frames: str
    measure: str  # where its range has several


def read_note(note: str) -> Death | None:
    """What a process that has died on this machine left behind, if it had begun a trial."""
    path = _path(note)
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    path.unlink()
    if len(content) < _PLACE.size:
        return None
    position, index, measure = _PLACE.unpack_from(content)
    if position < 0:
        return None
    dump = content[_PLACE.size :].decode(errors="replace")
    # Each thread is a paragraph, with the most recent call first.
    before, entered, _ = dump.partition(f" in {call_users.__name__}\n")
    frames = _DUMPED_FRAME.findall(before.rpartition("\n\n")[2])[::-1] if entered else []
    lines = (f'\n  File "{file}", line {line}, in {name}' for file, line, name in frames[:6])
    return Death(
        position, index, dump.startswith("Timeout"), "".join(lines), measure.rstrip(b"\0").decode()
    )
