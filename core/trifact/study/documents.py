"""Read a JSON or YAML document, within limits that no real spec reaches."""

import io
import json
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from trifact.common.errors import InputError, shown

MAX_BYTES = 2**20
MAX_DEPTH = 8
MAX_VALUES = 50_000

TOO_LARGE = f"is larger than the limit of {MAX_BYTES:,} bytes"
_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep"
_TOO_MANY = f"holds more than {MAX_VALUES:,} values, counting what aliases stand for"


def read_document(content: bytes, *, is_json: bool) -> Any:
    """YAML is read as version 1.2, where 1e5 is a number and `no` is a word."""
    if len(content) > MAX_BYTES:
        raise InputError("spec", TOO_LARGE)
    try:
        document = json.loads(content, object_pairs_hook=_unique) if is_json else _yaml(content)
    except InputError:
        raise
    except RecursionError:
        raise InputError("spec", _TOO_DEEP) from None
    except MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError("spec", f"is not valid YAML{line}: {str(error.problem)[:200]}") from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError("spec", f"is not valid {'JSON' if is_json else 'YAML'}: {cause}") from None
    _refuse_if_too_big(document)
    return document


def as_yaml(spec: dict[str, Any]) -> str:
    """A spec as a person would write it: keys in order, and without those that are left empty."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({key: value for key, value in spec.items() if value not in (None, "", [], {})}, text)
    return text.getvalue()


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError("spec", f"has the key {shown(key)} twice")
        mapping[key] = value
    return mapping


def _yaml(content: bytes) -> Any:
    """Size it up from its events first, since loading expands `<<` merges."""
    count, sizes, opened = 0, dict[str, int](), list[tuple[str, int]]()
    for event in YAML(typ="safe", pure=True).parse(content):
        count += sizes.get(event.anchor, 1) if isinstance(event, AliasEvent) else 1
        if isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, CollectionEndEvent):
            anchor, began = opened.pop()
            sizes[anchor] = count - began
        if len(opened) > MAX_DEPTH or count > MAX_VALUES:
            raise InputError("spec", _TOO_MANY if count > MAX_VALUES else _TOO_DEEP)
    return YAML(typ="safe", pure=True).load(content)


def _refuse_if_too_big(document: Any) -> None:
    """Aliases share their values when loaded, so count them before anything copies them."""
    waiting, seen = [(document, 0)], 0
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, dict | list | tuple):
            seen += len(value)
            if depth >= MAX_DEPTH or seen > MAX_VALUES:
                raise InputError("spec", _TOO_DEEP if depth >= MAX_DEPTH else _TOO_MANY)
            waiting += (
                (item, depth + 1) for item in (value.values() if isinstance(value, dict) else value)
            )
