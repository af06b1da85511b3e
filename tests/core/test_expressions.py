import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.built_in import KINDS, scope_of, select_checks, select_one
from trifact.checks.latex import formula_latex
from trifact.common.errors import InputError


def ids(*wanted):
    return [check.id for check in select_checks("bounds", wanted)]


def test_a_full_id_selects_itself_and_a_prefix_whole_segments():
    assert ids("lemma15.b") == ["lemma15.b"]
    assert ids("theorem21.norm", "theorem21.norm.a") == ["theorem21.norm.a", "theorem21.norm.b"]
    assert len(ids("lemma15")) == len(ids("lemma15.*")) == 4
    with pytest.raises(InputError, match="unknown check 'lemma1'"):
        ids("lemma1")
    with pytest.raises(InputError, match="needs `kind: recovery`"):
        ids("theorem19")


def test_arithmetic_follows_the_usual_rules():
    value = scope_of(n=3.0, k=2.0).evaluate(
        "-n**2 + max(1, k, 0.5) / 4 * abs(1 - n) - log(exp(sqrt(k)))"
    )
    assert value == pytest.approx(-9 + 1 - math.sqrt(2))


def test_the_statistic_is_the_observed_side_however_it_is_written():
    (claim,) = select_one("bounds", "0.8 * sqrt(n * s_a / k) ≤ sigma_min_a").claims
    assert (claim.observed.text, claim.at_most) == ("sigma_min_a", False)


def test_an_infinite_side_has_a_verdict_and_nan_has_none():
    scope = scope_of(u_s=np.array([1.0, 1, 0]), l_s=np.array([1.0, 0, 0]))
    for text in ("u_s / l_s <= 5", "2 * u_s >= u_s / l_s"):
        verdicts = select_one("bounds", text).verdicts(scope)
        assert verdicts.violations.tolist() == [False, True, False]
        assert verdicts.undefined.tolist() == [False, False, True]


def test_a_huge_power_takes_no_time():
    scope = scope_of(l_s=np.ones(2))
    assert select_one("bounds", "l_s <= 9**9**9**9").verdicts(scope).conditions_met.all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("l_s >= 2 * sigma_mn_a", "the nearest is 'sigma_min_a', at column 12: l_s >= 2 * ▶sigma"),
        ("l_s >= sqr(n)", "unknown function 'sqr'; the nearest is 'sqrt'"),
        ("l_s >= n^2", "write a power with **"),
        ("l_s >= (1 + n", "at column 8"),
        ("l_s == 1", "expected an inequality"),
        ("l_s >= min(1)", "two or more arguments"),
        ("l_s >= n.real", "only numbers, names"),
        ("l_s >= __import__('os').getpid()", "only numbers, names"),
        ("l_s >= [1][0]", "only numbers, names"),
        ("l_s >= 1 # was; old <= 2", "no place here, at column 10"),
        ("l_s >= 1e999", "too large"),
        ("n >= 5", "mentions no statistic"),
        ("residual <= 1", "unknown name 'residual'"),
        ("l_s >= " + "-" * 60 + "1", "nested more than"),
        ("l_s >= " + "1 + " * 200 + "1", "longer than 500"),
    ],
)
def test_a_mistake_is_pointed_at(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        select_one("bounds", text)


@given(
    st.lists(
        st.sampled_from([*"<>()*/-,.1é\0'", "l_s", "<=", "min", " and ", "lambda:"]), max_size=12
    )
)
def test_any_text_is_either_a_working_check_or_refused(pieces):
    try:
        check = select_one("bounds", "l_s <= " + "".join(pieces))
    except InputError:
        return
    assert check.verdicts(scope_of(l_s=np.ones(3))).violations.shape == (3,)


def test_typesetting_keeps_the_brackets_that_matter():
    expected = r"\frac{{\left(n - \left(m - 1\right)\right)}^{2}}{k}\, \sqrt{\Delta}"
    assert (
        formula_latex("(n - (m - 1))**2 / k * sqrt(delta)", KINDS["bounds"].vocabulary) == expected
    )
