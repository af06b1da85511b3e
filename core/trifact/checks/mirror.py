"""Write side a and get side b: R = A S Bᵀ is symmetric under transposition."""

import re
from dataclasses import fields, replace
from typing import Any, TypeVar

_SWAPS = dict(zip("abABUVnm", "baBAVUmn", strict=True))
_SIDED = re.compile(r"(?<=[_.])[ab]\b|(?<![A-Za-z0-9])[ABUV](?![A-Za-z0-9])|\b[nm]\b")

Declaration = TypeVar("Declaration", bound=Any)


def mirror(text: str) -> str:
    """Swap the suffixes a and b, the matrices A and B, U and V, and the sizes n and m."""
    return _SIDED.sub(lambda match: _SWAPS[match[0]], text)


def both_sides(*declarations: Declaration) -> list[Declaration]:
    """Each dataclass, followed by its copy with every text mirrored."""
    doubled = []
    for declaration in declarations:
        values = {field.name: getattr(declaration, field.name) for field in fields(declaration)}
        texts = {name: mirror(text) for name, text in values.items() if isinstance(text, str)}
        doubled += [declaration, replace(declaration, **texts)]
    return doubled
