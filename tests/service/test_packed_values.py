"""What is stored comes back bit for bit, however wide or long the read."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from trifact.checks.vocabulary import Statistic, failed
from trifact.kinds.built_in import BUILT_IN
from trifact.study.trial_block import TrialBlock
from trifact_service import NotFound
from trifact_service.store import rows
from trifact_service.store.database import Database
from trifact_service.store.schema import trial_table

AWKWARD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -5e-324, 1.0, 2.0**63, -(2.0**53) - 2, 1e308]
START, COUNT = 2**40, 700


def same_bits(found, expected):
    assert (np.isnan(found) == np.isnan(expected)).all()
    assert found[~np.isnan(found)].tobytes() == expected[~np.isnan(expected)].tobytes()


def test_values_and_errors_come_back_exactly(database_url):
    names = ["trial", "select", *(f"s{number}" for number in range(140))]
    declared = tuple(Statistic(name, "", "") for name in names)
    measure = replace(BUILT_IN.kind("bounds").measure("bounds"), name="wide", declared=declared)
    random = np.random.default_rng(0)
    values = np.frombuffer(random.bytes(8 * COUNT * len(names))).reshape(COUNT, -1)
    values = np.where(
        random.random(values.shape) < 0.3, random.choice(AWKWARD, values.shape), values
    )
    values[:, 5] = values[[3, 650]] = np.nan
    block = TrialBlock(START, values, {START + 3: "first", START + 650: "zwölf"})
    with closing(Database(database_url)) as database, database.writing() as connection:
        trial_table(measure).create(connection)
        later_first = [block.between(START + 400, block.stop), block.between(START, START + 400)]
        other = TrialBlock(START, np.ones_like(values), {START + 4: "of another cell"})
        rows.insert_trials(connection, measure, [*((1, part) for part in later_first), (2, other)])
        if database.is_sqlite:  # which keeps no sign on a zero
            values = np.where(values == 0, 0, values)

        whole = rows.read_listed(connection, measure, 1, range(START, block.stop))
        same_bits(whole.values, values)
        assert whole.errors == {3: "first", 650: "zwölf"}

        some = [0, 1, 2, *range(4, COUNT, 2)]
        listed = rows.read_listed(connection, measure, 1, [START + at for at in some])
        same_bits(listed.values, values[some])
        assert listed.errors == {some.index(650): "zwölf"}

        columns = rows.read_columns(connection, measure, 1, START + 2, START + 9, ["trial", "l_s"])
        assert columns.pop(failed("wide")).nonzero()[0].tolist() == [1]
        same_bits(columns.pop("trial"), values[2:9, 0])
        assert not columns

        for gone in (range(block.stop - 1, block.stop + 1), [5]):
            with pytest.raises(NotFound, match="deleted"):
                rows.read_listed(connection, measure, 1, gone)
