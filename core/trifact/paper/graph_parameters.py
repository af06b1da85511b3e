"""The parameters of Algorithms 3 and 4."""

from trifact.study.parameters import Parameter, tolerance

GRAPH_DELTA = 0.01
ALGORITHM_3 = (
    tolerance(
        "solver_delta",
        "",
        f"The Δ in a solver's thresholds ({GRAPH_DELTA} for Algorithm 3)",
        0.1,
        group="method",
    ),
    tolerance("xi", r"\xi", "Algorithm 3's atom separation", 0.6, group="method"),
    Parameter("rho_p", r"\rho_p", "Algorithm 4's threshold", 62 / 64, 0, 1, group="method"),
)
