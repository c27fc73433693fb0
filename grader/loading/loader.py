"""The loader: runs what the exercises need of a student's files, in the student's own process."""

import ast
import builtins
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec import Struct, structs

from grader.loading import ipython
from grader.loading.dependencies import FAMILIAR_PACKAGES, Plan, binds_unseen
from grader.loading.helpers import (
    HelperFinder,
    forget_helpers,
    other_imports,
    read_helpers,
    written_exercises,
)
from grader.loading.package import Lookup, without_broken_methods
from grader.loading.problems import Explainer
from grader.loading.statements import (
    Source,
    Statement,
    compile_all,
    guarded_statements,
    is_stub,
    read_statements,
)
from grader.model.names import split_name
from grader.model.submission import Cell, Place, Problem, Work

MODULE = "__submission__"
GIVEN_FILE = "<given>"
EVERY_STATEMENT = -1  # as a key of `skip`
MAX_NOTES = 10


class Loaded(Struct, frozen=True):
    """A student's code, loaded as a module."""

    namespace: dict[str, Any]
    missing: dict[str, Problem]  # wanted names that were never defined
    broken: dict[str, Problem]  # wanted names whose last definition has a syntax error or failed
    notes: tuple[Problem, ...]  # what else was skipped or failed, if it could matter
    explain: Callable[[BaseException], Problem]  # for an exception from a later call
    ran: Sequence[Statement] = ()  # the student's statements that ran to their end, those of helpers too
    left_out: bool = False  # whether a load of `everything` could make an exercise behave differently
    given: Sequence[Statement] = ()  # the author's statements that ran


def load(
    work: Work,
    *,
    given: str,
    wanted: Sequence[str],
    skip: Mapping[int, str],
    announce: Callable[[int, Place], None],
    modules: Mapping[str, bytes] | None = None,
    everything: bool = False,
) -> Loaded:
    """Load `work` as a module, after the author's `given` code. The author's `modules` can be imported.

    `announce(index, place)` is called before each statement that could hang or crash, and never after this
    returns. If one does, load again in a new process with the reason in `skip[index]`.

    With `everything`, statements that seem not to be needed run too, but for plots and calls of an exercise.
    The current folder must be a scratch folder.
    """
    forget_helpers()
    with warnings.catch_warnings(action="ignore"):  # of the compiler
        loader = _Loader(work, _read_given(given), wanted, modules or {}, skip, everything=everything)
    return loader.run(announce)


def prepare(given: str) -> None:
    """Do once, in a fork server, what needs no data file: compile the given code, and run its imports."""
    with warnings.catch_warnings(action="ignore"):
        statements = _read_given(given)
    for statement in statements:
        if statement.imports and statement.code:
            with suppress(Exception):  # it may be of a data module
                exec(statement.code, {})


@lru_cache(maxsize=4)
def _read_given(given: str) -> list[Statement]:
    statements = read_statements(Source(GIVEN_FILE, (Cell(None, given),), "given"))
    compile_all(statements)
    return statements


