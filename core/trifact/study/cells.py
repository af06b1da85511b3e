"""A cell: one setting of the data and method parameters, identified by its content."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

from trifact.study.parameters import Setting

# Of the random streams, which every trial reads. A change to one measure, solver or law raises
# only that one's version.
ENGINE_VERSION = 1
FIRST_VERSION = "1"


@dataclass(frozen=True)
class Cell:
    """`versions` are those of its kind and its options, by name, where they are not the first."""

    kind: str
    seed: int
    parameters: Setting
    engine: int = ENGINE_VERSION
    versions: dict[str, str] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        content = [self.kind, self.seed, self.engine, sorted(self.parameters.items())]
        content += sorted(self.versions.items())
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()
