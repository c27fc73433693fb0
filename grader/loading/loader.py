"""Runs what the graded functions need of a student's file. This is the untrusted side."""

import builtins
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from types import CodeType, ModuleType
from typing import Any

from msgspec import Struct

from grader.errors import UnreadableError
from grader.intake.sources import MAX_CODE_CHARACTERS, read_cells
from grader.loading import bytecode, fallbacks, magics
from grader.loading.explaining import Explainer
from grader.loading.helpers import HelperFinder
from grader.loading.shadowing import Shadows
from grader.loading.slicing import select, trials
from grader.loading.statements import Statement, lazy_annotations, mentions, read_statements, shown_line
from grader.model.submission import Cell, Place, Problem, Work

MODULE = "__submission__"
EVERY_STATEMENT = -1  # as a key of `skip`
MAX_NOTES = 10


class Loaded(Struct, frozen=True):
    namespace: dict[str, Any]
    missing: dict[str, Problem]  # wanted names that were never defined
    broken: dict[str, Problem]  # wanted names whose last definition has a syntax error or failed
    notes: tuple[Problem, ...]  # what else was skipped or failed, if it could matter
    explain: Callable[[BaseException], Problem]  # for an exception from a later call


def load(
    work: Work,
    *,
    given: str,
    wanted: Sequence[str],
    skip: Mapping[int, str],
    announce: Callable[[int, Place], None],
) -> Loaded:
    """Load `work` as a module, after the trusted source `given`.

    `announce(index, place)` is called before each statement that could hang or crash, and never after this
    returns. If one does, load again in a new process with the reason in `skip[index]`.
    """
    return _Loading(work, given, skip, announce).load(wanted)


@lru_cache(maxsize=4)
def _compile_given(given: str) -> tuple[CodeType, frozenset[str]]:
    """The given code, and the globals that its functions read, which the student's file may bind again."""
    code = compile(given, "<given>", "exec", dont_inherit=True)
    return code, frozenset().union(*(bytecode.names(inner, bytecode.READS) for inner in bytecode.inner(code)))


