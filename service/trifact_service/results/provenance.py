"""Where a file came from. It holds no date and no id, so the same input gives the same bytes."""

import json
from dataclasses import dataclass
from typing import Any

from trifact.study.cells import FIRST_VERSION
from trifact_service.common.errand import errand
from trifact_service.store.designs import ExperimentRow
from trifact_service.store.requests import package_version

KEY = "trifact_provenance"  # wherever a format lets us name an entry


def what_ran(package: str, engine: int, design: dict[str, Any]) -> dict[str, Any]:
    """An experiment's `versions` and `plugins`."""
    raised = {name: v for name, v in design["versions"].items() if v != FIRST_VERSION}
    return {
        "versions": raised | {"trifact": package, "engine": engine},
        "plugins": [plugin["name"] for plugin in design["plugins"] if plugin["name"] in raised],
    }


@dataclass(frozen=True)
class Provenance:
    """`request` is what was asked of the experiment."""

    row: ExperimentRow
    request: dict[str, Any]

    def as_json(self, indent: int | None = None, **more: str) -> str:
        """In printable ASCII, which any format can hold. Call it last: reading leaves the note."""
        row = self.row
        record = {
            "spec": row.spec,
            "seed": row.spec["seed"],
            **what_ran(row.version, row.engine, row.design),
            "status": row.status,
            "written_by": f"trifact {package_version()}",
            "request": self.request,
            "note": errand().note,
        }
        return json.dumps(record | more, indent=indent)
