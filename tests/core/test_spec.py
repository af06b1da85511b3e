import re

import pytest

from trifact.common.errors import InputError
from trifact.kinds.built_in import BUILT_IN
from trifact.study.documents import read_document
from trifact.study.plan import plan_experiment


def plan(text, is_json=False):
    content = text if isinstance(text, bytes) else text.encode()
    return plan_experiment(read_document(content, is_json=is_json), BUILT_IN)


def keys(text):
    return [planned.cell.key for planned in plan(text).cells]


def test_axes_multiply_and_delta_adds_no_cell():
    found = plan("parameters: {m: [500, 1200], s: {from: 3, to: 9, step: 2}, delta: [0.05, 0.1]}")
    assert (len(found.cells), found.trials_total, found.swept) == (8, 1600, ["m", "s", "delta"])
    assert found.cells[1].points == [
        {"n": 1500, "m": 500, "k": 50, "s": 5, "delta": d} for d in (0.05, 0.1)
    ]


def test_paired_axes_move_together():
    found = plan("{parameters: {n: [100, 200], m: [300, 400], s: [1, 2]}, paired: [[n, m]]}")
    assert {(c.cell.parameters["n"], c.cell.parameters["m"]) for c in found.cells} == {
        (100, 300),
        (200, 400),
    }
    assert len(found.cells) == 4


def settings(text, *names):
    return [tuple(c.points[0][name] for name in names) for c in plan(text).cells]


def test_a_parameter_can_follow_others():
    text = "parameters: {m: n, n: 30 * k * log(k), k: [4, 8], s: k / 2, delta: 3 * 0.1 / k}"
    assert settings(text, "n", "m", "s", "delta") == [(166, 166, 2, 0.075), (499, 499, 4, 0.0375)]
    assert (plan(text).swept, plan(text).derived) == (["k"], ["m", "n", "s", "delta"])
    assert keys("parameters: {m: n, n: 100 * s_b}") == keys("parameters: {n: 300, m: 300}")
    assert settings("parameters: {n: [k, 2 * k, 7]}", "n") == [(50,), (100,), (7,)]


@pytest.mark.parametrize(
    ("name", "span", "values"),
    [
        ("n", "from: 100, to: 6400, factor: 2", [100, 200, 400, 800, 1600, 3200, 6400]),
        ("n", "from: 1, to: 6, factor: 1.3", [1, 2, 3, 4, 5]),
        ("perturbation", "from: 1, to: 1e-3, factor: 0.1", [1, 0.1, 0.01, 0.001]),
        ("n", "from: 10, to: 100, factor: 3.1622776601683795", [10, 32, 100]),
    ],
)
def test_a_geometric_range(name, span, values):
    assert settings(f"parameters: {{{name}: {{{span}}}}}", name) == [(v,) for v in values]


def test_numbers_are_numbers_however_they_are_written():
    found = plan("{trials: 1e5, parameters: {n: 100_000, perturbation: 1e-3, m: 2.0e3}}")
    parameters = found.cells[0].cell.parameters
    assert (found.spec.trials, parameters["n"], parameters["m"]) == (100_000, 100_000, 2000)
    assert parameters["perturbation"] == 0.001


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "{}",
            "{trials: 7, checks: [lemma9], parameters: {s_a: 3.0, amp_min: 1, delta: 0.3}}",
        ),
        ("{}", "parameters: {method: paper, iterations: 5, noise: 0}"),
        ("{}", "name:\nparameters:\n"),
        ("parameters: {s: 4, s_b: 2}", "parameters: {s_b: 2, s_a: 4}"),
        ("parameters: {rank: 5}", "parameters: {rank: 5, perturbation: [0.1, 0.7]}"),
        (
            "parameters: {perturbation: [0.1, 0.2, 0.3]}",
            "parameters: {perturbation: {from: 0.1, to: 0.3, step: 0.1}}",
        ),
        ("kind: recovery", "{kind: recovery, parameters: {init: spectral, rows: 4}}"),
    ],
)
def test_the_same_content_is_the_same_cell(one, other):
    assert keys(one) == keys(other)


def test_different_content_is_a_different_cell():
    specs = [
        "{}",
        "seed: 1",
        "kind: spectral",
        "parameters: {rows: 4}",
        "parameters: {s_a: 4}",
        "parameters: {s_b: 4}",
    ]
    assert len({keys(spec)[0] for spec in specs}) == len(specs)


def test_a_parameter_without_effect_is_reported_and_labels_no_row():
    found = plan(
        "{kind: recovery, parameters: {method: [auto, paper], iterations: [5, 9], rows: 3}}"
    )
    assert [cell.points[0].get("iterations") for cell in found.cells] == [None, 5, 9]
    assert found.ignored == ["rows"]


@pytest.mark.parametrize(
    "text",
    [
        "parameters: {s_a: [2, 3], rank: [null, 4]}",
        "{kind: recovery, parameters: {method: [auto, paper, theorem19]}}",
        "{kind: recovery, parameters: {method: theorem19, init: [spectral, perturbed]}}",
    ],
)
def test_the_spec_with_its_defaults_means_the_same(text):
    filled = plan(text).spec
    assert filled.parameters["n"] == 1500
    assert [
        planned.cell.key for planned in plan_experiment(filled.model_dump(), BUILT_IN).cells
    ] == keys(text)


def test_what_decides_a_stop_is_reported():
    stop = "checks: [lemma9.both.a], stop: {check: lemma15.b, delta: 0.01, violations: 5}"
    alone, beside = plan(f"{{{stop}}}"), plan(f"{{{stop}, parameters: {{delta: 0.2}}}}")
    assert [check.id for check in alone.checks] == ["lemma9.both.a", "lemma15.b"]
    assert [point["delta"] for point in alone.cells[0].points] == [0.01]
    assert [point["delta"] for point in beside.cells[0].points] == [0.2, 0.01]


