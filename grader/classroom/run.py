"""Grades a class into a results folder."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.checks.stored import fingerprints
from grader.classroom.adjustments import adjusted, read_adjustments
from grader.classroom.folder import ResultsFolder, ScoreChange
from grader.classroom.jobs import Graders
from grader.classroom.marking import Marker
from grader.reports.rows import Row, row_of
from grader.result import Result
from grader.submission import Flag, Submission

_OUTDATED = Flag(
    "outdated",
    "This result is from an earlier assignment or grader, and its submission was not in the latest run.",
)


class ClassRun(Struct, frozen=True):
    rows: list[Row]
    changes: list[ScoreChange]
    graded: int  # students whose code was run
    kept: list[str]  # from earlier runs on other files
    withdrawn: list[str]  # no longer in the files that they once came from


def grade_class(
    submissions: Sequence[Submission],
    paths: Sequence[Path],
    folder: ResultsFolder,
    marker: Marker,
    graders: Graders,
    on_progress: Callable[[], object],
) -> ClassRun:
    students = {submission.student for submission in submissions}
    given = sorted(fingerprints.digest(bytes(path.resolve()))[:8] for path in paths)
    origins = folder.origins()
    others = [result.student for result in folder.results_except(students)]
    withdrawn = [student for student in others if student in origins and {*origins[student]} <= {*given}]
    adjustments = read_adjustments(folder.adjustments, {*students, *others})
    rows: list[Row] = []
    graded: list[bool] = []

    def settle(result: Result, old: Result | None, has_page: bool) -> None:
        result = adjusted(result, adjustments.get(result.student, ()))
        if result != old or not has_page:
            folder.store(result, old)
        rows.append(row_of(result))

    def grade(submission: Submission, stopping: threading.Event) -> None:
        old, has_page = folder.stored(submission.student)
        result, ran = marker.mark(submission, old)
        if not stopping.is_set():  # a job that was stopped is no fault to record
            settle(result, old, has_page)
            graded.append(ran)
            on_progress()

    _for_each(submissions, grade, graders)
    for old in folder.results_except(students):
        if old.student in withdrawn:
            folder.withdraw(old)
            continue
        flags = [flag for flag in old.flags if flag != _OUTDATED] + (
            [] if marker.is_current(old) else [_OUTDATED]
        )
        settle(replace(old, flags=tuple(flags)), *folder.stored(old.student))
    kept = [student for student in others if student not in withdrawn]
    origins = {student: origins[student] for student in kept if student in origins} | dict.fromkeys(
        students, given
    )
    return ClassRun(rows, folder.finish(rows, origins), sum(graded), kept, withdrawn)


def _for_each(
    submissions: Sequence[Submission], grade: Callable[[Submission, threading.Event], None], graders: Graders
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
