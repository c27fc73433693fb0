"""Takes downloads and replacement files into the record: whose each attempt is, and whether it is new.

A course site says whose an attempt is. A plain file is known by its place and name, so the same name from
another place is another sender until a decision joins the two.
"""

import errno
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from posixpath import basename, dirname

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from grader.classroom.migration import code_digests, origin_digest
from grader.classroom.record import ClassRecord, Migrated, Sender, SenderKind, StoredAttempt, now
from grader.classroom.students import GRADER, add_senders, site_ids
from grader.errors import RefusedError, SubmissionError, UsageError
from grader.intake.entries import DiskEntry, Entry, whole
from grader.intake.filenames import fold, stem, without_junk
from grader.intake.people import contradict
from grader.intake.sites import Attempt
from grader.intake.student_files import read_parts
from grader.model import fingerprints
from grader.model.submission import Flag, Receipt

_CHANGEABLE = ("site_folder", "commit", "late", "group", "due")
_NO_SUBMISSION = Flag("no_submission", "Nothing was handed in.")
_DISK_FAULTS = (errno.EACCES, errno.EIO, errno.ENOENT, errno.ESTALE, errno.ETIMEDOUT)


class _Arrival(Struct, eq=False):
    """An attempt of this run, on its way into the record."""

    found: Attempt
    key: str  # as in `Sender.keys`
    kind: SenderKind  # "site" or "file"
    stored: StoredAttempt | None  # None if there are no files
    absence: tuple[Flag, ...]  # and then why
    sender: Sender | None = None
    earlier: StoredAttempt | None = None  # the migrated attempt whose files these are


def receive(
    record: ClassRecord, folder: Path, attempts: Iterable[Attempt], given: Sequence[Path]
) -> list[int]:
    """Add the attempts that were found at the paths `given`. Gives the numbers of those known already."""
    places = _Places(folder)
    arrivals = sorted(
        (_arrival(record, attempt, places) for attempt in attempts),
        key=lambda each: (each.key, each.found.order, each.stored.digest if each.stored else ""),
    )
    downloads: dict[str, list[_Arrival]] = defaultdict(list)
    for arrival in arrivals:
        downloads[dirname(arrival.key) if arrival.kind == "file" else ""].append(arrival)
    known = _KnownSenders(record)
    named = {places.key((path.parent.resolve() / path.name).as_posix()) for path in given}
    for place, download in downloads.items():
        if place:
            known.find_files(place, download, named)
        else:
            known.find_users(download)
    for place, download in downloads.items():
        if place:
            known.find_copies(place, download, downloads, places)
    _MigratedSenders(record).find(downloads.values(), {origin_digest(path) for path in given})

    new: dict[str, Sender] = {}
    for arrival in arrivals:
        if not arrival.sender:
            found, run = arrival.found, record.settings.run
            sender = Sender("", found.student, arrival.kind, [arrival.key], found.receipt.identity, run)
            arrival.sender = new.setdefault(arrival.key, sender)
    add_senders(record, new.values())
    return [number for arrival in arrivals if (number := _store(record, arrival))]


class _Places:
    """Names folders by their path from the results, so that the two can be moved together."""

    def __init__(self, results: Path) -> None:
        self._results = results.resolve()
        self._names: dict[str, str | None] = {}

    def key(self, owner: str) -> str | None:
        """None unless the owner is a plain file's path."""
        folder, _, name = owner.rpartition("/")
        if folder not in self._names:
            path = Path(f"{folder}/")
            place = None
            if "/" in owner and path.is_absolute():
                with suppress(ValueError):  # on another of Windows's drives
                    path = Path(os.path.relpath(path, self._results))
                place = path.as_posix().encode(errors="backslashreplace").decode()
            self._names[folder] = place
        return self._names[folder] and f"{self._names[folder]}/{name}"

    def exists(self, place: str) -> bool:
        """A zip's place is its path without the suffix, and a section's lies within that."""
        path = Path(os.path.normpath(self._results / place))
        zips = (Path(f"{each}{suffix}") for each in (path, *path.parents) for suffix in ("", ".zip"))
        return path.exists() or any(map(Path.is_file, zips))


def _arrival(record: ClassRecord, found: Attempt, places: _Places) -> _Arrival:
    key = places.key(found.owner)
    arrival = _Arrival(found, key or found.owner, "file" if key else "site", None, ())
    if not found.parts:
        arrival.absence = found.flags or (_NO_SUBMISSION,)
        return arrival
    try:
        arrival.stored = _read(record, found)
    except SubmissionError as error:
        arrival.absence = (Flag("unreadable", str(error)),)
    return arrival


