"""Turns a results folder of release 0.1, which has no record, into one. It changes none of its files.

Such a folder has each student's result, but not their files. A result holds the graded file's code, and
its fingerprint shows whether that was all of the work. If so, it can be graded again as it is.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.record import ClassRecord, Migrated, Sender, StoredAttempt
from grader.classroom.students import GRADER, row_keys
from grader.errors import SubmissionError, UsageError
from grader.files import file_stem
from grader.intake.people import without_suffix
from grader.intake.roster import read_roster
from grader.intake.sources import read_cells
from grader.model import fingerprints
from grader.model.formats import LaterFormatError, decode_stored
from grader.model.result import Result, read_result
from grader.model.submission import Cell, Flag, Identity, Receipt, Work

_ORIGINS = ".origins.json"
_WORKED_OUT_AFRESH = ("not_on_roster", "ambiguous_identity")
_LOST = Flag("outdated", "The student's own files are not in the record. Staff: give them again.")


class _Origins(Struct, frozen=True):
    students: dict[str, list[str]] = {}  # the `origin_digest` of each path given to the run that found them


def origin_digest(path: Path) -> str:
    return fingerprints.digest(bytes(path.resolve()))[:8]


def code_digests(files: Mapping[str, bytes]) -> set[str]:
    """What `Migrated.code` would be for each of these files, had it been the one graded."""
    digests = set()
    for path, content in files.items():
        with suppress(SubmissionError):
            digests.add(_code_digest(read_cells(path, content)))
    return digests - {""}


def _code_digest(cells: tuple[Cell, ...]) -> str:
    texts = [text for cell in cells if (text := cell.text.strip())]
    return fingerprints.digest(*texts) if texts else ""


def has_earlier_run(folder: Path) -> bool:
    return (folder / _ORIGINS).exists()


def migrate(record: ClassRecord, folder: Path) -> None:
    """Fill an empty record from the folder's results, if it has any."""
    origins: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        origins = decode_stored((folder / _ORIGINS).read_bytes(), {1: _Origins}).students
    # Results are read twice, so that a large class is never in memory at once.
    current = {
        result.student: (path, replace(result, exercises=(), code=(), output="", plots=()))
        for path in _json_files(folder / "students")
        if (result := _read(path)) and path.stem == file_stem(result.student)
    }
    withdrawn = sorted(_json_files(folder / "withdrawn"), key=lambda path: path.stat().st_mtime)
    if not current:
        return
    if len({result.assignment for _, result in current.values()}) > 1:
        raise UsageError(f"{folder} mixes the results of several assignments. Use another folder.")
    settings = record.settings
    settings.run, settings.blank = 1, _blank(next(iter(current.values()))[1])
    settings.is_grading = not (folder / "grades.csv").exists()  # a run wrote it last
    if (folder / ".roster.csv").is_file():
        settings.rosters = [read_roster(folder / ".roster.csv", as_release_0_1=True)]

    absent = {
        student: result.receipt.identity
        for student, (_, result) in current.items()
        if settings.rosters and "no_submission" in _kinds(result) and not result.receipt.identity.site
    }
    rows = dict(zip(absent, row_keys(absent.values()), strict=True))
    names = Counter(without_suffix(student).casefold() for student in current)
    for student, (_, result) in current.items():
        sender = _sender(result, origins.get(student, []))
        bare = without_suffix(student)
        if names[bare.casefold()] > 1 or "ambiguous_identity" in _kinds(result):
            sender.name = bare
        if student in rows:
            sender.kind, sender.keys, sender.absence = "roster", [rows[student]], ()
        settings.reported[student] = result.score
        record.save_sender(sender)
    for position, path in enumerate(withdrawn):
        if (old := _read(path)) and old.assignment == settings.blank.assignment:
            _add_withdrawn(record, old, path, position - len(withdrawn), origins, old.student in current)
    for path, brief in current.values():
        if brief.raw_score is not None or "grader_fault" in _kinds(brief):
            _add_result(record, read_result(path), path, 1)
    for student in origins:
        if student not in record.senders and (folder / "students" / f"{file_stem(student)}.json").exists():
            record.save_sender(
                Sender(student, student, "migrated", origins[student], Identity(), 1, (_LOST,))
            )
    _read_unreported_changes(record, folder / ".changes")


