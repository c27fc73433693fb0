"""The screens for one question: marking an answer, editing the rubric, and the list of all answers."""

import re
from collections.abc import Iterator

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from msgspec import Struct

from grader.classroom.marking import MarkEntry, Marking, MarkQueue, Member, SharedAnswer, describe
from grader.classroom.record import RubricItem, StoredMark
from grader.intake.tables import read_points
from grader.model.result import ExerciseResult, LineComment, Result
from grader.model.submission import Cell
from grader.reports.pages import lines_of
from grader.reports.text import example_rows, finding_places
from grader.review.access import NotFoundError, marker, screen, site, whole_number

_MOST_LINES = 2_000  # that can be commented on; the rest of an answer's code is shown as one block
_REUSABLE_COMMENTS = 200

screens = Blueprint("marking", __name__)


class ToMark(Struct):
    """What an address says to mark."""

    question: MarkQueue
    answer: SharedAnswer
    only: Member | None  # the student of a personal mark
    shown: Member  # whose copy of the answer is on the screen

    @property
    def address(self) -> dict[str, str]:
        """`back` names the student whose page a regrade request was opened from."""
        kept = {name: request.args[name] for name in ("student", "back") if name in request.args}
        return {"question": self.question.name, "answer": self.answer.key, **kept}


class CodeLine(Struct):
    cell: int | None  # as in a stored LineComment
    number: int
    text: str
    is_faulty: bool = False
    file: str | None = None  # the module, in a package

    @property
    def field(self) -> str:
        return f"line-{self.file or self.cell}-{self.number}"


def _question(marking: Marking) -> MarkQueue:
    if not (question := marking.questions.get(request.args.get("question", ""))):
        raise NotFoundError("This class has no such question.")
    return question


def _subject(marking: Marking) -> ToMark:
    question = _question(marking)
    answer = question.answers.get(request.args.get("answer", ""))
    theirs, only = question.by_student.get(request.args.get("student", ""), (answer, None))
    if not answer or theirs is not answer or ("student" in request.args and not only):
        raise NotFoundError("This answer has changed, or no longer counts. Go on to the next.")
    example = whole_number(request.args.get("example", "0")) % len(answer.members)
    return ToMark(question, answer, only, only or answer.members[example])


def _work(marking: Marking, subject: ToMark) -> tuple[Result, ExerciseResult]:
    """What the checks gave, with no marks."""
    standing = subject.shown.standing
    result = standing.counted and marking.record.result(standing.counted, standing.file, whole=True)
    assert result
    return result, next(each for each in result.exercises if each.name == subject.question.name)


def _code(result: Result, exercise: ExerciseResult, *, whole: bool) -> Iterator[list[CodeLine]]:
    """The runs of lines to show. Unless `whole`, they are the definitions that the exercise is about.

    That leaves out the top of a file, where students write their names.
    """
    if exercise.answer:
        for position, cell in enumerate(exercise.answer.code):
            yield [CodeLine(position, *line) for line in enumerate(lines_of(cell), 1)]
        return
    places = [*finding_places(exercise), exercise.error.place if exercise.error else None]
    faulty = {(each.file, each.cell, each.line) for each in places if each}
    name = re.escape(exercise.name.rpartition(":")[2].partition(".")[0])
    defines = re.compile(rf"(?:(?:async +)?def|class) +{name}\b|{name} *=")
    sources: list[tuple[str | None, Cell]] = [(None, cell) for cell in result.code]
    for module, cell in (*sources, *((path, Cell(None, text)) for path, text in result.modules.items())):
        runs: list[list[CodeLine]] = [[]]
        for count, text in enumerate(lines_of(cell), 1):
            if not whole and re.match(r"\w", text):
                runs.append([])
            is_faulty = (module or result.file, cell.number, count) in faulty
            runs[-1].append(CodeLine(cell.number, count, text, is_faulty, module))
        for run in filter(None, runs):
            if whole or defines.match(run[0].text) or any(line.is_faulty for line in run):
                while len(run) > 1 and not run[-1].text.strip():
                    run.pop()
                yield run


def _previous(marking: Marking, subject: ToMark) -> str | None:
    """The key of the answer that this marker first marked before this one."""
    question, who = subject.question, marker()
    mine = (each for each in marking.record.marks if each.who == who and each.question == question.name)
    keys = list(dict.fromkeys(each.key for each in mine if not each.student and each.key in question.answers))
    earlier = keys[: keys.index(subject.answer.key)] if subject.answer.key in keys else keys
    return earlier[-1] if earlier else None


def _rubric_values(marking: Marking, question: MarkQueue) -> dict[str, object]:
    return {
        "question": question,
        "rubric": marking.marks.rubric(question.name),
        "progress": marking.progress(question),
    }


def _live(mark: StoredMark | None) -> StoredMark | None:
    return mark if mark and not mark.removed else None


def _typed(marking: Marking, subject: ToMark, mark: StoredMark) -> float | None:
    """What stands in the box for points. It is empty where the items alone give them."""
    if mark.items and not mark.offset:
        return None
    return marking.worth(subject.question, subject.answer, mark)


@screens.get("/next")
def next_answer() -> ResponseReturnValue:
    with site().folder.transaction() as marking:
        question = _question(marking)
        return _hand_out(marking, question, question.answers.get(request.args.get("after", "")))


def _hand_out(marking: Marking, question: MarkQueue, after: SharedAnswer | None) -> ResponseReturnValue:
    if answer := marking.claim_next(question, marker(), after):
        return redirect(url_for(".answer", question=question.name, answer=answer.key), 303)
    return redirect(url_for(".answers", question=question.name), 303)


