"""Whether anyone sees standard error as it is written."""

import sys


def is_watched() -> bool:
    """In a terminal or a notebook a bar redraws itself. In a file it leaves control characters."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
