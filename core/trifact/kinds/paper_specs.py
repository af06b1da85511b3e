"""The paper's experiments, and the settings that expose its wrong bounds, as ordinary specs."""

from typing import Any

from trifact.model.model_parameters import OTHER_MODELS

Spec = dict[str, Any]

# The figures have the paper's trial counts. Shares are compared on more trials of the same cells.
PAPER_TRIALS = 200
MORE_TRIALS = 10_000


def _spec(name: str, kind: str, trials: int, checks: str, **parameters: Any) -> Spec:
    return {
        "name": name,
        "kind": kind,
        "trials": trials,
        "parameters": parameters,
        "checks": checks.split(),
    }


def _recovery(name: str, **parameters: Any) -> Spec:
    return _spec(name, "recovery", 5, "recovery", **{"method": "paper"} | parameters)


_SPARSITIES = {"from": 3, "to": 45, "step": 2}
_RANKS = [None, 40, 30, 20, 10]
_SECTION_7_2 = {"n": 3000, "m": 4000, "amp_max": 1.1, "perturbation": 0.001, "delta": 0.01}
_NEAR_ITS_CONDITIONS = _SECTION_7_2 | {"n": 20_000, "m": 20_000, "s": 2, "delta": 0.15}

SPECS: dict[str, Spec] = {
    "6.1": _spec("§6.1: singular values of A", "bounds", PAPER_TRIALS, "lemma9", n=5000, k=10),
    "6.2": _spec(
        "§6.2: the auxiliary coefficients",
        "bounds",
        PAPER_TRIALS,
        "corollary12 lemma13 lemma14 lemma17 lemma18 theorem21",
        delta=[0.01, 0.05, 0.1, 0.2, 0.25],
        column_slack=0.001,
    ),
    "6.3": _spec(
        "§6.3: the dictionaries", "bounds", PAPER_TRIALS, "lemma15 lemma16", m=500, delta=0.05
    ),
    "exp1": _recovery("Experiment 1: s = 3", s=3, iterations=20),
    "exp1 sweep": _recovery(
        "Experiment 1: sparsity", s=_SPARSITIES, iterations=200, method=["paper", "auto"]
    ),
    "exp2": _recovery(
        "Experiment 2: duplicated atoms",
        s=5,
        iterations=50,
        duplicate_ratio={"from": 0, "to": 1, "step": 0.1},
    ),
    "exp3": _recovery(
        "Experiment 3: rank of S", rank=_RANKS, iterations=50, method=["paper", "auto"]
    ),
    "7.2": _spec("§7.2: spectral atoms", "spectral", 15, "theorem20", s=[2, 3], **_SECTION_7_2),
    "7.2 lower": _spec(
        "§7.2 with a lower rho_p", "spectral", 15, "theorem20", s=[2, 3], rho_p=0.75, **_SECTION_7_2
    ),
    "angle": _spec(
        "Eq. 75 at a large k",
        "bounds",
        200,
        "theorem21.angle",
        k=200,
        m=20_000,
        pairs=500,
        delta=0.05,
    ),
    "low rank": _spec("Lemma 16 at rank 5", "bounds", 200, "lemma16", rank=5),
    "gamma": _spec(
        "Lemma 18 at rank 2",
        "bounds",
        200,
        "lemma18",
        k=20,
        rank=2,
        rows=1500,
        m=20_000,
        delta=0.02,
    ),
    "orthogonal": _spec(
        "Lemma 18 with an orthogonal S", "bounds", 200, "lemma18", perturbation=0, delta=0.01
    ),
    "few rows": _spec(
        "Lemmas 11 and 15 with few rows",
        "bounds",
        200,
        "lemma11 lemma15",
        n=[30, 1500],
        m=20_000,
        delta=0.2,
    ),
    "columns": _spec(
        "Lemma 14 with many rows in B",
        "bounds",
        200,
        "lemma14.both",
        n=400,
        m=200_000,
        perturbation=0,
        delta=0.05,
        column_slack=0.0035,
    ),
    "scaled": _spec(
        "Theorem 20 with B scaled by 1e-6",
        "spectral",
        15,
        "theorem20.error lemma48",
        s=2,
        amp_min_b=1e-6,
        amp_max_b=1.1e-6,
        **_SECTION_7_2,
    ),
    "feasible": _spec(
        "The tolerance of §7.1.1",
        "recovery",
        20,
        "theorem19.feasible",
        method="theorem19",
        iterations=1,
    ),
    "large slack": _spec(
        "Lemma 32 at a large δ", "bounds", 200, "lemma32.both", n=5, m=5, s=1, count_slack=18.5
    ),
    "far atoms": _spec(
        "Lemma 43 far from the truth", "recovery", 10, "lemma43", method="paper", iterations=1, k=20
    ),
    "two directions": _spec(
        "Lemma 38 at rank 2",
        "spectral",
        20,
        "lemma38",
        **{"n": 250, "m": 50, "k": 10, "s": 1, "amp_max": 1, "rank": 2, "delta_n": 0.5},
    ),
    "proof 19 model": _spec(
        "Theorem 19's proof: the model",
        "bounds",
        20,
        "lemma9 entries lemma13 lemma14 lemma15 lemma16 lemma31 lemma32 lemma45",
        **_NEAR_ITS_CONDITIONS,
    ),
    "proof 19": _spec(
        "Theorem 19's proof: one iteration",
        "recovery",
        3,
        "theorem33 lemma34 lemma42 lemma43 lemma44 lemma46 theorem19.coefficients",
        **_NEAR_ITS_CONDITIONS | {"method": "theorem19", "iterations": 1},
    ),
    "proof 20 model": _spec(
        "Theorem 20's proof: the model",
        "bounds",
        20,
        "lemma9 entries lemma15 lemma18",
        s=2,
        **_SECTION_7_2,
    ),
    "proof 20": _spec(
        "Theorem 20's proof: the graph",
        "spectral",
        5,
        "assumption36 lemma37 lemma38 lemma47 lemma48 theorem20.error",
        s=2,
        **_SECTION_7_2,
    ),
    "dense": _spec(
        "Eq. 54 with dense rows",
        "recovery",
        10,
        "theorem19.coefficients",
        **{
            "n": 400,
            "m": 400,
            "k": 120,
            "s": 100,
            "method": "theorem19",
            "iterations": 1,
            "init_error": 1e-5,
        },
    ),
}

