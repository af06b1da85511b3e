"""What several of the built-in kinds declare alike."""

from functools import partial

from trifact.checks.mirror import both_sides
from trifact.checks.vocabulary import Statistic
from trifact.model import model_parameters as model
from trifact.model.constants import CONSTANTS
from trifact.model.laws import model_numbers
from trifact.study.kind import Kind

HIGH_RATES = (
    "A high rate is not a refutation: each bound is promised only with a probability, "
    "and that probability is often empty at small sizes."
)
# A kind whose trials draw R = A S Bᵀ.
model_kind = partial(
    Kind,
    draws=model.DRAWS,
    settle=model.settle,
    array_bytes=model.array_bytes,
    constants=CONSTANTS,
    own_numbers=model_numbers,
    remark=HIGH_RATES,
)
UNIT_FLOOR = "1e-12"
# An iterative solver settles some way above the rounding of a single operation.
SOLVER_FLOOR = "1e-10"

LATENT = [
    Statistic("l_s", "l_s", "Least length of a row or column of S"),
    Statistic("u_s", "u_s", "Greatest length of a row or column of S"),
    Statistic(
        "coherence_s",
        r"\frac{\mu_s}{\sqrt{d}}",
        "Largest absolute cosine between two rows or two columns of S",
        greatest="1",
        floor=UNIT_FLOOR,
    ),
    Statistic("rank_s", "d", "Rank of S", greatest="k"),
]


def atom_error(name: str, symbol: str, meaning: str) -> Statistic:
    return Statistic(name, symbol, meaning, greatest="sqrt(2)", floor=SOLVER_FLOOR)


DICTIONARY = both_sides(
    atom_error("d_error_max_a", r"\epsilon_A^D", "Worst atom of the estimate of D_A (Eq. 24)"),
    atom_error("d_error_mean_a", "E_{D_A}", "Mean atom error of the estimate of D_A (Eq. 60)"),
    Statistic("atoms_found_a", r"\hat{k}_A", "Atoms that Algorithm 3 found for D_A, if it ran"),
    Statistic("rho_a", r"\rho_U", "Correlation threshold used on Y_U, if Algorithm 3 ran"),
    Statistic("rho_from_window_a", "w_U", "1 if rho_a came from Eqs. 64-65, 0 if from the data"),
)
