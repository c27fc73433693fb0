"""The code guard: it keeps what a student sends from being run as code in the grader.

An author's test, judge or plot runs in the grader, on the student's values. It may hand one of them to
something that evaluates text, such as `sympy.sympify`, `eval`, `DataFrame.query` or `pickle.loads`. Python
announces each such step to an audit hook, whichever library takes it, and the guard refuses all but these:

- compiling a *formula*, which is arithmetic on names and calls of mathematical functions;
- compiling a text that is written out in the calling code, or the functions that a library writes for itself;
- importing or unpickling a file of the author's own.
"""

import ast
import builtins
import cmath
import math
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, Self

import numpy as np

from grader.model.submission import Flag

NOT_RUN = Flag(
    "not_run",
    "A test would have run an answer as code, outside the sandbox, and was stopped. "
    "An answer that is given as text must be a plain formula.",
)

_GRADER = f"{Path(__file__).parents[1]}{os.sep}"
_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile")
_EVENTS = frozenset({"open", "os.rename", "compile", "marshal.loads", "pickle.find_class", *_PROGRAM_EVENTS})
# A library that compiles only definitions has written them itself, unless it is one of these.
_WRAP_TEXTS = ("sympy", "doctest", "timeit", "code", "codeop", "runpy", "jinja2", "mako", "IPython")
# These write other code too, with no value's text in it.
_CODE_WRITERS = ("collections", "dataclasses", "attr", "hypothesis", "_pytest")
# These only parse a text, and then carry it out on their own.
_INTERPRETERS = ("pandas", "formulaic")

_MATH_MODULES = ("math", "cmath", "numpy", "np", "scipy", "sympy", "sym", "sp", "mpmath", "functools")
# Beside those of `math`, NumPy's ufuncs and SymPy's expressions. C, I and Q are those of a model's formula.
_MATH_FUNCTIONS = """
    abs min max round pow sum divmod float int complex bool len range list tuple set dict sorted all any
    array amax amin select where reduce mpf diff integrate limit summation simplify expand factor symbols
    N S C I Q
"""
_FORMULA_NODES = (
    ast.Module, ast.Expression, ast.Interactive, ast.Expr, ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp,
    ast.Compare, ast.IfExp, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Subscript, ast.Slice, ast.keyword,
    ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context,
    ast.arguments, ast.arg, ast.Return,  # for the function that `sympy.lambdify` writes around a formula
)  # fmt: skip
_RELAYS = (
    "Connection._call_back",
    "CellEnvironment._import",
    "CellEnvironment._load",
    "CellEnvironment._loads",
)
_LONGEST_SHOWN = 60

_active: list["CodeGuard"] = []


class UnsafeCodeError(PermissionError):
    """A test was about to run something that may be a student's code."""


