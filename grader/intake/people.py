"""Reads who each row of a roster or a gradebook is."""

import re

from grader.intake.filenames import fold
from grader.intake.tables import Row, Sheet, heading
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
_FIELDS = {title: (field, rank) for field, all in _HEADINGS.items() for rank, title in enumerate(all.split())}
_IDS = ("submission", "canvas_id", "moodle_id", "student_id", "username", "github", "repository")
_PARTICIPANT = re.compile(r"[^\W\d][^\d@]*?\s?(\d+)")
_NOBODY = {"", "total", "totals", "average", "mean", "sum"}

EXPECTED = "a column such as name, email, username or student id"


def columns(header: Row) -> dict[str, int]:
    """Which column holds each field of an identity."""
    titles = [heading(cell) for cell in header.cells]
    known = sorted((_FIELDS[title], column) for column, title in enumerate(titles) if title in _FIELDS)
    found = {field: column for (field, _), column in reversed(known)}
    if {"student", "id"} <= set(titles) and {"section", "sisuserid", "sisloginid"} & set(titles):
        found["canvas_id"] = titles.index("id")
        if found["student_id"] == found["canvas_id"]:
            del found["student_id"]
    if "student" in titles and titles.index("student") not in found.values():
        found.setdefault("submission", titles.index("student"))
    if "first" in found and "last" not in found and "name" in found and titles[found["name"]] == "name":
        found["last"] = found.pop("name")  # as in "Vorname, Name"
    return found


def recognise(row: Row) -> int:
    return len(columns(row)) + _has_moodle_dates(row)


def is_moodle_worksheet(sheet: Sheet) -> bool:
    """Told by shape, because its headings follow the user's language. It begins with `Participant 123`."""
    cells = (row[_participant_column(sheet)] for row in sheet.rows)
    words = {cell.rstrip("0123456789 ") for cell in cells if _PARTICIPANT.fullmatch(cell)}
    return len(words) == 1 and (fold(min(words)) == "participant" or _has_moodle_dates(sheet.header))


def _participant_column(sheet: Sheet) -> int:
    return next((index for index, cell in enumerate(sheet.header.cells) if heading(cell) == "identifier"), 0)


def _has_moodle_dates(header: Row) -> bool:
    """Neighbours such as `Last modified (submission)` and `Last modified (grade)`."""
    starts = [match[1] for cell in header.cells if (match := re.fullmatch(r"([^():]+) \(\D+\)", cell))]
    return len(starts) == 2 and starts[0] == starts[1]


def is_points_row(row: Row) -> bool:
    """Canvas's row of each column's maximum."""
    return any("points possible" in cell.lower() for cell in row.cells)


def read_people(sheet: Sheet) -> dict[Row, Identity]:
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
