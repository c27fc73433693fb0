"""An assignment's reference: the script `solutions/NAME/NAME.py`, a package of modules beside it, or both."""

import ast
import builtins
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from grader.errors import UsageError
from grader.model.assignment import test_files_in
from grader.model.author_files import blaming, run_file
from grader.model.declarations import Exercise
from grader.model.names import bind_exercises, module_name, path_of, resolve, short_name, split_name


def read_package(solutions: Path, exercises: Collection[str]) -> dict[str, str]:
    """The source of each of the reference's modules, by its path from `solutions`.

    They are the whole of each top-level package or module that an exercise names, or that those import.
    """
    package: dict[str, str] = {}
    roots = sorted({split_name(name).module.partition(".")[0] for name in exercises} - {""})
    for root in roots:
        for name in module_files(solutions, root):
            with blaming(otherwise=str(solutions / name)):
                package[name] = source = decode_source((solutions / name).read_bytes())
                imported = set(imported_roots(ast.parse(source, str(solutions / name))))
            roots += sorted(imported - {*roots, solutions.name})
    for name in exercises:
        if (module := split_name(name).module) and not path_of(name, package):
            raise UsageError(
                f"There is no {solutions / module.replace('.', '/')}.py for the exercise {name}."
            )
    return dict(sorted(package.items()))


def module_files(folder: Path, root: str) -> Iterator[str]:
    """The files, other than tests, of a top-level package or module in the folder, by relative path."""
    for path in [folder / f"{root}.py", *sorted((folder / root).rglob("*.py"))]:
        name = path.relative_to(folder).as_posix()
        is_test = path.name == "conftest.py" or path in test_files_in(path.parent)
        if path.is_file() and not is_test and "/." not in name:
            yield name


def imported_roots(tree: ast.Module) -> Iterator[str]:
    """The top-level packages and modules that the code imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def imported_files(folder: Path, sources: Mapping[str, bytes], *, but: Collection[str]) -> list[str]:
    """The folder's modules and packages that these sources import, however indirectly, by relative path.

    `but` names modules whose whole package is left out.
    """
    known = {module_name(path).partition(".")[0] for path in but}
    waiting = list(sources.items())
    for name, source in waiting:  # it grows as modules are found
        with blaming(folder, otherwise=str(folder / name)):
            roots = set(imported_roots(ast.parse(source, str(folder / name)))) - known
        known |= roots
        waiting += [
            (path, (folder / path).read_bytes()) for root in roots for path in module_files(folder, root)
        ]
    return [name for name, _ in waiting[len(sources) :]]


def load_reference(
    public: Path,
    solutions: Path,
    exercises: Collection[str],
    changed: Mapping[str, str] = {},
    more_builtins: Mapping[str, Any] = {},
) -> ModuleType:
    """Run the reference. The module holds each exercise under its name, as a student's does once loaded.

    `changed` has other text for some of its files, by path. The path "" stands for the script.
    That text may use the names in `more_builtins`.
    """
    modules_changed = {path: text for path, text in changed.items() if path}
    importer = _Importer(public, solutions, read_package(solutions, exercises) | modules_changed)
    importer.builtins.update(more_builtins)
    script = solutions / f"{solutions.name}.py"
    if script.is_file() and not all(split_name(name).module for name in exercises):
        reference = run_file(
            script, importer.builtins if importer.roots or more_builtins else None, changed.get("")
        )
    else:
        reference = ModuleType(solutions.name)
        reference.__file__ = str(solutions)
    with blaming(solutions, public, otherwise=str(solutions)):
        modules = {name: importer.load(name) for one in exercises if (name := split_name(one).module)}
    bind_exercises(vars(reference), exercises, modules)
    for root in importer.roots & importer.modules.keys():
        vars(reference).setdefault(root, importer.modules[root])
    return reference


def builtins_for(public: Path, solutions: Path, exercises: Collection[str]) -> dict[str, Any]:
    """Builtins with which code can import the reference's package."""
    return _Importer(public, solutions, read_package(solutions, exercises)).builtins


def uses_of(exercise: Exercise, exercises: Collection[str]) -> dict[str, str]:
    """For each keyword-only parameter of the exercise's `call`, the whole name of what it is given."""
    code, defaults = getattr(exercise.call, "__code__", None), getattr(exercise.call, "__kwdefaults__", None)
    keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount] if code else ()
    definitions = {name.removesuffix(f".{split_name(name).method}") for name in exercises}
    uses = {}
    for keyword in (keyword for keyword in keywords if keyword not in (defaults or {})):
        beside = exercise.name.removesuffix(short_name(exercise.name)) + keyword
        uses[keyword] = name if (name := resolve(keyword, definitions)) in definitions else beside
    return uses


def names_needed(exercises: Mapping[str, Exercise]) -> list[str]:
    """The exercises, and whatever else their calls and gradients name."""
    uses = [name for exercise in exercises.values() for name in uses_of(exercise, exercises).values()]
    costs = [exercise.gradient.of for exercise in exercises.values() if exercise.gradient]
    return list(dict.fromkeys([*exercises, *uses, *costs]))


def on_reference(exercises: Mapping[str, Exercise], reference: ModuleType) -> dict[str, Exercise]:
    """The declarations, with the reference's own definitions given to each `call` that asks for some."""
    bound = dict(exercises)
    for name, exercise in exercises.items():
        uses = uses_of(exercise, exercises)
        if lacking := [used for used in uses.values() if not hasattr(reference, used)]:
            raise UsageError(
                f"The call of {name} asks for {lacking[0]}, which the reference does not define."
            )
        if exercise.call and uses:
            given = {keyword: getattr(reference, used) for keyword, used in uses.items()}
            bound[name] = replace(exercise, call=partial(exercise.call, **given), uses=uses)
    return bound


class _Importer:
    """Imports the reference's modules, apart from `sys.modules`.

    The stub has the same names, and so would answer an import that one of the reference's functions made
    later. Modules that only the public folder has, as data files, come from there.
    """

    def __init__(self, public: Path, solutions: Path, package: Mapping[str, str]) -> None:
        self.roots = {module_name(path).partition(".")[0] for path in package}
        self.modules: dict[str, ModuleType] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._folders = (solutions, public)
        self._sources = {solutions / path: source for path, source in package.items()}

    def load(self, name: str) -> ModuleType:
        parent, _, last = name.rpartition(".")
        holder = self.load(parent) if parent else None
        if name in self.modules:
            return self.modules[name]
        places = [folder / name.replace(".", "/") for folder in self._folders]
        files = (file for place in places for file in (place / "__init__.py", place.with_suffix(".py")))
        path = next(filter(Path.is_file, files), None)
        if path is None and not any(map(Path.is_dir, places)):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        module = self.modules[name] = ModuleType(name)
        package = parent if path and path.name != "__init__.py" else name
        vars(module).update(__builtins__=self.builtins, __package__=package, __file__=str(path))
        if path:
            sys.modules.setdefault(name, module)  # dataclasses look their module up by name
            try:
                source = self._sources.get(path) or path.read_bytes()
                exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
            finally:
                if sys.modules.get(name) is module:
                    del sys.modules[name]
        if holder:
            setattr(holder, last, module)
        return module

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        name = resolve_name("." * level + name, (globals or {}).get("__package__"))
        root = name.partition(".")[0]
        if root not in self.roots:
            return __import__(name, globals, locals, fromlist or ())
        module = self.load(name)
        for member in fromlist or ():
            if member != "*" and not hasattr(module, member):
                with suppress(ModuleNotFoundError):
                    setattr(module, member, self.load(f"{name}.{member}"))
        return module if fromlist else self.modules[root]
