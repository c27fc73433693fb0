"""What a class run asks of whatever grades its students, and the messages to and from a job."""

from typing import Protocol

from msgspec import Struct

from grader.model.result import Result
from grader.model.submission import Work


class Setup(Struct, frozen=True):
    public: str  # the assignment's two folders
    hidden: str
    isolated: bool
    private: tuple[str, ...]  # what students' code must not reach
    public_only: bool = False  # run the public checks, in place of the hidden ones
    memory_mb: int | None = None  # in place of the assignment's limit


class Task(Struct, frozen=True):
    student: str
    work: Work


class Reply(Struct, frozen=True):
    """To a Setup, empty if all is well. To a Task, a result."""

    result: Result | None = None
    refusal: str | None = None  # no student can be graded
    fault: str | None = None  # this one could not be


class GraderFaultError(Exception):
    pass


class Graders(Protocol):
    """Where a class is graded: in local jobs, or on a cluster."""

    @property
    def width(self) -> int:
        """How many calls of `grade` at once keep it busy."""

    def prove(self, students: int) -> None:
        """Get ready for this many students, or raise UsageError."""

    def grade(self, task: Task) -> Result:
        """Blocks, and may be called from many threads. Raises GraderFaultError or UsageError."""

    def close(self) -> None: ...
