"""Give a process its plug-ins."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from trifact.plugins.declaring import with_statistics
from trifact.plugins.installed import Installed
from trifact.plugins.marking import DECORATED
from trifact.plugins.plugin import Plugin, PluginError
from trifact.plugins.registering import registry_with
from trifact.plugins.sources import configured_plugins, from_function
from trifact_worker import tasks
from trifact_worker.local import LocalWorker, WorkerFailed

_SECONDS_FOR_KEYS = 60


@contextmanager
def installing(files: Sequence[Path] | None = None) -> Iterator[Installed]:
    """With `files`, even none, those of TRIFACT_PLUGINS and the entry points are loaded too."""
    with tempfile.TemporaryDirectory(prefix="trifact-plugins-") as folder:
        installed = Installed(Path(folder))
        if files is not None:
            install(installed, configured_plugins(files))
        yield installed


def install(installed: Installed, plugins: Iterable[Plugin]) -> None:
    installed.replace(installed.find(plugin) or _completed(plugin) for plugin in plugins)


def _completed(plugin: Plugin) -> Plugin:
    """A kind whose source does not spell out its keys runs one trial, in a worker, to show them."""
    if plugin.role != "kind" or plugin.statistics:
        return plugin
    cell = registry_with((plugin,)).kind(plugin.name).cell(0, {})
    job = tasks.Job(cell, plugin.name, _SECONDS_FOR_KEYS, (plugin,))
    try:
        with closing(LocalWorker()) as worker:
            return with_statistics(plugin, worker.call(tasks.result_keys, job))
    except (PluginError, WorkerFailed) as error:
        raise PluginError(
            f"the kind {plugin.name} was run with its defaults, to learn its keys: {error}"
        ) from None


class ScriptPlugins:
    """The plug-ins of a script or notebook, where a function may be defined again at any time."""

    def __init__(self, installed: Installed, given: Iterable[Any]) -> None:
        given = [given] if callable(given) or isinstance(given, str | os.PathLike) else list(given)
        self._installed, self._earlier = installed, len(DECORATED)
        self._files = [item for item in given if not callable(item)]
        self._functions: list[Callable[..., Any]] = list(filter(callable, given))
        self.refresh(b"")

    def refresh(self, spec: bytes) -> None:
        """Install what was given, and what else has been decorated and is named in this spec."""
        found = {plugin.name: plugin for plugin in self._installed.current}
        earlier, later = (
            {f.__name__: f for f in some if f.__name__.encode() in spec}
            for some in (DECORATED[: self._earlier], DECORATED[self._earlier :])
        )
        in_files = configured_plugins(self._files)
        earlier = {name: f for name, f in earlier.items() if all(p.name != name for p in in_files)}
        functions = earlier | {getattr(f, "__name__", ""): f for f in self._functions} | later
        fresh = list(map(from_function, functions.values()))
        kept = (p for p in found.values() if p.source and not p.source.path)
        by_name = {plugin.name: plugin for plugin in (*kept, *fresh)}
        install(
            self._installed, [*(p for p in in_files if p.name not in by_name), *by_name.values()]
        )
