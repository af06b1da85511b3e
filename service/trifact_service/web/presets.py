"""What the form for a new experiment starts from."""

from typing import Any

from trifact.kinds.paper_specs import PRESETS
from trifact.study.registry import Registry


def presets(registry: Registry) -> list[tuple[str, dict[str, Any]]]:
    """Each with its label: the paper's experiments, and last a plain one for each kind."""
    plain = [
        (
            f"The defaults of {name}",
            {"kind": name} | ({} if own.checks else {"checks": [own.example]}),
        )
        for name, own in registry.kinds.items()
    ]
    return [(preset["name"], preset) for preset in PRESETS] + plain
