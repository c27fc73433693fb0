"""A built notebook assignment: its cells as students get them, and the questions that are asked among them.

A question's *place* is the point in the notebook whose state it judges. `assignment.json` holds the public
`NotebookSpec`. `solutions/NAME/questions.json` holds the `HiddenQuestions`, which `grade` uses instead.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from grader.model.submission import CellKind, Work

HIDDEN_FILE = "questions.json"
FORMAT = 1

# A locked cell is put back if a student changes it. A test cell is the public part of one of nbgrader's.
Role = Literal["given", "locked", "answer", "test", "check"]


class ReleasedCell(Struct, frozen=True, omit_defaults=True):
    """One cell of the stub."""

    kind: CellKind
    text: str
    role: Role = "given"
    question: str = ""  # the one that it belongs to, if any


class CellTest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An author's test cell, ready to run in the grader."""

    title: str
    code: str
    points: float
    hidden: bool = False  # whether any of its code is kept from students
    has_public_part: bool = True
    printed: str | None = None  # what it must print, with each expression's value, as a doctest does
    partial: bool = False  # whether a number as its last value is its score
    message: str = ""  # the author's words for a failure
    setup: tuple[str, ...] = ()  # the author's imports and functions that it uses
    reads: tuple[str, ...] = ()  # the names that it takes from the student's state
    imports: dict[str, str] = {}  # for a module that the student must import, what it has to be
    files: tuple[str, ...] = ()  # that it names, and that the student's code may write or read
    # nbgrader's tests share the notebook's names. The student's code sees what they bind to these:
    shared_at_once: tuple[str, ...] = ()
    shared_after: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()  # those that it applied to objects of the reference's (see handles.py)
    warns: bool = False  # whether it may write to standard error
    opens_files: bool = False


class VariableSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a variable is compared. The public one says no more than its type and shape."""

    form: str  # such as "a table with 3 columns and 10 rows"
    choices: tuple[str, ...] = ()
    expected: bytes = b""  # its wire form, in MessagePack
    rtol: float = 0
    atol: float = 0
    narrowing: bytes = b""  # a vector to take off the tolerance: see values/tolerance.py
    ordered: bool = False


class QuestionSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One exercise of a notebook assignment: tests, a variable, a written answer, or drawn cases."""

    name: str
    notebook: str
    place: int  # the number of released cells above it
    tests: tuple[CellTest, ...] = ()
    all_or_nothing: bool = False
    variable: VariableSpec | None = None
    written: bool = False
    function: bool = False
    reads: tuple[str, ...] = ()  # the names that it needs, apart from its tests'
    public_data: bool = False  # whether its tests hold only with the public data files


class Seeds(Struct, frozen=True, omit_defaults=True):
    """What is set before every code cell and every test."""

    generators: int | None = None  # the seed of `random` and `numpy.random`
    variables: dict[str, int] = {}


class NotebookSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cells: dict[str, tuple[ReleasedCell, ...]]  # by the notebook's file name; none if the stub is a script
    questions: tuple[QuestionSpec, ...]
    seconds: float  # the time limit of one statement, and of one test
    student_files: tuple[str, ...] = ()  # the files and folders that students write beside the notebook
    shared_names: bool = False  # whether a test can use what an earlier one bound, as in nbgrader
    every_statement: bool = False  # whether the reference needs statements that seem not to matter
    pictures: tuple[str, ...] = ()  # files that only the text shows

    def is_students_file(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{entry}/") for entry in self.student_files)

    def is_students_module(self, name: str) -> bool:
        """Whether `import name` means one of their files, perhaps in a folder that is put on `sys.path`."""
        parts = (entry.removesuffix(".py").split("/") for entry in self.student_files)
        return any(name.partition(".")[0] in (one[0], one[-1]) for one in parts)

    def data_beside(self, work: Work, data: Mapping[str, bytes]) -> dict[str, bytes]:
        """The data files, less any that is only the start of a file that the student has handed in."""
        own = set(filter(self.is_students_file, work.beside))
        return {name: content for name, content in data.items() if name not in own}


class HiddenQuestions(Struct, frozen=True, kw_only=True):
    numgrader_format: int = FORMAT
    questions: tuple[QuestionSpec, ...]
    seeds: dict[str, Seeds] = {}  # by notebook
    files: tuple[str, ...] = ()  # the data files in solutions/NAME/
    replaced: tuple[str, ...] = ()  # those of them that take the place of a public one


class Step(Struct, frozen=True, array_like=True):
    """A cell of code in a student's notebook. One that the grader has put there has the number 0."""

    number: int | None
    text: str
    # If it is one of nbgrader's test cells: its question, and its code as it was released.
    test: str = ""
    test_text: str = ""
    changed: bool = False  # whether it differs from the released cell


class RunRequest(Struct, frozen=True):
    """What a student's process is told about one run of their notebook."""

    file: str
    steps: tuple[Step, ...]
    wanted: frozenset[str]
    tested: frozenset[int]  # the steps that are test cells which the grader will run
    shown: frozenset[int]  # the steps that a person will mark
    seeds: Seeds
    skip: dict[int, str]
    everything: bool
    writes_files: bool  # whether a test looks for a file that the notebook writes


class Shown(Struct, frozen=True, array_like=True):
    """What a cell printed and drew."""

    printed: str
    figures: tuple[str, ...]  # PNG, in base64
