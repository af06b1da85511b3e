"""A plug-in's code: read from a file or packed from a live function, and run again elsewhere."""

import hashlib
import inspect
import linecache
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from trifact.plugins.decorators import DECORATED, declaration_of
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
    import cloudpickle

    module = sys.modules.get(getattr(function, "__module__", ""))
    if declaration_of(function) is None:
        raise PluginError(
            f"{getattr(function, '__name__', function)!r} is no plug-in; mark it with "
            "@trifact.statistic, solver, law or kind"
        )
    if module:
        cloudpickle.register_pickle_by_value(module)
    try:
        content = cloudpickle.dumps(function)
        digest = _digest(*_reach(function, function.__module__, set()))
    except Exception as error:
        raise PluginError(f"{function.__name__} cannot be sent to a worker: {error}") from None
    finally:
        if module:
            cloudpickle.unregister_pickle_by_value(module)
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
    # Tracebacks show this text, whether or not the machine has the file.
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    call_users(exec, compile(text, path, "exec", dont_inherit=True), vars(module))
    return list(vars(module).values())


def _reach(value: Any, home: str, seen: set[int]) -> Iterator[bytes]:
    """What a function's results depend on in its own module: its code, and the values it names."""
    import cloudpickle

    if isinstance(value, ModuleType):
        yield value.__name__.encode()
    elif isinstance(value, CodeType):
        yield value.co_code + repr((value.co_names, value.co_varnames)).encode()
        for constant in value.co_consts:
            yield from _reach(constant, home, seen)
    elif isinstance(value, frozenset | set):  # whose order differs between processes
        yield from sorted(b"".join(_reach(item, home, seen)) for item in value)
    elif isinstance(value, FunctionType) and value.__module__ == home:
        if id(value) not in seen:
            seen.add(id(value))
            with suppress(OSError):
                yield inspect.getsource(value).encode()
            names = sorted(_names_in(value.__code__) & value.__globals__.keys())
            reached = [value.__code__, value.__defaults__, value.__kwdefaults__]
            reached += (value.__globals__[name] for name in names)
            reached += (cell.cell_contents for cell in value.__closure__ or ())
            for item in reached:
                yield from _reach(item, home, seen)
    else:
        yield cloudpickle.dumps(value)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(item) for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*inner)
