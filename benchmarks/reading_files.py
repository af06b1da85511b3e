"""CPU time and peak memory of reading large files, each in a process of its own, beside a peer.

Run `python -m benchmarks.reading_files`.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

_MEASURE = """
import time, pandas as pd, pyarrow.compute, scipy.io
from pathlib import Path
from trifact.fitting.reading import ReadOptions, read_matrix
path, began = Path({path!r}), time.process_time()
{call}
peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print(f"{{time.process_time() - began:.2f}} s, {{peak / 1e3:.0f}} MB")
"""
_CASES = {
    "long.csv": (
        "read_matrix(path, ReadOptions(long='user,item,rating'))",
        "f = pd.read_csv(path); [pd.factorize(f[key]) for key in ('user', 'item')]",
    ),
    "sparse.mtx": ("read_matrix(path)", "scipy.io.mmread(path).tocsr()"),
    "wide.csv": ("read_matrix(path)", "pd.read_csv(path, index_col=0)"),
}


def write_files(folder: Path) -> None:
    rng, n, m, count = np.random.default_rng(0), 100_000, 50_000, 5_000_000
    users, items = np.divmod(rng.choice(n * m, count, replace=False), m)
    ratings, times = rng.integers(1, 11, count) / 2, rng.integers(10**9, 2 * 10**9, count)
    long = pd.DataFrame({"user": users + 1, "item": items + 1, "rating": ratings, "time": times})
    long.to_csv(folder / "long.csv", index=False)
    with (folder / "sparse.mtx").open("w") as file:
        file.write(f"%%MatrixMarket matrix coordinate real general\n{n} {m} {count}\n")
        long.iloc[:, :3].to_csv(file, sep=" ", header=False, index=False)
    wide = pd.DataFrame(rng.normal(size=(2000, 1000)).round(5))
    wide.add_prefix("c").add_prefix("r", axis=0).to_csv(folder / "wide.csv")


def measure(path: Path, call: str) -> str:
    code = _MEASURE.format(path=str(path), call=call)
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        write_files(Path(folder))
        for name, (ours, peer) in _CASES.items():
            path = Path(folder, name)
            print(f"{name}: trifact {measure(path, ours)}; peer {measure(path, peer)}")
