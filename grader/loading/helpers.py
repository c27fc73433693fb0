"""Importing a student's own modules, which never take the place of Python's or an installed package's."""

import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


class HelperFinder:
    """An import hook that has `run(module, path)` fill each module that comes from one of these paths."""

    def __init__(self, paths: Iterable[str], run: Callable[[ModuleType, str], None]) -> None:
        self._run = run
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

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._paths:
            return None
        if path is None:
            if installed := self._installed(name):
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
        if path := self._paths[module.__name__]:
            self._run(module, path)
