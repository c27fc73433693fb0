"""Turns the files, folders and zips that an instructor names into one submission a student."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from grader.errors import UsageError
from grader.intake.attempts import latest
from grader.intake.downloads import find_attempts
from grader.intake.ids import unique_ids
from grader.intake.replacements import with_replacements
from grader.intake.sites import Attempt
from grader.intake.student_files import read_parts
from grader.model.submission import Flag, Submission


def find_submissions(
    paths: Sequence[Path],
    *,
    assignment: str,
    roster: Path | None = None,
    replacements: Path | None = None,
    exclude: Sequence[Path] = (),
    earlier: Sequence[Submission] = (),
) -> list[Submission]:
    """Every student of the class, sorted by id. No student's code is read until `Submission.read`.

    Those in `earlier` stay in the class, unless these paths hold a student with the same id.
    """
    excluded = {os.path.realpath(path) for path in (*exclude, roster, replacements) if path}
    by_owner: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in find_attempts(paths, assignment, excluded):
        by_owner[attempt.owner].append(attempt)
    if not by_owner:
        raise UsageError(f"There are no submissions in {', '.join(map(str, paths))}.")
    counted = [latest(attempts) for attempts in by_owner.values()]
    ids = unique_ids([(attempt.student, _place(attempt)) for attempt in counted])
    submissions = [_submission(student, attempt) for student, attempt in zip(ids, counted, strict=True)]
    found = set(ids)
    submissions += [submission for submission in earlier if submission.student not in found]
    if roster:
        from grader.intake.roster import with_roster

        submissions = with_roster(submissions, roster)
    if replacements:
        submissions = with_replacements(submissions, replacements)
    return sorted(submissions, key=lambda submission: submission.student)


def _place(attempt: Attempt) -> str:
    """Only the end of a path sets namesakes apart, so that their ids survive a move of the course."""
    return "/".join(attempt.owner.split("/")[-2:])


def _submission(student: str, attempt: Attempt) -> Submission:
    if not attempt.parts:
        flags = attempt.flags or (Flag("no_submission", "Nothing was handed in."),)
        return Submission(student, None, attempt.receipt, flags)
    flags = attempt.flags
    if student != attempt.student and attempt.receipt.identity.site is None:
        message = f"This is {_place(attempt)}. Another submission of that name may be the same student's."
        flags = (*flags, Flag("ambiguous_identity", message))
    return Submission(student, partial(read_parts, attempt.parts), attempt.receipt, flags)
