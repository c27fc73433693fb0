"""The people in a roster or a gradebook: who each row is, and which row is each student's."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from grader.intake.filenames import fold
from grader.intake.tables import Sheet, TableRow, heading
from grader.model.submission import Identity

_HEADINGS = {
    "submission": "submission submissionid",
    "canvas_id": "canvasid canvasuserid",
    "student_id": "sisuserid sisid orgdefinedid studentid studentnumber studentno idnumber sid id userid "
    "matriculationnumber matrikelnummer idnummer numérodidentification númerodeid uid rollno rollnumber",
    "username": "username sisloginid loginid login netid user benutzername anmeldename nomdutilisateur "
    "nombredeusuario identifier rosteridentifier",
    "github": "githubusername github githublogin githubid",
    "repository": "studentrepositoryname repository repo",
    "email": "email emailaddress mail studentemail emailadresse adressedecourriel courriel "
    "direccióndecorreo correo correoelectrónico endereçodeemail emailadres",
    "name": "fullname name studentname student displayname sortablename lastnamefirstname vollständigername "
    "nomcomplet nombrecompleto nomecompleto volledigenaam",
    "first": "firstname first givenname givennames forename vorname prénom nombre nome voornaam",
    "last": "lastname last surname familyname nachname nom nomdefamille apellido apellidos sobrenome "
    "cognome achternaam",
}
_FIELDS = {title: (field, rank) for field, own in _HEADINGS.items() for rank, title in enumerate(own.split())}
_IDS = ("submission", "canvas_id", "moodle_id", "student_id", "username", "github", "repository")
_PARTICIPANT = re.compile(r"[^\W\d][^\d@]*?\s?(\d+)")
_SITE_IDS = ("canvas_id", "moodle_id")
_PERSONAL_IDS = ("student_id", "username", "email", "github")
_NOBODY = {"", "total", "totals", "average", "mean", "sum"}

EXPECTED = "a column such as name, email, username or student id"


def columns(header: TableRow) -> dict[str, int]:
    """Which column holds each field of an identity."""
    titles = header.titles
    known = sorted((_FIELDS[title], column) for column, title in enumerate(titles) if title in _FIELDS)
    found = {field: column for (field, _), column in reversed(known)}
    from_canvas = {"sisuserid", "sisloginid"} & set(titles) or {"student", "section"} <= set(titles)
    if from_canvas and "id" in titles:
        found["canvas_id"] = titles.index("id")
        if found["student_id"] == found["canvas_id"]:
            del found["student_id"]
    if "student" in titles and titles.index("student") not in found.values():
        found.setdefault("submission", titles.index("student"))
    if "first" in found and "last" not in found and "name" in found and titles[found["name"]] == "name":
        found["last"] = found.pop("name")  # as in "Vorname, Name"
    return found


def recognise(row: TableRow) -> int:
    """How much a row looks like the header of a list of people; 0 if not at all."""
    return len(columns(row)) + _has_moodle_dates(row)


def is_moodle_worksheet(sheet: Sheet) -> bool:
    """Told by shape, because its headings follow the user's language. It begins with `Participant 123`."""
    column = _participant_column(sheet)
    cells = (row[column] for row in sheet.rows)
    words = {cell.rstrip("0123456789 ") for cell in cells if _PARTICIPANT.fullmatch(cell)}
    return len(words) == 1 and (fold(min(words)) == "participant" or _has_moodle_dates(sheet.header))


def _participant_column(sheet: Sheet) -> int:
    return sheet.header.column("identifier") or 0


def _has_moodle_dates(header: TableRow) -> bool:
    """Neighbours such as `Last modified (submission)` and `Last modified (grade)`."""
    starts = [match[1] for cell in header.cells if (match := re.fullmatch(r"([^():]+) \(\D+\)", cell))]
    return len(starts) == 2 and starts[0] == starts[1]


def is_points_row(row: TableRow) -> bool:
    """Canvas's row of each column's maximum."""
    return "points possible" in "\n".join(row.cells).lower()


def read_people(sheet: Sheet) -> dict[TableRow, Identity]:
    sheet.require_aligned()
    found = columns(sheet.header)
    moodle = _participant_column(sheet) if is_moodle_worksheet(sheet) else None
    people = {}
    for row in sheet.rows:
        values = {field: _plain(row[column]) for field, column in found.items() if column != moodle}
        if participant := _PARTICIPANT.fullmatch(row[moodle]):
            values["moodle_id"] = participant[1]
        name = values.get("name") or f"{values.get('first', '')} {values.get('last', '')}".strip()
        ids = {field: values[field] for field in _IDS if values.get(field)}
        if heading("".join(values.values())) not in _NOBODY and not is_points_row(row):
            people[row] = Identity(name or None, values.get("email") or None, ids=ids)
    return people


