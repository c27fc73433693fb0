"""Shows a result below the cell: the terminal's report, with the plots."""

import sys
from html import escape

from grader.model.result import Plot, Result
from grader.reports.terminal import Style, render, result_lines
from grader.reports.text import inert

# Notebooks drop style sheets from saved output. These colours are legible on white and on black.
_STYLES: dict[Style, str] = {
    "plain": "",
    "bold": "font-weight:bold",
    "dark": "color:#808080",
    "green": "color:#2a8c46",
    "red": "color:#dc3d43",
    "yellow": "color:#a8730f",
    "cyan": "color:#1a85a8",
    "snippet": "color:#1a85a8",
}


def show(result: Result) -> None:
    text = render(result, colour=False)
    if "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        from IPython.display import display

        display({"text/plain": text, "text/html": _html(result)}, raw=True)
    else:
        print(text)


def _html(result: Result) -> str:
    lines = (
        f'<span style="{_STYLES[style]}">{escape(inert(text))}</span>' for text, style in result_lines(result)
    )
    report = '<pre style="white-space:pre-wrap;line-height:1.4">' + "\n".join(lines) + "</pre>"
    return report + "".join(map(_figure, result.plots))


def _figure(plot: Plot) -> str:
    image = f'<img src="{escape(plot.image)}" alt="{escape(plot.title)}">' if plot.image else ""
    caption = escape(inert(f"{plot.title}: {plot.message}" if plot.message else plot.title))
    return f'{image}<pre style="white-space:pre-wrap">{caption}</pre>'
