"""Reads the list of students' git repositories. Students may have typed its addresses."""

import os
import re
from collections import defaultdict
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import UsageError
from grader.intake import people
from grader.intake.filenames import fold
from grader.intake.roster import GROUP_TITLES
from grader.intake.tables import TableRow, read_sheet
from grader.model.submission import Flag, Identity

_HEADINGS = {
    "url": "url repositoryurl repourl giturl cloneurl githuburl gitlaburl studentrepositoryurl "
    "repositorylink repolink githublink link repository repo",
    "student": "student",
    "ref": "ref commit tag branch",
    "group": GROUP_TITLES,
}
_EXPECTED = "a column for the student (student, username, email or name) and one headed url"

_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*"
_PATH = r"[\w~][\w.~%+/-]*"
_WEB = re.compile(rf"(?:(?i:https?://)(?:[\w.-]+@)?|(?=[\w-]+\.))({_HOST}(?::\d+)?)/({_PATH})(?:[?#].*)?")
_SSH = re.compile(rf"ssh://(?:\w[\w.-]*@)?({_HOST})(?::\d+)?/({_PATH})|\w[\w.-]*@({_HOST}):/?({_PATH})")
_REF = re.compile(r"\w[\w./-]*")

_SHARED = Flag(
    "shared_repository", "Another student is listed with this repository, and not in the same group."
)


class Listed(Struct, frozen=True):
    student: str
    identity: Identity
    url: str | None  # None if it cannot be used, and then a flag says why
    ref: str = "HEAD"
    flags: tuple[Flag, ...] = ()


def read_list(path: Path) -> list[Listed]:
    sheet = read_sheet(path, _recognise, _EXPECTED)
    columns = _columns(sheet.header)
    known = people.columns(sheet.header)
    identities = people.read_people(sheet) if sheet.rows else {}
    listed: dict[str, tuple[Listed, str]] = {}
    for row in sheet.rows:
        cell = row[columns["url"]]
        identity = identities.get(row, Identity())
        if known.get("repository") == columns["url"]:  # an address is no id, and may hold a password
            identity = replace(identity, ids={k: v for k, v in identity.ids.items() if k != "repository"})
        student = _id_of(identity, row[columns.get("student")])
        if not student and _address(cell, path.parent):
            raise sheet.error(row, "this repository has no student.")
        if student:
            entry = _listed(student, identity, cell, row[columns.get("ref")] or "HEAD", path.parent)
            earlier, _ = listed.setdefault(fold(student), (entry, fold(row[columns.get("group")])))
            if (earlier.url, earlier.ref) != (entry.url, entry.ref):
                raise sheet.error(row, f"{student} is listed above with another repository. Keep one row.")
    if not listed:
        raise UsageError(f"{path} lists no students.")
    return _with_sharing_flagged(list(listed.values()))


def _columns(header: TableRow) -> dict[str, int]:
    return {field: at for field, titles in _HEADINGS.items() if (at := header.column(titles)) is not None}


def _recognise(row: TableRow) -> int:
    columns, person = _columns(row), people.columns(row).keys() - {"repository"}
    return len(columns) + len(person) if "url" in columns and person else 0


def _id_of(identity: Identity, student: str) -> str | None:
    if student == identity.name and " " not in student:  # a column headed "student" holds ids or names
        return student
    ids = (identity.ids.get(kind) for kind in ("submission", "username", "github", "student_id"))
    return next(filter(None, (*ids, identity.email, identity.name)), None)


def _listed(student: str, identity: Identity, cell: str, ref: str, beside: Path) -> Listed:
    if not cell:
        return Listed(student, identity, None, flags=(Flag("no_submission", "No repository is listed."),))
    url = _address(cell.strip("<>"), beside)
    if url and _REF.fullmatch(ref):
        return Listed(student, identity, url, ref)
    # The cell is not quoted, because it may hold a password.
    problem = (
        "The listed ref is not the name of a branch, tag or commit."
        if url
        else "The repository is not an https or ssh address without a password, nor an existing folder."
    )
    return Listed(student, identity, None, flags=(Flag("not_fetched", problem),))


def _address(cell: str, beside: Path) -> str | None:
    """Only forms that git cannot take for an option or a command."""
    if not cell or _SSH.fullmatch(cell):
        return cell or None
    local = (beside / cell.removeprefix("file://")).absolute()
    if os.path.isdir(local):  # noqa: PTH112 (Path's own raises on a name that is too long)
        return local.resolve().as_uri()
    web = _WEB.fullmatch(cell)
    return f"https://{web[1].lower()}/{web[2].rstrip('/')}" if web else None


def _with_sharing_flagged(rows: list[tuple[Listed, str]]) -> list[Listed]:
    """Anyone can write down a classmate's address. Each row comes with its group, or ""."""
    owners: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for entry, group in rows:
        owners[_repository(entry)].add((group, "" if group else entry.student))
    return [
        replace(entry, flags=(_SHARED,)) if entry.url and len(owners[_repository(entry)]) > 1 else entry
        for entry, _ in rows
    ]


def _repository(entry: Listed) -> str:
    """The same for each way of writing one address."""
    url = entry.url or ""
    match = _SSH.fullmatch(url) or _WEB.fullmatch(url)
    place = "/".join(filter(None, match.groups())) if match else url
    return place.lower().removeprefix("www.").removesuffix(".git").rstrip("/")
