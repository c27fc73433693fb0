"""The record of a class: all that a results folder was ever given, in one SQLite file.

This module only stores. docs/record.md defines the terms, and gives the rules that other modules apply:

- A *sender* is someone as one source knows them: a course site's user, a file in a folder, a roster's row.
- A *student* is one sender, or several that a decision says are the same (`students.py`).
- An *attempt* is one hand-in. Each distinct file is held once, under its digest.
- A *decision* is something that staff settled (`decisions.py`).
- A *mark* is what a person made of an answer (`marks.py`). Every version of a mark and of a rubric is kept.

Changes are made in one transaction, which lasts until `commit`. A kill loses only what came after that.
"""

import hashlib
import sqlite3
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from grader.errors import UsageError
from grader.intake.roster import RosterRow
from grader.model import fingerprints
from grader.model.result import LineComment, Result
from grader.model.submission import Flag, Identity, Receipt
from grader.model.written import MarkingGuide, WrittenAnswer

FILE_NAME = "record.sqlite"
FORMAT = 1  # kept as SQLite's user_version

_SCHEMA = """
CREATE TABLE settings (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE senders (id TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE attempts (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE decisions (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE marks (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE rubrics (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE claims (id TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE files (digest TEXT PRIMARY KEY, content BLOB NOT NULL, compressed INTEGER NOT NULL);
CREATE TABLE results (attempt INTEGER, file TEXT, brief TEXT, json TEXT, PRIMARY KEY (attempt, file));
CREATE TABLE views (student TEXT PRIMARY KEY, stamp TEXT NOT NULL)
"""
# Compressing every file would slow a class down, but a tiny zip may unpack to hundreds of megabytes.
_COMPRESSED_ABOVE = 20_000_000  # bytes
_WAIT_SECONDS = 60  # for another command to finish reading or committing

Stored = TypeVar("Stored")
SenderKind = Literal["site", "file", "roster", "migrated"]
DecisionKind = Literal["accept", "zero", "attempt", "file", "same", "different", "share", "withdraw"]


class ClassSettings(Struct):
    """What holds for the whole class."""

    blank: Result | None = None  # the assignment's name, title and points; None until the first run
    context: str = ""  # the latest run's `context_fingerprint`
    run: int = 0  # counts the commands that changed it, to tell what came first, whatever the clock did
    due: str | None = None
    rosters: list[list[RosterRow]] = []
    replacements: dict[str, int] = {}  # the attempt that each file now in replacements/ is, by sender
    reported: dict[str, float | None] = {}  # the scores when the class's reports were last written
    guides: tuple[MarkingGuide, ...] = ()  # for staff alone, as the latest run found them
    is_grading: bool = False  # a run has begun and not finished
    markers: dict[str, str] = {}  # a digest of the token in each invited marker's link, by name


class Sender(Struct):
    """Someone as one source knows them. Their id never changes, and is no other sender's."""

    id: str
    name: str  # the id that they would have, but for a namesake
    kind: SenderKind
    keys: list[str]  # how they are known again: a site's id, a file's paths, or a roster's row
    identity: Identity
    run: int  # the one that first saw them
    absence: tuple[Flag, ...] = ()  # why their source had no files when it was last given
    section: str | None = None  # the last that a download gave


class Migrated(Struct, frozen=True):
    """What release 0.1 kept of an attempt, which was its result and not its files."""

    code: str  # a digest of the graded file's cells, by which the files are known when they come again
    work: str | None  # the stored `Work`, if the result held all of it, so that it can be graded again
    withdrawn: bool  # it lay in withdrawn/, so it counts only if staff choose it or give it again


class StoredAttempt(Struct, kw_only=True):
    """One hand-in, or a replacement that staff supplied."""

    number: int = 0
    sender: str = ""
    run: int
    received: datetime
    digest: str  # of all its files
    files: dict[str, str] = {}  # each file's digest, by path
    has_code: bool = True
    error: Flag | None = None  # why it has no files
    receipt: Receipt = Receipt()
    order: float = 0  # as in `Attempt`; for a repository, when it was last seen to hold these files
    saved: float = 0  # the latest timestamp on its code, which may cast doubt on an order but never sets one
    flags: tuple[Flag, ...] = ()
    migrated: Migrated | None = None

    @property
    def can_be_graded(self) -> bool:
        """False if release 0.1 kept only a part of the work."""
        return not self.migrated or bool(self.migrated.work)


class Decision(Struct, kw_only=True):
    """Something that staff settled. It is never deleted: undoing it adds who, when and why."""

    number: int = 0
    kind: DecisionKind
    students: list[str]
    who: str
    when: datetime
    why: str
    run: int
    automatic: bool = False  # the grader made it, from the roster or in a migration
    attempt: int | None = None
    file: str | None = None
    facts: frozenset[str] = frozenset()  # what staff saw; it covers nothing that came later
    undone: tuple[str, datetime, str] | None = None


