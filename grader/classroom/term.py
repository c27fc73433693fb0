"""`grader term`: joins several results folders into one table, with a row for each person."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.classroom.folder import current_standings
from grader.classroom.students import combined
from grader.intake.people import NO_FIT, Index, agree, contradict, settle
from grader.model.result import Result
from grader.model.submission import Identity
from grader.reports.class_tables import Value, csv_table
from grader.reports.text import flag_titles, out_of

# A site gives these afresh for each assignment, so the same one may be another person's next time.
_PASSING_IDS = ("moodle_id", "brightspace_id", "canvas_anonymous_id", "repository", "submission")


class _ClassMember(Struct, frozen=True):
    """One student of one folder."""

    result: Result
    identity: Identity
    label: str  # their id, if it can be trusted to be theirs in another folder too; otherwise empty
    in_doubt: bool  # they join nobody


class Person(Struct):
    """One row of the table."""

    student: str
    identity: Identity
    results: dict[int, Result]  # by folder
    in_doubt: bool

    def scores(self, folders: int) -> list[float | None]:
        """None where they are missing, or where `export` would hold the score back."""
        results = map(self.results.get, range(folders))
        return [each.score if each and not (each.flags or each.unmarked) else None for each in results]


def join_folders(folders: Sequence[Path]) -> tuple[list[Result], list[Person]]:
    """Each folder's assignment, as a result with no student, and everyone who is in any folder."""
    blanks, classes = zip(*map(_read, folders), strict=True)
    people: list[Person] = []

    # Folders that know the most go first, since they can tie a username in one to an email in another.
    def richness(number: int) -> tuple[int, Path]:
        known = (len(each.identity.ids) + bool(each.identity.email) for each in classes[number])
        return -max(known, default=0), folders[number].resolve()

    for number in sorted(range(len(folders)), key=richness):
        _add_class(people, classes[number], number)
    return list(blanks), sorted(people, key=lambda person: person.student)


def _read(folder: Path) -> tuple[Result, list[_ClassMember]]:
    entries = []
    with current_standings(folder) as standings:
        for standing in standings.in_class:
            result, student = standings.result(standing), standing.student
            unmarked = (replace(each, answer=None) for each in result.exercises if each.status == "unmarked")
            result = replace(result, exercises=tuple(unmarked))  # a whole term has to fit in memory
            identity = result.receipt.identity
            ids = {kind: value for kind, value in identity.ids.items() if kind not in _PASSING_IDS}
            # Which namesake has the bare id depends on who came first.
            is_label = identity.site in (None, "nbgrader") and not student.has_namesake
            in_doubt = any(flag.kind == "ambiguous_identity" for flag in result.flags)
            label = student.id if is_label else ""
            entries.append(_ClassMember(result, replace(identity, ids=ids), label, in_doubt))
        assert standings.record.settings.blank
        return standings.record.settings.blank, entries


def _add_class(people: list[Person], entries: list[_ClassMember], folder: int) -> None:
    known = [person for person in people if not person.in_doubt]
    index = Index([person.identity for person in known])
    fits = [NO_FIT if each.in_doubt else index.fit(each.label, each.identity) for each in entries]
    matches = settle(dict(enumerate(fits)))
    for number, entry in enumerate(entries):
        theirs = entry.identity
        labelled = replace(theirs, ids=theirs.ids | {"submission": entry.label}) if entry.label else theirs
        person = known[matches.rows[number]] if number in matches.rows else None
        # A file's name is not enough to join two whose ids all differ.
        if person and (agree(person.identity, theirs) or not contradict(person.identity, theirs)):
            person.identity = combined([person.identity, labelled])
            person.results[folder] = entry.result
        else:
            in_doubt = entry.in_doubt or number in matches.doubtful
            people.append(Person(entry.result.student, labelled, {folder: entry.result}, in_doubt))


def term_csv(folders: Sequence[Path], blanks: Sequence[Result], people: Sequence[Person]) -> bytes:
    """A score that `export` would hold back is left blank, and so is that person's total."""
    titles = [blank.assignment for blank in blanks]
    if len({*titles}) < len(titles):
        titles = [folder.as_posix() for folder in folders]
    ids = sorted({kind for person in people for kind in person.identity.ids} - {*_PASSING_IDS})
    header = [
        *("student", "total", "max_total", *(f"score:{title}" for title in titles), "unsettled"),
        *("name", "email", "section", *(f"id:{kind}" for kind in ids)),
    ]
    rows: list[list[Value]] = []
    for person in people:
        results = [person.results.get(number) for number in range(len(folders))]
        scores = person.scores(len(folders))
        unsettled = [
            f"{title}: {_why_blank(result)}"
            for title, result, score in zip(titles, results, scores, strict=True)
            if score is None
        ]
        sections = (each.receipt.section for each in reversed(results) if each)
        rows.append(
            [
                *(person.student, None if unsettled else sum(filter(None, scores))),
                *(sum(blank.max_score for blank in blanks), *scores, " | ".join(unsettled)),
                *(person.identity.name, person.identity.email, next(filter(None, sections), None)),
                *map(person.identity.ids.get, ids),
            ]
        )
    return csv_table(header, rows)


def _why_blank(result: Result | None) -> str:
    if not result:
        return "not found there"
    return f"{flag_titles(result.flags) or 'unmarked'} ({out_of(result.score, result.max_score)})"
