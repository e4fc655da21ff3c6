"""Fills the templates of the HTML pages, which have no script and ask for nothing outside themselves."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from widgets.text import printable


def _as_text(value: object) -> object:
    """Control characters and those that turn the direction of writing are spelled out, as on a screen."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("workbench.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
    )
    return environment.get_template(template).render(values)