def _plain(cell: str) -> str:
    """Without the marks by which Brightspace and spreadsheets keep an id as text."""
    return " ".join(re.sub(r"""^[#']|^="(.*)"$""", r"\1", cell).split())


class Match(Struct, frozen=True):
    """The rows that fit someone by the surest evidence that fits any."""

    rank: float  # how sure that is: 0 is surest
    rows: frozenset[int]


BY_NAME = 5  # the first rank that rests on a name, and not on an id
NO_FIT = Match(7, frozenset())


Who = TypeVar("Who", str, int)  # a student's id, or their place in a list


class Matches(Struct, Generic[Who], frozen=True):
    rows: dict[Who, int]  # by student
    doubtful: dict[Who, frozenset[int]]  # the rows that each of the other students could be, if any


def match(students: Mapping[str, Identity], rows: Sequence[Identity]) -> Matches[str]:
    """Find each student's row. Where two readings fit, take neither."""
    index = Index(with_canvas_ids(rows, students.values()))
    # The namesake who came first has the bare name, which gives them no better claim to a row.
    ids = {fold(student) for student in students}
    names = {student: name for student in students if fold(name := without_suffix(student)) in ids}
    return settle({student: index.fit(student, who, names.get(student)) for student, who in students.items()})


def with_canvas_ids(rows: Sequence[Identity], students: Iterable[Identity]) -> Sequence[Identity]:
    """The rows, with their student ids as Canvas's if that is what they are. The heading "id" may be either.

    They are Canvas's if most of the students from Canvas are among them, and none seems to be another row.
    """
    from_canvas = {each.ids["canvas_id"]: each for each in students if each.ids.get("canvas_id")}
    listed = {_id(row.ids["student_id"]): at for at, row in enumerate(rows) if "student_id" in row.ids}
    found = from_canvas.keys() & listed.keys()
    if 2 * len(found) <= min(len(from_canvas), len(listed)) or any("canvas_id" in row.ids for row in rows):
        return rows
    # The second finds a student by name though Canvas gave a student id that differs from the row's.
    for index in (
        Index(rows),
        Index([replace(row, ids=_renamed(row.ids, "student_id", "id")) for row in rows]),
    ):
        fits = {number: index.fit("", from_canvas[number]).rows for number in found}
        if any(fitting and listed[number] not in fitting for number, fitting in fits.items()):
            return rows
    return [replace(row, ids=_renamed(row.ids, "student_id", "canvas_id")) for row in rows]


def _renamed(ids: Mapping[str, str], old: str, new: str) -> dict[str, str]:
    return {new if kind == old else kind: value for kind, value in ids.items()}


def without_suffix(student: str) -> str:
    """An id without what sets a namesake apart: `ada-3fa9c1` gives `ada`."""
    return re.sub(r"-[0-9a-f]{6}$", "", student)


def settle(fits: Mapping[Who, Match]) -> Matches[Who]:
    """Give each row to the student who fits it alone, and more surely than anyone else does."""
    claims: dict[int, list[tuple[float, Who]]] = defaultdict(list)
    for student, fit in fits.items():
        if len(fit.rows) == 1:
            claims[min(fit.rows)].append((fit.rank, student))
    matched = {}
    for row, claimants in claims.items():
        (rank, student), *others = sorted(claimants)
        if not others or rank < others[0][0]:
            matched[student] = row
    return Matches(matched, {s: fit.rows for s, fit in fits.items() if fit.rows and s not in matched})


def contradict(one: Identity, other: Identity) -> bool:
    """Whether they have different ids of one kind, so that they may well be two people."""
    ours, theirs = _ids(one), _ids(other)
    return any(theirs.get(kind, value) != value for kind, value in ours.items())


def agree(one: Identity, other: Identity) -> bool:
    """Whether they have an id in common."""
    return not _ids(one).items().isdisjoint(_ids(other).items())


_Key = tuple[str, str]  # a kind of id or of name, and its value


