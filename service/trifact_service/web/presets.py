"""What the form for a new experiment starts from."""

from typing import Any

from trifact.kinds.paper_specs import PRESETS
from trifact.study.registry import Registry


def presets(registry: Registry) -> list[dict[str, Any]]:
    """The paper's experiments, and a plain one for each kind that has none among them."""
    covered = {preset["kind"] for preset in PRESETS}
    own = [kind for kind in registry.kinds.values() if kind.name not in covered]
    return PRESETS + [{"name": k.name, "kind": k.name, "checks": [k.example]} for k in own]
