"""What is typed in the form, and the spec that it stands for."""

import pytest

from trifact.common.errors import InputError
from trifact.kinds.built_in import BUILT_IN
from trifact.study.parameters import Parameter
from trifact.study.plan import plan_experiment
from trifact_service.web.form_fields import field_texts, read_spec
from trifact_service.web.presets import presets
from trifact_service.web.typed_values import axis_text, read_axis


def read(path, text):
    spec = read_spec({path: text}, BUILT_IN)
    return spec["parameters"].popitem()[1] if "parameters" in spec else spec[path]


@pytest.mark.parametrize(
    ("path", "text", "meant"),
    [
        ("parameters.m", "1, 200", [1, 200]),
        ("parameters.m", "1_200", 1200),
        ("parameters.m", "1e3", 1000),
        ("parameters.s", "3 5 7", [3, 5, 7]),
        ("parameters.amp_max", "1.000", 1),
        ("parameters.m", "100 to 1 000 step 50", {"from": 100, "to": 1000, "step": 50}),
        ("parameters.m", "100 to 6400 factor 2", {"from": 100, "to": 6400, "factor": 2}),
        ("parameters.m", "max(n,2) - 1, 30 * k", ["max(n,2) - 1", "30 * k"]),
        ("parameters.rank", "unset, 3", [None, 3]),
        ("trials", "10,000", 10_000),
        ("trials", "10\u202f000", 10_000),
        ("seed", "9007199254740991", 2**53 - 1),
        ("name", "1.000", "1.000"),
        ("paired", "n, m; k s", [["n", "m"], ["k", "s"]]),
    ],
)
def test_a_text_is_the_value_meant(path, text, meant):
    assert read(path, text) == meant


@pytest.mark.parametrize(
    "text", ["1 200", "1\u00a0200", "1.000", "1,200", "5, 1 200", "1.000 to 2.000"]
)
def test_what_could_mean_two_things_is_a_question(text):
    with pytest.raises(InputError, match=r"parameters\.m: Is .*\?"):
        read("parameters.m", text)


def test_a_plugins_texts_survive_the_form():
    parameter = Parameter("label", "", "", "a", form="text")
    values = ["3", "a, b", 'say "x"', " wide ", "", "unset", "1 to 3"]
    assert read_axis(parameter, axis_text(values, is_text=True)) == values


def test_every_spec_survives_the_form():
    own = {
        "parameters": {"m": {"from": 50, "to": 200, "factor": 2}, "n": [1, 2, 3], "delta": 1e-5},
        "paired": [["m", "n"]],
        "checks": ["max(l_s, 1) <= 2", "lemma15"],
        "stop": {"check": "lemma15.b", "width": 0.01},
        "statistics": ["l_s", "u_s"],
        "time_limit": 2.5,
    }
    solve = {"for": "n", "between": ["max(k, 20)", 2000], "check": "lemma15.a", "rate": 0.05}
    later = [{"solve": solve}, {"keep": 0}, {"sampler": "splitting", "checks": ["lemma15.a"]}]
    for document in (own, *later, *(spec for _, spec in presets(BUILT_IN))):
        spec = plan_experiment(document, BUILT_IN).spec
        typed = read_spec(field_texts(spec.model_dump(mode="json"), BUILT_IN), BUILT_IN)
        again = plan_experiment(typed, BUILT_IN).spec
        assert again == spec
        assert list(again.parameters) == list(spec.parameters)
