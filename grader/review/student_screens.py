"""The screens about students: the queue of flags, a student's page with its decisions, and their files."""

import base64
import json
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

from flask import Blueprint, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue

from grader.classroom.decisions import Decider, attempt_summary, decisions_about, describe, find_standings
from grader.classroom.marking import Marking
from grader.classroom.standings import Standing, Standings
from grader.errors import UsageError
from grader.files import file_stem
from grader.intake.filenames import is_code
from grader.intake.text import unicode_text
from grader.model import fingerprints
from grader.model.result import Result
from grader.model.submission import Cell
from grader.reports.markdown import PICTURE
from grader.reports.overview import StudentRow
from grader.reports.pages import listing, student_values
from grader.reports.text import clipped, out_of
from grader.review.access import NotFoundError, marker, screen, site, whole_number

_LARGEST_SHOWN = 30_000_000  # bytes of a file; a larger one can be downloaded
_MOST_CHARACTERS = 300_000  # of one text
_MOST_PARTS = 2_000  # cells and outputs of a notebook
_MOST_FILES = 50  # listed for one attempt
_PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}

screens = Blueprint("students", __name__)


def _standing(standings: Standings) -> Standing:
    if not (standing := standings.by_sender.get(request.args.get("id", ""))):
        raise NotFoundError("This class has no such student.")
    return standing


def _flagged() -> list[StudentRow]:
    """The queue. Those with the rarest kind of flag come first, so that absences bury no fault."""
    flagged = [row for row in site().folder.rows() if row.flags]
    counts = Counter(row.flags[0].kind for row in flagged)
    return sorted(flagged, key=lambda row: (counts[row.flags[0].kind], row.flags[0].kind))


@screens.get("/flags")
def flags() -> str:
    with site().folder.transaction() as marking:
        queue, record = _flagged(), marking.record
        return screen(
            "flags.html",
            queue=queue,
            absent=[row.student for row in queue if {flag.kind for flag in row.flags} == {"no_submission"}],
            decisions=[(each, describe(each)) for each in reversed(record.decisions) if not each.automatic],
        )


@screens.post("/flags")
def zero_absent() -> ResponseReturnValue:
    """For the students whom the screen listed, and only if each has still handed in nothing."""
    with site().folder.transaction() as marking:
        decider = Decider(marking.standings, marker(), request.form["why"])
        marking.record.settings.run += 1
        for standing in find_standings(marking.standings, request.form.getlist("id")):
            decider.zero(standing)
        site().folder.commit_decisions()
    return redirect(url_for(".flags"), 303)


def _seen(standings: Standings, standing: Standing, result: Result) -> str:
    """A digest of what a decision would be about. It is refused if that has changed since it was shown."""
    decisions = (str(each.number) for each in standing.decisions)
    return fingerprints.digest(*sorted(standings.facts(standing, result)), *decisions)


def _rival(standings: Standings, standing: Standing) -> Standing | None:
    return standings.by_sender[rival.id] if (rival := standing.student.rival) else None


def _choices(standings: Standings, standing: Standing, result: Result) -> Iterator[tuple[str, str]]:
    """The decisions that make sense for a student: what the form sends, and what it says."""
    kinds, attempt = {flag.kind for flag in result.flags}, standing.counted
    if not standing.student.withdrawal:
        if rival := _rival(standings, standing):
            yield f"same {rival.id}", f"This is the same student as {rival.id}"
            yield f"different {rival.id}", f"This and {rival.id} are different students"
        if kinds and result.score is not None and "not_graded" not in kinds:
            yield "accept", f"Accept the score as it is, {out_of(result.score, result.max_score)}"
        if not (attempt or standing.has_zero):
            yield "zero", "Give 0, for as long as nothing is handed in"
        if standing.group and not standing.team:
            yield "share", "Their group hands in together: share its work among the members"
        for number, other in standings.possible_attempts(standing).items():
            if other is not attempt:
                yield f"attempt {number}", f"Count attempt {number} instead"
        if attempt and len(attempt.files) > 1:
            others = [path for path in attempt.files if is_code(path) and path != result.file]
            yield from ((f"file {path}", f"Grade {path} instead") for path in others[:_MOST_FILES])
        yield "withdraw", "Withdraw them from the class"
    yield from (
        (f"undo {each.number}", f"Undo decision {each.number} ({each.kind})") for each in standing.decisions
    )


@screens.get("/student")
def student() -> str:
    with site().folder.transaction() as marking:
        standings, record = marking.standings, marking.record
        standing = _standing(standings)
        result = standings.result(standing, whole=True)
        queue = [row.student for row in _flagged()]
        values = student_values(result)
        values["next_steps"] = []  # those are the student's
        position = queue.index(standing.id) if standing.id in queue else None
        return screen(
            "student.html",
            **values,
            standing=standing,
            path=site().folder.path,
            rival=_rival(standings, standing),
            attempts=[(each, attempt_summary(record, standing, each)) for each in standing.team_attempts],
            most_files=_MOST_FILES,
            decisions=decisions_about(record, standing),
            choices=list(_choices(standings, standing, result)),
            seen=_seen(standings, standing, result),
            queue=queue,
            position=position,
            answers=_answers(marking, standing),
        )


