"""Who is in the class: which senders are one student, and which row of the roster is each student's.

`find_students` works this out afresh from the record, so that undoing a decision undoes all that followed
from it. Senders are joined only by a decision. Where the roster leaves no doubt, `follow_roster` makes one.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from posixpath import dirname

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from grader.classroom.record import ClassRecord, Decision, Sender
from grader.errors import UsageError
from grader.intake.filenames import fold
from grader.intake.people import BY_NAME, NO_FIT, Index, Match, contradict, with_canvas_ids
from grader.intake.roster import RosterRow
from grader.model.submission import Flag, Identity

GRADER = "numgrader"  # who an automatic decision is by

_NOT_ON_ROSTER = Flag("not_on_roster", "No row of the roster has this student's id, email or name.")
_WHICH_ROW = Flag(
    "ambiguous_identity",
    "The roster does not show whose submission this is. "
    "Staff can write its id in a roster column headed 'submission'.",
)
_WHICH_SUBMISSION = Flag(
    "ambiguous_identity", "A submission that could not be matched may be this student's."
)
# Anyone may call a file li.py, so such a name shows whose it is only among enough others from the roster.
_ENOUGH_FILES = 5
_UNMISTAKABLE = re.compile(r"@|\d{4}")  # an email, or an id with a long number
_OWN_ROW = 0.5  # how sure a row is of the sender that was made from it: only staff's word is surer


class Student(Struct, eq=False):
    senders: list[Sender]  # the first gives the student their id
    fit: Match = NO_FIT  # the rows that they could be
    row: RosterRow | None = None
    flags: tuple[Flag, ...] = ()  # doubts about who they are
    rival: "Student | None" = None  # the newest of those who may be this student
    has_namesake: bool = False
    withdrawal: Decision | None = None

    @property
    def id(self) -> str:
        return self.senders[0].id

    @property
    def arrival(self) -> tuple[int, str]:
        """The run that first saw them, and their id to break a tie."""
        return self.first_run, self.id

    @property
    def first_run(self) -> int:
        return min(sender.run for sender in self.senders)

    @property
    def is_absent(self) -> bool:
        """Whether only the roster knows of them."""
        return all(sender.kind == "roster" for sender in self.senders)

    @property
    def identity(self) -> Identity:
        """What their senders and their row say. A course site is believed first."""
        known = [each.identity for each in sorted(self.senders, key=lambda each: each.identity.site is None)]
        if self.row:
            known.insert(known[0].site != "canvas", self.row.identity)  # Canvas squashes names
        return combined(known)


def combined(identities: Sequence[Identity]) -> Identity:
    """All that several sources say of one person. Where they differ, the first holds."""
    if len(identities) == 1:
        return identities[0]
    return Identity(
        next((each.name for each in identities if each.name), None),
        next((each.email for each in identities if each.email), None),
        next((each.site for each in identities if each.site), None),
        {kind: value for each in reversed(identities) for kind, value in each.ids.items()},
    )


class StudentIds:
    """The ids of a class, by the ways in which staff and spreadsheets spell them."""

    def __init__(self, students: Collection[str]) -> None:
        self._spellings: dict[str, list[str]] = defaultdict(list)
        for student in students:
            self._spellings[_loosely(student)].append(student)

    def find(self, text: str) -> str:
        """Raises UsageError unless exactly one student fits."""
        fitting = self._spellings.get(_loosely(text), []) if text else []
        if len(fitting) > 1:
            fitting = [student for student in fitting if fold(student) == fold(text)]
        if len(fitting) != 1:
            raise UsageError(f"no student has the id {text!r}. Copy it from grades.csv.")
        return fitting[0]


def _loosely(student: str) -> str:
    """Without what grades.csv changes to keep an id inert, and the zeros that a spreadsheet drops."""
    plain = " ".join(re.sub(r"(^|;)'|[\x00-\x1f\x7f-\x9f]", r"\1 ", fold(student)).split()).replace("; ", ";")
    return plain.lstrip("0") if plain.isdigit() else plain


class Roster:
    """The rows of all the rosters that a record holds, with each person once."""

    def __init__(self, record: ClassRecord) -> None:
        listed: dict[str, list[RosterRow]] = defaultdict(list)
        rows = [row for roster in record.settings.rosters for row in roster]
        for key, row in zip(row_keys(row.identity for row in rows), rows, strict=True):
            listed[key].append(row)
        self.keys = {key: number for number, key in enumerate(listed)}
        rows = [_as_one(rows) for rows in listed.values()]
        senders = (sender.identity for sender in record.senders.values() if sender.identity.site)
        people = with_canvas_ids([row.identity for row in rows], senders)
        self.rows = [replace(row, identity=person) for row, person in zip(rows, people, strict=True)]
        self.listed_once = [len(rows) == 1 for rows in listed.values()]
        self._index = Index(people)
        self._fits: dict[str, Match] = {}

    def fit(self, sender: Sender) -> Match:
        if not self.rows:
            return NO_FIT
        if sender.kind == "roster":
            row = self.keys.get(sender.keys[0])
            return NO_FIT if row is None else Match(_OWN_ROW, frozenset([row]))
        if sender.id not in self._fits:
            self._fits[sender.id] = self._index.fit(sender.id, sender.identity, sender.name)
        return self._fits[sender.id]


def row_keys(people: Iterable[Identity]) -> Iterator[str]:
    """A student of two sections is listed twice. Rows that hold only a name may be two people."""
    namesakes: Counter[str] = Counter()
    for person in people:
        key = encode(person, order="sorted").decode()
        namesakes[key] += not (person.ids or person.email)
        yield f"{key} {namesakes[key]}"


def _as_one(rows: list[RosterRow]) -> RosterRow:
    if len(rows) == 1:
        return rows[0]
    sections, groups = (
        ", ".join(dict.fromkeys(filter(None, cells))) or None
        for cells in ([row.section for row in rows], [row.group for row in rows])
    )
    return RosterRow(rows[0].identity, sections, groups, max(row.due or "" for row in rows) or None)


def add_roster(record: ClassRecord, rows: list[RosterRow]) -> None:
    """A roster takes the place of those that list mostly the same people, and joins the others."""
    index = Index([row.identity for row in rows])

    def is_replaced(earlier: list[RosterRow]) -> bool:
        shared = sum(bool(index.fit_of_person(row.identity).rows) for row in earlier)
        return 2 * shared > min(len(earlier), len(rows))

    if rows not in (rosters := record.settings.rosters):
        record.settings.rosters = [*(each for each in rosters if not is_replaced(each)), rows]


def find_students(record: ClassRecord, roster: Roster) -> dict[str, Student]:
    """The student of each sender, withdrawn or not."""
    by_sender = _joined(record, roster)
    students = list(dict.fromkeys(by_sender.values()))
    apart: dict[Student, list[set[Student]]] = defaultdict(list)
    for decision in record.in_force("different"):
        named = {by_sender[each] for each in decision.students}
        for student in named:
            apart[student].append(named)

    claims = _claims(students)
    for row, claimants in claims.items():
        first, *others = sorted(claimants, key=lambda each: (bool(each.withdrawal), each.fit.rank))
        if not others or first.fit.rank < others[0].fit.rank or others[0].withdrawal:
            first.row = roster.rows[row]
    for lookalikes in (*_namesakes(students), *claims.values()):
        _mark_rivals(lookalikes, apart)

    in_doubt = _rows_in_doubt(students)
    for student in students:
        flags = [_namesake_flag(student)] if student.rival else []
        if roster.rows and not student.fit.rows:
            flags.append(_NOT_ON_ROSTER)
        elif not flags and student.fit.rows and not student.row:
            flags.append(_WHICH_ROW)
        elif not flags and student.is_absent and any(row in in_doubt for row in student.fit.rows):
            flags.append(_WHICH_SUBMISSION)
        student.flags = tuple(flags)
    return by_sender


def _joined(record: ClassRecord, roster: Roster) -> dict[str, Student]:
    """The student of each sender, by the decisions alone."""
    by_sender = {each.id: Student([each], roster.fit(each)) for each in record.senders.values()}
    for decision in record.in_force("same"):
        kept, *others = dict.fromkeys(by_sender[each] for each in decision.students)
        for other in others:
            kept.senders += other.senders
            kept.fit = min(kept.fit, other.fit, key=lambda fit: fit.rank)
            by_sender.update((sender.id, kept) for sender in other.senders)
    for decision in record.in_force("withdraw"):
        by_sender[decision.students[0]].withdrawal = decision
    return by_sender


def _claims(students: Iterable[Student]) -> dict[int, list[Student]]:
    """For each row, the students who fit it and no other."""
    claims = defaultdict(list)
    for student in students:
        if len(student.fit.rows) == 1:
            claims[min(student.fit.rows)].append(student)
    return claims


def _rows_in_doubt(students: Iterable[Student]) -> dict[int, bool]:
    """The rows that students who fit several could be, and whether those students are enough to fill them."""
    # Namesakes share one set of rows, so this takes linear time.
    fits = Counter(each.fit.rows for each in students if len(each.fit.rows) > 1 and not each.withdrawal)
    return {row: count >= len(rows) for rows, count in fits.items() for row in rows}


def site_ids(identity: Identity) -> list[tuple[str, str]]:
    """The ids that the sender's own course site gave them."""
    site = identity.site
    return [(kind, value) for kind, value in identity.ids.items() if site and kind == f"{site}_id"]


