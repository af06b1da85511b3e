"""Gather the report from finished experiments, as one self-contained page."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from statistics import median
from typing import Any

from tqdm import tqdm

from trifact.kinds.paper_specs import MORE_TRIALS, PAPER_TRIALS, SPECS, Spec
from trifact.kinds.shared import HIGH_RATES
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import (
    interval_text,
    number_text,
    setting_text,
)
from trifact_service.report.comparisons import Experiments, values_of
from trifact_service.report.contents import (
    SECTIONS,
    SOLVER_SPECS,
    WRONG_BOUNDS,
    Section,
    WrongBound,
)
from trifact_service.report.slack import PROOFS, slack_text, slacks
from trifact_service.report.survival import MODELS_SPEC, survival_table
from trifact_service.report.tail import TAIL_SPEC, tail_of
from trifact_service.web.templating import render


def _sections(figures: Sequence[int] | None) -> list[Section]:
    return [section for section in SECTIONS if not figures or section.number in figures]


def chosen_specs(figures: Sequence[int] | None) -> dict[str, Spec]:
    needed = {key for section in _sections(figures) for key in section.specs}
    return {key: spec for key, spec in SPECS.items() if not figures or key in needed}


def write_report(experiments: Experiments, figures: Sequence[int] | None) -> str:
    sections = []
    for section in tqdm(_sections(figures), "Drawing", unit="figure", disable=None):
        drawn = (
            experiments[p.spec].figure(p.figure, **p.options).content() for p in section.panels
        )
        images = [base64.b64encode(svg).decode() for svg in drawn]
        verdicts = [item.judge(experiments[item.spec]) for item in section.comparisons]
        sections.append((section, images, verdicts))
    wrong_bounds = [] if figures else WRONG_BOUNDS
    return render(
        "report.html",
        style=files("trifact_service.web").joinpath("static/style.css").read_text(encoding="utf-8"),
        sections=sections,
        verdicts=[
            replace(verdict, quantity=f"Figure {section.number}: {verdict.quantity}")
            for section, _, verdicts in sections
            for verdict in verdicts
        ],
        solvers={
            x: _solver_rows(experiments[key], x)
            for key, x in SOLVER_SPECS.items()
            if key in experiments
        },
        wrong_bounds=[(item, _twin_rows(experiments[item.spec], item)) for item in wrong_bounds],
        survival=None if figures else survival_table(experiments[MODELS_SPEC]),
        proofs=[
            (proof, [(stage, list(slacks(experiments, stage))) for stage in proof.stages])
            for proof in ([] if figures else PROOFS)
        ],
        slack_text=slack_text,
        by_key=experiments,
        tail=None if figures else tail_of(experiments[TAIL_SPEC]),
        experiments=list(experiments.values()),
        high_rates=HIGH_RATES,
        interval_text=interval_text,
        number_text=number_text,
        setting_text=setting_text,
        paper_trials=PAPER_TRIALS,
        more_trials=MORE_TRIALS,
    )


def _twin_rows(experiment: Experiment, item: WrongBound) -> list[dict[str, Any]]:
    twins = [item.check, f"{item.check}.corrected"]
    rows = list(experiment.records("violation-rates", check=twins))
    if item.is_in_probability:
        for row, judged in zip(rows, experiment.records("tightness", check=twins), strict=True):
            row["promise"] = judged["promise"]
    return rows


def _solver_rows(experiment: Experiment, parameter: str) -> dict[Any, dict[str, dict[str, Any]]]:
    """By parameter value and method: the trials that succeed, and the median error."""
    table: dict[Any, dict[str, dict[str, Any]]] = {}
    for row in experiment.records("violation-rates", check="recovery"):
        setting = row["parameters"]
        entry = table.setdefault(setting.get(parameter, "full"), {}).setdefault(
            setting["method"], {}
        )
        entry[row["check"]] = (
            f"{row['trials'] - row['violations'] - row['errors']} of {row['trials']}"
        )
        if "error" not in entry:
            entry["error"] = median(values_of(experiment, "d_error_mean_a", cell=row["cell"]))
    return table
