"""A plug-in as a value: what it declares, and the code that travels with it."""

from dataclasses import dataclass, field
from typing import Literal

from trifact.study.parameters import Parameter

Role = Literal["statistic", "solver", "law", "kind"]


@dataclass(frozen=True)
class Source:
    """The text of the file at `path`, or else a pickled function. `folders` hold its imports."""

    content: bytes = field(repr=False)
    path: str | None
    package: str = ""
    folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plugin:
    """All but `source` is stored with an experiment, so that reading it needs no code.

    `digest` is of the code. `generation` rises when the same code gives other results than it
    did, because something that it imports has changed. `statistics` are the keys of a kind's
    result, and are empty until they are known. `constants` are a law's second and fourth moments
    and its two amplitudes, as formulas over its parameters, and empty where it has none.
    """

    role: Role
    name: str
    meaning: str
    parameters: tuple[Parameter, ...] = ()
    statistics: tuple[str, ...] = ()
    digest: str = ""
    generation: int = 1
    source: Source | None = None
    constants: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name}-{self.digest}"

    @property
    def version(self) -> str:
        return self.digest + f"_{self.generation}" * (self.generation > 1)


class PluginError(ValueError):
    """A plug-in cannot be declared or loaded."""
