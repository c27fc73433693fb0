"""Compares the class with its roster."""

from collections import Counter
from pathlib import Path

from msgspec.json import encode
from msgspec.structs import replace

from grader.errors import UsageError
from grader.intake import people
from grader.intake.filenames import fold
from grader.intake.ids import unique_ids
from grader.intake.people import match
from grader.intake.tables import read_sheet
from grader.model.submission import Flag, Identity, Receipt, Submission

_NOT_ON_ROSTER = Flag("not_on_roster", "No row of the roster has this student's id, email or name.")
_NO_SUBMISSION = Flag("no_submission", "On the roster, but nothing was handed in.")
_WHICH_ROW = Flag(
    "ambiguous_identity",
    "The roster does not show whose submission this is. "
    "Staff can write its id in a roster column headed 'submission'.",
)
_WHICH_SUBMISSION = Flag(
    "ambiguous_identity", "A submission that could not be matched may be this student's."
)


def read_roster(path: Path) -> list[Identity]:
    listed = people.read_people(read_sheet(path, people.recognise, people.EXPECTED))
    if not listed:
        raise UsageError(f"The roster {path} lists no students.")
    # A student of two sections is listed twice. Rows that hold only a name may be two people.
    return list({encode(p) if p.ids or p.email else row.line: p for row, p in listed.items()}.values())


def with_roster(submissions: list[Submission], path: Path) -> list[Submission]:
    rows = read_roster(path)
    matches = match({s.student: s.receipt.identity for s in submissions}, rows)
    known = [
        _enriched(s, rows[matches.rows[s.student]])
        if s.student in matches.rows
        else replace(s, flags=(*s.flags, _WHICH_ROW if s.student in matches.doubtful else _NOT_ON_ROSTER))
        for s in submissions
    ]
    taken = set(matches.rows.values())
    claims = Counter(row for fits in matches.doubtful.values() for row in fits)
    # Two namesakes who both handed in already have a row each.
    taken |= {row for fits in matches.doubtful.values() for row in fits if claims[row] >= len(fits)}
    absent = [row for row in range(len(rows)) if row not in taken]
    # Their ids are of the kind that their classmates' files are named by.
    usual = Counter(
        kind
        for student, row in matches.rows.items()
        for kind, label in _labels(rows[row]).items()
        if fold(label).lstrip("0") == fold(student).lstrip("0")
    )
    wishes = [(_wish(rows[row], usual), encode(rows[row]).decode()) for row in absent]
    return known + [
        Submission(
            student,
            None,
            Receipt(rows[row]),
            (_NO_SUBMISSION, _WHICH_SUBMISSION) if row in claims else (_NO_SUBMISSION,),
        )
        for row, student in zip(absent, unique_ids(wishes, [s.student for s in submissions]), strict=True)
    ]


def _labels(person: Identity) -> dict[str, str]:
    email = person.email or ""
    labels = {
        **{kind: person.ids.get(kind) for kind in ("submission", "username", "student_id")},
        "email": email,
        "mailbox": email.partition("@")[0],
        "name": person.name,
    }
    return {kind: label for kind, label in (labels | person.ids).items() if label}


def _wish(person: Identity, usual: Counter[str]) -> str:
    labels = _labels(person)
    return labels[max(labels, key=lambda kind: usual[kind])]


def _enriched(submission: Submission, row: Identity) -> Submission:
    own = submission.receipt.identity
    name = (row.name or own.name) if own.site == "canvas" else (own.name or row.name)  # Canvas squashes names
    identity = Identity(name, own.email or row.email, own.site, row.ids | own.ids)
    flags = tuple(flag for flag in submission.flags if flag.kind != "ambiguous_identity")
    return replace(submission, receipt=replace(submission.receipt, identity=identity), flags=flags)
