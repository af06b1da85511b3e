"""The code blocks of the README and the docs, and a shell in which to type them."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"^(?:<!-- tested by (\S+) -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)


class Block(NamedTuple):
    """`tested_by` is from a comment before a block that the test of its page does not run."""

    tested_by: str
    language: str
    code: str


def blocks_of(page):
    return [Block(*found) for found in _BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))]


def code_with(page, text):
    """The one block of a page that holds this text."""
    (code,) = (block.code for block in blocks_of(page) if text in block.code)
    return code


def shell(code, folder, **variables):
    """What the commands print. Each of them must succeed."""
    tools = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", code],
        cwd=folder,
        env=os.environ | tools | variables,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, code + result.stderr
    return result.stdout
