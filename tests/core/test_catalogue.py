from functools import cache

import numpy as np
import pytest
from scipy import stats

from tests.core.literal_bounds import transcribe
from tests.support.built_in import KINDS, cell_of, columns_of, numbers, select_checks
from trifact.inference.tally import rate_rows, tally

CHECKS = {id: check for kind in KINDS.values() for id, check in kind.checks.items()}


@cache
def trials(kind, count, **setting):
    cell = cell_of(kind, 0, setting)
    return cell, columns_of(cell, count)


def rate(check, count, kind="bounds", at=(), **setting):
    cell, columns = trials(kind, count, **setting)
    counts = tally(select_checks(kind, [check]), [(numbers(cell, at), columns)])[0]
    return rate_rows(counts, [count], ["clopper-pearson"])[0]


@pytest.mark.parametrize("seed", range(5))
def test_every_formula_equals_a_second_transcription(seed):
    rng = np.random.default_rng(seed)
    values = {name: rng.uniform(0.5, 2) for kind in KINDS.values() for name in kind.statistics}
    values |= {
        "n": 700.0,
        "m": 1100.0,
        "k": 90.0,
        "rank_s": 70.0,
        "s_a": 3.0,
        "s_b": 4.0,
        "rows": 20.0,
    }
    values |= {
        "amp_min_a": 0.7,
        "amp_max_a": 1.3,
        "amp_min_b": 2.0,
        "amp_max_b": 5.0,
        "iterations": 7.0,
    }
    values |= {
        "l_s": 0.9,
        "u_s": 1.2,
        "coherence_s": 10.0 ** -(2 * seed + 1),
        "column_slack": 0.003,
    }
    values |= {
        name: rng.uniform(0.01, 0.2) for name in ("delta", "delta_x", "delta_y", "delta_n", "eta")
    }
    constants, bounds = transcribe(values)
    scope = KINDS["bounds"].vocabulary.scope(values)
    for name, value in constants.items():
        assert scope[name] == pytest.approx(value, rel=1e-12, abs=0), name
    in_main_text = (id for id, check in CHECKS.items() if check.is_default)
    assert bounds.keys() == {id for id in in_main_text if not id.startswith("recovery.")}
    for id, claims in bounds.items():
        for claim, (observed, relation, bound) in zip(CHECKS[id].claims, claims, strict=True):
            found = claim.outcome(scope)
            assert found[:2] == pytest.approx((observed, bound), rel=1e-12, abs=0), id
            assert claim.at_most == (relation == "<"), id


@pytest.mark.parametrize("kind", KINDS)
def test_checks_use_only_what_their_kind_stores(kind):
    for check in KINDS[kind].checks.values():
        for claim in check.claims + check.guards + check.premises:
            assert claim.observed.names | claim.bound.names <= KINDS[kind].vocabulary.names


SECTION_6_1, SECTION_6_2, SECTION_6_3 = {"n": 5000, "k": 10}, {}, {"m": 500}
SLACK = {"delta": 0.25, "column_slack": 0.001}


@pytest.mark.parametrize(
    ("check", "setting", "at", "share_held", "out_of"),
    [
        ("lemma9.lower.a", SECTION_6_1, {"delta": 0.1}, 0.9974, 20_000),
        ("lemma9.upper.a", SECTION_6_1, {"delta": 0.1}, 0.9935, 20_000),
        ("corollary12.lower.a", SECTION_6_2, {"delta": 0.1}, 0.9979, 12_000),
        ("corollary12.upper.a", SECTION_6_2, {"delta": 0.1}, 0.9976, 12_000),
        ("lemma13.lower.a", SECTION_6_2, {"delta": 0.2}, 1, 12_000),
        ("lemma13.lower.b", SECTION_6_2, {"delta": 0.2}, 1, 12_000),
        ("lemma13.upper.a", SECTION_6_2, {"delta": 0.2}, 0.9980, 12_000),
        ("lemma13.upper.b", SECTION_6_2, {"delta": 0.2}, 0.9903, 12_000),
        ("lemma14.lower.a", SECTION_6_2, SLACK, 0.9996, 12_000),
        ("lemma14.lower.b", SECTION_6_2, SLACK, 0.9982, 12_000),
        ("lemma14.upper.a", SECTION_6_2, SLACK, 0.9947, 12_000),
        ("lemma14.upper.b", SECTION_6_2, SLACK, 0.9865, 12_000),
        ("lemma14.upper.a", SECTION_6_2, {"delta": 0.25}, 0.9638, 12_000),
        ("lemma14.upper.b", SECTION_6_2, {"delta": 0.25}, 0.9323, 12_000),
        ("lemma15.a", SECTION_6_3, {"delta": 0.05}, 1, 6000),
        ("lemma15.b", SECTION_6_3, {"delta": 0.05}, 0.9695, 6000),
        ("lemma16.a", SECTION_6_3, {"delta": 0.05}, 1, 6000),
        ("lemma16.b", SECTION_6_3, {"delta": 0.05}, 1, 6000),
        ("lemma17.a", SECTION_6_2, {"delta": 0.01}, 1, 12_000),
        ("lemma18.a", SECTION_6_2, {"delta": 0.01}, 11_998 / 12_000, 12_000),
        ("theorem21.norm.a", SECTION_6_2, {"delta": 0.05}, 1, 12_000),
        ("theorem21.condition", SECTION_6_2, {"delta": 0.05}, 1, 12_000),
        ("theorem21.angle.a", SECTION_6_2, {"delta": 0.05}, 0.9925, 12_000),
    ],
)
def test_rates_agree_with_an_independent_replication(check, setting, at, share_held, out_of):
    row, failed = rate(check, 12_000, at=at, **setting), round((1 - share_held) * out_of)
    table = [[row["violations"], 12_000 - row["violations"]], [failed, out_of - failed]]
    assert row["undefined"] == row["errors"] == 0
    assert stats.fisher_exact(table).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [
        ("condition_shift", 0.9956, 0.0055),
        ("norm_shift_a", 1.1251, 0.0157),
        ("coherence_s", 0.141, 0.012),
    ],
)
def test_means_agree_with_an_independent_replication(name, mean, deviation):
    column = trials("bounds", 12_000)[1][name]
    assert column.mean() == pytest.approx(mean, abs=0.08 * deviation)
    assert column.std() == pytest.approx(deviation, rel=0.08)