def test_every_cell_labels_its_sparsities_alike():
    points = [cell.points[0] for cell in plan("parameters: {s_a: [2, 3]}").cells]
    assert [(point["s_a"], point["s_b"]) for point in points] == [(2, 3), (3, 3)]


MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}\n" for n in range(12)
)
BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{inner}'] * 9)}]\n"
    for inner, name in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameters: {k: 8, s: [3, 9]}", "parameters.s: 9 exceeds k = 8, in the cell (k=8, s=9)"),
        ("parameters: {s_b: 60}", "parameters.s_b: 60 exceeds k = 50"),
        ("parameters: {rank: 51}", "parameters.rank: 51 exceeds"),
        ("parameters: {amp_min: 2}", "parameters.amp_min: 2.0 exceeds amp_max = 1.5"),
        ("parameters: {noise: 0.1}", "parameters.noise: only `kind: recovery`"),
        ("parameters: {perturbation: .nan}", "parameters.perturbation: must be a number from 0"),
        (
            "parameters: {delta: [0.5, 1]}",
            "parameters.delta: must be a number strictly between 0 and 1, not 1",
        ),
        ("parameters: {n: 2.5}", "parameters.n: must be a whole number"),
        ("parameters: {n: true}", "parameters.n: must be a whole number"),
        ("parameters: {n: []}", "parameters.n: is an empty list"),
        ("parameters: {n: {from: 9, to: 3}}", "never lead from 9 to 3"),
        ("parameters: {delta: {from: 0.1, to: 0.3}}", "a range needs `step`"),
        ("parameters: {n: m, m: n}", "follows itself: n → m → n"),
        ("parameters: {n: 30 * kk}", "unknown name 'kk'; the nearest is 'k'"),
        ("parameters: {n: rank}", "follows rank, which is not set"),
        ("parameters: {n: 9 * s, s_a: 2}", "follows s, but the spec sets s_a"),
        ("parameters: {n: k - 50}", "k - 50 must be a whole number from 1 to"),
        ("parameters: {n: {from: 1, to: 9, factor: 1}}", "factors of 1 never lead"),
        ("parameters: {n: {from: 1, to: 9, factor: 2, step: 1}}", "not both"),
        ("statistics: [nope]", "statistics: unknown statistic 'nope'"),
        ("kind: bound", "kind: unknown kind 'bound'; the nearest is 'bounds'"),
        ("checks: [l_s >= s]", "name a side: s_a or s_b"),
        ("parameters: {detla: 0.1}", "the nearest is 'delta'"),
        ("parameters: {method: papr}", "the nearest is 'paper'"),
        ("trails: 5", "trails: unknown key 'trails'; the nearest is 'trials'"),
        ("delta: 0.1", "delta: belongs under `parameters`"),
        ("trials: 0", "trials: must be greater than or equal to 1"),
        ("trials: true", "trials: must be a valid integer"),
        ("seed: 9007199254740993", "seed: must be less than"),
        ("checks: [lema15]", "checks: unknown check 'lema15'; the nearest is 'lemma15'"),
        ("{parameters: {n: [1, 2], m: [3]}, paired: [[n, m]]}", "n has 2 and m has 1"),
        ("stop: {check: lemma15, violations: 3}", "stop.check: 'lemma15' selects 4 checks"),
        ("stop: {check: lemma15.a}", "stop: needs one of"),
        ("solve: {for: n}", "solve.between: is missing; write all of it, as in solve: {for: n, b"),
        (
            "{stop: {check: lemma15.a, width: 0.1}, parameters: {delta: [0.1, 0.2]}}",
            "stop.delta: is needed",
        ),
        ("trials: 5\ntrials: 6", "duplicate key"),
        ("trials: [5", "is not valid YAML on line 1"),
        ("", "but is empty"),
        ("a: !!python/object/apply:os.getpid []", "is not valid YAML"),
        ("parameters: {n: {from: 1, to: 1e12}}", "the range has 1.00e+12 values"),
        (
            "parameters: {n: {from: 1, to: 1000}, m: {from: 1, to: 1000}}",
            "1,000,000 cells; the limit is",
        ),
        ("parameters: {k: 1e6}", "parameters.k: one trial would need"),
        ("{trials: 1e9, parameters: {n: {from: 1, to: 11}}}", "trials: 11 cells"),
        (BOMB, "counting what aliases stand for"),
        (MERGE_BOMB, "counting what aliases stand for"),
        ('name: "\\U99999999"', "is not valid YAML"),
        ("name: 9999-12-31 23:59:59.9999999", "is not valid YAML"),
        ("trials: 0x" + "f" * 5000, "trials: must be less than"),
        ("a: &a [*a]", "nested more than"),
        ("[" * 5000, "nested more than"),
        ("#" * 2**21, "larger than the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_spec_is_refused_in_one_line_that_names_the_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        plan(text)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"parameters": {"delta": NaN}}', "parameters.delta"),
        ('{"seed": 1, "seed": 2}', "has the key 'seed' twice"),
        ('{"seed": 1,}', "not valid JSON"),
        ("[" * 100_000, "nested more than"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_json_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        plan(text, is_json=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("is_json", [False, True])
def test_files_as_editors_save_them(encoding, is_json):
    assert plan('{"name": "Δ",\r\n"trials": 5}\r\n'.encode(encoding), is_json).spec.name == "Δ"
