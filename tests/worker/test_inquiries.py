"""After Ray has killed a batch for lack of memory, is the trial or the node to blame?"""

import secrets

import psutil
import pytest

from trifact_worker.inquiries import autopsy, probe
from trifact_worker.watchdog import Watchdog


def test_a_trial_is_blamed_only_if_its_node_has_room_for_what_it_declared(monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "1")
    notes = [secrets.token_hex(8) for _ in range(2)]
    with Watchdog(notes[0], 600) as dog:
        dog.watch(7)
        assert autopsy(notes[0], 1).index == 7
    with pytest.raises(MemoryError, match="of its memory is used; Ray kills at 100%"):
        autopsy(notes[1], psutil.virtual_memory().total)


def test_a_node_is_held_up_only_if_none_of_its_batches_has_begun():
    notes = [secrets.token_hex(8) for _ in range(2)]
    assert [probe(notes)[1], probe([])[1]] == [True, False]
    with Watchdog(notes[1], 600):
        assert not probe(notes)[1]
