"""A notebook's Markdown as HTML that runs nothing and fetches nothing, with its formulas as MathML.

Whatever the parser and the converter produce is passed through a list of allowed tags and attributes.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from math_core import LatexError, LatexToMathML
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

# Anything longer is shown as it was typed, which bounds the time and the depth of parsing.
_LONGEST_TEXT = 30_000
_LONGEST_FORMULA = 2_000

# SVG is left out, since it can hold scripts.
PICTURE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[\w+/=\s]*", re.ASCII)
_HTML_TAGS = """a b blockquote br code del div em h1 h2 h3 h4 h5 h6 hr i img li ol p pre s span strong sub sup
    table tbody td tfoot th thead tr u ul"""
_MATH_TAGS = """math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow
    mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover"""
_MATH_ATTRIBUTES = """accent accentunder columnalign columnspan display displaystyle form largeop
    linethickness lspace mathvariant maxsize minsize movablelimits notation rspace scriptlevel stretchy
    symmetric width"""
# The pages' policy allows no style attribute, so a cell's alignment becomes one that the style sheet reads.
_ALIGNED_CELL = re.compile(r'<mtd style="[^"]*text-align: (left|right)[^"]*"')


@lru_cache(maxsize=64)
def to_html(text: str) -> Markup:
    if len(PICTURE.sub("", text)) > _LONGEST_TEXT:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_cleaner().clean(_parser().render(text)))


@cache
def _parser() -> MarkdownIt:
    # A long link that is defined once and used often would make a huge page.
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("reference")
    parser.use(dollarmath_plugin, double_inline=True, allow_labels=False, renderer=_formula)
    parser.use(amsmath_plugin, renderer=lambda latex: _formula(latex, {"display_mode": True}))
    parser.add_render_rule("image", _image)
    return parser


def _formula(latex: str, options: dict[str, Any]) -> str:
    """One that cannot be converted is shown as it was typed, so that a marker misses nothing."""
    if len(latex) <= _LONGEST_FORMULA:
        display = options["display_mode"]
        # Jupyter breaks a displayed formula's line at \\, which LaTeX does only in an environment.
        lines = (
            rf"\begin{{gathered}}{latex}\end{{gathered}}"
            if r"\\" in latex and r"\begin" not in latex
            else latex
        )
        converter = LatexToMathML(max_expansions=0, allow_unreliable_rendering=True, fancy_error=False)
        try:
            mathml = converter.convert_with_local_state(lines, displaystyle=display)
            return _ALIGNED_CELL.sub(r'<mtd columnalign="\1"', mathml)
        except LatexError:
            pass
    return f"<code>${escape(latex)}$</code>"


def _image(renderer: object, tokens: Sequence[Token], position: int, *_: object) -> str:
    """A picture that lies elsewhere is named, and not fetched."""
    source, title = str(tokens[position].attrGet("src")), tokens[position].content
    if PICTURE.fullmatch(source):
        return f'<img src="{escape(source)}" alt="{escape(title)}">'
    return f"<code>[picture: {escape(source[:200])}]</code>"


@cache
def _cleaner() -> nh3.Cleaner:
    def allowed(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "src":
            return value if PICTURE.fullmatch(value) else None
        return None if attribute == "href" and not re.match("https?://", value) else value

    attributes = {tag: set(_MATH_ATTRIBUTES.split()) for tag in _MATH_TAGS.split()}
    attributes |= {"a": {"href"}, "img": {"src", "alt"}, "ol": {"start"}, "*": set()}
    return nh3.Cleaner(
        tags={*_HTML_TAGS.split(), *_MATH_TAGS.split()},
        attributes=attributes,
        attribute_filter=allowed,
        url_schemes={"http", "https", "data"},
        link_rel="noopener noreferrer",
    )
