"""What both HTML pages share: the templates, and a policy that lets only our own style and script run."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from grader.reports import phrases


@cache
def page_template(name: str) -> Template:
    """Compiles templates/NAME.html, which inlines page.css, NAME.css and NAME.js."""
    style, script = _source("page.css") + _source(f"{name}.css"), _source(f"{name}.js")
    environment = Environment(
        loader=FunctionLoader(_source), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters.update(
        points=phrases.points,
        signed=phrases.signed,
        out_of=phrases.out_of,
        percent=phrases.percent,
        counted=phrases.counted,
        flag_title=phrases.flag_title,
        status_word=phrases.STATUS_WORDS.__getitem__,
    )
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    constants = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    return environment.get_template(f"{name}.html", globals=constants)


def _source(name: str) -> str:
    """A template without its indentation, which would otherwise be in every student's file."""
    text = (files("grader.reports") / "templates" / name).read_text(encoding="utf-8")
    return "".join(line.lstrip() for line in text.splitlines(keepends=True))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
