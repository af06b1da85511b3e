"""The form's fields, which come from the spec's own schema, and a spec to their texts and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from trifact.common.errors import InputError, unknown
from trifact.study.parameters import Parameter
from trifact.study.registry import Registry
from trifact.study.spec import Spec
from trifact_service.web.typed_values import axis_text, read_axis, read_number

_PARAMETERS = "parameters"
_DEFAULT_KIND: str = Spec.model_fields["kind"].default
_ANY_NUMBER = Parameter("", "", "", None)


@dataclass(frozen=True)
class Key:
    """A key of the spec. One that holds a mapping has `inner` keys."""

    path: str
    schema: Mapping[str, Any]
    inner: tuple["Key", ...] = ()

    @property
    def holds(self) -> str | None:
        """The type of its elements, if it is a list."""
        return self.schema["items"].get("type", "values") if "items" in self.schema else None

    @property
    def is_in_lines(self) -> bool:
        return self.path == "checks"  # an inequality may hold commas

    def read(self, text: str, subject: Parameter) -> Any:
        """`subject` is the parameter whose values a list of values holds."""
        if self.is_in_lines:
            return [line.strip() for line in text.splitlines() if line.strip()]
        if self.holds == "array":
            return [group.replace(",", " ").split() for group in text.split(";") if group.strip()]
        if self.holds == "string":
            return text.replace(",", " ").split()
        if self.holds:
            return read_axis(subject, text)
        if self.schema.get("type") in ("integer", "number"):
            return read_number(" ".join(text.split()), whole=self.schema["type"] == "integer")
        return text

    def text(self, value: Any) -> str:
        if self.is_in_lines:
            return "\n".join(value)
        if self.holds == "array":
            return "; ".join(map(axis_text, value))
        return axis_text(value)


@cache
def spec_keys() -> dict[str, Key]:
    whole = Spec.model_json_schema()

    def key(path: str, schema: dict[str, Any]) -> Key:
        schema = schema.get("anyOf", [{}])[0] | schema  # the other choice is null
        if "$ref" in schema:
            schema = whole["$defs"][schema["$ref"].rpartition("/")[2]] | schema
        inner = schema.get("properties", {})
        return Key(path, schema, tuple(key(f"{path}.{name}", own) for name, own in inner.items()))

    return {
        name: key(name, own) for name, own in whole["properties"].items() if name != _PARAMETERS
    }


def _leaves() -> dict[str, Key]:
    return {leaf.path: leaf for key in spec_keys().values() for leaf in key.inner or [key]}


def read_spec(texts: Mapping[str, str], registry: Registry) -> dict[str, Any]:
    """The spec that these fields stand for. An empty one takes its default."""
    kind, leaves = registry.kind(texts.get("kind") or _DEFAULT_KIND), _leaves()
    spec: dict[str, Any] = {}
    for path, typed in texts.items():
        if not (text := typed.strip()):
            continue
        group, _, name = path.rpartition(".")
        try:
            if group == _PARAMETERS and name in kind.parameters:
                value = read_axis(kind.parameters[name], text)
            elif path in leaves:
                subject = kind.parameters.get(texts.get(f"{group}.for", "").strip(), _ANY_NUMBER)
                value = leaves[path].read(text, subject)
            else:
                raise ValueError(unknown("field", path, leaves))
        except ValueError as error:
            raise InputError(path, str(error)) from None
        (spec.setdefault(group, {}) if group else spec)[name] = value
    return spec


def field_texts(spec: Mapping[str, Any], registry: Registry) -> dict[str, str]:
    """The reverse. Parameters keep their order, which numbers the cells."""
    kind = registry.kind(spec.get("kind", _DEFAULT_KIND))
    texts = {"kind": kind.name}
    for path, key in _leaves().items():
        group, _, name = path.rpartition(".")
        if (value := ((spec.get(group) or {}) if group else spec).get(name)) is not None:
            texts[path] = key.text(value)
    for name, given in (spec.get(_PARAMETERS) or {}).items():
        if name in kind.parameters:
            is_text = kind.parameters[name].form == "text"
            texts[f"{_PARAMETERS}.{name}"] = axis_text(given, is_text=is_text)
        elif name not in registry.parameters:  # another kind's has no effect, and can go
            raise InputError(f"{_PARAMETERS}.{name}", unknown("parameter", name, kind.parameters))
    return texts
