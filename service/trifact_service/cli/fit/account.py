"""What a fit tells its user."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.choice import FLAT, Validation
from trifact.fitting.factors import Factors
from trifact.fitting.inputs import entries, has_gaps
from trifact.fitting.known import KnownEntries
from trifact.fitting.reading import LabelledMatrix
from trifact.fitting.reading.content import counted
from trifact.fitting.stability import ROWS_KEPT, Stability
from trifact_service.cli.fit.outputs import labels_of

STABLE = 0.9


def summarise(
    file: Path, matrix: LabelledMatrix, factors: Factors, stability: Stability | None, top: int
) -> dict[str, Any]:
    rows, columns = labels_of(matrix)
    components = [
        {
            "component": j + 1,
            "weight": float(factors.S[j, j]),
            "rows": _leading(factors.A[:, j], rows, top),
            "columns": _leading(factors.B[:, j], columns, top),
        }
        for j in range(len(factors.S))
    ]
    summary = _what_was_read(file, matrix) | {
        "k": len(factors.S),
        "sparsity": list(factors.sparsity),
        "relative_error": factors.relative_error,
        "svd_error": factors.svd_error,
        "exact": factors.exact,
        "unique": factors.unique,
        "offsets": factors.offsets is not None,
        "shrinkage": factors.shrinkage,
        "rank": int(np.linalg.matrix_rank(factors.S, rtol=1e-10)),
        "components": components,
    }
    if factors.validation:
        summary |= _held_out(factors.validation)
    if stability:
        kinds = {"restarts": stability.restarts, "resampled": stability.resampled}
        summary["stability"] = {kind: float(np.nanmean(runs)) for kind, runs in kinds.items()}
        for kind, runs in kinds.items():
            for component, mean in zip(components, runs.mean(axis=0), strict=True):
                component[kind] = None if np.isnan(mean) else float(mean)
    return summary


def _what_was_read(file: Path, matrix: LabelledMatrix) -> dict[str, Any]:
    R = matrix.values
    read: dict[str, Any] = {"file": str(file), "shape": list(R.shape)}
    if has_gaps(R):
        R = KnownEntries.of(R)
        rows, columns = (int(np.sum(counts == 0)) for counts in R.counts())
        read |= {"known": len(R.values), "empty_rows": rows, "empty_columns": columns}
    return read | {
        "nonzeros": int(np.count_nonzero(entries(R))),
        "labels": [name for name in ("rows", "columns") if getattr(matrix, name)],
        "notes": list(matrix.notes),
    }


def _held_out(validation: Validation) -> dict[str, Any]:
    near = validation.near_best()
    return {
        "fitted_rmse": validation.fitted,
        "held_out_rmse": validation.held_out,
        "offsets_rmse": validation.offsets,
        "held_out_entries": validation.entries,
        "curve": [
            {
                "k": t.k,
                "sparsity": list(t.sparsity),
                "held_out_rmse": t.error,
                "near_best": t in near,
            }
            for t in validation.curve
        ],
    }


def _leading(weights: Floats, labels: Sequence[str], top: int) -> list[dict[str, Any]]:
    # Rounded, so that equal rows keep the order of the file.
    order = np.argsort(-np.abs(weights).round(9), kind="stable")[:top]
    return [{"label": labels[i], "weight": float(weights[i])} for i in order if weights[i]]


def _read_line(read: dict[str, Any]) -> str:
    labels = f"labelled {' and '.join(read['labels'])}" if read["labels"] else "no labels"
    notes = f" ({'; '.join(read['notes'])})" if read["notes"] else ""
    size = "{:,} × {:,}".format(*read["shape"])
    held = f"{read['nonzeros']:,} nonzeros"
    if "known" in read:
        share = 100 * read["known"] / (read["shape"][0] * read["shape"][1])
        held = f"{read['known']:,} known entries ({share:.3g}%)"
    return f"Read {read['file']}: {size}, {held}, {labels}{notes}"


def _sizes(k: int, sparsity: list[int]) -> str:
    s_a, s_b = sparsity
    return f"k = {k}, s = {s_a}" + f" in A and {s_b} in B" * (s_a != s_b)


def print_summary(summary: dict[str, Any]) -> None:
    k = summary["k"]
    print(_read_line(summary))
    if summary.get("empty_rows") or summary.get("empty_columns"):
        empty = (counted(summary[f"empty_{side}s"], side) for side in ("row", "column"))
        print(f"{' and '.join(empty)} have no known entry, and get zeros.")
    if len(summary.get("curve", ())) > 1 and not summary["exact"]:
        _print_curve(summary)
    fitted, error = (
        _sizes(k, summary["sparsity"]),
        f"Relative error {summary['relative_error']:.4g}",
    )
    if "known" in summary:
        offsets = "row and column offsets" if summary["offsets"] else "no offsets"
        shrinkage = (
            f"shrinkage {summary['shrinkage']:.3g}" if summary["shrinkage"] else "no shrinkage"
        )
        print(f"Fitted {fitted}, with {offsets} and {shrinkage}\n{error} on the known entries")
    else:
        print(f"Fitted {fitted}\n{error} (truncated SVD, the floor: {summary['svd_error']:.4g})")
    if "held_out_rmse" in summary:
        _print_errors(summary)
    print("The fit is exact." if summary["exact"] else "The fit is not exact.")
    if summary["unique"] is False:
        print("Its factors are not unique: others that are as sparse fit as well.")
    if summary["rank"] < k:
        print(f"Its rank is {summary['rank']}, which is less than k.")
    if "stability" in summary:
        _print_stability(summary)
    for component in summary["components"]:
        if component["rows"] or component["columns"]:
            _print_component(component)


def _print_curve(summary: dict[str, Any]) -> None:
    curve, chosen = summary["curve"], (summary["k"], summary["sparsity"])
    least = min(point["held_out_rmse"] for point in curve)
    print("\n    k      s  held-out error  above the least")
    for point in curve:
        s, error = ",".join(map(str, dict.fromkeys(point["sparsity"]))), point["held_out_rmse"]
        above = f"{error / least - 1:.1%}" if error < 10 * least else ""
        mark = "  chosen" * ((point["k"], point["sparsity"]) == chosen)
        print(f"{point['k']:5}{s:>7}{error:16.4g}{above:>17}{mark}".rstrip())
    near = [point for point in curve if point["near_best"]]
    sparsest = min(near, key=lambda point: (sum(point["sparsity"]), point["k"]))
    shape = "is flat" if len(near) > 2 else "has a clear minimum"
    print(
        f"The curve {shape}. Within {FLAT:.0%} of the least: {len(near)} of {len(curve)} sizes, "
        f"of which the sparsest is {_sizes(sparsest['k'], sparsest['sparsity'])}.\n"
    )


def _print_errors(summary: dict[str, Any]) -> None:
    held_out, offsets = summary["held_out_rmse"], summary["offsets_rmse"]
    print(
        f"Root mean squared error {summary['fitted_rmse']:.4g} fitted, {held_out:.4g} held out, "
        f"{offsets:.4g} held out with offsets alone"
    )
    if held_out > (1 - FLAT / 2) * offsets:
        print("The factors predict no better than offsets alone.")


def _print_stability(summary: dict[str, Any]) -> None:
    overall = summary["stability"]
    used = [c for c in summary["components"] if c["restarts"] is not None]
    stable = sum(min(c["restarts"], c["resampled"]) >= STABLE for c in used)
    print(
        f"Agreement (1 is identical): {overall['restarts']:.2f} across restarts, "
        f"{overall['resampled']:.2f} across samples of {ROWS_KEPT:.0%} of the rows.\n"
        f"{stable} of {len(used)} components reach {STABLE} in both."
        + " Do not rely on those that fall short."
        * (stable < len(used))
    )


def _print_component(component: dict[str, Any]) -> None:
    heading = f"\nComponent {component['component']}, weight {component['weight']:.4g}"
    if component.get("restarts") is not None:
        heading += ", agreement {restarts:.2f} restarted, {resampled:.2f} resampled"
    print(heading.format(**component))
    for side in ("rows", "columns"):
        leading = (f"{_printable(item['label'])} {item['weight']:+.2f}" for item in component[side])
        print(f"  {side + ':':9}{', '.join(leading) or 'none'}")


def _printable(label: str) -> str:
    return label if label.isprintable() else repr(label)
