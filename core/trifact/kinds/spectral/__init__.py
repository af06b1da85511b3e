"""The kind `spectral`: Algorithm 3, and Theorem 20."""

from dataclasses import replace

from trifact.checks.mirror import both_sides
from trifact.checks.vocabulary import Statistic
from trifact.kinds.shared import (
    DICTIONARY,
    LATENT,
    atom_error,
    model_kind,
)
from trifact.kinds.spectral.theorem20 import CHECKS
from trifact.model import model_parameters as model
from trifact.paper.graph_parameters import ALGORITHM_3, GRAPH_DELTA
from trifact.study.parameters import tolerance
from trifact.study.parts import Code, Measure, ReplayFigure

_SPECTRAL = both_sides(
    Statistic("edges_a", "|E_U|", "Edges in the correlation graph of Y_U"),
    atom_error("random_error_a", r"E_{D_A}^{\mathrm{random}}", "d_error_mean_a of random atoms"),
)


_NAME = "spectral"
PARTS = (
    model_kind(
        _NAME,
        "Runs Algorithm 3, and checks Theorem 20",
        (
            *model.DATA,
            *(
                replace(p, default=GRAPH_DELTA) if p.name == "solver_delta" else p
                for p in ALGORITHM_3
            ),
            *model.EVALUATION,
            tolerance("delta_n", r"\Delta_N", "Theorem 20's Δ_N; by default, 0.01"),
        ),
        estimate=model.dense_cost,
        labels=(*model.LABELS, "delta"),
        catalogue=tuple(CHECKS),
        figures=(
            ReplayFigure(
                "pairs",
                "The thresholds of Algorithms 3 and 4",
                Code("trifact.kinds.spectral.pair_figure:thresholds"),
            ),
        ),
        plotted=("d_error_mean_a", "random_error_a"),
        example="d_error_max_a <= 0.1",
    ),
    Measure(
        _NAME,
        (_NAME,),
        (*LATENT, *DICTIONARY, *_SPECTRAL),
        Code("trifact.kinds.spectral.atom_trial:measure"),
    ),
)
