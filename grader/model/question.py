"""Questions, and the checks that they are made of.

An *exercise* has a name and points. A *question* is one way of asking whether exercises are done right: by
calling a function on stored cases, say, or by running tests. Each kind is a module of `grader.questions`.
"""

from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

from grader.model.result import ExerciseResult


class Stage(Enum):
    """The stages in which a student's answers are collected, in order. Only PUBLIC and HIDDEN earn points.

    A process that has seen hidden input cannot be quoted, so what is to be shown goes first.
    """

    PUBLIC = auto()
    EVIDENCE = auto()  # calls that explain why a public check failed
    HIDDEN = auto()
    ADVICE = auto()  # advice, practice tests, and the evidence on an answer that only hidden checks fail


class Check(Struct, frozen=True):
    """One thing that an answer can pass or fail.

    An exercise's points are shared among its checks by weight.
    """

    exercise: str
    title: str
    weight: float
    public: bool
    name: str = ""  # a short name for pytest to select it by


class Outcome(Struct, frozen=True):
    check: Check
    passed: bool
    message: str | None = None
    forfeit: str | None = None  # why the exercise can earn nothing from any check, if that is so


class Question(Protocol):
    """A question, as it is put to one student."""

    def collect(self, stage: Stage) -> None:
        """Get the student's answers for this stage. No other method runs their code."""

    def outcomes(self) -> list[Outcome]:
        """How each check went."""

    def explain(self, result: ExerciseResult) -> ExerciseResult:
        """An exercise's scored result, with whatever this question can say about it."""
