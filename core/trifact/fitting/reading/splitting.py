"""Open text, and split it into cells."""

import csv
import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from trifact.fitting.reading.grid import Line
from trifact.fitting.reading.numerals import is_number, is_text

# In order of preference: each is less likely within a cell than those after it.
_DELIMITERS = ("\t", "::", ";", "|", ",")
# Parsers split at one character, so this one stands in for "::".
_UNIT_SEPARATOR = "\x1f"


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding: {encoding!r} is not a text encoding") from None
    try:
        with opener(path, "rt", encoding=encoding) as file:
            yield file
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text; name its encoding with "
            "--encoding, such as cp1252 or utf-16"
        ) from None


def one_character(delimiter: str) -> str:
    return _UNIT_SEPARATOR if delimiter == "::" else delimiter


def normalised(text: str, delimiter: str) -> str:
    """The text with `one_character(delimiter)` between its cells."""
    if "\0" in text:
        raise ValueError("it holds NUL bytes; if it is UTF-16 text, pass --encoding utf-16-le")
    if delimiter == " ":
        return text.replace("\t", " ")
    return text.replace("::", _UNIT_SEPARATOR) if delimiter == "::" else text


def split_lines(lines: Iterable[str], delimiter: str, start: int = 1) -> Iterator[Line]:
    """The cells of these lines, of which the first has the number `start`."""
    lines = (normalised(line, delimiter) for line in lines)
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=one_character(delimiter), skipinitialspace=True)
    try:
        for cells in reader:
            if delimiter == " " and cells[:1] in (["#"], ["##"], ["%"]):
                continue  # between spaces, the words of a comment would pass for cells
            yield Line(start - 1 + reader.line_num, list(map(str.strip, cells)))
    except csv.Error as error:
        line = start - 1 + reader.line_num
        raise ValueError(f"line {line}: {error}; is a quote left open?") from None


def find_delimiter(lines: list[str]) -> str:
    """The first that most of the last lines hold, unless another sets far more numbers apart."""
    lines = [line[:2000].rstrip("\n") for line in lines[-60:] if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    numbered = [line for line in lines if any(map(str.isdigit, line))]
    sample = numbered[-20:] if 4 * len(numbered) > len(lines) else lines[-20:]

    def count(test: Any, delimiter: str) -> int:
        split = (line for text in sample for line in split_lines([text], delimiter))
        return sum(test(cell) for line in split for cell in line.cells)

    def score(delimiter: str) -> int:
        return count(is_number, delimiter) - count(is_text, delimiter)

    present = [mark for mark in _DELIMITERS if 2 * sum(mark in s for s in sample) > len(sample)]
    numbers = {mark: count(is_number, mark) for mark in present}
    best = next((mark for mark in present if 2 * numbers[mark] >= max(numbers.values())), " ")
    # Labels hold spaces, so spaces win only where they clearly part numbers, as in "1,5 2,5".
    return " " if best not in "\t;" and score(" ") > max(score(best), len(sample) / 2) else best