@pytest.mark.parametrize(
    ("check", "kind", "count", "delta", "setting"),
    [
        ("theorem21.angle.a", "bounds", 30, 0.05, {"k": 200, "m": 20_000, "pairs": 500}),
        ("lemma16.a", "bounds", 30, 0.1, {"rank": 5}),
        ("lemma18.a", "bounds", 30, 0.02, {"k": 20, "rank": 2, "rows": 1500, "m": 20_000}),
        ("lemma11.lower.b", "bounds", 30, 0.2, {"n": 30, "m": 20_000}),
        ("lemma15.b", "bounds", 30, 0.2, {"n": 10, "m": 20_000}),
        ("theorem19.feasible.a", "recovery", 3, 0.1, {"method": "theorem19", "iterations": 1}),
        (
            "theorem20.error.a",
            "spectral",
            3,
            0.01,
            {"s": 2, "amp_min_b": 1e-6, "amp_max_b": 1.1e-6},
        ),
    ],
)
def test_a_wrong_bound_fails_where_its_twin_does_not(check, kind, count, delta, setting):
    assert rate(check, count, kind, {"delta": delta}, **setting)["violations"] > 0
    assert rate(f"{check}.corrected", count, kind, {"delta": delta}, **setting)["violations"] == 0


def test_a_bound_without_a_value_neither_holds_nor_fails():
    row = rate("lemma13.upper.a", 20, at={"delta": 0.2}, s_a=2, s_b=10)
    assert (row["undefined"], row["violations"], row["conditions_met"], row["rate"]) == (
        20,
        0,
        0,
        None,
    )


def test_a_bound_that_nothing_could_violate_is_vacuous():
    assert rate("lemma15.a", 20, at={"delta": 0.4})["vacuous"]
    assert not rate("lemma15.a", 20, at={"delta": 0.2})["vacuous"]


def test_rounding_is_not_a_violation():
    # With s = 1, equal amplitudes and an orthogonal S, these hold with equality.
    setting = {"s": 1, "amp_max": 1.0, "perturbation": 0.0}
    for tie in ("coherence_s <= 0", "u_s <= 1", "l_s - u_s >= 0", "2 * angle_shift_acute_a <= 0"):
        assert rate(tie, 50, **setting)["violations"] == 0, tie
    assert rate("u_s <= 1 - 1e-8", 50, **setting)["violations"] == 50


def test_errors_and_nan_are_counted_apart():
    cell, columns = trials("bounds", 20)
    columns = {name: column.copy() for name, column in columns.items()}
    columns["bounds failed"][0], columns["d_coherence_a"][1], columns["coherence_s"][2] = (
        True,
        np.nan,
        np.nan,
    )
    checks = select_checks("bounds", ["lemma15.a", "lemma9.lower.a", "l_s >= sqrt(-u_s)"])
    counts = tally(checks, [(numbers(cell), columns)])[0]
    assert counts[:, :3].tolist() == [[0, 0, 3], [19, 0, 1], [0, 19, 1]]


def test_cells_counted_together_count_as_they_do_alone():
    checks, groups = select_checks("bounds", None), []
    for count, setting in ((20, {}), (30, {"rank": 5}), (20, {"s_a": 2, "s_b": 10})):
        cell, columns = trials("bounds", count, **setting)
        for point in ({"delta": 0.05}, {"delta": 0.2}, {"delta": 0.2, "delta_x": 0.01}):
            groups.append((numbers(cell, point), columns))
    np.testing.assert_array_equal(
        tally(checks, groups), [tally(checks, [group])[0] for group in groups]
    )
