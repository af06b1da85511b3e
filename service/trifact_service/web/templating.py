"""Render the templates of the pages and of the report. Every value is escaped."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


@cache
def _mathml(latex: str) -> Markup:
    """Only for the catalogue's own formulas, never for a user's text."""
    from latex2mathml.converter import convert

    return Markup(convert(latex).replace("<math ", '<math displaystyle="true" '))


_TEMPLATES = Environment(
    loader=PackageLoader("trifact_service.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["mathml"] = _mathml
_TEMPLATES.policies["json.dumps_kwargs"] = {}  # keep the order of a spec's keys


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)
