"""Runs an author's Python files, and reports their errors by file and line."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from grader.errors import UsageError

CASE_NOTE = "The case was "  # starts the note on an exception that says which input raised it


def run_file(path: Path) -> ModuleType:
    """Run a file afresh. It may import the files beside it, which are forgotten afterwards."""
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    folder = str(path.parent)
    known = set(sys.modules)
    sys.path.append(folder)
    # Dataclasses look their module up by name.
    sys.modules.setdefault(path.stem, module)
    try:
        with blaming(path.parent, otherwise=str(path)):
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    finally:
        sys.path.remove(folder)
        for name in set(sys.modules) - known:
            if str(getattr(sys.modules[name], "__file__", "")) == str(path.with_name(f"{name}.py")):
                del sys.modules[name]
    return module


@contextmanager
def blaming(*folders: Path, otherwise: str) -> Iterator[None]:
    """Turn an exception into one message that names the innermost line in these folders."""
    try:
        yield
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{place_of(error, *folders) or otherwise}: {summary(error)}") from error


def place_of(error: BaseException, *folders: Path) -> str | None:
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename).parent in folders:
            return f"{frame.filename}, line {frame.lineno}"
    return None


def summary(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg}"
    if isinstance(error, ModuleNotFoundError):
        return f"it needs {error.name}, which is not installed"
    cases = [note for note in getattr(error, "__notes__", []) if note.startswith(CASE_NOTE)]
    return "\n".join([f"{type(error).__name__}: {error}".removesuffix(": "), *cases[:1]])
