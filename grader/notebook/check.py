"""`grader.check()`: finds the checks, runs them on a notebook's functions, and shows the result."""

import shutil
import sys
from collections.abc import Callable
from functools import lru_cache
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from grader.errors import UsageError
from grader.execution.capture import Capture
from grader.execution.worker import import_packages
from grader.grading.assignment import Assignment
from grader.grading.grader import with_grader
from grader.model.assignment import FILE_NAME, Manifest, read_stored, version_number
from grader.model.author_files import blaming
from grader.model.result import Plot, Result
from grader.model.submission import Work
from grader.notebook.kernel import LiveWorker, ThreadLauncher, protected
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
# The folder where the set-up cell ran, and the release that it named: that folder, or a copy that it carried.
_from_setup: list[Path] = []


class CheckError(UsageError):
    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the grader's own traceback."""
        return [str(self)]


class Interrupted(KeyboardInterrupt):
    def _render_traceback_(self) -> list[str]:
        return ["The check was stopped."]


def start(release: Path) -> str:
    """Finish the set-up cell's work, and give what it should print."""
    remember(Path.cwd(), release)
    folder, manifest = _latest_checks()
    lines = [f"{manifest.title} (version {manifest.version}) is ready for grader.check()."]
    for name in manifest.data if folder != Path.cwd() else ():
        if not Path(name).exists():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, name)
        elif Path(name).read_bytes() != (folder / name).read_bytes():
            lines.append(f"Your {name} is not the assignment's. Rename it, and run this cell again.")
    return "\n".join(lines)


def remember(beside: Path, release: Path) -> None:
    """Note where checks may be found, whichever folder the notebook changes to."""
    _from_setup[:] = beside, release


def check(exercise: str | Callable[..., Any] | None = None) -> None:
    """Check the functions as they are now defined, and show the result. Give a name or a function for one."""
    namespace = sys._getframe(1).f_globals
    try:
        _show(_checked(namespace, exercise))
    except UsageError as error:
        raise CheckError(str(error)) from None
    except KeyboardInterrupt:
        raise Interrupted from None


def _checked(namespace: dict[str, Any], exercise: object) -> Result:
    folder, manifest = _latest_checks()
    assignment = _opened(folder.resolve(), manifest.version)
    only = None if exercise is None else [_name_of(exercise, namespace, list(assignment.specs))]
    functions = namespace | ({only[0]: exercise} if only and callable(exercise) else {})
    plots = manifest.plots and not only and find_spec("matplotlib") is not None
    capture = Capture()
    launcher = ThreadLauncher(lambda channel: LiveWorker(channel, capture, functions).serve())
    with protected(namespace, assignment.folder, capture):
        with blaming(otherwise="The assignment cannot be checked"):
            import_packages(manifest.packages)
        return with_grader(
            assignment,
            launcher,
            lambda grader: grader.grade(Work("", ()), "", plots=plots, only=only),
            live=True,
        )


@lru_cache(maxsize=1)
def _opened(folder: Path, version: str) -> Assignment:
    """The cases stay in memory until an update changes the version."""
    return Assignment(folder)


def _name_of(exercise: object, namespace: dict[str, Any], names: list[str]) -> str:
    own = exercise if isinstance(exercise, str) else getattr(exercise, "__name__", type(exercise).__name__)
    for name in (own, *(name for name in names if namespace.get(name) is exercise)):
        if name in names:
            return str(name)
    raise UsageError(f"{own} is not one of the exercises: {', '.join(names)}.")


def _latest_checks() -> tuple[Path, Manifest]:
    """The checks in the notebook's folder, unless its set-up cell carried later ones."""
    folders = [folder for folder in (Path.cwd(), *_from_setup) if _holds_checks(folder)]
    if not folders:
        raise UsageError(
            f"There is no {FILE_NAME} in {Path.cwd()}. Run the notebook's first cell, "
            "or open the notebook in the assignment's folder."
        )
    found = [(folder, read_stored(folder / FILE_NAME, Manifest)) for folder in folders]
    ours = [(folder, manifest) for folder, manifest in found if manifest.name == found[-1][1].name]
    return max(ours, key=lambda one: version_number(one[1].version))


def _holds_checks(folder: Path) -> bool:
    path = folder / FILE_NAME
    return path.is_file() and b'"numgrader_format"' in path.read_bytes()


def _show(result: Result) -> None:
    """Show the terminal's report below the cell, with the plots."""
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
