"""What a fit tells its user."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.factors import Factors
from trifact.fitting.inputs import entries
from trifact.fitting.reading import LabelledMatrix
from trifact.fitting.trust import ROWS_KEPT, Stability
from trifact_service.cli.fit.outputs import labels_of

STABLE = 0.9
_SPECTRUM_SHOWN = 30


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
        "rank": int(np.linalg.matrix_rank(factors.S, rtol=1e-10)),
        "components": components,
    }
    if stability:
        kinds = {"restarts": stability.restarts, "resampled": stability.resampled}
        summary["stability"] = {kind: float(np.nanmean(runs)) for kind, runs in kinds.items()}
        for kind, runs in kinds.items():
            for component, mean in zip(components, runs.mean(axis=0), strict=True):
                component[kind] = None if np.isnan(mean) else float(mean)
    return summary


def _what_was_read(file: Path, matrix: LabelledMatrix) -> dict[str, Any]:
    return {
        "file": str(file),
        "shape": list(matrix.values.shape),
        "nonzeros": int(np.count_nonzero(entries(matrix.values))),
        "labels": [name for name in ("rows", "columns") if getattr(matrix, name)],
        "notes": list(matrix.notes),
    }


def _leading(weights: Floats, labels: Sequence[str], top: int) -> list[dict[str, Any]]:
    # Rounded, so that equal rows keep the order of the file.
    order = np.argsort(-np.abs(weights).round(9), kind="stable")[:top]
    return [{"label": labels[i], "weight": float(weights[i])} for i in order if weights[i]]


def _read_line(read: dict[str, Any]) -> str:
    labels = f"labelled {' and '.join(read['labels'])}" if read["labels"] else "no labels"
    notes = f" ({'; '.join(read['notes'])})" if read["notes"] else ""
    size = "{:,} × {:,}".format(*read["shape"])
    return f"Read {read['file']}: {size}, {read['nonzeros']:,} nonzeros, {labels}{notes}"


def print_summary(summary: dict[str, Any]) -> None:
    k, (s_a, s_b) = summary["k"], summary["sparsity"]
    print(_read_line(summary))
    print(f"Fitted k = {k}, s = {s_a}" + f" in A and {s_b} in B" * (s_a != s_b))
    print(
        f"Relative error {summary['relative_error']:.4g} "
        f"(truncated SVD, the floor: {summary['svd_error']:.4g})"
    )
    print("The fit is exact." if summary["exact"] else "The fit is not exact.")
    if summary["rank"] < k:
        print(f"Its rank is {summary['rank']}, which is less than k.")
    if "stability" in summary:
        _print_stability(summary)
    for component in summary["components"]:
        if component["rows"] or component["columns"]:
            _print_component(component)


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


def print_spectrum(file: Path, matrix: LabelledMatrix, spectrum: Floats) -> None:
    """On standard error, beside the question that it helps to answer."""
    values = entries(matrix.values) / spectrum[0]
    shares = np.cumsum((spectrum / spectrum[0]) ** 2) / (values @ values)
    lines = [_read_line(_what_was_read(file, matrix)), "  k  singular value  least error at k"]
    for k, (value, share) in enumerate(zip(spectrum[:_SPECTRUM_SHOWN], shares, strict=False), 1):
        bar = "█" * round(40 * value / spectrum[0])
        lines.append(f"{k:3}{value:16.4g}{np.sqrt(max(1 - share, 0)):18.4f}  {bar}".rstrip())
    print("\n".join(lines), file=sys.stderr)
