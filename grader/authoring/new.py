"""`grader new`: a small assignment, built and ready to grade."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import packages_distributions
from pathlib import Path

from grader.authoring.build import apply, plan
from grader.errors import UsageError
from grader.model.course import Folders

_TEMPLATES = Path(__file__).with_name("templates")
# NAME.py lies beside the author's other files, where pytest looks for tests, and perhaps on Windows.
_TAKEN = re.compile(
    r"checks|plots|mistakes|judges|fair_cases|conftest|setup|grader|test_.*|.*_test|con|prn|aux|nul|(com|lpt)\d"
)


@contextmanager
def new_folders(course: Path, name: str) -> Iterator[Folders]:
    """The folders of an assignment that does not exist yet. Nothing is left of them after an error."""
    _check_name(name)
    folders = Folders.of(course, name)
    for folder in (folders.public, folders.hidden):
        for other in folder.parent.glob("*"):
            if other.name.lower() == name.lower():
                raise UsageError(f"{other} already exists. Choose another name, or move it away.")
    try:
        yield folders
    except BaseException:
        for folder in (folders.public, folders.hidden):
            shutil.rmtree(folder, ignore_errors=True)
        raise


def start(course: Path, name: str) -> Folders:
    with new_folders(course, name) as folders:
        files = {
            "README.md": folders.public / "README.md",
            "checks.py": folders.checks,
            "reference.py": folders.reference,
        }
        for template, path in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            text = (_TEMPLATES / f"{template}.in").read_text("utf-8")
            path.write_text(text.replace("{name}", name), "utf-8", newline="\n")
        apply(folders, plan(folders))
    return folders


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise UsageError(
            f"{name!r} cannot name an assignment. Use up to 64 letters (a to z), digits, - and _, as in hw-1."
        )
    if _TAKEN.fullmatch(name.lower()):
        raise UsageError(
            f"A file named {name}.py has another meaning. Choose another name, such as hw-{name}-1."
        )
    if name in sys.stdlib_module_names or name in packages_distributions():
        raise UsageError(
            f"Students' {name}.py would hide Python's module {name}. Choose another name, such as hw-{name}."
        )
