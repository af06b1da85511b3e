"""A plug-in's code: read from a file or packed from a live function, and run again elsewhere."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from trifact.plugins.marking import DECORATED, declaration_of
from trifact.plugins.packing import packed, reach, remember_lines
from trifact.plugins.plugin import Plugin, PluginError, Source
from trifact.study.users_code import call_users, cause_of

ENTRY_POINTS = "trifact.plugins"
MAX_SOURCE_BYTES = 8 * 2**20

Function = Callable[..., Any]


def configured_plugins(files: Iterable[str | os.PathLike[str]] = ()) -> list[Plugin]:
    """Those of these files, of TRIFACT_PLUGINS and of the entry points: the only ways in."""
    listed = filter(None, os.environ.get("TRIFACT_PLUGINS", "").split(os.pathsep))
    found = [plugin for file in (*files, *listed) for plugin in from_file(Path(file))]
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            spec = find_spec(entry.module)
        except Exception as error:
            raise PluginError(f"the entry point {entry.name}: {cause_of(error)}") from None
        if spec is None or spec.origin is None:
            raise PluginError(f"the entry point {entry.name} names no module: {entry.module}")
        found += from_file(Path(spec.origin), spec.parent or "")
    return found


def from_file(path: Path, package: str = "") -> list[Plugin]:
    path = path.expanduser().absolute()
    with path.open("rb") as file:
        content = _within_limit(file.read(MAX_SOURCE_BYTES + 1), str(path))
    source = Source(content, str(path), package, () if package else (str(path.parent),))
    if not (functions := _functions_in(source)):
        raise PluginError(
            f"{path} has no plug-in; mark a function with @trifact.statistic, solver, law or kind"
        )

    def digest(function: Function) -> str:
        home = getattr(sys.modules.get(function.__module__), "__file__", None)
        return _digest(content, b"" if home in (None, source.path) else Path(home).read_bytes())

    return [_with_code(function, digest(function), source) for function in functions.values()]


def from_function(function: Function) -> Plugin:
    """A function of a script or a notebook. It travels with all that it refers to there."""
    if declaration_of(function) is None:
        raise PluginError(
            f"{getattr(function, '__name__', function)!r} is no plug-in; mark it with "
            "@trifact.statistic, solver, law or kind"
        )
    try:
        content = packed(function)
        digest = _digest(*reach(function, function.__module__, set()))
    except Exception as error:
        raise PluginError(f"{function.__name__} cannot be sent to a worker: {error}") from None
    folders = tuple(map(os.path.abspath, sys.path))
    source = Source(_within_limit(content, function.__name__), None, "", folders)
    return _with_code(function, digest, source)


def function_of(plugin: Plugin) -> Function:
    """Load a plug-in's code. Raises PluginError with the cause, such as a missing import."""
    if plugin.source is None:
        raise PluginError(f"this process was not given the plug-in {plugin.name}")
    functions = _functions_in(plugin.source)
    if plugin.name not in functions:
        raise PluginError(f"{plugin.source.path} does not define {plugin.name} here")
    return functions[plugin.name]


def _with_code(function: Function, digest: str, source: Source) -> Plugin:
    declared = declaration_of(function)
    assert declared is not None
    return replace(declared, digest=digest, source=source)


def _within_limit(content: bytes, what: str) -> bytes:
    if len(content) > MAX_SOURCE_BYTES:
        raise PluginError(
            f"{what} is larger than the limit of {MAX_SOURCE_BYTES // 2**20} MiB; "
            "have it read its data from a file that every node can reach"
        )
    return content


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


@cache
def _functions_in(source: Source) -> dict[str, Function]:
    """Runs the code, once in a process."""
    sys.path += [folder for folder in source.folders if folder not in sys.path]
    before = len(DECORATED)
    try:
        with redirect_stdout(sys.stderr):  # standard output may be a command's JSON
            found = _executed(source) if source.path else [pickle.loads(source.content)]
        found = [*DECORATED[before:], *filter(declaration_of, found)]
    except (Exception, SystemExit) as error:
        raise PluginError(f"{source.path or 'a plug-in'} failed: {cause_of(error)}") from None
    finally:
        del DECORATED[before:]
    return {function.__name__: function for function in found}


def _executed(source: Source) -> list[Any]:
    path, text = str(source.path), decode_source(source.content)
    module = ModuleType(f"trifact_plugin_{_digest(source.content, path.encode())}")
    module.__file__, module.__package__ = path, source.package
    sys.modules[module.__name__] = module
    remember_lines(path, text.splitlines(keepends=True))
    call_users(exec, compile(text, path, "exec", dont_inherit=True), vars(module))
    return list(vars(module).values())