@screens.get("/answer")
def answer() -> str:
    with site().folder.transaction() as marking:
        subject = _subject(marking)
        question, answer, only = subject.question, subject.answer, subject.only
        if not only:
            marking.claim(question, answer, marker())
        result, exercise = _work(marking, subject)
        last = marking.latest(answer, only)
        # A personal mark begins as a copy of the shared one.
        mark = _live(last) or (only and marking.mark_of(only))
        holder = None if only or marking.is_marked(answer) else marking.holders(question).get(answer.key)
        example, lines = exercise.counterexample, mark.lines if mark else ()
        history = marking.history(question, [only] if only else answer.members)
        return screen(
            "answer.html",
            **_rubric_values(marking, question),
            subject=subject,
            answer=answer,
            only=only,
            exercise=exercise,
            file=result.file,
            example=example and example_rows(example, raised=exercise.error is not None),
            example_number=answer.members.index(subject.shown),
            code=[*_code(result, exercise, whole=bool(only))] or [*_code(result, exercise, whole=True)],
            most_lines=_MOST_LINES if only or answer.is_written else 0,
            mark=mark,
            is_own=bool(_live(last)),
            typed=mark and _typed(marking, subject, mark),
            line_comments={(each.file, each.cell, each.line): each.text for each in lines},
            seen=last.number if last else 0,
            holder=holder if holder != marker() else None,
            personal=0 if only else marking.personal_marks(answer),
            comments=marking.comments(question)[:_REUSABLE_COMMENTS],
            history=[(each, describe(each)) for each in history],
            previous=None if only else _previous(marking, subject),
        )


@screens.post("/answer")
def save_mark() -> ResponseReturnValue:
    with site().folder.transaction() as marking:
        subject, form = _subject(marking), request.form
        question, answer, only = subject.question, subject.answer, subject.only
        entry = None if "remove" in form else _entry(marking, subject)
        marking.give(question, answer, only, entry, marker(), whole_number(form["seen"]))
        if student := subject.address.get("student") or subject.address.get("back"):
            position = [each.name for each in _work(marking, subject)[0].exercises].index(question.name) + 1
            return redirect(url_for("students.student", id=student, at=f"exercise-{position}"), 303)
        if entry is None:
            return redirect(url_for(".answer", question=question.name, answer=answer.key), 303)
        return _hand_out(marking, question, answer)


def _entry(marking: Marking, subject: ToMark) -> MarkEntry:
    form, lines = request.form, []
    if any(name.startswith("line-") for name in form):
        for run in _code(*_work(marking, subject), whole=True):
            lines += [
                LineComment(e.cell, e.number, e.text, form[e.field], e.file) for e in run if e.field in form
            ]
    typed = form.get("points", "").strip()
    items = tuple(map(whole_number, form.getlist("item")))
    return MarkEntry(items, read_points(typed) if typed else None, form.get("comment", ""), tuple(lines))


@screens.route("/rubric", methods=["GET", "POST"])
def rubric() -> str:
    """The parts of the marking screen that others can change. Asking for them renews the marker's claim."""
    with site().folder.transaction() as marking:
        question, form = _question(marking), request.form
        if request.method == "POST":
            old = None
            if form.get("number"):
                old = RubricItem(
                    whole_number(form["number"]), form["old_text"], read_points(form["old_points"])
                )
            if "count_from" in form:
                marking.count_from(question, form["count_from"] == "full", marker())
            elif old and "delete" in form:
                marking.delete_item(question, old, marker())
            else:
                marking.save_item(question, form["text"], read_points(form["points"]), marker(), old)
        elif "student" not in request.args and (
            answer := question.answers.get(request.args.get("answer", ""))
        ):
            marking.claim(question, answer, marker())
        return screen("rubric.html", **_rubric_values(marking, question))


@screens.get("/answers")
def answers() -> str:
    with site().folder.transaction() as marking:
        question, marks = _question(marking), marking.marks
        item = whole_number(request.args.get("item", "0"))
        rows, holders = [], marking.holders(question)
        uses = dict.fromkeys((each.number for each in marks.rubric(question.name).items), 0)
        for position, answer in enumerate(question.queue, 1):
            applying = [mark for member in answer.members if (mark := marking.mark_of(member))]
            chosen = [each for mark in applying for each in mark.items]
            for each in chosen:
                uses[each] += 1
            if not item or item in chosen:
                is_marked = len(applying) == len(answer.members)
                worth = {marking.worth(question, answer, mark) for mark in applying}
                who = ", ".join(dict.fromkeys(mark.who for mark in applying))
                rows.append((position, answer, sorted(worth), is_marked, who, holders.get(answer.key)))
        others = [each for each in marking.questions.values() if each.is_written and each is not question]
        return screen(
            "answers.html",
            **_rubric_values(marking, question),
            rows=rows,
            item=item,
            uses=uses,
            is_free=any(not marked and holder in (None, marker()) for _, _, _, marked, _, holder in rows),
            following=next((each for each in others if marking.progress(each).students_left), None),
            changes=[each for each in reversed(marking.record.rubrics) if each.question == question.name],
        )


@screens.get("/authors")
def authors() -> str:
    """The names are on a screen of their own, so that nothing on the marking screen gives them away."""
    with site().folder.transaction() as marking:
        subject = _subject(marking)
        members = [(each, marking.mark_of(each)) for each in subject.answer.members]
        return screen("authors.html", subject=subject, members=members)
