"""The kind `recovery`: a solver against the true factors, and Theorem 19."""

import math
from collections.abc import Mapping
from typing import Any

from trifact.kinds.recovery.error_statistics import STATISTICS
from trifact.kinds.recovery.theorem19 import CHECKS
from trifact.kinds.shared import model_kind
from trifact.model import model_parameters as model
from trifact.paper.graph_parameters import ALGORITHM_3, GRAPH_DELTA
from trifact.study.parameters import Parameter, Setting, choice, count, tolerance
from trifact.study.parts import Code, Impossible, Measure, Option, ReplayFigure

NAME = "recovery"
_HERE = "trifact.kinds.recovery"


def _algorithm_2(name: str, meaning: str, *starts: str) -> Option:
    """`starts` are the choices of `init`, the default first."""

    def settle(values: Setting, given: Mapping[str, Any]) -> None:
        if values["observed"] < 1:
            reason = f"the method {name} starts from the SVD of R, so it needs every entry"
            raise Impossible("observed", reason)
        if values["init"] != "perturbed":
            values["init_error"] = None
        if values["init"] == "spectral":
            values["solver_delta"] = given.get("solver_delta", GRAPH_DELTA)
        else:
            values["xi"] = values["rho_p"] = None
            if name != "theorem19":
                values["solver_delta"] = None

    start = "Algorithm 2's start (`perturbed` by default for theorem19)"
    distance = "Distance of each `perturbed` atom from the truth"
    duplicates = "Share of starting atoms made identical"
    parameters = (
        choice("init", start, *starts, group="method"),
        Parameter("init_error", "", distance, 1e-3, 0, math.sqrt(2), group="method"),
        count("iterations", "Iterations of Algorithm 2", 20, 10**5, symbol="T", group="method"),
        Parameter("duplicate_ratio", "", duplicates, 0.0, 0, 1, group="method"),
        *ALGORITHM_3,
    )
    return Option(
        name,
        "method",
        (NAME,),
        meaning,
        Code(f"{_HERE}.algorithm2:{name}"),
        parameters=parameters,
        settle=settle,
        slowness=lambda setting: 0.1 * (2 + setting["iterations"]),
    )


PARTS = (
    model_kind(
        NAME,
        "Runs a solver, and checks Theorem 19",
        (
            *model.DATA,
            Parameter(
                "noise",
                "",
                "Gaussian noise, relative to R's RMS entry",
                0.0,
                0,
                1e3,
                never_ignored=True,
            ),
            Parameter(
                "observed",
                "",
                "The chance that a solver sees an entry of R",
                1.0,
                1e-6,
                1,
                implied=True,
                never_ignored=True,
            ),
            choice("method", "The solver", "auto", group="method"),
            *model.EVALUATION,
            tolerance("eta", r"\eta", "Theorem 19's η; by default, 0.99/√max(s_a, s_b)"),
        ),
        estimate=model.dense_cost,
        labels=(*model.LABELS, "method", "delta"),
        catalogue=tuple(CHECKS),
        figures=(
            ReplayFigure(
                "convergence",
                "Errors after each iteration",
                Code(f"{_HERE}.convergence:curves"),
                on_page=True,
            ),
        ),
        plotted=("d_error_mean_a", "x_error_mean_a"),
        headline=("recovery.exact", "recovery.approximate"),
        example="d_error_max_a <= 0.1",
    ),
    Measure(NAME, (NAME,), STATISTICS, Code(f"{_HERE}.scoring:measure"), timed=True),
    Option("auto", "method", (NAME,), "The estimator's solver", Code(f"{_HERE}.auto:solve"), "2"),
    _algorithm_2("paper", "Algorithm 2 with FISTA", "random", "spectral", "perturbed"),
    _algorithm_2(
        "theorem19", "Algorithm 2 as Theorem 19 has it", "perturbed", "random", "spectral"
    ),
)