def _namesakes(students: Iterable[Student]) -> list[list[Student]]:
    """Students who share a site's id, or a name that is all that is known of one of them."""
    shared: dict[object, dict[Student, None]] = defaultdict(dict)
    plain: set[object] = set()
    for student in students:
        for sender in student.senders:
            for key in (fold(sender.name), *site_ids(sender.identity)):
                shared[key][student] = None
                if isinstance(key, tuple) or (sender.kind != "roster" and not sender.identity.site):
                    plain.add(key)
    return [list(shared[key]) for key in plain if len(shared[key]) > 1]


def _mark_rivals(lookalikes: list[Student], apart: dict[Student, list[set[Student]]]) -> None:
    """Two lookalikes are rivals until each has a row of their own, or staff say that they differ."""
    if len(lookalikes) == 1:
        return
    everyone = sorted(lookalikes, key=lambda each: each.arrival, reverse=True)
    without_row = [each for each in everyone if not each.row]

    def may_be(student: Student, other: Student) -> bool:
        left_first = other.withdrawal and other.withdrawal.run >= student.first_run
        return not (other is student or left_first or any(other in named for named in apart[student]))

    for student in everyone:
        student.has_namesake = True
        rival = next(
            (each for each in (without_row if student.row else everyone) if may_be(student, each)), None
        )
        if rival and (not student.rival or student.rival.arrival < rival.arrival):
            student.rival = rival


