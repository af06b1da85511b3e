"""Read a plug-in's declaration from its function, without calling it."""

import ast
import inspect
import keyword
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, get_args, get_origin

import numpy as np

from trifact.common.errors import shown
from trifact.plugins.plugin import Plugin, PluginError, Role
from trifact.study.parameters import MAX_SEED, Parameter

MAX_STATISTICS = 500
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,38}(?<!_)")
_ARGUMENTS = {
    "statistic": ("trial",),
    "solver": ("R", "k", "s_a", "s_b", "rng"),
    "law": ("rng", "size"),
    "kind": ("rng",),
}
_FORMS: dict[type, Any] = {bool: "flag", int: "whole", float: "number", str: "text"}


def declare(role: Role, function: Callable[..., Any]) -> Plugin:
    name: Any = getattr(function, "__name__", None)
    if not callable(function) or name is None:
        raise PluginError(f"@trifact.{role} goes on a function, not on {shown(function)}")
    try:
        check_names([name], "name")
        parameters = tuple(_parameters(role, function))
        check_names((parameter.name for parameter in parameters), "parameter")
        meaning = (inspect.getdoc(function) or "").partition("\n")[0].removesuffix(".")
        plugin = Plugin(role, name, meaning[:200] or f"Your {role} {name}", parameters)
        keys = _literal_keys(function) if role == "kind" else ()
        return with_statistics(plugin, keys) if keys else plugin
    except ValueError as error:
        raise PluginError(f"the {role} {name}: {error}") from None


def with_statistics(plugin: Plugin, keys: tuple[Any, ...]) -> Plugin:
    """A kind, once the keys of its result are known."""
    check_names(keys, "key")
    if not 0 < len(keys) <= MAX_STATISTICS:
        raise PluginError(f"its result must have from 1 to {MAX_STATISTICS} keys")
    if both := set(keys) & {parameter.name for parameter in plugin.parameters}:
        raise PluginError(f"{min(both)} is both a parameter and a key of its result")
    return replace(plugin, statistics=keys)


def check_names(names: Iterable[Any], what: str) -> None:
    """Each becomes a word in inequalities and a column in SQL."""
    seen = set()
    for name in names:
        if not isinstance(name, str) or not _NAME.fullmatch(name) or keyword.iskeyword(name):
            raise PluginError(
                f"the {what} {shown(name)} must be up to 39 ASCII letters, digits and inner "
                "underscores, start with a letter, and not be a keyword of Python"
            )
        if (what, name) == ("parameter", "cell"):
            raise PluginError(
                "`cell` numbers an experiment's cells; give the parameter another name"
            )
        if what == "key" and name.lower() in seen:
            raise PluginError(f"the key {name!r} differs from another only in case")
        seen.add(name.lower())


def _parameters(role: Role, function: Callable[..., Any]) -> Iterator[Parameter]:
    signature, wanted = inspect.signature(function), _ARGUMENTS[role]
    own = list(signature.parameters.values())
    usage = f"its arguments must be ({', '.join(wanted)})"
    if role == "statistic":
        own = own[:1] + [item for item in own[1:] if item.default is item.empty]
    else:
        usage += ", then `*` and any parameters with their defaults"
    swept = [item for item in own if item.kind is item.KEYWORD_ONLY and role != "statistic"]
    positional = [item for item in own if item.kind <= item.POSITIONAL_OR_KEYWORD]
    if len(positional) != len(wanted) or len(positional) + len(swept) != len(own):
        raise ValueError(f"{usage}, not {signature}")
    for item in swept:
        default = item.default.item() if isinstance(item.default, np.generic) else item.default
        if type(default) not in _FORMS:
            raise ValueError(
                f"{item.name} needs a default that is a number, a bool or a str: it gives the type"
            )
        parameter = Parameter(
            item.name,
            "",
            f"A parameter of {function.__name__}",
            default,
            form=_FORMS[type(default)],
            group="method" if role == "solver" else "data",
        )
        if parameter.form == "whole":
            parameter = replace(parameter, least=-MAX_SEED, greatest=MAX_SEED)
        if parameter.form == "text" and get_origin(item.annotation) is Literal:
            parameter = replace(parameter, choices=get_args(item.annotation))
        try:
            parameter.typed(default)
        except ValueError as error:
            raise ValueError(f"the default of {item.name} {error}") from None
        yield parameter


def _literal_keys(function: Callable[..., Any]) -> tuple[str, ...]:
    """The keys of the result, where every `return` spells out the same ones."""
    if hasattr(function, "__wrapped__"):
        return ()
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError, TypeError):
        return ()
    found = []
    for value in _returned(tree.body[0]):
        if not isinstance(value, ast.Dict) or not all(
            isinstance(key, ast.Constant) for key in value.keys
        ):
            return ()
        found.append(tuple(dict.fromkeys(ast.literal_eval(key) for key in value.keys if key)))
    return found[0] if len(set(map(frozenset, found))) == 1 else ()


def _returned(node: ast.AST) -> Iterator[ast.expr | None]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _returned(child)
