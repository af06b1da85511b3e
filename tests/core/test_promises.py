import numpy as np
import pytest
from scipy import integrate

from tests.support.built_in import (
    cell_of,
    columns_of,
    numbers,
    scope_of,
    select_checks,
    select_one,
)
from trifact.checks.check import Check
from trifact.inference.intervals import CLOPPER_PEARSON, CONFIDENCE_SEQUENCE
from trifact.inference.promises import (
    Evidence,
    constant_at,
    given_source,
    printed_failure,
    promise_at,
    promise_up_to,
    rate_limits,
)


def failing(formula):
    return Check("x", "", "", "l_s <= 1", failure=formula)


def test_the_largest_constant_solves_the_printed_probability():
    scope = scope_of(n=5000.0, k=10.0, delta=0.1, amp_min_a=1.0, amp_max_a=1.5)
    check, exponent = select_one("bounds", "lemma9.both.a"), 0.01 * (4.75 / 3) * 5000 / (10 * 2.25)
    assert constant_at(check, scope, 0.008) == pytest.approx(np.log(10 / 0.008) / exponent)
    assert constant_at(check, scope, 0) is None


@pytest.mark.parametrize(
    ("low", "high", "constant", "promise"),
    [
        (0.99, 1, 1, "empty"),
        (0.3, 0.4, 4, "broken"),
        (0.1, 0.3, 4, "unknown"),
        (0, 0.28, 4, "kept"),
    ],
)
def test_promises_at_a_given_constant(low, high, constant, promise):
    check = failing("10 * exp(-C) + 0.1")  # 0.283 at C = 4
    assert promise_at(check, scope_of(), Evidence(low, high, 0), constant) == promise


@pytest.mark.parametrize(
    ("formula", "evidence", "limit", "promise"),
    [
        ("10 * exp(-C)", (0, 0.01, 0), 2, "empty"),
        ("10 * exp(-C)", (0, 0.01, 0), 3, "unknown"),
        ("10 * exp(-C)", (0, 0.01, 0), None, "unknown"),
        ("10 * exp(-C) + 1.2", (0, 0.01, 0), None, "empty"),
        ("10 * exp(-C) + 0.5", (0.7, 0.8, 0.4), 4, "unknown"),
        ("10 * exp(-C) + 0.5", (0.7, 0.8, 0.6), 4, "broken"),
        ("0.5 * exp(-C)", (0.7, 0.8, 0), 0, "broken"),
    ],
)
def test_promises_where_the_constant_is_only_limited(formula, evidence, limit, promise):
    assert promise_up_to(failing(formula), scope_of(), Evidence(*evidence), limit) == promise


def test_one_latent_matrix_with_an_empty_promise_does_not_hide_the_others():
    assert printed_failure(failing("u_s"), scope_of(u_s=np.array([0.2, 50, np.nan])), 1) == 0.6


def test_errors_count_against_either_verdict():
    assert rate_limits(5, 95, 100, CLOPPER_PEARSON) == pytest.approx((0.01643, 1), rel=1e-3)


@pytest.mark.parametrize("method", [CLOPPER_PEARSON, CONFIDENCE_SEQUENCE])
def test_limits_hold_together(method):
    """Each of 40 cells fails exactly as often as promised, which is the hardest case."""
    rng, rates = np.random.default_rng(0), np.geomspace(0.02, 0.9, 40)
    violations = rng.binomial(400, rates, (500, 40))
    alone, together = (
        (rate_limits(violations, 0, 400, method, looks)[0] > rates).any(axis=1).mean()
        for looks in (1, 40)
    )
    assert together <= 0.05
    assert together < alone


@pytest.mark.parametrize("side", "ab")
def test_lemma_14s_probabilities_follow_its_proof(side):
    values = {"n": 700.0, "m": 1100.0, "k": 20.0, "s_a": 3.0, "s_b": 4.0, "u_s": 1.2}
    values |= {"amp_min_a": 0.7, "amp_max_a": 1.3, "amp_min_b": 1.0, "amp_max_b": 3.0}
    values |= {"delta": 0.1, "column_slack": 0.09}
    other, (rows, other_rows) = ("b", (700, 1100)) if side == "a" else ("a", (1100, 700))

    def moment(x, power):
        low, high = values[f"amp_min_{x}"], values[f"amp_max_{x}"]
        return integrate.quad(lambda t: t**power, low, high)[0] / (high - low)

    weight = 1.2**2 * moment(other, 2) * 1.1 * values[f"s_{other}"] / (rows * 20)  # c_j², at most
    share = values[f"s_{side}"] / 20
    reach = (values[f"amp_max_{side}"] ** 2 + share * moment(side, 2)) * weight
    exponent = 0.01 * moment(other, 2) * other_rows / (20 * values[f"amp_max_{other}"] ** 2)
    for twin, columns, fourth in (
        ("", 1, moment(side, 2) ** 2),
        (".corrected", 20, moment(side, 4)),
    ):
        tail = np.exp(-(0.09**2) / 2 / (rows * share * fourth * weight**2 + reach * 0.09 / 3))
        found = printed_failure(
            select_one("bounds", f"lemma14.both.{side}{twin}"), scope_of(**values), 90
        )
        assert found == pytest.approx(20 * np.exp(-90 * exponent) + 2 * columns * tail, rel=1e-9)
        assert tail > 1e-8


@pytest.mark.parametrize("setting", [{"n": 150, "m": 3000}, {"n": 3000, "m": 150}, {"rank": 2}])
def test_no_other_probability_misses_a_way_to_fail(setting):
    """Where f is only the chance that Lemma 9 fails, a sound proof leaves no other violation."""
    cell = cell_of("bounds", 0, {"n": 900, "m": 900, "k": 4, "s": 2} | setting)
    columns = columns_of(cell, 400)
    checks = {check.id: check for check in select_checks("bounds", None) if check.failure}
    for id, check in checks.items():
        if f"{id}.corrected" in checks or id.startswith("lemma14"):
            continue
        inside = 0
        for delta in (0.05, 0.1, 0.2):
            scope = scope_of(**numbers(cell, {"delta": delta}) | columns)
            verdicts = given_source(check).verdicts(scope)
            assert not verdicts.violations_in_conditions.any(), id
            inside += verdicts.conditions_met.sum()
        assert inside > 20, id
