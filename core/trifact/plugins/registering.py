"""Plug-ins become the same kinds, measures and options that the built-in ones are."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from trifact.checks.vocabulary import Statistic
from trifact.kinds import recovery
from trifact.kinds.built_in import BUILT_IN
from trifact.model.model_parameters import KINDS
from trifact.plugins.own_laws import constants, settle
from trifact.plugins.plugin import Plugin, PluginError
from trifact.study.kind import Kind
from trifact.study.parameters import DELTA
from trifact.study.parts import Code, Cost, Measure, Option
from trifact.study.registry import Part, Registry

# Nothing is known of a user's function until a first batch has been timed.
_UNKNOWN_COST = Cost(2**26, 1e-3)


@lru_cache(maxsize=256)
def registry_with(plugins: tuple[Plugin, ...]) -> Registry:
    if not plugins:
        return BUILT_IN
    return BUILT_IN.extended(*(part for plugin in plugins for part in _parts(plugin)))


def _parts(plugin: Plugin) -> list[Part]:
    name, meaning, version = plugin.name, plugin.meaning, plugin.version
    code = Code(f"trifact.plugins.adapters:{plugin.role}", plugin)
    if plugin.role == "solver":
        return [Option(name, "method", (recovery.NAME,), meaning, code, version, plugin.parameters)]
    if plugin.role == "law":
        law = Option(name, "values", KINDS, meaning, code, version, plugin.parameters)
        return [replace(law, settle=partial(settle, plugin), constants=partial(constants, plugin))]
    if plugin.role == "statistic":
        return [Measure(name, KINDS, (Statistic(name, "", meaning, least=""),), code, version)]
    names = tuple(parameter.name for parameter in plugin.parameters)
    statistics = (Statistic(key, "", f"{key}, from {name}", least="") for key in plugin.statistics)
    kind = Kind(
        name,
        meaning,
        plugin.parameters + (DELTA,) * ("delta" not in names + plugin.statistics),
        Code("trifact.plugins.adapters:draws", plugin),
        lambda _: _UNKNOWN_COST,
        names,
        version,
        plotted=plugin.statistics[:8],
        example=f"{''.join(plugin.statistics[:1])} <= 1",
    )
    return [kind, Measure(name, (name,), tuple(statistics), code, version)]


def plain_spec(plugin: Plugin) -> dict[str, Any]:
    """The least spec that runs a plug-in."""
    if plugin.role == "kind":
        return {"kind": plugin.name}
    if plugin.role == "statistic":
        return {"statistics": [plugin.name]}
    if plugin.role == "law":
        return {"parameters": {"values": plugin.name}}
    return {"kind": recovery.NAME, "parameters": {"method": plugin.name}}


def refuse_clashes(plugins: Iterable[Plugin]) -> None:
    """A name must mean one thing in a spec, in an inequality and in SQL."""
    accepted: tuple[Plugin, ...] = ()
    for plugin in plugins:
        registry = registry_with(accepted)
        words = set[str]().union(
            *(kind.vocabulary.names | kind.parameters.keys() for kind in BUILT_IN.kinds.values())
        )
        taken = {part.name.lower() for part in registry.parts}
        try:
            if plugin.name.lower() in taken or (
                plugin.role == "statistic" and plugin.name in words
            ):
                raise ValueError("its name is taken; give the function another")
            accepted += (plugin,)
            for kind in registry_with(accepted).kinds.values():
                measured = kind.statistics.keys() | kind.vocabulary.constants.keys()
                if both := measured & (kind.vocabulary.parameters.keys() - set(kind.evaluation)):
                    raise ValueError(f"{min(both)} already means something in the kind {kind.name}")
        except ValueError as error:
            raise PluginError(f"the {plugin.role} {plugin.name}: {error}") from None