class _Loader:
    """One load. Making it reads the files and plans what to run."""

    def __init__(
        self,
        work: Work,
        given: list[Statement],
        wanted: Sequence[str],
        modules: Mapping[str, bytes],
        skip: Mapping[int, str],
        *,
        everything: bool,
    ) -> None:
        self.given, self.names, self.skip, self.everything = given, wanted, skip, everything
        wanted = self.wanted = list(dict.fromkeys(split_name(name).definition for name in wanted))
        self.source = Source(work.file, work.cells, "graded")
        statements = read_statements(self.source)
        # Valid code below a line of prose may yet be the student's last attempt, so `everything` has it.
        self.quoted = {statement for statement in statements if statement.quoted and not statement.error}
        self.statements = [s for s in statements if not s.quoted or (everything and s in self.quoted)]
        written = ipython.written_modules(work.cells)
        if written:
            lacking = [name for name in wanted if not any(name in s.binds for s in self.statements)]
            self.statements[:0] = written_exercises(self.source, lacking, written)
        own = written | {path: data for path, data in work.beside.items() if path.endswith((".py", ".ipynb"))}
        graded = {split_name(name).module.partition(".")[0] for name in self.names}
        self.finder = HelperFinder([*own, *modules], self._run_helper, graded) if own or modules else None
        self.helpers = read_helpers(own, modules) if self.finder else {}
        classes = {split_name(name).definition for name in self.names if split_name(name).method}
        for statements in (self.statements, *self.helpers.values()) if classes else ():
            statements[:] = [
                without_broken_methods(s) if s.error and s.defines in classes else s for s in statements
            ]
        self._make_plan()
        self.guarded = guarded_statements(self.source)
        if self.guarded:
            self._add_guarded()
        self.kept = self.plan.kept | self.plan.optional() if everything else self.plan.kept
        compile_all(self.kept)

        self.namespace: dict[str, Any] = {}
        self.provided: dict[str, Any] = {}  # the namespace as the given code left it
        self.explainer = Explainer()
        self.announce: Callable[[int, Place], None] | None = None
        self.ran: list[Statement] = []
        self.failures: dict[Statement, Problem] = {}
        self.restored: list[Problem] = []

    def _make_plan(self) -> None:
        every = [*self.given, *self.statements, *(s for helper in self.helpers.values() for s in helper)]
        self.indexes = {statement: index for index, statement in enumerate(every)}
        self.plan = Plan(every, self.wanted, hurried=bool(self.skip))

    def _add_guarded(self) -> None:
        """Let the block under `if __name__ == "__main__"` bind the needed names that nothing else can."""
        usages = [statement.rough_usage for statement in (*self.given, *self.statements)]
        bound = set(vars(builtins)).union(self.wanted, *(usage.binds | usage.sets for usage in usages))
        settled = self.plan.needed & bound
        guarded = [statement for statement in self.guarded if statement.binds.isdisjoint(settled)]
        if not self.everything:
            offered = set().union(*(statement.binds for statement in guarded))
            if offered.isdisjoint(self.plan.needed) or offered.isdisjoint(self._needed_globals()):
                return
            if any("*" in usage.mentions or binds_unseen(usage) for usage in usages):
                return
        self.statements = sorted([*self.statements, *guarded], key=lambda s: (s.cell or 0, s.line))
        self._make_plan()

    def _needed_globals(self) -> set[str]:
        """Unlike `Plan.needed`, these are exact, and slow to find."""
        return set(self.wanted).union(*(s.usage.reads for s in self.plan.kept if not s.source.is_module))

    def run(self, announce: Callable[[int, Place], None]) -> Loaded:
        module = sys.modules[MODULE] = ModuleType(MODULE)
        namespace = self.namespace = vars(module)
        namespace.update(ipython.NOTEBOOK_BUILTINS, __file__=self.source.label(None))
        mentioned = self.plan.mentions(self.kept)
        ipython.disable_debuggers(mentioned)
        if "__main__" in mentioned:
            sys.modules["__main__"] = module
        if "__file__" in mentioned or not self.plan.packages(self.kept) <= FAMILIAR_PACKAGES:
            _write_source(self.source)
        if self.finder:
            self.finder.install()

        self.announce = announce
        self.explainer.add_file(MODULE, self.source, self.statements)
        self._run_statements(MODULE, namespace, self.given)
        self.provided = namespace.copy()
        self._run_statements(MODULE, namespace, self.statements)
        found = Lookup(namespace, self.source, {"": self.statements, **self.helpers}, self._broken)
        found.import_modules(self.names)
        # A helper that a function imports when it is called would be loaded with no limit of its own.
        for name in self.finder.unimported(mentioned) if self.finder else ():
            with suppress(ImportError):
                __import__(name)
        self.announce = None

        found.bind(self.names)
        missing, broken = found.missing, found.broken
        ran = [statement for statement in self.ran if not statement.source.is_authors]
        given = [statement for statement in self.ran if statement.source.is_authors]
        notes = self._notes(broken.values())
        return Loaded(namespace, missing, broken, notes, self.explainer.explain, ran, self._left_out(), given)

    def _run_helper(self, module: ModuleType, path: str) -> None:
        if path not in self.helpers:
            raise ImportError(f"{path} is not a script or notebook that Python can read")
        statements = self.helpers[path]
        for source in {statement.source for statement in statements}:
            self.explainer.add_file(module.__name__, source, statements)
        namespace = vars(module)
        # As builtins, the given names are there to use, but `import *` does not pass them on.
        namespace.update(
            __builtins__=ipython.NOTEBOOK_BUILTINS | self.provided | vars(builtins), __file__=path
        )
        self._run_statements(module.__name__, namespace, statements)
        if isinstance(exported := namespace.get("__all__"), list | tuple):
            namespace["__all__"] = [name for name in exported if name in namespace]

    def _run_statements(
        self, module: str, namespace: dict[str, Any], statements: Sequence[Statement]
    ) -> None:
        kept = [statement for statement in statements if statement in self.kept]
        replaced: dict[str, tuple[object, Statement]] = {}  # functions and modules, and what rebound them
        for statement in kept:
            for name in statement.binds:
                if _is_code(value := _value(namespace, name)):
                    replaced[name] = value, statement
            if problem := self._run_statement(statement, namespace):
                self.failures[statement] = problem
                self.explainer.add_failure(module, statement, problem)
            else:
                self.ran.append(statement)
        # Undo a slip such as `sum = 0` or `cost = cost(X)`, but only where every use would otherwise raise.
        for name, (earlier, statement) in sorted(replaced.items()):
            if not _is_code(data := _value(namespace, name)):
                uses = [fails for other in kept for fails in _uses_would_raise(other, name, data)]
                if name in self.wanted or (uses and all(uses)):
                    namespace[name] = earlier
                    kind = "module" if isinstance(earlier, ModuleType) else "function"
                    message = f"This replaces the {kind} {name}, which was put back. Use another name here."
                    self.restored.append(Problem(message, statement.place()))

    def _run_statement(self, statement: Statement, namespace: dict[str, Any]) -> Problem | None:
        if statement.code is None:
            return statement.error
        if _may_hang(statement):
            index = self.indexes[statement]
            every = None if statement.source.is_authors else self.skip.get(EVERY_STATEMENT)
            if (reason := self.skip.get(index, every)) is not None:
                return Problem(reason, statement.place())
            if self.announce:
                self.announce(index, statement.place())
        try:
            exec(statement.code, namespace)
        except BaseException as error:
            if statement.defines and isinstance(error, NameError | AttributeError):
                # A function does not need the types that it is annotated with.
                with suppress(BaseException):
                    exec(statement.compile(lazy_annotations=True), namespace)
                    return None
            if statement.imports and isinstance(error, ImportError):
                for other in other_imports(statement, self.provided):
                    with suppress(BaseException):
                        exec(other, namespace)
                        return None
            problem = self.explainer.explain(error)
            return structs.replace(problem, place=problem.place or statement.place())
        return None

    def _broken(
        self, name: str, statements: Sequence[Statement], namespace: dict[str, Any]
    ) -> Problem | None:
        for statement in reversed(statements) if self.failures else ():
            if name in statement.binds:
                problem = self.failures.get(statement)
                # A failed import or test leaves an earlier definition standing.
                if not problem or name not in namespace or statement.defines or statement.error:
                    return problem
        return None

    def _notes(self, reported: Collection[Problem]) -> tuple[Problem, ...]:
        notes = [*self.restored, *_stubs_after_answers(self.statements, self.wanted)]
        for statements in self.helpers.values():
            notes += _stubs_after_answers(statements, self.wanted)
        errors = [statement.error for statement in self.statements if statement.error]
        if errors or self.failures:
            undefined = self._needed_globals() - self.namespace.keys() - vars(builtins).keys()
            for statement, problem in self.failures.items():
                # A failed `import *` binds nothing, and matters only if a name is lacking.
                harmless = statement.imports and (
                    statement.binds <= self.provided.keys() if statement.binds else not undefined
                )
                if statement in self.plan.kept and statement.defines not in self.wanted and not harmless:
                    notes.append(problem)
            notes += errors if undefined else []
        return tuple(note for note in dict.fromkeys(notes) if note not in reported)[:MAX_NOTES]

    def _left_out(self) -> bool:
        """Whether a statement that did not run could have an effect that the analysis cannot see."""
        plan = self.plan
        if self.everything:
            return False
        if self.quoted or (self.guarded and plan.state):
            return True
        # A helper that was never imported may be there for what importing it does.
        if any(_may_hang(s) and not s.imports for s in plan.kept.difference(self.ran, self.failures)):
            return True
        unfamiliar = plan.packages(self.indexes) - FAMILIAR_PACKAGES
        if not plan.reads_files() and not any(map(self._is_library, unfamiliar)):
            return False
        return any(statement.imports or _may_hang(statement) for statement in plan.optional())

    def _is_library(self, package: str) -> bool:
        if self.finder and package in self.finder:
            return False
        return (
            package in sys.stdlib_module_names
            or package in sys.modules
            or bool(PathFinder.find_spec(package))
        )


