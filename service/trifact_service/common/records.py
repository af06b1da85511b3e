"""Between the API's JSON and Python's values: queries out, DataFrames back."""

import json
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame


Record = dict[str, Any]
ARROW = "application/vnd.apache.arrow.stream"
NOTE = "Trifact-Note"  # the header that has what a page's `note` has, for any kind of answer


def plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)  # NumPy values, and ranges


def as_query(values: Record) -> Record:
    query = json.loads(
        json.dumps({k: v for k, v in values.items() if v is not None}, default=plain)
    )
    for name, value in query.items():
        if value == []:  # a URL cannot say this, and would match everything instead
            raise ValueError(f"{name} is an empty list")
    return dict(query)


def judged(row: Mapping[str, Any]) -> int:
    """How many of a rate row's trials have a verdict."""
    return int(row["trials"] - row["undefined"] - row["errors"])


def by_statistic(summaries: Iterable[Record]) -> Iterator[Record]:
    for row in summaries:
        for name, values in row["statistics"].items():
            yield {
                "cell": row["cell"],
                "parameters": row["parameters"],
                "statistic": name,
                **values,
            }


def column_name(name: str, taken: Container[str]) -> str:
    """A user's parameter or statistic gets an underscore where a table has that column already."""
    return name + "_" * (name in taken)


def _flattened(record: Record) -> Record:
    """Parameters and statistics become columns under their own names, and the rest get a prefix."""
    flat: Record = {}
    for key, value in record.items():
        if type(value) is not dict:
            flat[key] = value
        elif key not in ("parameters", "statistics"):
            flat.update((f"{key}_{name}", item) for name, item in value.items())
        elif record.keys().isdisjoint(value):
            flat |= value
        else:
            flat.update((column_name(name, record), item) for name, item in value.items())
    return flat


def arrow_frame(pages: Iterable[bytes]) -> "DataFrame":
    import pandas
    import pyarrow

    tables = [pyarrow.ipc.open_stream(page).read_all() for page in pages] or [pyarrow.table({})]
    table = pyarrow.concat_tables(tables, promote_options="default")
    # Lists stay in Arrow's compact form, and become Python lists when they are read.
    return table.to_pandas(
        types_mapper=lambda kind: pandas.ArrowDtype(kind) if pyarrow.types.is_list(kind) else None
    )


def as_frame(records: Iterable[Record]) -> "DataFrame":
    import pandas

    remaining, chunks = map(_flattened, records), []
    while chunk := list(islice(remaining, 10_000)):  # dicts take ten times the memory of columns
        chunks.append(pandas.DataFrame(chunk))
    if len(chunks) > 1:
        return pandas.concat(chunks, ignore_index=True)
    return chunks[0] if chunks else pandas.DataFrame()
