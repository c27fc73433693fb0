"""Runs an author's Python files, and reports their errors by file and line."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.errors import UsageError

CASE_NOTE = "The case was "  # starts the note on an exception that says which input raised it
_folders_on_path: list[Path] = []


def run_file(path: Path, builtins: dict[str, Any] | None = None, source: str | None = None) -> ModuleType:
    """Run a file afresh. It may import the files beside it, which are forgotten afterwards."""
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    if builtins:
        vars(module)["__builtins__"] = builtins
    with importing_from(path.parent), blaming(path.parent, otherwise=str(path)):
        sys.modules.setdefault(path.stem, module)  # dataclasses look their module up by name
        exec(compile(source or path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    return module


@contextmanager
def importing_from(folder: Path, *, forget: bool = True) -> Iterator[None]:
    """Let the modules in a folder be imported, though never in place of an installed one.

    With `forget`, they are dropped from `sys.modules` afterwards.
    """
    known = set(sys.modules if forget else ())
    # The latest folder comes first, so that `import NAME` in solutions/ finds the reference and not the stub.
    sys.path.insert(len(sys.path) - len(_folders_on_path), str(folder))
    _folders_on_path.append(folder)
    try:
        yield
    finally:
        sys.path.remove(str(_folders_on_path.pop()))
        for name in set(sys.modules) - known if forget else ():
            file = Path(str(getattr(sys.modules[name], "__dict__", {}).get("__file__")))
            if file.is_relative_to(folder / name.partition(".")[0]) or file == folder / f"{name}.py":
                del sys.modules[name]


@contextmanager
def importing_data_modules(folder: Path, data: Iterable[str], *, forget: bool = True) -> Iterator[None]:
    """As `importing_from`, with each folder of modules in it, which a notebook may add to `sys.path`."""
    inner = {(folder / name).parent for name in data if name.endswith(".py")}
    with ExitStack() as stack:
        for one in (*sorted(inner - {folder}), folder):
            stack.enter_context(importing_from(one, forget=forget))
        yield


def forget_data_modules(data: Iterable[str]) -> None:
    """Have the modules among these data files run afresh when they are next imported."""
    names = {part for path in data if path.endswith(".py") for part in path.removesuffix(".py").split("/")}
    for name in [name for name in sys.modules if name.partition(".")[0] in names] if names else ():
        file = Path(str(getattr(sys.modules[name], "__file__", None)))
        if any(map(file.is_relative_to, _folders_on_path)) and "site-packages" not in file.parts:
            del sys.modules[name]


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
    """The file and line of the innermost frame that lies in these folders."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if any(map(Path(frame.filename).is_relative_to, folders)) and "site-packages" not in frame.filename:
            return f"{frame.filename}, line {frame.lineno}"
    return None


def summary(error: BaseException) -> str:
    """An exception in words, with the case that raised it if that is known."""
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg}"
    if isinstance(error, ModuleNotFoundError):
        return f"it needs {error.name}, which is not installed"
    cases = [note for note in getattr(error, "__notes__", []) if note.startswith(CASE_NOTE)]
    return "\n".join([f"{type(error).__name__}: {error}".removesuffix(": "), *cases[:1]])
