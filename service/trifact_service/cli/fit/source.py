"""Which input a folder of factors came from, so that no other input's fit replaces them."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

_RECORD = ".source.json"


@dataclass(frozen=True)
class Source:
    """A file, and the options that choose one matrix among those that it holds."""

    file: Path
    pick: str | None
    long: str | None

    def default_folder(self) -> Path:
        """The first of NAME-factors, NAME-factors-2, ... that holds no other input's fit."""
        file = self.file.resolve()
        name = file.name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem
        folders = (Path(f"{name}-factors" + (f"-{i}" if i > 1 else "")) for i in count(1))
        return next(folder for folder in folders if self._may_use(folder))

    def claim_folder(self) -> Path:
        """The default folder, signed in one step so that two fits at once never share it."""
        while True:
            folder = self.default_folder()
            folder.mkdir(exist_ok=True)
            with suppress(FileExistsError), (folder / _RECORD).open("xb") as record:
                record.write(self._record(folder))
            if self._may_use(folder):
                return folder

    def sign(self, folder: Path) -> None:
        (folder / _RECORD).write_bytes(self._record(folder))

    def _may_use(self, folder: Path) -> bool:
        record = folder / _RECORD
        return not record.exists() or record.read_bytes() == self._record(folder)

    def _record(self, folder: Path) -> bytes:
        file = self.file.resolve()
        # Relative, so that a project can be moved whole. On Windows, two drives have no such path.
        with suppress(ValueError):
            file = Path(os.path.relpath(file, folder.resolve()))
        return json.dumps({"file": file.as_posix(), "pick": self.pick, "long": self.long}).encode()