class Index:
    """The rows, by each id and each spelling of a name that could stand for them.

    Namesakes are given the same set of rows, and not a copy each, so that memory grows linearly.
    """

    def __init__(self, rows: Sequence[Identity]) -> None:
        self._names = [row.name or "" for row in rows]
        self._ids = [_ids(row) for row in rows]
        self._rows: dict[_Key, set[int]] = defaultdict(set)
        self._without: dict[tuple[tuple[_Key, ...], tuple[str, ...]], frozenset[int]] = {}
        self._sets: dict[frozenset[int], frozenset[int]] = {}
        for number, row in enumerate(rows):
            for key in _row_keys(row, self._ids[number]):
                self._rows[key].add(number)

    def fit(self, student: str, identity: Identity, file_name: str | None = None) -> Match:
        """`file_name` is the name that their id was made from, if that is not the id itself."""
        ids, label = _ids(identity), student if file_name is None else file_name
        # A name that staff or the student chose for a file may be any kind of id.
        labels = [_id(label)] if identity.site in (None, "nbgrader") else []
        logins = [*labels, ids.get("username"), ids.get("brightspace_user")]
        name = _squashed(identity.name or (label if labels else ""))
        local = [value.partition("@")[0] for kind, value in ids.items() if kind == "email"]
        # The evidence, surest first, each with the kinds of id in which a row must not differ: staff's word,
        # the site's id, a like id, an id of any kind, an email's mailbox, the name, and that unaccented.
        tiers: list[tuple[list[_Key], Iterable[str]]] = [
            ([("submission", _id(each)) for each in (student, *[label] * (not labels))], ()),
            ([(kind, ids[kind]) for kind in _SITE_IDS if kind in ids], ()),
            ([(kind, ids[kind]) for kind in _PERSONAL_IDS if kind in ids], _SITE_IDS),
            ([("any", value) for value in (*logins, ids.get("email")) if value], ids),
            ([("mailbox", value) for value in logins if value] + [("username", each) for each in local], ids),
            ([("name", name)], ids),
            ([("unaccented", _unaccented(name))], ids),
        ]
        for rank, (keys, must_agree) in enumerate(tiers):
            if not (known := tuple(key for key in keys if key in self._rows)):
                continue
            rows = self._agreeing(known, ids, tuple(kind for kind in must_agree if kind in ids))
            if "moodle_id" in dict(known):
                rows = frozenset(row for row in rows if _same_name(identity.name or "", self._names[row]))
            if rows:
                return Match(rank, self._sets.setdefault(rows, rows))
        return NO_FIT

    def fit_of_person(self, person: Identity) -> Match:
        """For a row of another table."""
        return self.fit(person.ids.get("submission", ""), person)

    def _agreeing(
        self, keys: tuple[_Key, ...], ids: dict[str, str], kinds: tuple[str, ...]
    ) -> frozenset[int]:
        """The rows with one of these keys, and with no other id of these kinds than the student's."""
        # Among namesakes, a shared number decides, whatever its column is called.
        sharing = frozenset(
            row
            for value in ids.values()
            for key in keys
            for row in self._rows[key] & self._rows.get(("any", value), set())
            if all(self._ids[row].get(kind, ids[kind]) == ids[kind] for kind in kinds)
        )
        if not sharing and (keys, kinds) not in self._without:
            rows = (row for key in keys for row in self._rows[key])
            self._without[keys, kinds] = frozenset(r for r in rows if self._ids[r].keys().isdisjoint(kinds))
        return sharing or self._without[keys, kinds]


def _same_name(in_download: str, in_worksheet: str) -> bool:
    """A Moodle group's number may be some student's too, so the name must bear the number out."""
    whole = _unaccented(_squashed(in_download))
    # Letters beyond ASCII may have been garbled by a zip tool or a spreadsheet.
    plain = {re.sub("[^a-z0-9]", "", name.lower()) for name in (in_download, in_worksheet)}
    words = (_unaccented(_squashed(word)) for word in in_worksheet.split())
    return not whole or len(plain) == 1 or all(word in whole for word in words)


def _row_keys(row: Identity, ids: dict[str, str]) -> Iterator[tuple[str, str]]:
    for kind, value in ids.items():
        yield kind, value
        yield "any", value
        if "@" in value:
            yield "mailbox", value.partition("@")[0]
    words = re.split(r"[\s,]+", row.name or "")[:12]
    for turn in range(len(words)):  # the family name may come first or last
        if name := _squashed("".join(words[turn:] + words[:turn])):
            yield "name", name
            yield "unaccented", _unaccented(name)


def _ids(identity: Identity) -> dict[str, str]:
    ids = {**identity.ids, "email": identity.email or ""}
    return {kind: _id(value) for kind, value in ids.items() if value}


def _id(value: str) -> str:
    """Spreadsheets drop a number's leading zeros, and may add decimals."""
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", value)
    return number[1].lstrip("0") or "0" if number else fold(value).strip()


def _squashed(name: str) -> str:
    """Letters and digits alone, as in Canvas's file names."""
    return "".join(c for c in fold(name) if unicodedata.category(c)[0] in "LNM")


def _unaccented(name: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