def _read(record: ClassRecord, found: Attempt) -> StoredAttempt:
    """Raises SubmissionError only for a fault of the disk, which says nothing about the attempt."""
    files: dict[str, str] = {}
    saved: list[float] = []
    problem = None
    try:
        files = {path: record.add_file(content) for path, content in sorted(read_parts(found.parts).items())}
        saved = [entry.modified() for entry in found.code()]
    except (SubmissionError, MemoryError) as error:
        if getattr(error.__cause__, "errno", None) in _DISK_FAULTS:
            raise
        problem = _error_flag(error)
    return StoredAttempt(
        run=record.settings.run,
        received=now(),
        digest=fingerprints.digest(encode((files, problem))),
        files=files,
        has_code=bool(saved),
        error=problem,
        receipt=found.receipt,
        order=found.order,
        saved=max(saved, default=0),
        flags=found.flags,
    )


def _error_flag(error: SubmissionError | MemoryError) -> Flag:
    if isinstance(error, MemoryError):
        return Flag("refused", "There was not enough memory to read the submission.")
    message = str(error).encode(errors="replace").decode()
    return Flag("refused" if isinstance(error, RefusedError) else "unreadable", message)


class _KnownSenders:
    """The senders that the record had before this run, by each thing that they are known by."""

    def __init__(self, record: ClassRecord) -> None:
        self._record = record
        self._by_key: dict[object, list[Sender]] = defaultdict(list)
        self._names_in: dict[str, set[str]] = defaultdict(set)
        self._by_content: dict[tuple[str, str], list[Sender]] = defaultdict(list)
        for sender in record.senders.values():
            if sender.kind in ("site", "file"):
                for key in (*sender.keys, *site_ids(sender.identity)):
                    self._by_key[key].append(sender)
            if sender.kind == "file":
                for path in sender.keys:
                    self._names_in[dirname(path)].add(basename(path))
                for digest in {attempt.digest for attempt in record.attempts_of(sender)}:
                    self._by_content[basename(sender.keys[0]), digest].append(sender)

    def find_users(self, arrivals: list[_Arrival]) -> None:
        """Find the senders of attempts that a course site vouches for."""
        for arrival in arrivals:
            identity = arrival.found.receipt.identity
            senders = self._by_key.get(arrival.key, [])
            # A name may be corrected, or revealed after blind marking, but a Moodle group has a number too.
            renamed = [each for key in site_ids(identity) for each in self._by_key.get(key, [])]
            fitting = [
                *(each for each in senders if self._has_sent(each, arrival)),
                *(each for each in senders if not contradict(each.identity, identity)),
                *(each for each in renamed if self._has_sent(each, arrival)),
                *(each for each in renamed if not (each.identity.name and identity.name)),
            ]
            arrival.sender = fitting[0] if fitting else None

    def find_files(self, place: str, download: list[_Arrival], named: Collection[str | None]) -> None:
        """Find the senders of plain files that lie where they lay before. Staff gave `named` one by one."""
        for arrival in download:
            senders = self._by_key.get(arrival.key, [])
            arrival.sender = next((each for each in senders if self._has_sent(each, arrival)), None)
        # Another section's download may have been saved over the first. Unless the names are the same,
        # an unchanged file must show that it was not; and namesakes may both have handed in the stub.
        before, present = self._names_in.get(place, set()), {basename(each.key) for each in download}
        is_same_class = present == before or (
            any(each.sender for each in download)
            and (present <= before or 2 * len(present & before) > len(before))
        )
        for arrival in (each for each in download if not each.sender):
            senders = self._by_key.get(arrival.key, [])
            if senders and (is_same_class or arrival.key in named) and self._are_one(senders):
                arrival.sender = senders[0]

    def find_copies(
        self, place: str, download: list[_Arrival], given: Mapping[str, object], places: _Places
    ) -> None:
        """Find the senders of a download that is mostly a copy of an earlier one, or was moved here."""
        if all(each.sender for each in download):
            return
        originals = {
            arrival: {
                dirname(path): sender
                for sender in self._by_content.get((basename(arrival.key), arrival.stored.digest), [])[:10]
                for path in sender.keys
                if dirname(path) not in given
            }
            for arrival in download
            if arrival.stored
        }
        counts = Counter(earlier for senders in originals.values() for earlier in senders)
        for earlier, copies in counts.most_common(1):
            if 2 * copies <= len(download):
                return
            was_moved = 2 * len(download) > len(self._names_in[earlier]) and not places.exists(earlier)
            for arrival in (each for each in download if not each.sender):
                arrival.sender = originals.get(arrival, {}).get(earlier)
                senders = self._by_key.get(f"{earlier}/{basename(arrival.key)}", [])
                if was_moved and len(senders) == 1:
                    arrival.sender = senders[0]
                    senders[0].keys.append(arrival.key)
                    self._record.save_sender(senders[0])

    def _has_sent(self, sender: Sender, arrival: _Arrival) -> bool:
        digests = (attempt.digest for attempt in self._record.attempts_of(sender))
        return arrival.stored is not None and arrival.stored.digest in digests

    def _are_one(self, senders: list[Sender]) -> bool:
        ids = {sender.id for sender in senders}
        return len(ids) == 1 or any(ids <= {*each.students} for each in self._record.in_force("same"))


