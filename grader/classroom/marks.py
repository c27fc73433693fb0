"""Marks: which one applies to a student's answer, and what it makes of their result.

A mark is given to an *answer*, which is known by its key. Written answers have the same key if they are
identical, or blank. Answers that the checks scored have the same key if they have the same diagnosis. So
one mark serves all who share the answer, now or later, and a changed answer has none. A *personal* mark
holds for one student, and comes before the shared one. docs/review.md gives the rules.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.record import ClassRecord, Rubric, StoredAttempt, StoredMark
from grader.model import fingerprints
from grader.model.result import ExerciseResult, LineComment, Mark, Result, RubricLine
from grader.model.written import WrittenAnswer
from grader.reports.text import status_of, unix_newlines

BLANK, RIGHT = "blank", "right"  # the keys of a blank answer, and of one that passed every check


class AnswerId(Struct, frozen=True):
    """What a student's answer to one question is known by."""

    question: str
    key: str
    personal_key: str  # as `key`, but that points for one student's code do not pass to their next attempt
    # A regrade may draw another figure or word a diagnosis differently, but it leaves this as it was.
    origin: str


def identify(exercise: ExerciseResult, attempt: StoredAttempt) -> AnswerId:
    answer = exercise.answer
    source = [str(answer.blank), *_source(answer)] if answer else [str(float(exercise.score))]
    origin = fingerprints.digest(attempt.digest, *source)
    if answer:
        # A brief result holds the digests of its figures already.
        figures = (fingerprints.digest(each) if ":" in each else each for each in answer.figures)
        error = answer.error.message if answer.error else ""
        key = BLANK if answer.blank else fingerprints.digest(answer.output, error, *source, *figures)
    else:
        key = _diagnosis_key(exercise, attempt)
    return AnswerId(exercise.name, key, key if answer else fingerprints.digest(key, attempt.digest), origin)


def _source(answer: WrittenAnswer) -> list[str]:
    return [unix_newlines(text).rstrip() for text in (answer.text, *(cell.text for cell in answer.code))]


def _diagnosis_key(exercise: ExerciseResult, attempt: StoredAttempt) -> str:
    """A title such as "fails test 2" fits many slips, so more than that must show two answers to be alike."""
    status = status_of(exercise)
    if status == "passed":
        return RIGHT
    causes = sorted({finding.mistake for finding in exercise.diagnosis if finding.mistake})
    failed = (check.name for check in exercise.checks if not check.passed)
    error = exercise.error.message if exercise.error else ""
    return fingerprints.digest(status, error, _evidence(exercise) or attempt.digest, *causes, "", *failed)


def _evidence(exercise: ExerciseResult) -> str | None:
    """What shows how an answer is wrong. None if it is only known to fail, and so is like no other."""
    findings, example, error = exercise.diagnosis, exercise.hidden_example, exercise.error
    messages = [finding.message for finding in findings]
    if exercise.signature:  # of its wrong results
        return exercise.signature
    if exercise.status in ("missing", "timeout"):
        return exercise.status
    if example and not example.arguments and example.got is not None:  # a variable's value
        return repr([*messages, example.got])
    if findings and all(finding.place for finding in findings):  # each faulty line was found
        return repr(messages)
    if exercise.status == "error" and error and error.place:
        return error.place.text.strip()
    return None


class Marks:
    """The marks and rubrics of a record, indexed. The record keeps every version of each."""

    def __init__(self, record: ClassRecord) -> None:
        self._record = record
        self._rubrics = {rubric.question: rubric for rubric in record.rubrics}
        # By question, then by a key or an origin together with the student of a personal mark.
        self._latest: dict[str, dict[tuple[str, str | None], StoredMark]] = defaultdict(dict)
        for mark in record.marks:
            self._index(mark)

    def _index(self, mark: StoredMark) -> None:
        self._latest[mark.question].update(((name, mark.student), mark) for name in (mark.key, *mark.origins))

    def add(self, mark: StoredMark) -> None:
        self._record.add_mark(mark)
        self._index(mark)

    def rubric(self, question: str) -> Rubric:
        return self._rubrics.get(question) or Rubric(question=question)

    def save_rubric(self, rubric: Rubric) -> None:
        self._record.add_rubric(rubric)
        self._rubrics[rubric.question] = rubric

    def in_force(self, question: str) -> list[StoredMark]:
        """With those whose answer nobody has now, since it may come back."""
        return list(
            {each.number: each for each in self._latest[question].values() if not each.removed}.values()
        )

    def latest(self, answer: AnswerId, students: Iterable[str | None] = (None,)) -> StoredMark | None:
        """The last version of the shared mark, or of these students' personal one. It may be a removal."""
        marks, newest = self._latest[answer.question], None
        for student in students:
            key = answer.personal_key if student else answer.key
            for mark in (marks.get((key, student)), marks.get((answer.origin, student))):
                if mark and (not newest or mark.number > newest.number):
                    newest = mark
        return newest

    def find(self, answer: AnswerId, ids: Sequence[str]) -> StoredMark | None:
        """The mark that applies to the student who has these ids."""
        for mark in (self.latest(answer, ids), self.latest(answer)):
            if mark and not mark.removed:
                return mark
        return None

    def rubric_points(self, question: str, items: Sequence[int], max_score: float) -> float:
        rubric = self.rubric(question)
        start = max_score if rubric.from_full and items else 0
        return math.fsum([start, *(item.points for item in rubric.items if item.number in items)])

    def points(self, mark: StoredMark, max_score: float, checked: float = 0) -> float:
        """What a mark adds to the score from the checks. The sum stays between 0 and full marks."""
        given = self.rubric_points(mark.question, mark.items, max_score) + mark.offset
        return round(min(max(given, -checked), max_score - checked), 6) + 0.0

    def applied(self, result: Result, attempt: StoredAttempt, ids: Sequence[str]) -> Result:
        """What the checks gave for an attempt, with the marks of the student who has these ids."""
        if not self._record.marks or result.raw_score is None:
            return result
        exercises = []
        for exercise in result.exercises:
            mark = self._latest[exercise.name] and self.find(identify(exercise, attempt), ids)
            exercises.append(self._marked(exercise, mark) if mark else exercise)
        result = replace(result, exercises=tuple(exercises))
        if points := marked_points(result):
            score = round((result.raw_score or 0) + points, 6)
            result = replace(result, score=score, raw_score=score)
        return result

    def _marked(self, exercise: ExerciseResult, stored: StoredMark) -> ExerciseResult:
        rubric, answer = self.rubric(exercise.name), exercise.answer
        mark = Mark(
            self.points(stored, exercise.max_score, exercise.score),
            tuple(RubricLine(each.text, each.points) for each in rubric.items if each.number in stored.items),
            stored.comment,
            tuple(_in_own_cell(each, answer) if answer else each for each in stored.lines),
        )
        score, status = round(exercise.score + mark.points, 6), exercise.status
        if status == "unmarked":
            status = "passed" if score >= round(exercise.max_score, 6) else "failed"
        return replace(exercise, score=score, status=status, mark=mark)


def _in_own_cell(comment: LineComment, answer: WrittenAnswer) -> LineComment:
    """The record counts the answer's cells, since identical answers lie at different places in notebooks."""
    position = comment.cell or 0
    return replace(comment, cell=answer.code[position].number if position < len(answer.code) else None)


def marked_points(result: Result) -> float:
    """The part of the raw score that people gave."""
    return math.fsum(exercise.mark.points for exercise in result.exercises if exercise.mark)
