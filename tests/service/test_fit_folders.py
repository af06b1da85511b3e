from pathlib import Path

import numpy as np
import pytest

from trifact_service.cli.fit.source import Source
from trifact_service.cli.fit.verb import fit

R = np.kron([[3.0, 1], [1, 2]], np.ones((4, 3)))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folders():
    return sorted(path.parent.name for path in Path().glob("*/S.csv"))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["run.1.txt", "run.2.txt"], ["run.1-factors", "run.2-factors"]),
        (["a.csv", "a.tsv"], ["a-factors", "a-factors-2"]),
        (["may/R.txt", "june/R.txt"], ["R-factors", "R-factors-2"]),
    ],
)
def test_each_input_keeps_its_own_folder(names, expected):
    for scale, name in enumerate(map(Path, names), 1):
        name.parent.mkdir(exist_ok=True)
        np.savetxt(name, R * scale)
    for name in [*names, *reversed(names)]:
        fit(Path(name), k=2, s="1")
    assert folders() == expected
    first, second = (
        np.loadtxt(f"{folder}/S.csv", delimiter=",", skiprows=1, usecols=(1, 2))
        for folder in expected
    )
    np.testing.assert_allclose(second, 2 * first)


def test_each_matrix_of_an_archive_keeps_its_own_folder():
    np.savez("R.npz", before=R, after=R.T)
    for pick in ("before", "after", "before"):
        fit(Path("R.npz"), k=2, s="1", pick=pick)
    assert folders() == ["R-factors", "R-factors-2"]


def test_fits_that_began_together_end_in_different_folders():
    sources = [Source(Path(name), None, None) for name in ("a.csv", "a.tsv")]
    assert [source.default_folder().name for source in sources] == ["a-factors", "a-factors"]
    assert [source.claim_folder().name for source in sources] == ["a-factors", "a-factors-2"]
