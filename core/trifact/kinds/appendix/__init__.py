"""The paper's appendix, added to the built-in kinds. Its checks run only when a spec names them."""

from collections.abc import Iterable
from dataclasses import replace

from trifact.checks.check import Check
from trifact.checks.vocabulary import Constant
from trifact.kinds.appendix import proof19, proof20, random_matrices
from trifact.study.kind import Kind
from trifact.study.parameters import Parameter
from trifact.study.registry import Registry


def with_appendix(registry: Registry) -> Registry:
    """Each statement goes to the cheapest kind that can test it."""
    kinds = registry.kinds
    return registry.extended(
        _extended(
            kinds["bounds"],
            random_matrices.CHECKS,
            random_matrices.CONSTANTS,
            random_matrices.PARAMETERS,
        ),
        _extended(kinds["recovery"], proof19.CHECKS, proof19.CONSTANTS),
        _extended(kinds["spectral"], proof20.CHECKS),
        *random_matrices.MEASURES,
        *proof19.MEASURES,
        *proof20.MEASURES,
    )


def _extended(
    kind: Kind,
    checks: Iterable[Check],
    constants: Iterable[Constant] = (),
    parameters: Iterable[Parameter] = (),
) -> Kind:
    return replace(
        kind,
        declared=(*kind.declared, *parameters),
        constants=(*kind.constants, *constants),
        catalogue=(*kind.catalogue, *(replace(check, is_default=False) for check in checks)),
    )
