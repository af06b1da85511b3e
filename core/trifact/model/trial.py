"""One trial of the model. Each of its matrices is worked out when it is first asked for."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.model.auxiliary import Auxiliary
from trifact.model.generator import Coefficients, Generator, Instances
from trifact.model.model_parameters import DATA
from trifact.model.streams import chosen_entries, normal
from trifact.solving import truncated_svd
from trifact.study.parameters import Setting
from trifact.study.parts import Option
from trifact.study.seeding import stream_keys, trial_rng


class Draws:
    """The trials of one setting."""

    def __init__(self, seed: int, setting: Setting, options: Mapping[str, Option]) -> None:
        self.generator, self.options = Generator(seed, setting, options), options
        shared = {
            p.name: setting[p.sets[0]]
            for p in DATA
            if p.sets and p.sets[0] in setting and setting[p.sets[0]] == setting.get(p.sets[1])
        }
        self.parameters = MappingProxyType(shared | setting)

    def draw(self, index: int) -> "Trial":
        return Trial(self, index)

    @property
    def at_once(self) -> int:
        return self.generator.at_once

    def bundle(self, indices: Sequence[int]) -> "Bundle":
        return Bundle(self.generator, self.parameters, indices)


class Bundle:
    """The factors of up to `at_once` trials, as `Instances` holds them, each drawn when read."""

    def __init__(self, generator: Generator, parameters: Mapping[str, Any], indices: Sequence[int]):
        self._generator, self.parameters, self.count = generator, parameters, len(indices)
        self.keys = partial(stream_keys, generator.family, indices)
        self.is_papers_model, self.may_be_empty = generator.is_papers_model, generator.may_be_empty

    @cached_property
    def a(self) -> Coefficients:
        return self._generator.side(self.keys, "a")

    @cached_property
    def b(self) -> Coefficients:
        return self._generator.side(self.keys, "b")

    @cached_property
    def latents(self) -> Floats:
        return self._generator.latents(self.keys, self.count)

    @property
    def instances(self) -> Instances:
        return Instances(self.a, self.latents, self.b, self.keys)


def _read_only(matrix: Floats) -> Floats:
    view = matrix.view()
    view.flags.writeable = False
    return view


def _auxiliary(name: str) -> Any:
    return property(lambda trial: _read_only(trial.auxiliary.matrices()[name]))


class Trial:
    """One draw of R = A S Bᵀ, as a statistic receives it and as `trifact.sample` returns it.

    Each matrix is computed when it is first read, and is read-only.

    Attributes
    ----------
    A, S, B : ndarray
        The factors: n×k, k×k and m×k.
    R : ndarray
        Their product as a solver sees it, with any noise, and NaN where it is not observed.
    X_A, X_B, D_A, D_B, Y_U, Y_V, S_tilde : ndarray
        The auxiliary problem of Definition 5: Y_U = X_A D_B, Y_V = X_B D_A and R = X_A S̃ X_Bᵀ.
    parameters : mapping
        The cell's parameters. `s` is there where `s_a` and `s_b` agree, and so are its like.
    rng : numpy.random.Generator
        This trial's own, for whatever else a statistic draws.

    Examples
    --------
    >>> import trifact
    >>> trial = trifact.sample(n=60, m=50, k=6, s=2)
    >>> trial.R.shape, bool(np.allclose(trial.Y_U, trial.X_A @ trial.D_B))
    ((60, 50), True)
    """

    def __init__(self, draws: Draws, index: int) -> None:
        self.draws, self._generator, self.index = draws, draws.generator, index
        self.parameters, self.options = draws.parameters, draws.options
        self.bundle = draws.bundle([index])

    def key(self, purpose: str) -> int:
        return int(self.bundle.keys(purpose)[0])

    def __repr__(self) -> str:
        return f"<Trial {self.index} of {dict(self.parameters)}>"

    @property
    def a(self) -> Coefficients:
        return self.bundle.a

    @property
    def b(self) -> Coefficients:
        return self.bundle.b

    @property
    def latent(self) -> Floats:
        return np.asarray(self.bundle.latents[0])

    @cached_property
    def A(self) -> Floats:
        return _read_only(self.a.dense)

    @cached_property
    def B(self) -> Floats:
        return _read_only(self.b.dense)

    @cached_property
    def S(self) -> Floats:
        return _read_only(self.latent)

    @cached_property
    def complete(self) -> Floats:
        """R with any noise, and no gaps."""
        R = self.A @ self.latent @ self.B.T
        if noise := self.parameters.get("noise"):
            R += noise * math.sqrt(np.vdot(R, R) / R.size) * normal(self.key("noise"), *R.shape)
        return _read_only(R)

    @cached_property
    def R(self) -> Floats:
        if (share := self.parameters.get("observed", 1)) == 1:
            return self.complete
        seen = chosen_entries(self.key("observed"), share, *self.complete.shape)
        return _read_only(np.where(seen, self.complete, np.nan))

    @property
    def is_plain_product(self) -> bool:
        """Whether R is A S Bᵀ, without noise or gaps."""
        return not self.parameters.get("noise") and self.parameters.get("observed", 1) == 1

    @cached_property
    def sparsity(self) -> tuple[int, int]:
        """The nonzeros in the fullest row of A and of B, and at least 1: what a solver is told."""
        a, b = (max(block.width for block in rows.blocks()) for rows in (self.a, self.b))
        return a, b

    @cached_property
    def auxiliary(self) -> Auxiliary:
        """Under noise, in the coordinates of the noisy R's leading singular vectors."""
        factors = self.A, self.latent, self.B
        if not self.parameters.get("noise"):
            return Auxiliary.exact(*factors)
        svd = truncated_svd(
            self.complete, len(self.latent), np.random.default_rng(self.key("svd") % 2**64)
        )
        return Auxiliary.observed(*factors, svd.left, svd.values, svd.right)

    X_A, X_B, D_A, D_B, Y_U, Y_V, S_tilde = map(
        _auxiliary, ("X_A", "X_B", "D_A", "D_B", "Y_U", "Y_V", "S_tilde")
    )

    @cached_property
    def rng(self) -> np.random.Generator:
        return self.rng_for("user")

    def rng_for(self, purpose: str) -> np.random.Generator:
        return trial_rng(self._generator.family, purpose, self.index)

    def arrays(self) -> dict[str, Floats]:
        """What a replay hands over. R is among them where it is not simply the product."""
        factors = {"A": self.A, "S": self.S, "B": self.B}
        seen = {} if self.is_plain_product else {"R": self.R}
        return factors | self.auxiliary.matrices() | seen
