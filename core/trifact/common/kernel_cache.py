"""Numba's cache for trifact's kernels, made safe for shared, full and read-only disks.

Numba refuses to define a cached function where it can write no folder. It also numbers a function's
files as they come, so two processes can give one name to code for different CPUs or types.
"""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from numba.core import caching


class _TemporaryLocator(caching.InTreeCacheLocator):
    """The last resort: a folder of this account's own among the temporary files."""

    def get_cache_path(self) -> str:
        return os.path.join(self._root(), self.get_suitable_cache_subpath(self._py_file))

    def ensure_cache_path(self) -> None:
        os.makedirs(root := self._root(), 0o700, exist_ok=True)
        # A cache holds code, so one that another account has prepared is not read.
        found = os.lstat(root)
        if os.name == "posix" and (found.st_uid != os.geteuid() or found.st_mode & stat.S_IWOTH):
            raise PermissionError(root)
        super().ensure_cache_path()

    @staticmethod
    def _root() -> str:
        account = os.geteuid() if os.name == "posix" else "own"
        return os.path.join(tempfile.gettempdir(), f"trifact-kernels-{account}")


class _Results(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _TemporaryLocator)


class _FilesNamedByContent(caching.IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        """The key holds the types, the CPU and the bytecode. A race can only lose an entry."""
        digest = hashlib.sha256(repr((key, self._version)).encode()).digest()
        name = self._data_name(int.from_bytes(digest[:8]))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


class _KernelCache(caching.FunctionCache):
    _impl_class = _Results

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _FilesNamedByContent(self.cache_path, self._impl.filename_base, stamp)

    def _guard_against_spurious_io_errors(self) -> AbstractContextManager[None]:
        return suppress(OSError)  # a full quota, or a colleague's file, costs only a compilation


def cache_for(function: Callable[..., Any]) -> Any:
    """Stands in for Numba's `FunctionCache`, which other packages' functions still get."""
    if not str(function.__module__).startswith("trifact."):
        return caching.FunctionCache(function)
    try:
        return _KernelCache(function)
    except RuntimeError:  # no folder can be written
        return caching.NullCache()
