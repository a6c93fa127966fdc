"""Fills the pages' templates."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

# The text of a Mermaid picture is no use without the script that draws it.
_PICTURE = re.compile(
    r"<details><summary>[^<]*</summary>\s*"
    r"<pre><code class=\"language-mermaid\">[^<]*</code></pre>\s*</details>"
)

_markdown = MarkdownIt("commonmark").enable("table")
_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True, undefined=StrictUndefined
)
_templates.filters["moment"] = lambda at: datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def _comment(text: str) -> Markup:
    """Each line of the headline is a paragraph. A comment has escaped whatever came from outside."""
    headline, _, rest = text.partition("\n\n")
    return Markup(_PICTURE.sub("", _markdown.render("\n\n".join([*headline.split("\n"), rest]))))


_templates.filters["comment"] = _comment


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
