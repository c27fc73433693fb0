"""What a source notebook needs beside itself: packages, modules, data files and pictures."""

import ast
import importlib
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

from grader.authoring.notebooks.source import Source, statements_in
from grader.intake.sources import STRING_OR_COMMENT
from grader.model.course import Folders
from grader.model.notebook import HIDDEN_FILE
from grader.model.written import FILE_NAME as GUIDES_FILE

# The files that mean something to the grader, in either folder of an assignment.
RESERVED = re.compile(
    r"(?:checks|plots|mistakes|judges|fair_cases|conftest|test_\w*)\.py|assignment\.json|README\.md|cases/.*"
)
_LINK = re.compile(r"""\]\(<?([^\s)>#]+)|(?:src|href) *= *["']?([^"'#\s>]+)""")
_WRITES = re.compile(r"""\.(?:to_\w+|save\w*|dump|write\w*)\(|open\(.*["'][wa]b?["']|%%(?:write)?file""")
_PANDAS_PLOT = re.compile(r"\.(?:plot|hist|boxplot)\b")
_NOT_PACKAGES = {"otter", "grader", "nose", "nbgrader", "__main__"}
_NOT_COPIED = re.compile(
    r"(?:nbgrader_config\.py|autotests\.yml|gradebook\.db|timestamp\.txt|.*\.ipynb|.*\.pyc|.*~)"
)


def code_of(source: Source) -> list[str]:
    """The code of the solution and of the tests."""
    cells = [cell.code for cell in source.cells if cell.code]
    return [*cells, *(test.code for question in source.questions for test in question.tests)]


def imported_modules(codes: Sequence[str]) -> set[str]:
    """Each dotted name that an import may mean: `from a import b` gives "a" and "a.b"."""
    modules = set()
    for node in (node for code in codes for one in statements_in(code) for node in ast.walk(one.syntax)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules |= {
                node.module,
                *(f"{node.module}.{alias.name}" for alias in node.names if alias.name != "*"),
            }
    return modules


def packages_of(
    sources: Sequence[Source], files: Collection[Path], local: Collection[str]
) -> tuple[list[str], list[str]]:
    """The modules to import before a student's time starts, and the packages that are not installed."""
    codes = [code for source in sources for code in code_of(source)]
    codes += [path.read_text("utf-8", "replace") for path in files if path.suffix == ".py"]
    modules = imported_modules(codes)
    if "pandas" in modules and any(map(_PANDAS_PLOT.search, codes)) and find_spec("matplotlib"):
        modules.add("matplotlib.pyplot")
    os.environ["MPLBACKEND"] = "Agg"
    found, missing = [], set()
    for name in sorted(modules):
        root = name.partition(".")[0]
        if root not in {*sys.stdlib_module_names, *_NOT_PACKAGES, *local} and name != "numpy":
            if root != "pylab" and not find_spec(root):
                missing.add(root)
                continue
            with suppress(Exception):  # it may be a function's name, or need a screen
                importlib.import_module(name)
                found.append(name)
    return found, sorted(missing)


def module_names(paths: Collection[str]) -> set[str]:
    """The names by which these files can be imported, if need be once their folder is on `sys.path`."""
    parts = [path.removesuffix(".py").split("/") for path in paths if path.endswith(".py")]
    return {name for one in parts for name in (one[0], one[-1])}


def files_below(folder: Path) -> Iterator[str]:
    """Its files that are neither a notebook nor a tool's own, by relative POSIX path."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        for name in sorted(names):
            if not (name.startswith(".") or _NOT_COPIED.fullmatch(name)):
                yield Path(parent, name).relative_to(folder).as_posix()


def authors_files(folder: Path) -> list[str]:
    """Those in a folder of the assignment that a notebook might use."""
    return [name for name in files_below(folder) if not RESERVED.fullmatch(name)]


def hidden_data(folders: Folders) -> list[str]:
    """The files in solutions/NAME/ that are data."""
    built = {
        HIDDEN_FILE,
        GUIDES_FILE,
        *(path.name for path in (folders.seed, folders.record, folders.reference)),
    }
    return [name for name in authors_files(folders.hidden) if name not in built]


def linked_files(source: Source) -> set[str]:
    """What the stub's text shows or links to."""
    texts = (cell.stub for cell in source.cells if cell.raw.kind == "markdown" and cell.stub)
    return {unquote("".join(link)).removeprefix("./") for text in texts for link in _LINK.findall(text)}


def named_files(codes: Sequence[str], folder: Path, paths: Collection[str]) -> set[str]:
    """Those of the folder's files that this code names or imports, or that a module of theirs does."""
    found: set[str] = set()
    while codes:
        texts = {
            text.strip("\"'").removeprefix("./").rstrip("/")
            for code in codes
            for text in STRING_OR_COMMENT.findall(code)
        }
        # The fixed parts of a name that is put together, as in f"data/{year}.csv" and "data/*.csv".
        patterns = [
            re.compile(".*".join(map(re.escape, re.split(r"\{[^}]*\}|\*|%[sd]", text))))
            for text in texts
            if re.fullmatch(r"[^\s#]*[{*%][^\s#]*\.[A-Za-z]\w*", text)
        ]
        modules = {name.partition(".")[0] for name in imported_modules(codes)}
        new = {
            path
            for path in set(paths) - found
            if not texts.isdisjoint(_names_of(path, paths))
            or any(pattern.fullmatch(path) for pattern in patterns)
            or (path.endswith(".py") and not modules.isdisjoint(_import_names(path, paths)))
        }
        found |= new
        codes = [
            (folder / path).read_text("utf-8", "replace") for path in sorted(new) if path.endswith(".py")
        ]
    return found


def _names_of(path: str, paths: Collection[str]) -> list[str]:
    """By which code may mean this file: its path, a folder that it is in, or its bare name.

    A file beside the notebook has first claim to a bare name. The other may be a solution, or Otter's output.
    """
    bare = path.rpartition("/")[2]
    folders = [folder.as_posix() for folder in Path(path).parents[:-1]]
    return [path, *folders] if bare in paths else [path, *folders, bare]


def _import_names(path: str, paths: Collection[str]) -> list[str]:
    return [name.removesuffix(".py") for name in _names_of(path, paths)]


def written_files(source: Source, paths: Collection[str]) -> set[str]:
    """Those that a solution writes. A copy that was left from a run would give its answer away."""
    lines = (line for cell in source.cells if cell.role == "answer" for line in cell.code.split("\n"))
    writing = "\n".join(filter(_WRITES.search, lines))
    return {path for path in paths if re.search(rf"""(?m)["'/ ]{re.escape(path)}(?:["']|\s*$)""", writing)}
