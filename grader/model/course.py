"""Where a course keeps an assignment, and whether what was built matches its sources."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Self

from msgspec import Struct

from grader.errors import UsageError
from grader.model import fingerprints
from grader.model.assignment import FILE_NAME, FORMAT, Manifest, case_file, read_stored, test_files_in
from grader.model.names import split_name
from grader.model.reference import imported_files

GENERATED = "# Made by `grader build` from the notebook, for the drawn cases. Edit the notebook, not this."
_SOURCE = re.compile(rb'(?i)# *BEGIN QUESTION|"nbgrader"')


class BuildRecord(Struct, frozen=True, kw_only=True):
    """The content of `build.json`: a fingerprint of the sources that the last build was made from."""

    numgrader_format: int = FORMAT
    sources: str


class Folders(Struct, frozen=True):
    """An assignment's two folders, `assignments/NAME` and `solutions/NAME`, and the files in them."""

    name: str
    public: Path
    hidden: Path

    @classmethod
    def of(cls, course: Path, name: str) -> Self:
        course = course.resolve()
        return cls(name, course / "assignments" / name, course / "solutions" / name)

    @classmethod
    def find(cls, course: Path, name: str) -> Self:
        folders = cls.of(course, Path(name).name)  # a shell completes the name to assignments/NAME/
        if not folders.hidden.is_dir():
            known = sorted(path.name for path in course.glob("solutions/*") if path.is_dir())
            hint = f"It has: {', '.join(known)}." if known else "Name the course's folder with --course."
            raise UsageError(f"The course {course.resolve()} has no solutions/{folders.name}. {hint}")
        if not (folders.checks.is_file() or folders.notebooks):
            lacking = folders.checks if folders.reference.is_file() else folders.reference
            raise UsageError(f"The assignment has no {lacking}.")
        return folders

    @property
    def course(self) -> Path:
        return self.public.parents[1]

    @property
    def reference(self) -> Path:
        return self.hidden / f"{self.name}.py"

    @property
    def notebooks(self) -> list[Path]:
        """The source notebooks, if they are the reference. Any script beside them is then made by `build`."""
        if self.reference.is_file() and not self.reference.read_bytes().startswith(GENERATED.encode()):
            return []
        paths = sorted(self.hidden.glob("*.ipynb"))
        return [path for path in paths if path.stem == self.name] or [
            path for path in paths if _SOURCE.search(path.read_bytes())
        ]

    @property
    def checks(self) -> Path:
        return self.public / "checks.py"

    @property
    def mistakes(self) -> Path:
        return self.hidden / "mistakes.py"

    @property
    def fair_cases(self) -> Path:
        return self.hidden / "fair_cases.py"

    @property
    def seed(self) -> Path:
        return self.hidden / "seed"

    @property
    def manifest(self) -> Path:
        return self.public / FILE_NAME

    @property
    def record(self) -> Path:
        return self.hidden / "build.json"

    def grading_files(self, manifest: Manifest) -> list[Path]:
        """Every file that grading may read. A hidden test may open any file beside it."""
        stubs = {self.public / name for name in manifest.stub_digests.keys() - manifest.modules.keys()}
        public = [self.manifest, *self.public.glob("*.py"), *self.public.glob("cases/*.json")]
        public += [self.public / name for name in manifest.data]
        public += self.helper_packages(manifest.modules)
        # The checks may import the stubs of a package's modules.
        public += filter(Path.is_file, (self.public / path for path in manifest.modules))
        hidden = [
            path
            for path in self.hidden.rglob("*")
            if path.is_file()
            and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(self.hidden).parts)
        ]
        return sorted({*public, *hidden} - stubs, key=Path.as_posix)

    def helper_packages(self, modules: Collection[str]) -> list[Path]:
        """The files of the packages that the checks import, other than the stubs of these modules."""
        paths = [
            self.checks,
            self.public / "plots.py",
            self.public / "conftest.py",
            *test_files_in(self.public),
        ]
        checks = {path.name: path.read_bytes() for path in paths if path.is_file()}
        names = imported_files(self.public, checks, but=[self.reference.name, *modules])
        return [self.public / name for name in sorted(names) if "/" in name]

    def fingerprint(self, manifest: Manifest) -> str:
        """Of the stored cases, and every source that they depend on. Comments and layout do not count."""
        graded = [spec.name for spec in manifest.exercises]
        questions = [self._questions_fingerprint(manifest)] if manifest.notebook else []
        costs = [spec.gradient.of for spec in manifest.exercises if spec.gradient]
        uses = [name for spec in manifest.exercises for name in spec.uses.values()]
        return fingerprints.digest(
            self.reference_fingerprint([*graded, *costs, *uses], manifest.modules),
            fingerprints.of_code(self.checks),
            fingerprints.of_code(self.mistakes),
            fingerprints.of_code(self.fair_cases),
            fingerprints.of_files([self.seed, *(self.public / name for name in manifest.data)]),
            fingerprints.of_files(
                case_file(side, name) for side in (self.public, self.hidden) for name in graded
            ),
            *sorted(path.name for path in self.public.glob("test_*.py")),
            *questions,
        )

    def _questions_fingerprint(self, manifest: Manifest) -> str:
        """Of the source notebooks, and of every file beside them that their questions could depend on."""
        notebooks = self.notebooks
        built = (self.record, self.reference, *notebooks)
        others = [
            path
            for path in self.grading_files(manifest)
            if path.is_relative_to(self.hidden) and path not in built
        ]
        others = [path for path in others if path.suffix not in (".ipynb", ".md")]
        script = "" if notebooks else fingerprints.of_code(self.reference)
        return fingerprints.digest(
            script, fingerprints.of_files(others), *map(fingerprints.of_notebook, notebooks)
        )

    def reference_fingerprint(self, names: Collection[str], modules: Collection[str]) -> str:
        """Of these definitions, with what they use of the script, and the whole of the package."""
        script = fingerprints.of_code(self.reference, names=[split_name(name).definition for name in names])
        package = [fingerprints.of_code(self.hidden / path) for path in modules]
        return fingerprints.digest(script, *package) if package else script

    def require_built(self) -> Manifest:
        """Grading with cases of an earlier reference would give wrong grades."""
        if not (self.manifest.is_file() and self.record.is_file()):
            raise UsageError(f"{self.name} has not been built. Run `grader build {self.name}`.")
        manifest = read_stored(self.manifest, Manifest)
        if missing := [name for name in manifest.data if not (self.public / name).is_file()]:
            raise UsageError(f"The assignment's data file {self.public / missing[0]} is missing.")
        if read_stored(self.record, BuildRecord).sources != self.fingerprint(manifest):
            raise UsageError(
                f"The stored cases of {self.name} are stale: they or their sources changed after the build. "
                f"Run `grader build {self.name}`."
            )
        return manifest