def _answers(marking: Marking, standing: Standing) -> dict[str, object]:
    """For each question, the student's answer and the mark that it has."""
    return {
        name: (found[0], marking.mark_of(found[1]))
        for name, question in marking.questions.items()
        if (found := question.by_student.get(standing.id))
    }


@screens.post("/student")
def decide() -> ResponseReturnValue:
    with site().folder.transaction() as marking:
        standings, form = marking.standings, request.form
        standing = _standing(standings)
        result, before = standings.result(standing), [row.student for row in _flagged()]
        if form["seen"] != _seen(standings, standing, result):
            raise UsageError("Their work, flags or decisions have changed since you opened this. Reload it.")
        if form.get("choice") not in ("join", *dict(_choices(standings, standing, result))):
            raise UsageError("Choose what to do.")
        decider = Decider(standings, marker(), form["why"])
        marking.record.settings.run += 1
        action, _, detail = form["choice"].partition(" ")
        match action:
            case "accept" | "zero" | "share" | "withdraw":
                getattr(decider, action)(standing)
            case "same" | "different":
                # Of two that are joined, the one who has been in the record longer keeps their id.
                pair = sorted(
                    [standing, standings.by_sender[detail]], key=lambda each: each.student.senders[0].run
                )
                getattr(decider, action)(pair)
            case "join":
                decider.same([*find_standings(standings, [form["other"].strip()]), standing])
            case "attempt":
                decider.choose(standing, int(detail), None)
            case "file":
                decider.choose(standing, None, detail)
            case _:
                decider.undo(int(detail))
        settled = site().folder.commit_decisions().standings.by_sender.get(standing.id)
        queue = [row.student for row in _flagged()]
    if settled and (settled.id in queue or standing.id not in before or action == "undo"):
        return redirect(url_for(".student", id=settled.id), 303)
    later = before[before.index(standing.id) :] if standing.id in before else []
    following = next((each for each in (*later, *queue) if each in queue), None)
    return redirect(url_for(".student", id=following) if following else url_for(".flags"), 303)


@screens.get("/file")
def file() -> ResponseReturnValue:
    """A file is only ever shown as text or as a picture that holds no script, or else sent as a download."""
    with site().folder.transaction() as marking:
        attempt = marking.record.attempts.get(whole_number(request.args.get("attempt", "")))
        path = request.args.get("path", "")
        if not attempt or path not in attempt.files:
            raise NotFoundError("The record holds no such file.")
        content, sender = marking.record.file(attempt.files[path]), attempt.sender
    name = PurePosixPath(path)
    if "download" in request.args:
        return send_file(BytesIO(content), "application/octet-stream", True, file_stem(name.name))
    parts = list(_parts(content, name.suffix.lower())) if len(content) <= _LARGEST_SHOWN else []
    return screen(
        "file.html",
        attempt=attempt.number,
        path=path,
        student=request.args.get("id", sender),
        size=len(content),
        parts=parts[:_MOST_PARTS],
        is_cut=len(parts) > _MOST_PARTS,
    )


def _parts(content: bytes, suffix: str) -> Iterator[tuple[str, Any]]:
    """What to show of a file, each with its kind: picture, markdown, code or output."""
    if suffix in _PICTURES:
        yield "picture", f"data:image/{_PICTURES[suffix]};base64,{base64.b64encode(content).decode()}"
        return
    text = unicode_text(content)
    try:
        yield from list(_notebook_parts(json.loads(text)["cells"]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # it is no sound notebook
        if "\0" not in text:
            yield "code", listing(Cell(None, clipped(text, _MOST_CHARACTERS)), set())


def _notebook_parts(cells: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    def joined(lines: str | list[str]) -> str:
        return clipped("".join(lines), _MOST_CHARACTERS).encode(errors="replace").decode()

    for number, cell in enumerate(cells[: _MOST_PARTS + 1], 1):
        source = joined(cell["source"])
        if cell["cell_type"] == "markdown":
            yield "markdown", source
        else:
            yield "code", listing(Cell(number, source), set())
        for bundle in (*cell.get("attachments", {}).values(), *cell.get("outputs", ())):
            data = bundle.get("data", bundle)
            pictures = (
                f"data:{kind};base64,{''.join(value)}" for kind, value in data.items() if "image/" in kind
            )
            if picture := next(filter(PICTURE.fullmatch, pictures), None):
                yield "picture", picture
            elif "ename" in data:
                yield "output", joined(f"{data['ename']}: {data.get('evalue', '')}")
            else:
                text = data.get("text") or data.get("text/plain") or "(an output that is not shown)"
                yield "output", joined(text)
