"""Grades a class into a results folder."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from msgspec import Struct

from grader.classroom.adjustments import adjusted, read_adjustments
from grader.classroom.folder import ResultsFolder, ScoreChange
from grader.classroom.jobs import Pool
from grader.classroom.marking import Marker
from grader.classroom.membership import Membership, was_handed_in
from grader.model.submission import Submission
from grader.reports.overview import Row, row_of


class ClassRun(Struct, frozen=True):
    rows: list[Row]
    changes: list[ScoreChange]
    graded: int  # students whose code was run
    withdrawn: list[str]  # no longer in the files that they once came from
    displaced: list[str]  # their id now belongs to work from other files


def grade_class(
    submissions: Sequence[Submission],
    membership: Membership,
    folder: ResultsFolder,
    marker: Marker,
    graders: Pool,
    on_progress: Callable[[], object],
) -> ClassRun:
    students = {submission.student for submission in submissions}
    gone = {result.student: was_handed_in(result) for result in folder.results_except(students)}
    adjustments = read_adjustments(folder.adjustments, {*students, *gone})
    rows: list[Row] = []
    graded: list[bool] = []
    displaced: list[str] = []

    def grade(submission: Submission, stopping: threading.Event) -> None:
        old, has_page = folder.stored(submission.student)
        result, ran = marker.mark(submission, old)
        if stopping.is_set():
            return  # a job that was stopped is no fault to record
        result = adjusted(result, adjustments.get(result.student, ()))
        if old and not submission.earlier and membership.is_displaced(old, result):
            folder.set_aside(old)
            displaced.append(old.student)
        if result != old or not has_page:
            folder.store(result, old)
        rows.append(row_of(result))
        graded.append(ran)
        on_progress()

    folder.record_origins(membership.after(submissions, gone))
    _for_each(submissions, grade, graders)
    for old in folder.results_except(students):
        folder.withdraw(old)
    changes = folder.finish(rows)
    withdrawn = [student for student, handed_in in gone.items() if handed_in]
    return ClassRun(rows, changes, sum(graded), withdrawn, sorted(displaced))


def _for_each(
    submissions: Sequence[Submission], grade: Callable[[Submission, threading.Event], None], graders: Pool
) -> None:
    waiting, stopping = iter(submissions), threading.Event()

    def work() -> None:
        for submission in waiting:
            if stopping.is_set():
                return
            grade(submission, stopping)

    with ThreadPoolExecutor(graders.width) as threads:
        try:
            workers = [threads.submit(work) for _ in range(graders.width)]
            for finished in wait(workers, return_when=FIRST_EXCEPTION).done:
                finished.result()
        except BaseException:
            stopping.set()
            graders.close()
            raise
