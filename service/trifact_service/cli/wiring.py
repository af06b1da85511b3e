"""Decorators that give a verb the options for where it runs, and hand it what they open."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, signature
from typing import Any

from trifact_service.cli.connection import Place
from trifact_service.cli.options import Cpus, DatabaseUrl, Id, Plugins, RayAddress, Server, Token
from trifact_service.client.entry import DEFAULT_DATABASE

Verb = Callable[..., None]

_PLACE = {
    "server": (Server, None),
    "token": (Token, None),
    "database_url": (DatabaseUrl, DEFAULT_DATABASE),
    "plugin": (Plugins, None),
}
_RAY = {"ray_address": (RayAddress, None), "cpus": (Cpus, None)}


def _place(values: dict[str, Any], *, loads_plugins: bool) -> Place:
    """Takes the options for where a verb runs out of its `values`."""
    server, token, database_url, files = (values.pop(name) for name in _PLACE)
    ray = (values.pop("ray_address"), values.pop("cpus")) if "cpus" in values else None
    return Place(server, token, database_url, (files or []) if loads_plugins else None, ray)


def _with_options(
    verb: Verb, command: Verb, first: list[Parameter], options: dict[str, Any]
) -> Verb:
    """Typer reads the signature: `first`, the verb's own but for its first, and `options`."""
    own = list(signature(verb).parameters.values())[1:]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in options.items()
    ]
    wrapped: Any = wraps(verb)(command)
    wrapped.__signature__ = signature(verb).replace(parameters=[*first, *own, *added])
    wrapped.__annotations__ = {p.name: p.annotation for p in (*first, *own, *added)}
    return command


def connected(*, runs_trials: bool = False) -> Callable[[Verb], Verb]:
    """The verb's first argument opens the connection, which it does once its input is checked."""

    def decorate(verb: Verb) -> Verb:
        def command(**values: Any) -> None:
            verb(_place(values, loads_plugins=runs_trials), **values)

        return _with_options(verb, command, [], _PLACE | _RAY if runs_trials else _PLACE)

    return decorate


def on_experiment(verb: Verb, *, replays: bool = False) -> Verb:
    """The command takes an id, and the verb's first argument is that experiment."""

    def command(id: str, **values: Any) -> None:
        with _place(values, loads_plugins=replays)() as connection:
            verb(connection.experiment(id), **values)

    return _with_options(
        verb, command, [Parameter("id", Parameter.POSITIONAL_OR_KEYWORD, annotation=Id)], _PLACE
    )


on_replayed_experiment = partial(on_experiment, replays=True)