class StoredMark(Struct, kw_only=True):
    """One version of a mark. `marks.py` defines an answer's key and origin."""

    number: int = 0
    question: str
    key: str
    origins: tuple[str, ...]
    student: str | None  # set in a personal mark
    who: str
    when: datetime
    removed: bool = False
    items: tuple[int, ...] = ()  # the numbers of rubric items
    offset: float = 0  # added to what the items give; with no items, it is the points
    comment: str = ""
    lines: tuple[LineComment, ...] = ()  # in a written answer, `cell` counts its code cells from 0
    summary: str = ""  # its points and items at the time, for its history


class RubricItem(Struct, frozen=True):
    number: int
    text: str
    points: float


class Rubric(Struct, frozen=True, kw_only=True):
    """One version of a question's rubric."""

    question: str
    items: tuple[RubricItem, ...] = ()
    from_full: bool = False  # its items are added to full marks, and not to 0
    who: str = ""
    when: datetime | None = None
    change: str = ""  # how it differs from the version before


class Claim(Struct, frozen=True):
    """The answer that a marker has open, which no other is handed until the claim ends."""

    question: str
    key: str
    until: datetime


class ClassRecord:
    """An open record. Several threads may read files and store results at once."""

    def __init__(self, path: Path | None) -> None:
        """With no path, it is kept in memory."""
        self._lock = threading.Lock()
        self._database = sqlite3.connect(
            path or ":memory:", timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            self._load(path)
        except BaseException:
            self.close()
            raise

    def _load(self, path: Path | None) -> None:
        self._database.execute("PRAGMA page_size = 65536")  # it halves the cost of storing a large notebook
        self._database.execute("BEGIN")
        [(version,)] = self._run("PRAGMA user_version")
        if version > FORMAT:
            raise UsageError(f"{path} is in format {version}, from a later version of numgrader. Upgrade.")
        if not version:
            for statement in (*_SCHEMA.split(";"), f"PRAGMA user_version = {FORMAT}"):
                self._run(statement)
        self.settings = next(iter(self._all("settings", ClassSettings)), ClassSettings())
        self.senders = {sender.id: sender for sender in self._all("senders", Sender)}  # oldest first
        self.attempts = {attempt.number: attempt for attempt in self._all("attempts", StoredAttempt)}
        self.decisions = self._all("decisions", Decision)
        self.marks, self.rubrics = self._all("marks", StoredMark), self._all("rubrics", Rubric)
        claims = self._run("SELECT id, json FROM claims")
        self.claims = {marker: msgspec.json.decode(text, type=Claim) for marker, text in claims}
        self._attempts_of: dict[str, list[StoredAttempt]] = defaultdict(list)
        for attempt in self.attempts.values():
            self._attempts_of[attempt.sender].append(attempt)
        self._saved_settings = encode(self.settings)

    def commit(self) -> None:
        with self._lock:
            self._database.execute("COMMIT")
            self._database.execute("BEGIN")

    def close(self) -> None:
        """What was not committed is dropped."""
        self._database.close()

    def version(self) -> tuple[int, int]:
        """Two counts: of changes that other commands committed, and of those made through this object."""
        return self._run("PRAGMA data_version")[0][0], self._database.total_changes

    def save_settings(self) -> None:
        if (data := encode(self.settings)) != self._saved_settings:
            self._save("settings", 1, self.settings)
            self._saved_settings = data

    def save_sender(self, sender: Sender) -> None:
        self.senders[sender.id] = sender
        self._save("senders", sender.id, sender)

    def remove_sender(self, sender: Sender) -> None:
        """Only for a roster's row that is gone, and on which nothing hangs."""
        del self.senders[sender.id]
        self._run("DELETE FROM senders WHERE id = ?", sender.id)

    def attempts_of(self, sender: Sender) -> list[StoredAttempt]:
        return self._attempts_of.get(sender.id, [])

    def save_attempt(self, attempt: StoredAttempt, sender: Sender) -> None:
        """Add an attempt, or change one."""
        if attempt.sender != sender.id:
            if attempt.number:
                self._attempts_of[attempt.sender].remove(attempt)
            attempt.number, attempt.sender = attempt.number or len(self.attempts) + 1, sender.id
            self._attempts_of[sender.id].append(attempt)
            self.attempts[attempt.number] = attempt
        self._save("attempts", attempt.number, attempt)

    def decide(self, kind: DecisionKind, students: list[str], who: str, why: str, **details: Any) -> Decision:
        number, run = len(self.decisions) + 1, self.settings.run
        decision = Decision(
            number=number, kind=kind, students=students, who=who, when=now(), why=why, run=run, **details
        )
        self.decisions.append(decision)
        self._save("decisions", number, decision)
        return decision

    def undo(self, decision: Decision, who: str, why: str) -> None:
        decision.undone = who, now(), why
        self._save("decisions", decision.number, decision)

    def in_force(self, *kinds: DecisionKind) -> list[Decision]:
        return [each for each in self.decisions if not each.undone and (each.kind in kinds or not kinds)]

    def add_mark(self, mark: StoredMark) -> None:
        self.marks.append(mark)
        mark.number = len(self.marks)
        self._save("marks", mark.number, mark)

    def add_rubric(self, rubric: Rubric) -> None:
        self.rubrics.append(rubric)
        self._save("rubrics", len(self.rubrics), rubric)

    def save_claim(self, marker: str, claim: Claim | None) -> None:
        if claim:
            self.claims[marker] = claim
            self._save("claims", marker, claim)
        elif self.claims.pop(marker, None):
            self._run("DELETE FROM claims WHERE id = ?", marker)

    def add_file(self, content: bytes) -> str:
        """Gives its digest."""
        digest = hashlib.sha256(content).hexdigest()
        if not self._run("SELECT 1 FROM files WHERE digest = ?", digest):
            is_large = len(content) > _COMPRESSED_ABOVE
            stored = zlib.compress(content, 1) if is_large else content
            self._run("INSERT INTO files VALUES (?, ?, ?)", digest, stored, is_large)
        return digest

    def file(self, digest: str) -> bytes:
        [(content, compressed)] = self._run("SELECT content, compressed FROM files WHERE digest = ?", digest)
        return zlib.decompress(content) if compressed else bytes(content)

    def files_of(self, attempt: StoredAttempt) -> Mapping[str, bytes]:
        return {path: self.file(digest) for path, digest in attempt.files.items()}

    def size_of(self, attempt: StoredAttempt) -> int:
        """The bytes that its files take up here."""
        query = "SELECT length(content) FROM files WHERE digest = ?"
        return sum(self._run(query, digest)[0][0] for digest in attempt.files.values())

    def save_result(self, attempt: StoredAttempt, file: str | None, result: Result) -> None:
        """Keep what the checks gave for an attempt. `file` is the one that staff chose, if they did."""
        texts = encode(brief(result)).decode(), encode(result).decode()
        self._run("REPLACE INTO results VALUES (?, ?, ?, ?)", attempt.number, file or "", *texts)

    def result(self, attempt: StoredAttempt, file: str | None, *, whole: bool = False) -> Result | None:
        """Unless `whole`, it is `brief`, and far quicker to read."""
        query = f"SELECT {'json' if whole else 'brief'} FROM results WHERE attempt = ? AND file = ?"
        found = self._run(query, attempt.number, file or "")
        return msgspec.json.decode(found[0][0], type=Result) if found else None

    def view_stamps(self) -> dict[str, str]:
        """For each student, a digest of the files that were last written for them (see `folder.py`)."""
        return dict(self._run("SELECT student, stamp FROM views"))

    def save_view_stamp(self, student: str, stamp: str) -> None:
        self._run("REPLACE INTO views VALUES (?, ?)", student, stamp)

    def remove_view_stamps(self, students: Iterable[str]) -> None:
        for student in students:
            self._run("DELETE FROM views WHERE student = ?", student)

    def _all(self, table: str, kind: type[Stored]) -> list[Stored]:
        decode = msgspec.json.Decoder(kind).decode
        return [decode(text) for (text,) in self._run(f"SELECT json FROM {table} ORDER BY rowid")]

    def _save(self, table: str, key: str | int, value: Struct) -> None:
        column = "id" if isinstance(key, str) else "number"
        statement = (
            f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT ({column}) DO UPDATE SET json = excluded.json"
        )
        self._run(statement, key, encode(value).decode())

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            # After a full disk SQLite rolls back, and another thread's change must not then go in alone.
            if not self._database.in_transaction:
                raise sqlite3.OperationalError("a write failed")
            return self._database.execute(statement, values).fetchall()


def brief(result: Result) -> Result:
    """The result without what only the student's page shows."""
    exercises = tuple(
        replace(each, counterexample=None, answer=each.answer and _with_digests(each.answer))
        for each in result.exercises
    )
    return replace(result, exercises=exercises, code=(), modules={}, output="", plots=())


def _with_digests(answer: WrittenAnswer) -> WrittenAnswer:
    """With digests in place of figures, which is enough to tell which answers are identical."""
    return replace(answer, figures=tuple(map(fingerprints.digest, answer.figures)))


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