class _MigratedSenders:
    """The students and attempts of a migrated folder, which kept neither files nor their paths.

    An attempt is known by its code. New work under a known id is that student's if a course site says so,
    or if it comes from the same paths as before: a migrated sender's keys are digests of those.
    """

    def __init__(self, record: ClassRecord) -> None:
        self._record = record
        self._claimed: set[int] = set()  # the attempts whose files have been found in this run
        self._by_name: dict[object, list[Sender]] = defaultdict(list)
        for sender in record.senders.values():
            if sender.kind == "migrated" or any(each.migrated for each in record.attempts_of(sender)):
                for key in (fold(sender.name), *site_ids(sender.identity)):
                    self._by_name[key].append(sender)

    def find(self, downloads: Collection[list[_Arrival]], origins: set[str]) -> None:
        """`origins` are the digests of the paths that this run was given."""
        if self._by_name:
            trusted = [origins | self._find_by_code(download) for download in downloads]
            for download, paths in zip(downloads, trusted, strict=True):
                self._find_by_name(download, paths)

    def _find_by_code(self, download: list[_Arrival]) -> set[str]:
        """Gives the digests of the paths that this download is then known to have come from."""
        paths: set[str] = set()
        for arrival in reversed(download):  # of a student's attempts with the same code, the last was graded
            earlier = self._same_attempt(arrival)
            if not (earlier and earlier.migrated):
                continue
            self._claim(earlier, arrival)
            if not (earlier.migrated.withdrawn or arrival.sender):
                sender = self._record.senders[earlier.sender]
                paths.update(sender.keys)
                self._take(sender, arrival)
        return paths

    def _same_attempt(self, arrival: _Arrival) -> StoredAttempt | None:
        senders = self._candidates(arrival)
        if not (arrival.stored and senders):
            return None
        digests = code_digests(self._record.files_of(arrival.stored))
        for sender in senders:
            for attempt, old in reversed(self._unclaimed(sender)):
                is_its_time = arrival.found.receipt.commit or _same_time(attempt, arrival)
                if old.code in digests and is_its_time and (old.withdrawn or _is_free(sender, arrival)):
                    return attempt
        return None

    def _find_by_name(self, download: list[_Arrival], paths: set[str]) -> None:
        for arrival in (each for each in reversed(download) if not each.sender):
            free = [each for each in self._candidates(arrival) if _is_free(each, arrival)]
            if len(free) != 1:
                continue
            [sender] = free
            if arrival.kind == "site" or not (arrival.earlier or paths.isdisjoint(sender.keys)):
                self._take(sender, arrival)
                for attempt, old in self._unclaimed(sender):
                    # A result that held no code cannot say that these are other files.
                    if not old.code and _same_time(attempt, arrival):
                        self._claim(attempt, arrival)

    def _candidates(self, arrival: _Arrival) -> list[Sender]:
        keys = (fold(arrival.found.student), *site_ids(arrival.found.receipt.identity))
        return list({each.id: each for key in keys for each in self._by_name.get(key, [])}.values())

    def _unclaimed(self, sender: Sender) -> list[tuple[StoredAttempt, Migrated]]:
        attempts = (each for each in self._record.attempts_of(sender) if each.number not in self._claimed)
        return [(each, each.migrated) for each in attempts if each.migrated and not each.receipt.replacement]

    def _claim(self, attempt: StoredAttempt, arrival: _Arrival) -> None:
        arrival.earlier = arrival.earlier or attempt
        self._claimed.add(attempt.number)

    def _take(self, sender: Sender, arrival: _Arrival) -> None:
        sender.kind, sender.keys, sender.name = arrival.kind, [arrival.key], arrival.found.student
        arrival.sender = sender
        self._record.save_sender(sender)


def _is_free(migrated: Sender, arrival: _Arrival) -> bool:
    """Whether they are from the arrival's site, and have not been found to be someone else."""
    same_site = migrated.identity.site == arrival.found.receipt.identity.site
    return same_site and (migrated.kind == "migrated" or arrival.key in migrated.keys)


def _same_time(attempt: StoredAttempt, arrival: _Arrival) -> bool:
    return attempt.receipt.submitted_at == arrival.found.receipt.submitted_at