# Each differs from the paper's model in one way, and they are the cells of one spec, in this order.
MODELS: dict[str, dict[str, Any]] = {
    "The paper's": {},
    "Gaussian values": {"values": "gaussian"},
    "Student's t, 5 degrees": {"values": "student_t"},
    "Positive values": {"signs": "positive"},
    "Bernoulli supports": {"support": "bernoulli"},
    "Atom j weighted 1/j": {"atom_skew": 1},
    "S of condition 1,000": {"condition": 1000},
}
_AXES = {
    p.name: [model.get(p.name, p.default) for model in MODELS.values()]
    for p in OTHER_MODELS
    if any(p.name in model for model in MODELS.values())
}
SPECS["models"] = _spec(
    "The bounds under other models",
    "bounds",
    500,
    "lemma9.both.a corollary10 lemma11.both.a.corrected entries.both.a lemma13.both.a "
    "lemma14.both.a.corrected lemma15.a.corrected lemma16.a.corrected lemma17.a "
    "lemma18.a.corrected theorem21.norm.a theorem21.condition theorem21.angle.a.corrected",
    **{"n": 10_000, "m": 10_000, "k": 10} | _AXES,
) | {"paired": [list(_AXES)]}
# Each Δ puts the rate near 1e-15.
SPECS["tail"] = _spec(
    "Lemma 9's far tail", "bounds", 8, "lemma9.upper.a", n=2000, k=10, s=[1, 3], delta=[0.62, 0.32]
) | {"sampler": "splitting", "paired": [["s", "delta"]]}
SPECS |= {
    f"{key} more": SPECS[key]
    | {"name": f"{SPECS[key]['name']}, more trials", "trials": MORE_TRIALS}
    for key in ("6.1", "6.2", "6.3")
}

# What the form for a new experiment starts from.
PRESETS: list[Spec] = [
    _spec(
        "§6.3, against sample size",
        "bounds",
        2000,
        "lemma15 lemma16",
        m=[300, 500, 800, 1200],
        delta=0.05,
    ),
    *(SPECS[key] for key in ("6.1", "6.2", "6.3", "exp1", "exp1 sweep", "exp2", "exp3", "7.2")),
]
