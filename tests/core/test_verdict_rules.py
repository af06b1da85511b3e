"""Stored counts are trusted while VERDICT_RULES stands, so the rules may not move under it."""

import ast
import hashlib
import inspect
from dataclasses import replace

import numpy as np

from tests.support.built_in import KINDS, scope_of, select_one
from trifact.checks import check, expressions, vocabulary
from trifact.inference.tally import fingerprint

# By version. If a change can alter any verdict, raise VERDICT_RULES and add an entry.
# Replace an entry only for a change that can alter none.
SOURCES = {2: "633bfa36c74ed2fe"}


def test_the_code_that_reaches_verdicts_is_that_of_its_version():
    digest = hashlib.sha256()
    for module in (check, expressions, vocabulary):
        tree = ast.parse(inspect.getsource(module))
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]
        words = (getattr(n, key, "") for n in ast.walk(tree) for key in ("id", "attr", "value"))
        digest.update(repr([w for w in words if isinstance(w, str | int | float)]).encode())
        digest.update(repr([type(node).__name__ for node in ast.walk(tree)]).encode())
    assert SOURCES.get(check.VERDICT_RULES) == digest.hexdigest()[:16]


def test_a_violation_must_pass_the_relative_tolerance_and_the_floor():
    def violated(text, **values):
        scope = scope_of(**{name: np.array(value) for name, value in values.items()})
        return select_one("bounds", text).verdicts(scope).violations.tolist()

    assert violated("u_s <= 8", u_s=[8, 8 + 7e-9, 8 + 9e-9]) == [False, False, True]
    assert violated("u_s >= 8", u_s=[8, 8 - 7e-9, 8 - 9e-9]) == [False, False, True]
    assert violated("coherence_s <= 0", coherence_s=[0.9e-12, 1.1e-12]) == [False, True]
    assert violated("3 * coherence_s <= 0", coherence_s=[0.9e-12, 1.1e-12]) == [False, True]
    assert violated("1 <= u_s <= 2", u_s=[0, 1.5, 3, np.inf]) == [True, False, True, True]
    assert violated("u_s >= 1 / l_s", u_s=[5, 5], l_s=[0, 1]) == [True, False]


def test_each_count_of_a_row_means_what_it_says():
    own = replace(
        select_one("bounds", "coherence_s <= u_s"), defined="l_s >= 1", conditions="rank_s >= 1"
    )
    rows = [  # coherence_s, u_s, l_s, rank_s, an error row; then what it counts as
        ([0.1, 0.5, 1, 1, 0], {"conditions_met"}),
        ([0.9, 0.5, 1, 1, 0], {"violations", "conditions_met", "violations_in_conditions"}),
        ([0.9, 0.5, 1, 0, 0], {"violations"}),
        ([0.9, 0.5, 1, np.nan, 0], {"violations"}),
        ([0.9, 1.0, 1, 0, 0], {"vacuous"}),
        ([0.9, 0.5, 0, 1, 0], {"undefined"}),
        ([0.9, 2.0, 0, 1, 0], {"undefined"}),
        ([np.nan, 0.5, 0, 1, 0], {"undefined"}),
        ([np.nan, 0.5, 1, 1, 0], {"errors"}),
        ([0.9, 0.5, np.nan, 1, 0], {"errors"}),
        ([0.9, 0.5, 1, 1, 1], {"errors"}),
        ([0.9, 0.5, 0, 1, 1], {"errors"}),
    ]
    *columns, is_error = np.array([values for values, _ in rows]).T
    scope = scope_of(**dict(zip(("coherence_s", "u_s", "l_s", "rank_s"), columns, strict=True)))
    scope["bounds failed"] = is_error == 1
    verdicts = own.verdicts(scope)._asdict()
    found = [{name for name, flags in verdicts.items() if flags[at]} for at in range(len(rows))]
    assert found == [counted for _, counted in rows]


def test_counts_depend_on_the_formulas_that_their_checks_read_and_on_no_other():
    def after_changing(name):
        kind = KINDS["bounds"]
        constants = (replace(c, formula="1") if c.name == name else c for c in kind.constants)
        return fingerprint([replace(kind, constants=tuple(constants)).checks["lemma16.a"]])

    assert after_changing("theta0") == after_changing("")
    assert len({after_changing(name) for name in ("", "mu_d", "d")}) == 3
