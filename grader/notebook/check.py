"""`grader.check()`: finds the checks, runs them on a notebook's functions, and shows the result."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from grader.errors import SubmissionError, UsageError
from grader.execution.capture import Capture
from grader.execution.launchers import SubprocessLauncher
from grader.execution.worker import import_packages
from grader.grading.assignment import Assignment
from grader.grading.grader import with_grader
from grader.intake.student_files import own_work
from grader.model.assignment import FILE_NAME, Manifest, read_stored, version_number
from grader.model.author_files import blaming
from grader.model.names import resolve, split_name
from grader.model.release import handout_in
from grader.model.result import Plot, Result
from grader.model.submission import Work
from grader.notebook.kernel import LiveWorker, ThreadLauncher, protected
from grader.notebook.saved_file import handout_corrections, saved_file
from grader.reports.terminal import Style, render, result_lines
from grader.reports.text import inert, out_of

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
    use_release(Path.cwd(), release)
    folder, manifest = _latest_checks()
    lines = [f"{manifest.title} (version {manifest.version}) is ready for grader.check()."]
    for name in manifest.data if folder != Path.cwd() else ():
        if not Path(name).exists():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, name)
        elif Path(name).read_bytes() != (folder / name).read_bytes():
            lines.append(f"Your {name} is not the assignment's. Rename it, and run this cell again.")
    return "\n".join(lines)


def use_release(beside: Path, release: Path) -> None:
    """Note where checks may be found, and print what the handout now says that the notebook does not."""
    _from_setup[:] = beside, release
    folder, manifest = _latest_checks()
    if version_number(manifest.version) > 1 and (path := saved_file(beside, manifest)):
        print(inert(handout_corrections(path, handout_in(folder))), end="")


def check(exercise: str | Callable[..., Any] | None = None) -> None:
    """Check the functions as they are now defined, and show the result. Give a name or a function for one."""
    namespace = sys._getframe(1).f_globals
    try:
        folder, manifest = _latest_checks()
        assignment = _opened(folder.resolve(), manifest.version)
        only = None if exercise is None else [_name_of(exercise, namespace, list(assignment.specs))]
        # The kernel keeps a module as it was first imported, however often its file is changed.
        if manifest.modules and (only is None or split_name(only[0]).module):
            _show(_checked_file(assignment, namespace, _notebooks_folder(), only))
            print("Those are your files as they were last saved, which is what would be graded.")
            return
        has_places = bool(manifest.notebook and manifest.notebook.cells)
        # By the end of a notebook, a name may no longer be what an earlier question asked for.
        if has_places and only is None and (path := saved_file(_notebooks_folder(), manifest)):
            _show(_checked_file(assignment, namespace, path))
            print("That is the notebook as it was last saved, which is what would be graded.")
            return
        given = {only[0]: exercise} if only and callable(exercise) else {}
        result = _checked_live(assignment, namespace, given, only)
        _show(result)
        if _in_ipython() and result.score and not has_places:
            _compare_saved(assignment, namespace, result)
    except (UsageError, SubmissionError) as error:
        raise CheckError(str(error)) from None
    except KeyboardInterrupt:
        raise Interrupted from None


def _notebooks_folder() -> Path:
    """A notebook may have changed the current folder since its set-up cell ran."""
    return _from_setup[0] if _from_setup else Path.cwd()


def _checked_live(
    assignment: Assignment, namespace: dict[str, Any], given: dict[str, Any], only: list[str] | None
) -> Result:
    """`given` holds a function that was passed to `check`, under its exercise's name."""
    manifest, functions = assignment.manifest, namespace | given
    plots = manifest.plots and not only and find_spec("matplotlib") is not None
    capture = Capture()
    launcher = ThreadLauncher(lambda channel: LiveWorker(channel, capture, functions, namespace).serve())
    with (
        protected(namespace, assignment.folder, capture),
        _names_restored(namespace if assignment.questions else {}),
    ):
        with blaming(otherwise="The assignment cannot be checked"):
            import_packages(manifest.packages, own_process=False)
        return with_grader(
            assignment,
            launcher,
            lambda grader: grader.grade(Work("", ()), "", plots=plots, only=only),
            pinpoint=True,
            live=True,
        )


@contextmanager
def _names_restored(namespace: dict[str, Any]) -> Iterator[None]:
    """A notebook's test may delete or replace a function, to see whether another one calls it."""
    before = dict(namespace)
    try:
        yield
    finally:
        for name in namespace.keys() - before.keys():
            del namespace[name]
        namespace.update(before)


def _checked_file(
    assignment: Assignment, namespace: dict[str, Any], path: Path, only: list[str] | None = None
) -> Result:
    work = own_work(path, assignment.manifest)
    with (
        protected(namespace, assignment.folder, Capture()),
        closing(SubprocessLauncher(assignment.manifest.packages)) as launcher,
    ):
        return with_grader(assignment, launcher, lambda grader: grader.grade(work, "", only=only))


def _compare_saved(assignment: Assignment, namespace: dict[str, Any], live: Result) -> None:
    """Say so if the saved file, which is what gets handed in, earns less than the kernel's functions."""
    manifest = assignment.manifest
    path = saved_file(_notebooks_folder(), manifest)
    if path is None:
        if live.passed:
            print("These are the functions in the kernel. Save the notebook before you hand it in.")
        return
    earned = {exercise.name: exercise.score for exercise in live.exercises if exercise.score}
    try:
        saved = _checked_file(assignment, namespace, path, list(earned))
    except (SubmissionError, UsageError, OSError) as error:
        message = f"The saved file could not be checked. {error} Save it, and check again."
    else:
        worse = [one for one in saved.exercises if one.score < earned[one.name]]
        if not worse:
            return
        scores = ", ".join(f"{one.name} {out_of(one.score, one.max_score)}" for one in worse)
        message = (
            f"Not saved: {path.name}, as it is on disk, earns less: {scores}. That is what would be graded.\n"
            "Save it, and check again. If it is saved, it needs something that only this kernel has: "
            "restart, and run all cells."
        )
    print(inert(message), file=sys.stderr)


def _in_ipython() -> bool:
    return "IPython" in sys.modules and bool(sys.modules["IPython"].get_ipython())


@lru_cache(maxsize=1)
def _opened(folder: Path, version: str) -> Assignment:
    """The cases stay in memory until an update changes the version."""
    return Assignment(folder)


def _name_of(exercise: object, namespace: dict[str, Any], names: list[str]) -> str:
    own = (
        exercise if isinstance(exercise, str) else getattr(exercise, "__qualname__", type(exercise).__name__)
    )
    for name in (resolve(own, names), *(name for name in names if namespace.get(name) is exercise)):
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
    if _in_ipython():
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
