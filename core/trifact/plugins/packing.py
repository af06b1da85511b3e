"""A function of a script or a notebook as bytes, with all that it refers to there."""

import inspect
import io
import linecache
import marshal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle


def remember_lines(path: str, lines: list[str]) -> None:
    """Tracebacks show this text, whether or not the machine has the file."""
    linecache.cache[path] = (0, None, lines, path)


def _code(compiled: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(compiled)
    remember_lines(code.co_filename, lines)
    return code


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop its file's name
            return _code, (marshal.dumps(value), linecache.getlines(value.co_filename))
        return super().reducer_override(value)


def packed(function: Callable[..., Any]) -> bytes:
    module, file = sys.modules.get(function.__module__), io.BytesIO()
    if module:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(file).dump(function)
    finally:
        if module:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


def reach(value: Any, home: str, seen: set[int]) -> Iterator[bytes]:
    """What a function's results depend on in its own module: its code, and the values it names."""
    if isinstance(value, ModuleType):
        yield value.__name__.encode()
    elif isinstance(value, CodeType):
        yield value.co_code + repr((value.co_names, value.co_varnames)).encode()
        for constant in value.co_consts:
            yield from reach(constant, home, seen)
    elif isinstance(value, frozenset | set):  # whose order differs between processes
        yield from sorted(b"".join(reach(item, home, seen)) for item in value)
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
                yield from reach(item, home, seen)
    else:
        yield cloudpickle.dumps(value)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(item) for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*inner)