def _store(record: ClassRecord, arrival: _Arrival) -> int | None:
    """Gives the attempt's number if the record had it already."""
    sender, stored, identity = arrival.sender, arrival.stored, arrival.found.receipt.identity
    assert sender
    known = stored and _known_attempt(record.attempts_of(sender), stored)
    before = replace(sender)
    sender.absence, sender.section = arrival.absence, arrival.found.section or sender.section
    # An old download, given again, must not bring back an old name.
    is_old = known and known is not record.attempts_of(sender)[-1]
    if not is_old and (identity.name or not sender.identity.name):
        sender.identity = identity
    if sender != before:
        record.save_sender(sender)
    if stored and arrival.earlier:
        _give_files(record, arrival.earlier, stored, sender)
    elif stored and known:
        # A site may say something else of an attempt later, as when staff give an extension.
        seen = replace(known.receipt, **{name: getattr(stored.receipt, name) for name in _CHANGEABLE})
        update = stored.flags, max(known.order, stored.order), seen
        if update != (known.flags, known.order, known.receipt):
            known.flags, known.order, known.receipt = update
            record.save_attempt(known, sender)
        return known.number
    elif stored:
        record.save_attempt(stored, sender)
    if stored and sender.run < record.settings.run:
        _readmit(record, sender)
    return arrival.earlier.number if arrival.earlier else None


def _known_attempt(attempts: list[StoredAttempt], new: StoredAttempt) -> StoredAttempt | None:
    own = [each for each in attempts if not each.receipt.replacement]
    if is_fetched(new):
        # Each fetch has a new time, so only a change since the one before makes an attempt.
        before = [each for each in own if is_fetched(each) and _fetched_at(each) <= _fetched_at(new)]
        last = max(reversed(before), key=_fetched_at, default=None)
        return last if last and last.digest == new.digest else None
    return next((each for each in own if _sameness(each) == _sameness(new)), None)


def is_fetched(attempt: StoredAttempt) -> bool:
    """Whether its time is that of a fetch, which is later than the push by nobody knows how much."""
    return bool(attempt.receipt.commit and attempt.receipt.submitted_at)


def _fetched_at(attempt: StoredAttempt) -> datetime:
    return datetime.fromisoformat(attempt.receipt.submitted_at or "")


def _sameness(attempt: StoredAttempt) -> tuple[object, ...]:
    """Equal for two copies of one hand-in. The same files, handed in again, are another attempt."""
    receipt = attempt.receipt
    return attempt.digest, attempt.order, receipt.submitted_at or receipt.late, receipt.commit


def _give_files(record: ClassRecord, migrated: StoredAttempt, new: StoredAttempt, sender: Sender) -> None:
    """It keeps its place among the student's attempts, and its result until it is graded again."""
    for name in ("digest", "files", "has_code", "error", "receipt", "order", "saved", "flags", "migrated"):
        setattr(migrated, name, getattr(new, name))
    record.save_attempt(migrated, sender)


def _readmit(record: ClassRecord, sender: Sender) -> None:
    """Release 0.1 withdrew whoever was missing from a download, until their files came again."""
    for decision in record.in_force("withdraw"):
        if decision.automatic and decision.students == [sender.id]:
            record.undo(decision, GRADER, "Their files were given again.")


def receive_replacements(record: ClassRecord, folder: Path) -> None:
    """Take in the files that staff have put in replacements/, and note which are no longer there."""
    active = {}
    for sender, entry in _replacement_files(record, folder):
        found = Attempt(sender.id, "", (whole(entry),), Receipt(replacement=entry.name))
        try:
            new = _read(record, found)
        except SubmissionError as error:
            raise UsageError(f"In {folder}: {error}") from error
        current = record.attempts.get(record.settings.replacements.get(sender.id, 0))
        migrated = current and current.migrated
        if current and migrated and migrated.code in (code_digests(record.files_of(new)) or {""}):
            _give_files(record, current, new, sender)
        if not current or current.digest != new.digest:
            record.save_attempt(current := new, sender)
        active[sender.id] = current.number
    record.settings.replacements = active


def _replacement_files(record: ClassRecord, folder: Path) -> list[tuple[Sender, Entry]]:
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise UsageError(f"{folder} must be a folder that holds ID.py, ID.ipynb, ID.zip or ID/.")
    try:
        entries = without_junk(DiskEntry.at(folder).children())
    except SubmissionError as error:
        raise UsageError(str(error)) from error
    senders = {fold(sender.id): sender for sender in record.senders.values()}
    found: dict[str, Entry] = {}
    for entry in entries:
        name = fold(stem(entry))
        if name not in senders:
            raise UsageError(
                f"{folder / entry.name} replaces nobody's work: no student has the id {stem(entry)!r}. "
                "Name it as in the first column of grades.csv."
            )
        if found.setdefault(name, entry) is not entry:
            raise UsageError(f"{folder} holds both {found[name].name} and {entry.name}. Keep one.")
    return [(senders[name], entry) for name, entry in found.items()]
