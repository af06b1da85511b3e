"""The plug-ins that a process was given."""

import os
import pickle
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from trifact.plugins.plugin import Plugin, PluginError
from trifact.plugins.registering import refuse_clashes, registry_with
from trifact.study.registry import Registry


class Installed:
    """`current` has the latest of each name. Earlier versions are kept for their experiments.

    A private `folder` hands them to a child process, which opens the same folder.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self.current = folder, tuple[Plugin, ...]()
        self._known: dict[str, Plugin] = {}

    def replace(self, plugins: Iterable[Plugin]) -> None:
        by_name: dict[str, Plugin] = {}
        for plugin in plugins:
            first = by_name.setdefault(plugin.name, plugin)
            if first.digest != plugin.digest:
                homes = (p.source and p.source.path for p in (first, plugin))
                where = " and in ".join(home or "this script" for home in homes)
                raise PluginError(f"{plugin.name} is defined both in {where}")
        refuse_clashes(by_name.values())
        for plugin in by_name.values():
            if (label := plugin.label) not in self._known:
                self._known[label] = plugin
                if self.folder:
                    (self.folder / label).write_bytes(pickle.dumps(plugin))
        self.current = tuple(by_name.values())

    @property
    def registry(self) -> Registry:
        return registry_with(self.current)

    def labels(self) -> list[str]:
        """Of all that `find` can give."""
        return sorted({*self._known, *(os.listdir(self.folder) if self.folder else ())})

    def find(self, declared: Plugin) -> Plugin | None:
        """The plug-in, with its code, that a stored declaration speaks of."""
        label = declared.label
        if label not in self._known and self.folder:
            # A declaration comes from the database, so it may pick a file but never name a path.
            with suppress(StopIteration):
                file = next(path for path in self.folder.iterdir() if path.name == label)
                self._known[label] = pickle.loads(file.read_bytes())
        return self._known.get(label)
