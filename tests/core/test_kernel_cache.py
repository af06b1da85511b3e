"""Compiled kernels on read-only, full and shared disks. Each case needs a fresh process."""

import os
import subprocess
import sys

import pytest

import trifact

# A kernel as any file of trifact's defines one, but quick to compile.
KERNEL = """
from numba import njit

@njit(cache=True)
def half(x):
    return x / 2
"""
USE = """
import trifact
trifact.__path__.append(".")
from trifact.extra import half
print(half(3), len(half.stats.cache_hits))
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "extra.py").write_text(KERNEL)

    def run(code, prefix=(), **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
        command = [*prefix, sys.executable, "-B", "-c", code]
        done = subprocess.run(
            command, cwd=tmp_path, env=inherited | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def mounted(script):
    if subprocess.run(["sh", "-c", "unshare -m true"], capture_output=True).returncode:
        pytest.skip("changing disks needs the right to create a mount namespace")
    return ["unshare", "-m", "sh", "-ec", f'{script}; cd "$PWD"; exec "$@"', "sh"]


def read_only(*folders):
    return mounted("; ".join(f"mount --bind -o ro '{folder}' '{folder}'" for folder in folders))


def test_a_read_only_install_and_home_use_a_private_temporary_folder(
    python, tmp_path, tmp_path_factory
):
    spare = tmp_path_factory.mktemp("spare")
    disks, places = read_only(tmp_path, trifact.__path__[0]), {"HOME": tmp_path, "TMPDIR": spare}
    assert python(USE, disks, **places) == ["1.5", "0"]
    assert python(USE, disks, **places) == ["1.5", "1"]
    (folder,) = spare.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700

    # Nothing is read from a folder that another account owns, and then none is left.
    os.chown(folder, 65534, 65534)
    estimator = "import numba\nfrom trifact import SparseTriFactorization"
    assert python(estimator + USE, disks, **places) == ["1.5", "0"]


def test_a_full_disk_costs_only_the_cache(python, tmp_path):
    (tmp_path / "__pycache__").mkdir()
    full = mounted("mount -t tmpfs -o size=4k none __pycache__; echo > __pycache__/filler")
    assert python(USE, full) == ["1.5", "0"]


def test_two_kinds_of_cpu_that_compile_at_once_write_different_files(python, tmp_path):
    cache = tmp_path / "__pycache__"
    python(USE)
    (index,), (first,) = cache.glob("*.nbi"), cache.glob("*.nbc")
    listed, code = index.read_bytes(), first.read_bytes()
    index.unlink()  # the second machine looked before the first had written
    python(USE, NUMBA_CPU_NAME="generic")
    index.write_bytes(listed)
    assert first.read_bytes() == code
    assert python(USE) == ["1.5", "1"]
