"""Read delimited text."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from trifact.fitting.reading.content import LabelledMatrix, ReadOptions
from trifact.fitting.reading.numerals import is_number
from trifact.fitting.reading.table import Line, read_table

_DELIMITERS = "\t;|,"


def read_text(path: Path, options: ReadOptions) -> LabelledMatrix:
    try:
        text = path.read_text(encoding=options.encoding)
    except UnicodeError:
        raise ValueError(
            f"it is not {options.encoding.removesuffix('-sig')} text; name its encoding with "
            "--encoding, such as cp1252 or utf-16"
        ) from None
    except LookupError:
        raise ValueError(f"--encoding: {options.encoding!r} is not a text encoding") from None
    if "\0" in text:
        raise ValueError("it holds NUL bytes; if it is UTF-16 text, pass --encoding utf-16-le")
    delimiter = _delimiter(text)
    if delimiter == " ":
        text = text.replace("\t", " ")
    return read_table(_lines(text, delimiter), options)


def _lines(text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield Line(reader.line_num, [cell.strip() for cell in cells])
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}; is a quote left open?") from None


def _delimiter(text: str) -> str:
    """The one that splits the last lines into the most numbers and the fewest words."""
    lines = [line[:2000] for line in text.rsplit("\n", 60)[-60:]]
    sample = "\n".join([line for line in lines if any(map(str.isdigit, line))][-20:] or lines)

    def score(delimiter: str) -> float:
        split = [line.filled for line in _lines(sample, delimiter)]
        return sum(1 if is_number(cell) else -0.9 for cells in split for cell in cells)

    present = [mark for mark in _DELIMITERS if 2 * sample.count(mark) > sample.count("\n")]
    best = max(present, key=score, default=" ")
    # Labels hold spaces, so spaces compete only with commas, which may be decimal marks.
    return " " if best == "," and score(" ") > score(",") else best
