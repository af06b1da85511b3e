import sys
from typing import Literal

import numpy as np
import pytest

import trifact
from tests.support.built_in import cell_of, matrices, replay
from trifact.common.errors import InputError
from trifact.plugins.installed import Installed
from trifact.plugins.marking import declaration_of
from trifact.plugins.plugin import PluginError
from trifact.plugins.sources import configured_plugins, from_file, from_function, function_of

FILE = "import trifact\n@trifact.statistic\ndef {}(trial):\n    return 1\n"


def test_a_parameter_has_its_defaults_type():
    @trifact.kind
    def walk(rng, *, steps=3, drift=0.0, lazy=True, side: Literal["up", "down"] = "up", tag="a"):
        """A walk.

        With more to say."""

        def inner():
            return 0

        return {"end": inner(), "top": 1}

    declared = declaration_of(walk)
    assert (declared.meaning, declared.statistics) == ("A walk", ("end", "top"))
    for parameter, good, bad in zip(
        declared.parameters, (-4.0, 2, False, "down", "b"), (0.5, "x", 1, "left", 3), strict=True
    ):
        assert type(parameter.typed(good)) is type(parameter.default)
        with pytest.raises(ValueError, match=r"must be|unknown"):
            parameter.typed(bad)


@pytest.mark.parametrize(
    ("role", "source", "message"),
    [
        ("kind", "def f(rng, rows=3): ...", r"must be \(rng\), then `\*`"),
        ("solver", "def f(R, k): ...", r"\(R, k, s_a, s_b, rng\)"),
        ("kind", "def f(rng, *, rows): ...", "rows needs a default"),
        ("kind", "def f(rng, *, rows=None): ...", "rows needs a default"),
        ("kind", "def f(rng): return {'a b': 1}", "the key 'a b' must be"),
        ("kind", "def f(rng): return {'x': 1, 'X': 2}", "only in case"),
        ("kind", "def f(rng, *, x=1): return {'x': 1}", "both a parameter and a key"),
        ("kind", "def bounds(rng): return {'x': 1}", "its name is taken"),
        ("statistic", "def l_s(trial): ...", "its name is taken"),
        ("statistic", "def s(trial): ...", "its name is taken"),
        ("solver", "def f(R, k, a, b, rng, *, noise=1): ...", "noise is already a parameter"),
        ("solver", "def f(R, k, a, b, rng, *, xi='a'): ...", "xi is already a number"),
        ("solver", "def f(R, k, a, b, rng, *, gamma=1): ...", "gamma already means something"),
        ("statistic", "def f(trial): ...\nimport absent", r"No module named 'absent'\n.*line 4"),
        ("statistic", "def f(trial) ...", "SyntaxError"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_cause(tmp_path, role, source, message):
    (tmp_path / "mine.py").write_text(f"import trifact\n@trifact.{role}\n{source}\n")
    with pytest.raises(PluginError, match=message):
        Installed().replace(from_file(tmp_path / "mine.py"))


def test_plug_ins_come_from_files_the_variable_and_entry_points(tmp_path, monkeypatch):
    for name in ("given", "listed", "packaged"):
        (tmp_path / f"{name}.py").write_text(FILE.format(name), encoding="utf-8-sig")
    (record := tmp_path / "mine-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[trifact.plugins]\nmine = packaged\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setenv("TRIFACT_PLUGINS", str(tmp_path / "listed.py"))
    found = configured_plugins([tmp_path / "given.py"])
    assert [plugin.name for plugin in found] == ["given", "listed", "packaged"]
    (tmp_path / "other.py").write_text(FILE.format("given") + "# another")
    with pytest.raises(PluginError, match=r"given is defined both in .*given.py and in .*other.py"):
        Installed().replace(found + from_file(tmp_path / "other.py"))


def test_a_scripts_function_changes_version_with_what_it_refers_to():
    def version(helper="x + 1", scale="np.ones(2)", unrelated=0):
        space = {"__name__": "notebook", "np": np, "trifact": trifact}
        exec(
            f"scale, unrelated = {scale}, {unrelated}\ndef helper(x): return {helper}\n"
            "@trifact.statistic\ndef mine(trial): return [helper(v) for v in scale][0]",
            space,
        )
        return from_function(space["mine"])

    assert version().digest == version(unrelated=1).digest
    assert len({v.digest for v in (version(), version("x + 2"), version(scale="np.ones(3)"))}) == 3
    assert function_of(version("x + 2"))(None) == 3


@pytest.mark.parametrize("setting", [{}, {"rank": 3, "latent_seed": 1}, {"noise": 0.1}])
def test_a_sample_is_the_trial_that_an_experiment_draws(setting):
    setting = {"n": 60, "m": 50, "k": 6} | setting
    trial = trifact.sample(np.int64(4), 9, **setting)
    for name, array in matrices(cell_of("recovery", 4, setting), 9).items():
        if name != "singular_values":
            np.testing.assert_allclose(getattr(trial, name), array, rtol=0, atol=1e-12)
            assert not getattr(trial, name).flags.writeable
    assert trial.parameters["s"] == 3
    with pytest.raises(InputError, match="m: must be one value"):
        trifact.sample(m=[5, 6])


def test_a_trial_draws_only_what_is_read():
    trial = trifact.sample(n=30, m=10**9)
    assert (trial.A.shape, "b" in vars(trial)) == ((30, 50), False)


@pytest.mark.parametrize("setting", [{"noise": 0.3}, {"noise": 0.0}])
def test_the_method_auto_is_the_estimator(setting):
    setting = {"n": 200, "m": 160, "k": 8, "s": 2} | setting
    trial, (found, _) = trifact.sample(**setting), replay(cell_of("recovery", 0, setting), 0)
    fit = trifact.SparseTriFactorization(8, 2, random_state=trial.rng_for("solver")).fit(trial.R)
    assert found["residual"] == pytest.approx(fit.relative_error_, rel=1e-9, abs=1e-12)
    assert found["iterations_a"] + found["iterations_b"] == fit.n_iter_
