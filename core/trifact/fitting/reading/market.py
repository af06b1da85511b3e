"""Read Matrix Market text strictly. SciPy's reader cuts values short, and some lines crash it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trifact.common.arrays import Floats, Integers
from trifact.common.errors import shown
from trifact.fitting.inputs import MAX_SIDE
from trifact.fitting.reading.blocks import split_blocks, text_blocks
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions
from trifact.fitting.reading.pairs import matrix_of_pairs, repeated
from trifact.fitting.reading.splitting import open_text

_BANNER = re.compile(
    r"%+matrixmarket matrix (coordinate|array) (real|double|integer|unsigned-integer|pattern) "
    r"(general|symmetric|skew-symmetric|hermitian)"
)
# What an entry is multiplied by across the diagonal.
_MIRROR = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}


def read_matrix_market(
    path: Path, head: list[str], file: TextIO, options: ReadOptions
) -> LabelledMatrix:
    """With the labels that 10x Genomics keeps in files beside it. `head` has been read already."""
    ahead = iter(head)
    lines = ((i, line) for i, line in enumerate(chain(ahead, file), 1) if line.strip())
    banner = " ".join(next(lines)[1].lower().replace('"', "").split())
    if not (kind := _BANNER.match(banner)):
        raise ValueError(f"its first line, {shown(banner)}, announces no matrix of real numbers")
    sparse, mirror = kind[1] == "coordinate", _MIRROR[kind[3]]
    at, sizes = next(((i, line) for i, line in lines if line.lstrip('" ')[0] != "%"), (0, ""))
    if not at:
        raise ValueError("it is cut short before the line that gives its size")
    if len(sizes.split()) != 2 + sparse or not all(map(str.isdecimal, sizes.split())):
        raise ValueError(f"line {at}: {shown(sizes.strip())} is not the size of the matrix")
    n, m, *claimed = map(int, sizes.split())
    if max(n, m) > MAX_SIDE:
        raise ValueError(f"line {at}: {n:,}×{m:,} is past the limit of {MAX_SIDE:,} a side")
    if mirror and n != m:
        raise ValueError(f"line {at}: a {kind[3]} matrix must be square, not {n:,}×{m:,}")

    count = claimed[0] if sparse else n * (n + mirror) // 2 if mirror else n * m
    width = 1 if not sparse else 2 if kind[2] == "pattern" else 3
    notes: list[str] = []
    numbers, cells = _entries(_tidied(text_blocks(file, "".join(ahead)), notes), at + 1, width)
    if len(numbers) != count:
        fault = "more than the file holds; is it cut short?" if len(numbers) < count else "too few"
        raise ValueError(
            f"line {at} claims {count:,} entries of {len(numbers):,}, which is {fault}"
        )
    if options.long or options.label_columns or options.drop:
        raise ValueError("it is a Matrix Market file, so it has no columns to name")
    if sparse:
        rows, columns = (_indices(cells.pop(0), side, numbers) for side in (n, m))
        values = cells.pop() if cells else np.ones(count)
        if mirror:
            rows, columns, values = _mirrored(rows, columns, values, numbers, n, mirror)
        repeats = options.repeats or ("last" if kind[2] == "pattern" else None)
        absent = options.absent or "zero"
        matrix, remarks = matrix_of_pairs(rows, columns, values, (n, m), absent, repeats)
        notes += remarks
    else:
        matrix = _dense(cells[0], n, m, mirror)
    row_labels = _side_labels(path, ("features", "genes"), n, options)
    column_labels = _side_labels(path, ("barcodes",), m, options)
    return LabelledMatrix(matrix, row_labels, column_labels, tuple(notes))


def _tidied(texts: Iterable[str], notes: list[str]) -> Iterator[str]:
    """Without comments, and with Fortran's 1.5D+02 as 1.5e+02."""
    for text in texts:
        if text[-1].isdigit():
            notes.append("its last line has no line end, so check that it is whole")
        if "%" in text:
            text = re.sub("%.*", "", text)
        yield re.sub(r"(?<=[\d.])[dD]", "e", text) if "D" in text or "d" in text else text


def _entries(texts: Iterable[str], start: int, width: int) -> tuple[Integers, list[Floats]]:
    """The number of each line, and each column of numbers."""
    numbers, columns = [np.empty(0, np.int64)], [[np.empty(0)] for _ in range(width)]
    for lines, block in split_blocks(texts, " ", start, width, list(range(width))):
        numbers.append(lines)
        for parts, cells in zip(columns, block, strict=True):
            parts.append(_floats(cells, lines))
    return np.concatenate(numbers), [np.concatenate(columns.pop(0)) for _ in range(width)]


def _floats(cells: pa.Array, lines: Integers) -> Floats:
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy().copy()
    cells = pc.replace_substring_regex(cells, "^NA$", "nan")
    for line, cell in zip(lines, cells, strict=True):
        try:
            cell.cast(pa.float64())
        except pa.ArrowInvalid:
            reason = f"{shown(cell.as_py())} is not a number; is it cut short?"
            raise ValueError(f"line {line}: {reason}") from None
    return cells.cast(pa.float64()).to_numpy()


def _indices(values: Floats, side: int, lines: Integers) -> Integers:
    wrong = ~((values >= 1) & (values <= side) & (values == np.round(values)))
    if wrong.any():
        i = wrong.argmax()
        raise ValueError(f"line {lines[i]}: {values[i]:g} is not an index from 1 to {side:,}")
    return values.astype(np.int64) - 1


def _mirrored(
    rows: Integers, columns: Integers, values: Floats, lines: Integers, n: int, sign: int
) -> tuple[Integers, Integers, Floats]:
    """Both triangles. An entry that the file gives on both sides must agree, and counts once."""
    across = rows != columns
    if repeated(np.minimum(rows, columns), np.maximum(rows, columns), (n, n)):
        places, images = rows * n + columns, columns * n + rows
        _, given, imaged = np.intersect1d(places, images, return_indices=True)
        wrong = across[given] & (np.abs(values[given] - sign * values[imaged]) > 0)
        if wrong.any():
            first, second = sorted(lines[side[wrong.argmax()]] for side in (given, imaged))
            raise ValueError(
                f"line {second} contradicts line {first}, its image across the diagonal"
            )
        across &= ~np.isin(images, places)
    return (
        np.r_[rows, columns[across]],
        np.r_[columns, rows[across]],
        np.r_[values, sign * values[across]],
    )


def _dense(values: Floats, n: int, m: int, sign: int) -> Any:
    """Column by column, and of a symmetric matrix only the lower triangle."""
    if not sign:
        return values.reshape(m, n).T
    matrix = np.zeros((n, n))
    columns, rows = np.triu_indices(n, int(sign < 0))
    matrix[columns, rows] = sign * values
    matrix[rows, columns] = values
    return matrix


def _side_labels(
    matrix: Path, stems: tuple[str, ...], count: int, options: ReadOptions
) -> list[str] | None:
    """From `PREFIXbarcodes.tsv` and its like, beside `PREFIXmatrix.mtx`."""
    prefix, found, _ = matrix.name.rpartition("matrix.mtx")
    names = [f"{prefix}{stem}.tsv{packed}" for stem in stems for packed in ("", ".gz") if found]
    for path in filter(Path.is_file, map(matrix.with_name, names)):
        with open_text(path, options.encoding) as file:
            # An identifier comes first, and then the name if there is one.
            labels = [line.strip().split("\t")[:2][-1] for line in file if line.strip()]
        if len(labels) != count:
            raise ValueError(f"{path.name} beside it has {len(labels)} labels, not {count}")
        return labels
    return None
