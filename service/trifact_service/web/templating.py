"""Render the templates of the pages and of the report. Every value is escaped."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from trifact_service.common import formatting
from trifact_service.web import typesetting, wording


def _query(*parts: Mapping[str, Any], **more: Any) -> str:
    """A query string. Later values replace earlier ones, and None leaves a key out."""
    merged = {key: value for part in (*parts, more) for key, value in part.items()}
    return urlencode({key: value for key, value in merged.items() if value is not None}, doseq=True)


_TEMPLATES = Environment(
    loader=PackageLoader("trifact_service.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "mathml": typesetting.mathml,
    "number": formatting.number_text,
    "rate": formatting.rate_text,
    "grouped": "{:,}".format,
    "plural": wording.plural,
}
_TEMPLATES.globals |= {"query": _query, "formatting": formatting, "wording": wording}
_TEMPLATES.policies["json.dumps_kwargs"] = {}  # keep the order of a spec's keys


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)
