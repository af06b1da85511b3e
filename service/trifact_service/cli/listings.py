"""Verbs that list what can be asked for."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from trifact_service.cli.connection import Place
from trifact_service.cli.options import Format, Output, Plugins, Server, Token
from trifact_service.cli.printing import emit, print_table
from trifact_service.common.records import Record

Kind = Annotated[str | None, Option(help="Only those of this kind.")]


def _reference(
    what: str, kind: str | None, server: str | None, token: str | None, plugins: list[Path] | None
) -> Iterable[Record]:
    with TemporaryDirectory() as folder:  # the reference needs no database of the user's
        Path(folder, "empty").touch()
        with Place(server, token, f"sqlite:///{folder}/empty", plugins or [])() as connection:
            return list(
                connection.client.transport.items(f"/v1/{what}", {"kind": kind} if kind else {})
            )


def checks(
    kind: Kind = None,
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    plugin: Plugins = None,
) -> None:
    """List the built-in checks. The JSON has their formulas.

    Example: trifact checks --kind bounds
    """

    def as_text(rows: list[Record]) -> None:
        print_table(
            [{name: row[name] for name in ("id", "kind", "equation", "title")} for row in rows]
        )

    emit(_reference("checks", kind, server, token, plugin), format, as_text)


def statistics(
    kind: Kind = None,
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    plugin: Plugins = None,
) -> None:
    """List the names that your own inequality may use.

    Example: trifact statistics --kind bounds
    """

    def as_text(rows: list[Record]) -> None:
        print_table([{name: row[name] for name in ("name", "role", "meaning")} for row in rows])

    emit(_reference("statistics", kind, server, token, plugin), format, as_text)


def kinds(
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    plugin: Plugins = None,
) -> None:
    """List the kinds, with their parameters, solvers and tables.

    Example: trifact kinds --plugin examples/birthdays.py
    """

    def as_text(rows: list[Record]) -> None:
        for row in rows:
            tables = ", ".join(measure["table"] for measure in row["measures"])
            print(f"{row['name']}: {row['meaning']}. Tables: {tables}")
            shown = ("name", "default", "allowed", "meaning")
            print_table([{key: str(p[key]) for key in shown} for p in row["parameters"]])
            print()

    emit(_reference("kinds", None, server, token, plugin), format, as_text)
