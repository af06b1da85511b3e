"""Stored trials are reused by their key. So what a key stands for must never move.

If a change moves one of these, raise the version of the measure, solver or law that it alters,
and pin the new values. The pins of first versions were written by the first release's own code.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.built_in import cell_of, replay

PINS = json.loads(Path(__file__).with_name("pins.json").read_text())


@pytest.mark.parametrize("pin", PINS, ids=lambda pin: f"{pin['kind']} {pin['key'][:6]}")
def test_keys_and_statistics_stay_where_they_were(pin):
    cell = cell_of(pin["kind"], pin["seed"], pin["parameters"])
    found = {name: value for name, value in replay(cell, 3)[0].items() if not np.isnan(value)}
    # FISTA runs in single precision, which processors round differently.
    tolerance = 1e-4 if pin["parameters"].get("method") == "paper" else 1e-9
    assert cell.key == pin["key"]
    assert found == pytest.approx(pin["statistics"], rel=tolerance, abs=1e-12)
