"""The kinds, measures and options that a process knows. It is a value, and never changes."""

from dataclasses import dataclass, replace
from functools import cached_property

from trifact.common.errors import InputError, unknown
from trifact.study.cells import ENGINE_VERSION, FIRST_VERSION
from trifact.study.kind import Kind
from trifact.study.parameters import Parameter
from trifact.study.parts import Measure, Option, Sampler

Part = Kind | Measure | Option


@dataclass(frozen=True, eq=False)
class Registry:
    """A later part replaces an earlier one of the same type and name."""

    parts: tuple[Part, ...]

    def extended(self, *parts: Part) -> "Registry":
        return Registry(self.parts + parts)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """Each with the measures and the options that name it."""
        declared = {part.name: part for part in self.parts if isinstance(part, Kind)}
        measures = {part.name: part for part in self.parts if type(part) is Measure}
        samplers = {part.name: part for part in self.parts if isinstance(part, Sampler)}
        options = {part.name: part for part in self.parts if isinstance(part, Option)}
        return {
            name: replace(
                kind,
                measures={name: measures[name]}
                | {key: part for key, part in measures.items() if name in part.kinds},
                options={key: part for key, part in options.items() if name in part.kinds},
                offered=tuple(part for part in samplers.values() if name in part.kinds),
            )
            for name, kind in declared.items()
        }

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those of every kind. Where kinds differ on one, the first's."""
        found: dict[str, Parameter] = {}
        for kind in self.kinds.values():
            found = kind.parameters | found
        order = dict.fromkeys(name for kind in self.kinds.values() for name in kind.parameters)
        groups = ["data", "method", "evaluation"]
        return {
            name: found[name] for name in sorted(order, key=lambda n: groups.index(found[n].group))
        }

    def kind(self, name: str) -> Kind:
        if name not in self.kinds:
            hint = ". A kind of your own comes from --plugin"
            raise InputError("kind", unknown("kind", name, self.kinds) + hint)
        return self.kinds[name]

    def relatives(self, kind: Kind) -> list[Kind]:
        """The other kinds that draw their trials from the same model."""
        return [k for k in self.kinds.values() if k is not kind and k.draws == kind.draws]

    @cached_property
    def edition(self) -> str:
        """The engine's version and every version past the first. Nodes must agree on it."""
        raised = (f"{p.name}.{p.version}" for p in self.parts if p.version != FIRST_VERSION)
        return "+".join([str(ENGINE_VERSION), *sorted(raised)])
