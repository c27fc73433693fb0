"""One run of `grader grade`: takes downloads into the record, and grades whatever counts and needs it."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.arrivals import receive
from grader.classroom.folder import ResultsFolder, ScoreChange
from grader.classroom.jobs import GraderFaultError, Pool, Task
from grader.classroom.record import ClassRecord, StoredAttempt
from grader.classroom.standings import Standing, Standings
from grader.classroom.students import add_roster
from grader.errors import RefusedError, SubmissionError, UnreadableError, UsageError
from grader.execution.interpreter import collect_garbage_as_usual
from grader.grading.results import bare_result, fault_result, unreadable_result
from grader.intake.downloads import find_attempts
from grader.intake.roster import read_roster
from grader.intake.student_files import choose_work
from grader.model.assignment import Manifest
from grader.model.result import Result
from grader.model.submission import Work
from grader.reports.overview import StudentRow

_COMMIT_SECONDS = 0.25  # a commit waits for the disk, so results are committed in batches
_READ_AHEAD_BYTES = 100_000  # of submitted files


class Given(Struct, frozen=True):
    """What staff gave to a run. The record keeps all of it for later runs."""

    submissions: Sequence[Path] = ()
    roster: Path | None = None
    due: str | None = None  # ISO 8601
    forget: Sequence[str] = ()  # "roster", "due" or both


class ClassRun(Struct, frozen=True):
    rows: list[StudentRow]
    changes: list[ScoreChange]
    graded: int  # students whose code was run
    remarks: dict[str, list[str]]  # the students to whom each sentence applies


def grade_class(
    folder: ResultsFolder,
    given: Given,
    manifest: Manifest,
    context: str,
    pool: Pool,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> ClassRun:
    """`context` is the `context_fingerprint`. Bad input or a broken assignment changes nothing."""
    record = folder.record
    if not (given.submissions or record.settings.blank):
        raise UsageError(f"{folder.path} holds no class yet. Name the submissions to grade.")
    record.settings.blank, record.settings.context = bare_result(manifest, "", None, hidden=True), context
    packages = {path.partition("/")[0] for path in manifest.modules if "/" in path}
    seen_again = take_in(folder, given, manifest.name, packages)
    standings = folder.standings()
    # The members of a group share one attempt, which is graded once.
    waiting: dict[tuple[int, str | None], list[Standing]] = defaultdict(list)
    for standing in standings.in_class:
        if standing.counted and standings.needs_grading(standing):
            waiting[standing.counted.number, standing.file].append(standing)
    if waiting:
        pool.prove(len(waiting))
    record.settings.is_grading = bool(waiting)
    outdated = folder.commit(standings, {each for sharing in waiting.values() for each in sharing})
    folder.write_views(standings, outdated)
    graded = 0
    if waiting:
        collect_garbage_as_usual()
        graded = _grade_all(folder, standings, list(waiting.values()), manifest, pool, on_progress)
    record.settings.is_grading = False
    return ClassRun(*folder.finish(), graded, _remarks(standings, seen_again))


def take_in(folder: ResultsFolder, given: Given, assignment: str, packages: Collection[str] = ()) -> set[int]:
    """Add what was given to the record. Gives the numbers of the attempts that it had already."""
    record, settings = folder.record, folder.record.settings
    settings.due = given.due or (None if "due" in given.forget else settings.due)
    if "roster" in given.forget:
        settings.rosters = []
    if given.roster:
        add_roster(record, read_roster(given.roster))
    if not given.submissions:
        return set()
    excluded = {os.path.realpath(path) for path in (folder.path, folder.replacements, given.roster) if path}
    attempts = find_attempts(given.submissions, assignment, excluded, packages)
    if not attempts:
        raise UsageError(f"There are no submissions in {', '.join(map(str, given.submissions))}.")
    return set(receive(record, folder.path, attempts, given.submissions))


def _grade_all(
    folder: ResultsFolder,
    standings: Standings,
    waiting: list[list[Standing]],
    manifest: Manifest,
    pool: Pool,
    on_progress: Callable[[int, int], object],
) -> int:
    """Threads keep the pool busy, while this one stores their results and writes the views."""
    record, stopping, turn = folder.record, threading.Event(), threading.Lock()
    remaining = zip(waiting, _read_ahead(record, waiting, manifest), strict=True)
    finished: SimpleQueue[tuple[list[Standing], Result, bool]] = SimpleQueue()

    def take() -> tuple[list[Standing], Work | Result] | None:
        with turn:
            return next(remaining, None)

    def work() -> None:
        for sharing, read in iter(take, None):
            ran = isinstance(read, Work)
            result = grade_work(sharing[0].id, read, manifest, pool)
            if stopping.is_set():
                return  # a job that was stopped is no fault to record
            finished.put((sharing, result, ran))

    done = graded = 0
    with ThreadPoolExecutor(pool.width) as threads:
        try:
            running = {threads.submit(work) for _ in range(pool.width)}
            while running:
                ended, running = wait(running, _COMMIT_SECONDS, FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
                batch = [finished.get() for _ in range(finished.qsize())]
                for (first, *_), result, _ in batch:
                    assert first.counted
                    fingerprint = f"{record.settings.context}:{first.counted.digest}"
                    record.save_result(first.counted, first.file, replace(result, fingerprint=fingerprint))
                record.commit()
                folder.write_views(standings, (each for sharing, _, _ in batch for each in sharing))
                done += len(batch)
                graded += sum(len(sharing) for sharing, _, ran in batch if ran)
                on_progress(done, len(waiting))
        except BaseException:
            stopping.set()
            pool.close()
            raise
    return graded


def _read_ahead(
    record: ClassRecord, waiting: list[list[Standing]], manifest: Manifest
) -> Iterator[Work | Result]:
    """Each student's work, read many at a time: between two gradings, cold caches make that twice as slow."""
    batch: list[Work | Result] = []
    size = 0
    for first, *_ in waiting:
        assert first.counted
        read = read_work(
            first.id, partial(_stored_work, record, first.counted, first.file, manifest), manifest
        )
        batch.append(read)
        size += record.size_of(first.counted)
        if size > _READ_AHEAD_BYTES:
            yield from batch
            batch, size = [], 0
    yield from batch