class CodeGuard:
    """A context in which the guard is on. `has_refused` says whether it has had to step in."""

    def __init__(self) -> None:
        self.has_refused = False
        self._formulas: set[str] = set()  # the file names under which formulas were compiled
        self._read: set[str] = set()
        self.written: set[str] = set()  # these files may hold anything that the student sent

    def __enter__(self) -> Self:
        _install_hook()
        _active.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _active.remove(self)

    def audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == "open":
            path, _, flags = arguments
            self._note(self.written if flags & (os.O_WRONLY | os.O_RDWR) else self._read, path)
        elif event == "os.rename":
            self._note(self.written, arguments[1])
        elif reason := self._objection(event, arguments, frame):
            self.has_refused = True
            raise UnsafeCodeError(f"the grader does not run an answer as code, so a test cannot {reason}")

    @staticmethod
    def _note(files: set[str], path: Any) -> None:
        if not isinstance(path, int):  # a descriptor
            files.add(os.path.realpath(os.fsdecode(path)))

    def _objection(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> str | None:
        """What the test may not do, if this event is such a thing."""
        callers = _callers(frame)
        if _is_importer(frame):
            is_foreign = event == "compile" and not self._is_authors(arguments[1], callers)
            return f"import {Path(arguments[1]).name}" if is_foreign else None
        if not any(map(_is_authors_code, callers)) or _is_only_loading(callers):
            return None
        if event == "compile":
            return self._objection_to_compiling(*arguments, callers=callers)
        if event in _PROGRAM_EVENTS:
            return "start a program"
        return None if self._reads_authors_file(callers) else "unpickle anything but the assignment's files"

    def _objection_to_compiling(self, source: Any, file: str, *, callers: Sequence[FrameType]) -> str | None:
        only_parses = _package_of(callers[0]) == "ast"
        package = _package_of(callers[1 if only_parses else 0])
        if package in _CODE_WRITERS or (only_parses and package not in _INTERPRETERS):
            return None
        text = ast.unparse(source) if isinstance(source, ast.AST) else source.decode(errors="replace")
        # A formula may itself be among the callers, and its strings are the student's.
        written = [frame for frame in callers if frame.f_code.co_filename not in self._formulas]
        if _words(text) in map(_words, _literals(frame.f_code.co_consts for frame in written)):
            return None
        if re.search(r"#.*coding[:=]", text):  # Python might read other characters than these
            return "evaluate a text that names its encoding"
        tree = ast.parse(text)
        is_definition = all(isinstance(one, ast.FunctionDef | ast.ClassDef) for one in tree.body)
        if package and package not in _WRAP_TEXTS and is_definition:
            return None
        self._formulas.add(file or "<string>")
        # A formula may use the names that the author spells out, as in `eval(answer, {"x": x})`, and not the
        # other variables of the code that evaluates it: one may hold the expected value.
        offered = _literals(frame.f_code.co_consts for frame in written if _is_authors_code(frame))
        variables = set() if package else {*callers[0].f_locals, *dict.keys(callers[0].f_globals)}
        part = _unsafe_part(tree, variables.difference(offered))
        return f"evaluate `{ast.unparse(part)[:_LONGEST_SHOWN]}`, which is no plain formula" if part else None

    def _is_authors(self, file: str, callers: Sequence[FrameType]) -> bool:
        """Whether a file lies among the assignment's or Python's, and was not written while grading."""
        path = Path(os.path.realpath(file))
        beside_code = (str(Path(one.f_code.co_filename).parent) for one in callers)
        folders = (Path(folder).resolve() for folder in (*sys.path, ".", *beside_code, *_packages()))
        return str(path) not in self.written and any(map(path.is_relative_to, folders))

    def _reads_authors_file(self, callers: Sequence[FrameType]) -> bool:
        """Pickle does not say what it is reading, so the files that are open must."""
        import psutil

        files = self._read.intersection(file.path for file in psutil.Process().open_files())
        return bool(files) and all(self._is_authors(file, callers) for file in files)


def trust(files: Iterable[Path]) -> None:
    """Say that these files, which the grader has just written, are the author's."""
    for guard in _active[-1:]:
        guard.written.difference_update(map(os.path.realpath, files))


@cache
def _install_hook() -> None:
    """A hook cannot be removed, so one serves every guard."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and _active:
            _active[-1].audit(event, arguments, sys._getframe(1))

    sys.addaudithook(hook)


def _callers(frame: FrameType | None) -> list[FrameType]:
    """This frame and those that called it, as far as the grader's own code."""
    frames = []
    while frame and (_acts_for_test(frame) or not frame.f_code.co_filename.startswith(_GRADER)):
        frames.append(frame)
        frame = frame.f_back
    return frames


def _acts_for_test(frame: FrameType) -> bool:
    """Whether this code of the grader's only passes on a call: the test's, or the student's to the test."""
    return frame.f_code.co_qualname in _RELAYS


def _is_importer(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport"))


def _is_only_loading(callers: Sequence[FrameType]) -> bool:
    """Whether a library is being imported, or the grader runs an author's file. Neither has an answer."""
    return any(
        frame.f_code.co_name == "<module>" and frame.f_code.co_filename == frame.f_globals.get("__file__")
        for frame in callers
        if frame is callers[-1] or not _is_authors_code(frame)
    )


def _is_authors_code(frame: FrameType) -> bool:
    """All that is not known to be a library's."""
    return _acts_for_test(frame) or not frame.f_code.co_filename.startswith(_libraries())


@cache
def _libraries() -> tuple[str, ...]:
    installed = [entry for entry in sys.path if entry and any(Path(entry).glob("*.dist-info"))]
    return ("<frozen ", *(f"{folder}{os.sep}" for folder in (sysconfig.get_path("stdlib"), *installed)))


def _packages() -> Iterator[str]:
    """The folders of the imported packages. An editable install keeps them off `sys.path`."""
    for name, module in list(sys.modules.items()):
        if "." not in name and isinstance(folders := getattr(module, "__dict__", {}).get("__path__"), list):
            yield from folders


def _package_of(frame: FrameType) -> str:
    return "" if _is_authors_code(frame) else str(frame.f_globals.get("__name__")).partition(".")[0]


def _literals(constants: Iterable[Any]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple | frozenset):
            yield from _literals(constant)


def _words(text: str) -> list[str]:
    """What stays of a text when pandas respaces it, and rewrites its `&`, `|` and `@`."""
    words = re.findall(r"\w+", text.replace("__pd_eval_local_", ""))
    return [word for word in words if word not in ("and", "or")]


def _unsafe_part(tree: ast.Module, private: set[str]) -> ast.AST | None:
    """The first part that keeps this code from being a formula, if any does."""
    if len(tree.body) > 1 and not all(map(_imports_mathematics, tree.body)):
        return tree.body[1]
    functions, others = _known_functions(has_sympy="sympy" in sys.modules)
    parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    pending: list[tuple[ast.AST, ast.AST | None]] = [(tree, None)]
    for node, parent in pending:
        match node:
            case ast.Name(name) if name not in functions:
                # A column may be called `type` or `size`. An operand is neither called nor passed on.
                is_operand = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare)
                is_safe = name not in private and not name.startswith("__")
                is_safe &= name not in others or is_operand or name in parameters
            case ast.Name():
                is_safe = True
            case ast.Call(ast.Name(name)):
                is_safe = name in functions
            case ast.Call(function):
                is_safe = isinstance(function, ast.Call | ast.Attribute)
            case ast.Attribute(ast.Name(module), name, ast.Load()):
                if module in _MATH_MODULES and name in functions:
                    continue
                is_safe = False
            case ast.FunctionDef(decorator_list=[], args=ast.arguments(defaults=[], kw_defaults=[])):
                is_safe = parent is tree
            case ast.Assign([ast.List()], ast.Name(name)):  # lambdify unpacks an argument
                is_safe = name in parameters
            case _ if _imports_mathematics(node):
                continue
            case _:
                is_safe = isinstance(node, _FORMULA_NODES)
        if not is_safe:
            return node
        pending += [(child, node) for child in ast.iter_child_nodes(node)]
    return None


def _imports_mathematics(node: ast.AST) -> bool:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return False
    modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [one.name for one in node.names]
    is_plain = not any(alias.asname for alias in node.names) and "__" not in ast.unparse(node)
    return is_plain and all(module.partition(".")[0] in _MATH_MODULES for module in modules)


@cache
def _known_functions(*, has_sympy: bool) -> tuple[set[str], set[str]]:
    """The names that a formula may call, and those of the other functions that it could find at hand."""
    functions = {*_MATH_FUNCTIONS.split(), *(name for name in (*dir(math), *dir(cmath)) if name[0] != "_")}
    functions |= {name for name, value in vars(np).items() if isinstance(value, np.ufunc)}
    modules = [builtins, np]
    if has_sympy:
        sympy = sys.modules["sympy"]
        classes = {name: value for name, value in vars(sympy).items() if isinstance(value, type)}
        functions |= {
            name for name, kind in classes.items() if issubclass(kind, sympy.Basic | sympy.MatrixBase)
        }
        functions.update(sympy.functions.__all__)
        modules.append(sympy)
    others = {name for module in modules for name, value in vars(module).items() if callable(value)}
    return functions, others - functions
