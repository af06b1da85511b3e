"""Every numbered statement of the paper. One that has no check says why."""

from typing import NamedTuple


class Statement(NamedTuple):
    form: str
    number: int
    subject: str
    reason: str = ""

    @property
    def prefix(self) -> str:
        """What the ids of its checks begin with."""
        return f"{self.form.lower()}{self.number}"


def _definition(number: int, subject: str, use: str) -> Statement:
    return Statement("Definition", number, subject, f"It claims nothing. {use}")


_DRAWN = "It describes the model, and the default parameters draw it"
_READ = "It defines constants, which are read from each trial's S as"
_UNUSED = "No statement uses it"

STATEMENTS = (
    Statement("Assumption", 1, "Uniform supports of size s", _DRAWN),
    Statement("Assumption", 2, "Bounded nonzeros with mean 0", _DRAWN),
    Statement("Assumption", 3, "Bounded rows and columns of S", f"{_READ} l_s and u_s"),
    Statement("Assumption", 4, "Incoherent rows and columns of S", f"{_READ} coherence_s"),
    _definition(5, "The auxiliary model", "Every trial has its matrices"),
    _definition(6, "The correlation graph", "Algorithm 3 builds it"),
    _definition(7, "Shared neighbours", "Lemmas 37 and 38 speak of them"),
    _definition(8, "The fewest shared neighbours", "unique_neighbours_a is a sampled form"),
    Statement("Lemma", 9, "Singular values of A and B"),
    Statement("Corollary", 10, "Ranks of A, B and R"),
    Statement("Lemma", 11, "Row lengths of F"),
    Statement("Corollary", 12, "Row lengths of the scaled F"),
    Statement("Lemma", 13, "Singular values of X"),
    Statement("Lemma", 14, "Column norms of X"),
    Statement("Lemma", 15, "Coherence of D"),
    Statement("Lemma", 16, "Spectral norm of D"),
    Statement("Lemma", 17, "Row lengths of Y"),
    Statement("Lemma", 18, "Submatrices of Y"),
    Statement("Theorem", 19, "Recovery by Algorithm 2"),
    Statement("Theorem", 20, "Atoms from Algorithm 3"),
    Statement("Theorem", 21, "Structural shifts"),
    _definition(22, "μ₀-incoherence", _UNUSED),
    _definition(23, "(μ₀, μ₁)-incoherence", _UNUSED),
    _definition(24, "Pairwise incoherence", "It is measured as d_coherence_a"),
    _definition(25, "The restricted isometry constant", "Theorem 33 and Lemma 43 speak of it"),
    _definition(26, "The distance between directions", "Lemma 34 speaks of it"),
    Statement(
        "Lemma",
        27,
        "That distance against the Euclidean one",
        "A textbook fact about two unit vectors, in which nothing is random",
    ),
    Statement("Theorem", 28, "Spectrum of a matrix with independent rows"),
    Statement(
        "Lemma",
        29,
        "Inverse after a change of rank 1",
        "A textbook identity (Sherman and Morrison), in which nothing is random",
    ),
    Statement(
        "Lemma",
        30,
        "Bernstein's inequality",
        "A textbook result. Lemma 14's probability is its one use, and that is checked",
    ),
    Statement("Lemma", 31, "Norm of a matrix on a random support"),
    Statement("Lemma", 32, "Nonzeros in each column"),
    Statement("Theorem", 33, "Sparse recovery by the Lasso"),
    Statement("Lemma", 34, "Error of the updated dictionary"),
    _definition(35, "Sparse rows with any mean", "Positive signs give them a nonzero mean"),
    Statement("Assumption", 36, "The correlation threshold"),
    Statement("Lemma", 37, "Scores of pairs that share one atom"),
    Statement("Lemma", 38, "Neighbours of such a pair"),
    Statement("Lemma", 39, "Second moment of a sparse row"),
    _definition(40, "Scaled sparse rows", "The rows of X are such rows"),
    Statement("Lemma", 41, "Second moment of a scaled row"),
    Statement("Lemma", 42, "Error of the thresholded Lasso"),
    Statement("Lemma", 43, "Isometry constant of a perturbed dictionary"),
    Statement("Lemma", 44, "Products of the estimate of X with its error"),
    Statement("Lemma", 45, "Norm of the rows that use one atom"),
    Statement("Lemma", 46, "Products between columns of the estimate of X"),
    Statement("Lemma", 47, "The window for the threshold"),
    Statement("Lemma", 48, "Error of one spectral atom"),
    *(
        Statement("Algorithm", number, subject, f"It claims nothing, and runs in the kind {kind}")
        for number, subject, kind in (
            (1, "Tri-factorisation through the auxiliary problems", "recovery"),
            (2, "Alternating minimisation", "recovery"),
            (3, "Spectral atoms", "spectral"),
            (4, "The unique-intersection test", "spectral"),
        )
    ),
)
