"""`assignment.json`: what `build` learned from the declarations, so that a check needs no Hypothesis."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from grader.errors import UsageError
from grader.model.formats import LaterFormatError, Stored, decode_stored
from grader.model.notebook import NotebookSpec

FILE_NAME = "assignment.json"
FORMAT = 1


class TermSpec(Struct, frozen=True):
    """What a check needs of a `Term`."""

    name: str
    label: str
    weight: float
    switch: tuple[str, ...]  # the arguments that switch it off; none for the term that then remains
    adds: bool


class GradientSpec(Struct, frozen=True, omit_defaults=True):
    """What a check needs of a `Gradient`."""

    of: str
    wrt: tuple[int | None, ...]  # an argument's position, for each returned value
    cost_arguments: tuple[int, ...]  # the positions of the arguments that `of` takes
    weight: float
    upstream: int | None = None  # for a layer, the position of the gradient of the loss by its output


class ExerciseSpec(Struct, frozen=True):
    """What a check needs of an exercise's declaration, as plain data."""

    name: str
    points: float
    weight: float
    seconds: float
    parameters: tuple[str, ...]
    returns: tuple[str, ...]  # the names of its parts, if the answer is a tuple or a dict
    terms: tuple[TermSpec, ...]
    gradient: GradientSpec | None
    call: str | None  # the source of its own way of being called, for snippets
    judged: bool
    any_shape: bool
    seeded: bool
    may_change: tuple[str, ...]
    ordered: bool = True  # whether rows that have labels must come in the reference's order
    uses: dict[str, str] = {}  # by keyword, the student's other definitions that its `call` is given
    forbid: tuple[str, ...] = ()
    loops: bool = True  # whether they are allowed
    calls: tuple[str, ...] = ()  # the exercises that it builds on, if follow-through is on

    @property
    def has_cases(self) -> bool:
        """An exercise with no weight of its own is checked by tests alone."""
        return self.weight > 0

    @property
    def has_rules(self) -> bool:
        return bool(self.forbid) or not self.loops

    def must_not_change(self, positions: Collection[int]) -> list[str]:
        """Of the arguments at these positions, the names of those that a call has to leave alone."""
        return [
            name for at, name in enumerate(self.parameters) if at in positions and name not in self.may_change
        ]


class Manifest(Struct, frozen=True, kw_only=True):
    """The content of `assignment.json`."""

    numgrader_format: int = FORMAT
    name: str
    title: str
    version: str
    packages: tuple[str, ...]
    data: tuple[str, ...]
    memory_mb: int
    visibility: str
    tests: tuple[str, ...]  # the public pytest files
    exercises: tuple[ExerciseSpec, ...]
    given: str  # the stub without its exercises: run before a student's code
    stub: str
    stub_digests: dict[str, str]  # of the stubs as they were built, to notice work typed into one
    modules: dict[str, str] = {}  # the stub of each module of its package, by path
    plots: bool = False
    pinpoint: bool = True  # whether a wrong answer is searched for its faulty line
    practice: tuple[str, ...] = ()  # the public pytest files that earn no points
    conftest: bool = False  # whether the public tests come with a conftest.py
    check_cells: bool = False  # whether the notebook stub has one after each exercise, as later builds do
    notebook: NotebookSpec | None = None  # if any question is asked at a place in a notebook


def read_stored(path: Path, kind: type[Stored]) -> Stored:
    with reading_built(path):
        return decode_stored(path.read_bytes(), {FORMAT: kind})


@contextmanager
def reading_built(path: Path) -> Iterator[None]:
    """Turn a failure to read a file that `build` wrote into a message that says what to do."""
    try:
        yield
    except LaterFormatError:
        raise UsageError(f"{path} was built by a later version of numgrader. Upgrade to read it.") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(
            f"Cannot read {path} ({cause}). Authors: run `grader build`. Students: run `grader update`."
        ) from error


def case_file(folder: Path, exercise: str) -> Path:
    return folder / "cases" / f"{exercise.replace(':', '-')}.json"  # Windows allows no colon


def test_files_in(folder: Path) -> list[Path]:
    """The files that pytest would take for tests."""
    return sorted({*folder.glob("test_*.py"), *folder.glob("*_test.py")})


def version_number(version: str) -> int:
    """The 3 of "v3-9f2c1a": a later build has a higher one."""
    count = version.removeprefix("v").partition("-")[0]
    return int(count) if count.isdecimal() else 0


def find_folder(path: Path) -> Path:
    """The assignment beside `path`, or else in the current folder."""
    for folder in (path if path.is_dir() else path.parent, Path.cwd()):
        if (folder / FILE_NAME).is_file():
            return folder.resolve()
    for folder in path.resolve().parents:  # `path` may be inside the assignment's package
        if (folder / FILE_NAME).is_file() and read_stored(folder / FILE_NAME, Manifest).modules:
            return folder
    raise UsageError(f"There is no {FILE_NAME} beside {path} or here. Run this in the assignment's folder.")