def _namesake_flag(student: Student) -> Flag:
    if student.is_absent:
        return _WHICH_SUBMISSION
    paths = [sender.keys[0] for sender in student.senders if sender.kind == "file"]
    this = f"This is {'/'.join(paths[0].split('/')[-2:])}. " if paths else ""
    return Flag("ambiguous_identity", f"{this}Another submission may be the same student's.")


def follow_roster(record: ClassRecord) -> Roster:
    """Join the senders whom the roster shows to be one student, and add a sender for each absent row."""
    roster = Roster(record)
    _follow_edited_rows(record, roster)
    for decision in record.in_force("same"):
        fits = {roster.fit(record.senders[each]).rows for each in decision.students}
        if decision.automatic and len(fits) > 1 and all(fits):
            record.undo(decision, GRADER, "The roster no longer shows this.")
    if roster.rows:
        _join_by_row(record, roster)
        _add_absent(record, roster)
    return roster


def _follow_edited_rows(record: ClassRecord, roster: Roster) -> None:
    """An absent student keeps their id when their row is corrected, or gains a column."""
    absent = {each.keys[0]: each for each in record.senders.values() if each.kind == "roster"}
    if moved := [sender for key, sender in absent.items() if key not in roster.keys]:
        free = [(key, roster.rows[row].identity) for key, row in roster.keys.items() if key not in absent]
        index = Index([identity for _, identity in free])
        fits = [index.fit_of_person(sender.identity).rows for sender in moved]
        counts = Counter(fits)
        for sender, rows in zip(moved, fits, strict=True):
            if len(rows) == 1 and counts[rows] == 1:
                key, sender.identity = free[min(rows)]
                sender.keys = [key]
                record.save_sender(sender)


