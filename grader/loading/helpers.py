"""Helper modules: the student's other files, and the assignment's data files that are Python.

They never take the place of Python's own modules or an installed package's.
"""

import ast
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Literal

from grader.errors import UnreadableError
from grader.intake.sources import EmptyError, read_cells
from grader.loading.statements import Source, Statement, read_statements
from grader.model.submission import Cell


def read_helpers(own: Mapping[str, bytes], data: Mapping[str, bytes]) -> dict[str, list[Statement]]:
    """The statements of each readable helper, by its path.

    A data file replaces the student's copy of it, but what they added to their copy still counts.
    """
    helpers: dict[str, list[Statement]] = {}
    for path, content in sorted(data.items()):
        if (statements := _read(path, content, "data")) is not None:
            helpers[path] = statements
    for path, content in sorted(own.items()):
        if content != data.get(path) and (statements := _read(path, content, "helper")) is not None:
            if path in helpers:
                taken = set().union(*(statement.binds for statement in helpers[path]))
                statements = helpers[path] + [s for s in statements if s.binds and not s.binds & taken]
            helpers[path] = statements
    return helpers


def _read(path: str, content: bytes, kind: Literal["data", "helper"]) -> list[Statement] | None:
    with suppress(UnreadableError):
        with suppress(EmptyError):
            statements = read_statements(Source(path, read_cells(path, content), kind))
            return [statement for statement in statements if not statement.quoted]
        return []
    return None


def written_exercises(
    graded: Source, lacking: Iterable[str], written: Mapping[str, bytes]
) -> list[Statement]:
    """Imports of the exercises that only a `%%writefile` cell defines."""
    imports = [
        Cell(cell.number, f"from {path.removesuffix('.py')} import {name}")
        for name in lacking
        for path, data in written.items()
        if re.search(rf"(?m)^(?:def|class) +{name}\b", data.decode())
        for cell in [next(cell for cell in graded.cells if path in cell.text)]
    ]
    return read_statements(Source(graded.file, tuple(imports), "graded"))


def other_imports(statement: Statement, given: Collection[str]) -> list[str]:
    """Code to try, in order, in place of a `from` import that failed."""
    match statement.syntax.body:
        case [ast.ImportFrom(module=module, names=[alias], level=level)]:
            tries = []
            if level:  # the file has been taken out of its package
                what = ast.unparse(alias)
                tries.append(f"from {module} import {what}" if module else f"import {what}")
            if alias.asname and alias.name in given:
                tries.append(f"{alias.asname} = {alias.name}")
            return tries
    return []


def forget_helpers() -> None:
    """Remove what an earlier load in this process left to be imported."""
    for finder in [finder for finder in sys.meta_path if isinstance(finder, HelperFinder)]:
        sys.meta_path.remove(finder)
        for name in finder.imported:
            sys.modules.pop(name, None)


class HelperFinder:
    """An import hook that has `run(module, path)` fill each module that comes from one of these paths.

    The packages in `graded` are the student's even if one of that name is installed.
    """

    def __init__(
        self, paths: Iterable[str], run: Callable[[ModuleType, str], None], graded: Collection[str] = ()
    ) -> None:
        self._run, self._graded = run, graded
        self.imported: list[str] = []
        self._folder = Path.cwd()
        self._paths: dict[str, str | None] = {}  # by module name; None for a folder with no __init__.py
        # Each path also answers to its shorter names, as it would once the student had extended sys.path.
        modules = [(path.rpartition(".")[0].split("/"), path) for path in sorted(paths)]
        for skipped in range(max((len(parts) for parts, _ in modules), default=0)):
            for parts, path in modules:
                name = ".".join(parts[skipped:]).removesuffix(".__init__")
                if name and self._paths.get(name) is None:
                    self._paths[name] = path
                for end in range(skipped + 1, len(parts)):
                    self._paths.setdefault(".".join(parts[skipped:end]), None)

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def unimported(self, words: Collection[str]) -> Iterator[str]:
        """The modules among these words whose files have not run yet.

        One in a package that has been imported is given by its name in that package.
        """
        for word in sorted(filter(self.__contains__, words)):
            names = [name for name, path in self._paths.items() if path and path == self._paths[word]]
            if not any(name in self.imported for name in names):
                yield next((name for name in names if name.partition(".")[0] in self.imported), word)

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._paths:
            return None
        if path is None:
            if name not in self._graded and (installed := self._installed(name)):
                return installed
            if name in sys.stdlib_module_names:
                return None
        elif getattr(sys.modules.get(name.rpartition(".")[0]), "__loader__", None) is not self:
            return None
        file = self._paths[name]
        package = file is None or file.endswith("__init__.py")
        return ModuleSpec(name, self, origin=file, is_package=package)  # type: ignore[arg-type]

    def _installed(self, name: str) -> ModuleSpec | None:
        elsewhere = [entry for entry in sys.path if not Path(entry).absolute().is_relative_to(self._folder)]
        for finder in sys.meta_path:
            if not isinstance(finder, HelperFinder):
                spec = finder.find_spec(name, elsewhere if finder is PathFinder else None)
                if spec:
                    return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.imported.append(module.__name__)
        if path := self._paths[module.__name__]:
            self._run(module, path)