class _Loading:
    def __init__(
        self, work: Work, given: str, skip: Mapping[int, str], announce: Callable[[int, Place], None]
    ) -> None:
        self.work = work
        self.given, self.given_reads = _compile_given(given)
        self.skip = skip
        self.announce: Callable[[int, Place], None] | None = announce
        self.explainer = Explainer()
        self.failures: dict[Statement, Problem] = {}
        self.undone: list[Problem] = []
        self.kept: set[Statement] = set()
        self.written = magics.written_modules(work.cells)
        self.helper_files = self.written | {
            path: data for path, data in work.beside.items() if path.endswith((".py", ".ipynb"))
        }

    def load(self, wanted: Sequence[str]) -> Loaded:
        work = self.work
        module = sys.modules[MODULE] = ModuleType(MODULE)
        namespace = vars(module)
        namespace.update(magics.NOTEBOOK_BUILTINS, __file__=work.file.rpartition("/")[2])
        exec(self.given, namespace)
        self.provided = namespace.copy()
        self.wanted = wanted
        statements, self.kept, needed = self._plan()
        self.explainer.add_file(MODULE, work.file, work.cells, statements)
        finder = HelperFinder(self.helper_files, self._run_helper) if self.helper_files else None
        if finder:
            finder.install()
        self._run(MODULE, namespace, statements, self.kept, first_index=0)
        if finder:
            # One that a function imports when it is called would be loaded with no limit of its own.
            for name in sorted(filter(finder.__contains__, mentions(self.kept))):
                with suppress(ImportError):
                    __import__(name)
        self.announce = None

        broken = {name: problem for name in wanted if (problem := self._broken(name, statements, namespace))}
        missing = {
            name: _missing(name, work, statements, wanted)
            for name in wanted
            if name not in namespace and name not in broken
        }
        undefined = {name for name in needed if name not in namespace and not hasattr(builtins, name)}
        return Loaded(
            namespace, missing, broken, self._notes(statements, broken, undefined), self.explainer.explain
        )

    def _plan(self) -> tuple[list[Statement], set[Statement], set[str]]:
        """The file's statements, those to run, and the globals that are needed."""
        work, roots = self.work, [*self.wanted, *self.given_reads]
        statements = read_statements(work.file, work.cells)
        if self.written:
            statements = fallbacks.with_written_exercises(work, statements, self.wanted, self.written)
        kept, needed = select(statements, roots)
        more = fallbacks.with_guarded_names(work, statements, needed, {*self.wanted, *self.provided})
        if self.skip or more != statements:
            # One training run has overrun, and the rest must not use up the time that needed statements have.
            kept, needed = select(more, roots, trials(more, self.wanted) if self.skip else ())
        return more, kept, needed

    def _run(
        self,
        module: str,
        namespace: dict[str, Any],
        statements: Sequence[Statement],
        kept: set[Statement],
        first_index: int,
    ) -> None:
        shadows = Shadows(namespace)
        for index, statement in enumerate(statements, first_index):
            if statement in kept:
                shadows.before(statement)
                if problem := self._attempt(statement, index, namespace):
                    self.failures[statement] = problem
                    self.explainer.add_failure(module, statement, problem)
        self.undone += shadows.undo(kept, self.wanted)

    def _attempt(self, statement: Statement, index: int, namespace: dict[str, Any]) -> Problem | None:
        if statement.code is None:
            return statement.error
        if not bytecode.is_instant(statement.code) and not _already_imported(statement):
            reason = self.skip.get(index, self.skip.get(EVERY_STATEMENT))
            if reason is not None:
                return Problem(reason, statement.place())
            if self.announce:
                self.announce(index, statement.place())
        try:
            exec(statement.code, namespace)
        except BaseException as error:
            if statement.defines and isinstance(error, NameError | AttributeError):
                # A function does not need the types that it is annotated with.
                with suppress(BaseException):
                    exec(statement.compile(lazy_annotations()), namespace)
                    return None
            if statement.imports and isinstance(error, ImportError):
                for source in fallbacks.other_imports(statement, self.provided):
                    with suppress(BaseException):
                        exec(source, namespace)
                        return None
            problem = self.explainer.explain(error)
            return Problem(problem.message, problem.place or statement.place(), problem.missing_module)
        return None

    @cached_property
    def _helpers(self) -> dict[str, tuple[tuple[Cell, ...], list[Statement]]]:
        helpers = {}
        for path, data in sorted(self.helper_files.items()):
            with suppress(UnreadableError):
                cells = read_cells(path, data)
                helpers[path] = (cells, read_statements(path, cells))
        return helpers

    def _run_helper(self, module: ModuleType, path: str) -> None:
        if path not in self._helpers:
            if self.helper_files[path].strip():
                raise ImportError(f"{path} is not a script or notebook that Python can read")
            return
        cells, statements = self._helpers[path]
        self.explainer.add_file(module.__name__, path, cells, statements)
        wanted = {*self.wanted, "__all__", *mentions(self.kept)}
        # A module is run once, so it must also serve the helpers that will import it later.
        short_name = module.__name__.rpartition(".")[2]
        for other, (other_cells, found) in self._helpers.items():
            if other != path and any(short_name in cell.text for cell in other_cells):
                wanted |= mentions(found)
        kept, _ = select(statements, wanted)
        self.kept = self.kept | kept
        namespace = vars(module)
        # As builtins, the given names are there to use, but `import *` does not pass them on.
        namespace.update(__builtins__=self.provided | vars(builtins), __file__=path)
        first_index = (1 + list(self._helpers).index(path)) * MAX_CODE_CHARACTERS
        self._run(module.__name__, namespace, statements, kept, first_index)
        if isinstance(exported := namespace.get("__all__"), list | tuple):
            namespace["__all__"] = [name for name in exported if name in namespace]

    def _broken(
        self, name: str, statements: Sequence[Statement], namespace: dict[str, Any]
    ) -> Problem | None:
        if self.failures:
            for statement in reversed(statements):
                if name in statement.binds:
                    problem = self.failures.get(statement)
                    # A failed import or test leaves an earlier definition standing.
                    if not problem or name not in namespace or statement.defines or statement.error:
                        return problem
        return None

    def _notes(
        self, statements: Sequence[Statement], broken: Mapping[str, Problem], undefined: set[str]
    ) -> tuple[Problem, ...]:
        notes = [*self.undone, *_stubs_after_answers(statements, self.wanted)]
        for statement, problem in self.failures.items():
            # A failed `import *` binds nothing, and matters only if a name is lacking.
            harmless = statement.imports and (
                statement.binds <= self.provided.keys() if statement.binds else not undefined
            )
            if statement.defines not in self.wanted and not harmless:
                notes.append(problem)
        if undefined:
            notes += [statement.error for statement in statements if statement.error]
        return tuple(note for note in dict.fromkeys(notes) if note not in broken.values())[:MAX_NOTES]


def _already_imported(statement: Statement) -> bool:
    if not statement.imports:
        return False
    source, name = statement.imports
    module = sys.modules.get(source)
    return module is not None and (name is None or name in getattr(module, "__dict__", ()))


def _stubs_after_answers(statements: Sequence[Statement], wanted: Sequence[str]) -> Iterator[Problem]:
    for name in wanted:
        definitions = [statement for statement in statements if statement.defines == name]
        answers = [statement for statement in definitions if "NotImplementedError" not in statement.reads]
        if answers and (last := definitions[-1]) not in answers:
            message = f"This replaces your {name} of {answers[-1].place()}: the last definition counts."
            yield Problem(message, last.place())


def _missing(name: str, work: Work, statements: Sequence[Statement], wanted: Sequence[str]) -> Problem:
    from grader.loading.misspelling import misspelling_of

    message = f"{name} is not defined in {work.file}."
    for cell in work.cells:
        if match := re.search(rf"(?m)^([ \t#]*)(?:def|class) +{name}\b", cell.text):
            line = cell.text.count("\n", 0, match.start()) + 1
            if "#" in match[1]:
                why = "is commented out"
            elif magic := magics.hiding_magic(cell):
                why = f"is in a %%{magic} cell, which defines nothing"
            else:
                why = "is never run: it must be at the top level, outside any function, class, string or `if`"
            return Problem(
                f"{message} Its definition {why}.",
                Place(work.file, line, cell.number, shown_line(cell.text, line)),
            )
    defined = {
        other.lower(): (other, statement)
        for statement in statements
        for other in statement.binds
        if other not in wanted and not statement.imports
    }
    if close := misspelling_of(name, name.lower(), defined, wanted):
        other, statement = defined[close]
        return Problem(f"{message} You defined {other}: did you mean {name}?", statement.place())
    return Problem(message)