def _join_by_row(record: ClassRecord, roster: Roster) -> None:
    """Where just two students fit a row, make them one, by the rules of docs/record.md."""
    claims = _claims(dict.fromkeys(_joined(record, roster).values()))
    contested = {row: claimants for row, claimants in claims.items() if len(claimants) == 2}
    if not contested:
        return
    overruled = {
        student
        for each in record.decisions
        if (each.kind == "same" and each.undone and each.undone[0] != GRADER)
        or (each.kind == "different" and not each.undone)
        for student in each.students
    }
    listed = _files_on_roster(record, roster)
    words = Counter(word for row in roster.rows for word in _words(row.identity))
    for row, pair in contested.items():
        older, newer = sorted(pair, key=lambda each: (each.first_run, not each.is_absent))
        is_new = newer.first_run == record.settings.run > older.first_run
        present = older if newer.is_absent else newer
        sender = present.senders[0]
        is_by_file_name = sender.kind == "file" and present.fit.rank > 0
        on_roster = listed[_download(sender)] if is_by_file_name else [True]
        share = sum(on_roster) / len(on_roster)
        if not (older.is_absent or newer.is_absent):
            kept, joined = older, newer
            is_unmistakable = _UNMISTAKABLE.search(sender.name) is not None
            sure = (
                is_new
                and share == 1
                and (not is_by_file_name or len(on_roster) >= _ENOUGH_FILES or is_unmistakable)
                and max(older.fit.rank, newer.fit.rank) < BY_NAME
                and roster.listed_once[row]
                and words[fold(sender.name)] <= 1
                and not contradict(older.senders[0].identity, sender.identity)
            )
        elif is_new and present is newer:  # staff have seen the absent student's id, so it is kept
            kept, joined, sure = older, newer, share > 0.5
        else:
            kept, joined = present, older if present is newer else newer
            sure = share > 0.5 and not (older.withdrawal or newer.withdrawal)
        if sure and not overruled.issuperset([kept.id, joined.id]):
            record.decide(
                "same", [kept.id, joined.id], GRADER, "They fit one row of the roster.", automatic=True
            )


def _download(sender: Sender) -> tuple[str, int]:
    return dirname(sender.keys[0]), sender.run


def _files_on_roster(record: ClassRecord, roster: Roster) -> dict[tuple[str, int], list[bool]]:
    """Whether each file of each download fits a row. If some do not, it may be an unlisted section's."""
    fits = defaultdict(list)
    for sender in record.senders.values():
        if sender.kind == "file":
            fits[_download(sender)].append(bool(roster.fit(sender).rows))
    return fits


def _words(person: Identity) -> set[str]:
    """All that a file of this person's could be named."""
    return {fold(word) for word in (*_labels(person).values(), *re.split(r"[\s,]+", person.name or ""))}


def _add_absent(record: ClassRecord, roster: Roster) -> None:
    """Add a sender for each row that no submission fits."""
    students = list(dict.fromkeys(_joined(record, roster).values()))
    claims, in_doubt = _claims(students), _rows_in_doubt(students)
    known = {sender.keys[0] for sender in record.senders.values() if sender.kind == "roster"}
    absent = {
        key: roster.rows[row].identity
        for key, row in roster.keys.items()
        if row not in claims and not in_doubt.get(row) and key not in known
    }
    if not absent:
        return
    # Their ids are of the kind that their classmates' files are named by.
    usual = Counter(
        kind
        for row, (student, *_) in claims.items()
        for kind, label in _labels(roster.rows[row].identity).items()
        if fold(label).lstrip("0") == fold(student.id).lstrip("0")
    )
    senders = []
    for key, person in absent.items():
        labels = _labels(person)
        name = labels[max(labels, key=lambda kind: usual[kind])]
        senders.append(Sender("", name, "roster", [key], person, record.settings.run))
    add_senders(record, senders)


def _labels(person: Identity) -> dict[str, str]:
    """Each thing that could serve as their id, by its kind, with the likeliest first."""
    email = person.email or ""
    labels = {
        **{kind: person.ids.get(kind) for kind in ("submission", "username", "student_id")},
        "email": email,
        "mailbox": email.partition("@")[0],
        "name": person.name,
    }
    return {kind: label for kind, label in (labels | person.ids).items() if label}


def add_senders(record: ClassRecord, senders: Collection[Sender]) -> None:
    """Give each an id that no other has, whatever the letter case or Unicode form.

    Of namesakes who come together, none gets the bare name, so the order of arguments cannot matter.
    """
    used = {fold(each) for each in record.senders}
    wishes = Counter(fold(sender.name) for sender in senders)
    shared = {wish for wish, count in wishes.items() if count > 1 or wish in used}
    used.update(wishes)
    for sender in senders:
        sender.id, mark = sender.name, sender.keys[0].encode()
        if fold(sender.name) in shared:
            while fold(sender.id) in used:
                mark = hashlib.sha256(mark).digest()
                sender.id = f"{sender.name}-{mark.hex()[:6]}"
            used.add(fold(sender.id))
        record.save_sender(sender)
