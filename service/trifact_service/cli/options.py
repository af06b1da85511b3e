"""The options that verbs share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_WHERE = "Where"


class Format(StrEnum):
    table = "table"
    json = "json"


Id = Annotated[
    str, Argument(help="The experiment's id, or `last` for the one last run.", metavar="ID")
]
Output = Annotated[Format, Option("--format", help="JSON goes to standard output.")]
Checks = Annotated[
    list[str] | None,
    Option("--check", "-c", help="An id, a prefix or your own inequality. May be repeated."),
]
Statistics = Annotated[list[str] | None, Option("--statistic", "-s", help="May be repeated.")]
Violated = Annotated[str | None, Option(help="Only trials that violate this check.")]
Delta = Annotated[
    list[float] | None, Option("--delta", help="Evaluate at this Δ. May be repeated.")
]
Exponent = Annotated[
    str | None,
    Option(metavar="FORMULA", help="Fit the decay against this, in place of the printed exponent."),
]
Where = Annotated[
    list[str] | None,
    Option(
        "--where", "-w", metavar="NAME=VALUE", help="Only cells with this value. May be repeated."
    ),
]
Server = Annotated[
    str | None,
    Option(
        "--server",
        envvar="TRIFACT_SERVER",
        help="Use the server at this URL, not the local database.",
        rich_help_panel=_WHERE,
    ),
]
Token = Annotated[
    str | None,
    Option("--token", envvar="TRIFACT_TOKEN", help="The server's token.", rich_help_panel=_WHERE),
]
DatabaseUrl = Annotated[
    str,
    Option(
        "--database-url",
        envvar="TRIFACT_DATABASE_URL",
        help="A SQLite or PostgreSQL URL.",
        rich_help_panel=_WHERE,
    ),
]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE",
        help="A file of your own statistics, solvers, laws or kinds. May be repeated.",
        rich_help_panel=_WHERE,
    ),
]
RayAddress = Annotated[
    str | None,
    Option(
        "--ray-address",
        envvar="TRIFACT_RAY_ADDRESS",
        help="HOST:PORT of a Ray head. By default, Ray is embedded.",
        rich_help_panel=_WHERE,
    ),
]
Cpus = Annotated[
    int | None,
    Option(
        "--cpus",
        envvar="TRIFACT_CPUS",
        min=0,
        help="CPUs that this machine gives to trials. By default, all.",
        rich_help_panel=_WHERE,
    ),
]


def filters(where: list[str] | None, delta: list[float] | None = None) -> dict[str, Any]:
    chosen: dict[str, Any] = {"delta": list(delta)} if delta else {}
    for condition in where or ():
        name, equals, value = condition.partition("=")
        if not equals:
            raise ValueError(f"--where takes NAME=VALUE, such as m=500, not {condition!r}")
        # The underscore tells the API that this is a parameter, whatever its name.
        key = "cell" if name.strip() == "cell" else f"{name.strip()}_"
        chosen.setdefault(key, []).append(value.strip())
    return chosen