def _stored_work(record: ClassRecord, attempt: StoredAttempt, file: str | None, manifest: Manifest) -> Work:
    if attempt.error:
        error = RefusedError if attempt.error.kind == "refused" else UnreadableError
        raise error(attempt.error.message)
    if attempt.migrated and attempt.migrated.work:
        return msgspec.json.decode(record.file(attempt.migrated.work), type=Work)
    return choose_work(record.files_of(attempt), manifest, file)[0]


def read_work(student: str, read: Callable[[], Work], manifest: Manifest) -> Work | Result:
    """The work that `read` gives, or else the result that says why there is none."""
    try:
        return read()
    except SubmissionError as error:
        return unreadable_result(manifest, student, error, hidden=True)
    except MemoryError:
        return fault_result(manifest, student, "there was not enough memory to read the submission")


def grade_work(student: str, read: Work | Result, manifest: Manifest, pool: Pool) -> Result:
    """A result for what `read_work` gave, whatever goes wrong with this one student."""
    try:
        return pool.grade(Task(student, read)) if isinstance(read, Work) else read
    except GraderFaultError as error:
        return fault_result(manifest, student, str(error))


def _remarks(standings: Standings, seen_again: set[int]) -> dict[str, list[str]]:
    """What staff might expect to have changed a score, and did not."""
    run = standings.record.settings.run

    def is_passed_over(each: Standing) -> bool:
        given = {one.digest for one in each.attempts if one.number in seen_again or one.run == run}
        counted = each.counted
        return bool(given and counted and counted.digest not in given and not counted.receipt.replacement)

    remarks = {
        "A late attempt does not count": [
            each.id for each in standings.in_class if each.receipt.late_attempt
        ],
        "Another attempt counts than the one just given": [
            each.id for each in standings.in_class if not each.receipt.late_attempt and is_passed_over(each)
        ],
        "Withdrawn, but handed in new work": [
            each.id for each in standings.withdrawn if any(one.run == run for one in each.attempts)
        ],
    }
    return {remark: students for remark, students in remarks.items() if students}