def _json_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.json") if not path.name.startswith("."))


def _read(path: Path) -> Result | None:
    """None if it is damaged, or is not a result."""
    try:
        return read_result(path)
    except UsageError as error:
        if isinstance(error.__cause__, LaterFormatError | OSError):
            raise
        return None


def _kinds(result: Result) -> set[str]:
    return {flag.kind for flag in result.flags}


def _blank(result: Result) -> Result:
    return Result(
        assignment=result.assignment,
        student="",
        score=None,
        raw_score=None,
        max_score=result.max_score,
        title=result.title,
        version=result.version,
        checks=result.checks,
    )


def _sender(result: Result, origins: list[str]) -> Sender:
    identity = result.receipt.identity
    sender = Sender(result.student, result.student, "migrated", origins or ["unknown"], identity, 1)
    if result.raw_score is None and "grader_fault" not in _kinds(result):
        sender.absence = tuple(flag for flag in result.flags if flag.kind not in _WORKED_OUT_AFRESH)
    return sender


def _add_withdrawn(
    record: ClassRecord, result: Result, path: Path, run: int, origins: dict[str, list[str]], in_class: bool
) -> None:
    if result.student not in record.senders:
        record.save_sender(_sender(result, origins.get(result.student, [])))
        why = "Release 0.1 withdrew them, because their files were no longer given."
        record.decide("withdraw", [result.student], GRADER, why, automatic=True)
    if result.raw_score is not None:
        _add_result(record, result, path, run, withdrawn=in_class)


def _add_result(
    record: ClassRecord, result: Result, path: Path, run: int, *, withdrawn: bool = False
) -> None:
    sender, code = record.senders[result.student], _code_digest(result.code)
    work, own_flags = _whole_work(result)
    stored_work = record.add_file(msgspec.json.encode(work)) if work else None
    attempt = StoredAttempt(
        run=run,
        received=datetime.fromtimestamp(int(path.stat().st_mtime), UTC),
        digest=code or "unread",
        receipt=result.receipt,
        flags=tuple(flag for flag in own_flags if flag.kind not in _WORKED_OUT_AFRESH),
        migrated=Migrated(code, stored_work, withdrawn),
    )
    if result.receipt.replacement and run > 0:
        # The student's own attempt left no trace, but its files may come again.
        own = replace(result.receipt, replacement=None)
        record.save_attempt(
            replace(attempt, digest="unread", receipt=own, flags=(), migrated=Migrated("", None, False)),
            sender,
        )
    record.save_attempt(attempt, sender)
    if result.receipt.replacement and run > 0:
        record.settings.replacements[sender.id] = attempt.number
    flags = tuple(flag for flag in result.flags[len(own_flags) :] if flag.kind not in _WORKED_OUT_AFRESH)
    checked = replace(result, score=result.raw_score, adjustments=(), receipt=Receipt(), flags=flags)
    record.save_result(attempt, None, replace(checked, accepted=(), decisions=(), fingerprint=""))


def _whole_work(result: Result) -> tuple[Work | None, tuple[Flag, ...]]:
    """The work, if the result holds all of it, and the flags that came with the submission.

    Release 0.1 took its fingerprint of the id, the work with its flags, and the submission's flags.
    The result lists the submission's flags first, and then the work's.
    """
    cells = [{"number": cell.number, "text": cell.text} for cell in result.code]
    flags = [{"kind": flag.kind, "message": flag.message} for flag in result.flags]
    for middle in range(len(flags) + 1):
        for end in range(middle, len(flags) + 1):
            work: object = {"file": result.file, "cells": cells, "beside": {}, "flags": flags[middle:end]}
            digest = fingerprints.digest(msgspec.msgpack.encode((result.student, work, flags[:middle])))
            if result.file and result.fingerprint.endswith(f":{digest}"):
                return Work(result.file, result.code, flags=result.flags[middle:end]), result.flags[:middle]
    return None, ()


def _read_unreported_changes(record: ClassRecord, path: Path) -> None:
    """A run that was killed left there the scores that it had changed, oldest first."""
    for line in reversed(path.read_bytes().splitlines() if path.exists() else []):
        with suppress(msgspec.DecodeError):  # the kill may have cut the last line short
            student, score = msgspec.json.decode(line, type=tuple[str, float | None])
            record.settings.reported[student] = score
