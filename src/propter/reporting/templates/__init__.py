"""Self-contained HTML templates, rendered with autoescaping."""

from pathlib import Path

import jinja2

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def render_template(name: str, **context: object) -> str:
    return _ENVIRONMENT.get_template(f"{name}.html").render(context)
