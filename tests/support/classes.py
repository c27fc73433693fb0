"""A class's record with no code run, for tests of who is in the class and of which files are theirs."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from grader.classroom.folder import ResultsFolder
from grader.classroom.record import ClassRecord
from grader.classroom.run import Given, take_in
from grader.errors import RefusedError, UnreadableError
from grader.model.result import Result


@dataclass
class Submission:
    student: str
    read: object  # gives the files that count, or is None if there are none
    receipt: object
    flags: tuple


def find_submissions(paths, *, assignment, roster=None, replacements=None, exclude=()):
    record = ClassRecord(None)
    record.settings.run = 1
    record.settings.blank = Result(assignment=assignment, student="", score=None, raw_score=None, max_score=1)
    folder = ResultsFolder(next(iter(exclude), Path(tempfile.gettempdir(), "no-such-results")), record)
    folder.replacements = replacements or folder.replacements
    try:
        take_in(folder, Given(paths, roster), assignment)
        standings = folder.standings()
        return [_submission(standings, each) for each in standings.in_class]
    finally:
        record.close()


def _submission(standings, standing):
    attempt, result = standing.counted, standings.result(standing)
    files = attempt and standings.record.files_of(attempt)

    def read():
        if attempt.error:
            raise (RefusedError if attempt.error.kind == "refused" else UnreadableError)(
                attempt.error.message
            )
        return files

    flags = tuple(flag for flag in result.flags if flag.kind != "not_graded")
    return Submission(standing.id, attempt and read, result.receipt, flags)