def _may_hang(statement: Statement) -> bool:
    if not statement.imports:
        return statement.rough_usage.acts
    source, name = statement.imports
    module = sys.modules.get(source)
    return module is None or (name is not None and name not in getattr(module, "__dict__", ()))


def _write_source(source: Source) -> None:
    """Libraries such as inspect and numba read a function's file. Helpers' files are there already."""
    for cell in source.cells:
        with suppress(OSError, ValueError), Path(source.label(cell.number)).open("xb") as file:
            file.write(ipython.python_of(cell).encode())


def _stubs_after_answers(statements: Sequence[Statement], wanted: Sequence[str]) -> Iterator[Problem]:
    answers: dict[str, Statement] = {}
    last: dict[str, Statement] = {}
    for statement in statements:
        if statement.defines and statement.defines in wanted:
            last[statement.defines] = statement
            if not is_stub(statement):
                answers[statement.defines] = statement
    for name, answer in answers.items():
        if answer is not last[name]:
            message = f"This replaces your {name} of {answer.place()}: the last definition counts."
            yield Problem(message, last[name].place())


def _value(namespace: dict[str, Any], name: str) -> object:
    return namespace.get(name, vars(builtins).get(name))


def _is_code(value: object) -> bool:
    return callable(value) or issubclass(type(value), ModuleType)


def _uses_would_raise(statement: Statement, name: str, data: object) -> list[bool]:
    """For each use of this global in the statement's functions, whether it must fail on `data`."""
    uses = [node for node in statement.usage.late_reads if node.id == name]
    plain = isinstance(data, int | float | str | list | tuple | None)
    failing: set[ast.AST] = set()
    for node in ast.walk(statement.syntax) if uses else ():
        if isinstance(node, ast.Call):
            failing.add(node.func)
        elif isinstance(node, ast.Attribute) and plain and not hasattr(data, node.attr):
            failing.add(node.value)
    return [node in failing for node in uses]
