"""The two HTML pages, a student's and the class's, made from the files in templates/.

Each page is one file that fetches nothing. Its security policy lets only our own style and script run.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from markupsafe import Markup

from grader.files import file_stem
from grader.model.result import CheckResult, ExerciseResult, LineComment, Result, Status
from grader.model.submission import Cell, Place
from grader.reports import text
from grader.reports.overview import ExerciseRow, Overview, StudentRow, exercise_row, head_count, overview_of
from grader.reports.text import check_message, example_rows, status_of, tally, unix_newlines

if TYPE_CHECKING:
    from jinja2 import Environment

Run = tuple[str, str | None]  # some lines of code, and an anchor if they are one marked line


STUDENT_ASSETS = ("student.css", "student.js")
CLASS_ASSETS = ("class.css", "class.js")

_BANDS = 10
_CHECKS = {"public": "the public checks only", "hidden": "all checks, public and hidden"}

# What staff can do about a flag. The words in backticks follow `grader decide DIR`.
_NEXT_STEPS = {
    "no_submission": "To post a zero: `zero ID`. If they have left the class: `withdraw ID`.",
    "group_submitted": "If the group hands in together: `share ID`. If each works alone: `zero ID`.",
    "not_fetched": "Mend the address or its access, and fetch again. Or `accept ID`, or `zero ID`.",
    "not_on_roster": "Add them to the roster, or say who they are with `same ID ID`. Or `withdraw ID`.",
    "ambiguous_identity": "Say `same ID ID` or `different ID ID`.",
    "several_candidates": "If the right file was graded: `accept ID`. Otherwise: `choose ID --file PATH`.",
    "several_attempts": "List them with `show ID`. Then `accept ID`, or `choose ID --attempt N`.",
    "untouched": "Ask whether the work was saved. Then add a replacement file, or `accept ID`.",
    "missing_package": "Install the package and grade again, or `accept ID`.",
    "not_run": "Read the answer. If it is right, give its points back in review. Then `accept ID`.",
    "other_version": "If that line works with their versions, add a mended replacement file. Or `accept ID`.",
    "grader_fault": "Grade again.",
    "not_graded": "Grade again.",
    "outdated": "Grade their submission again, or `accept ID`.",
}
_USUAL_STEP = "Open their page. Then add a replacement file, or `accept ID` to post the score as it is."


# What a student can do about a flag.
_STUDENTS_STEPS = {
    "unreadable": "Check that this is the saved script or notebook itself. Hand that in, if you may.",
    "refused": "Hand in only the files that the assignment asks for, if you still may.",
    "no_submission": "If you did hand something in, send your course's staff the receipt.",
    "group_submitted": "If your group handed in for you, tell your course's staff.",
    "not_fetched": "Check that your repository is still there, and that your course's staff can read it.",
    "several_candidates": "If the file named at the top is not the one that you meant, say which it is.",
    "several_attempts": "If this is not the attempt that you meant, say which it is.",
    "untouched": "If you wrote answers, they were not saved here. Save them, and hand in again if you may.",
    "missing_package": "Use only the packages that the assignment names, or ask about this one.",
}
_NO_STEP = "Nothing: your course's staff can see this too, and will settle it."
_HELD = "Your score is not final until your course's staff have looked."


def render(name: str, assets: tuple[str, ...], /, *, served: bool = False, **values: object) -> str:
    """Fills in a template. `assets` name the style sheets and scripts that it inlines, after page's own.

    A name that begins with "review/" lies in that package. Only a page that is `served` may call its server.
    """
    return _environment().get_template(name).render(values, **_inlined(assets, served))


def _markdown(source: str) -> Markup:
    try:
        from grader.reports.markdown import to_html
    except ModuleNotFoundError:  # a students' folder installs no Markdown parser
        return Markup('<pre class="block">{}</pre>').format(source)
    return to_html(source)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(_source), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters.update(
        points=text.points,
        signed=text.signed,
        out_of=text.out_of,
        percent=text.percent,
        counted=text.counted,
        flag_title=text.flag_title,
        line_label=text.line_label,
        error_place=text.error_place,
        score_of=text.score_of,
        marking_note=text.marking_note,
        status_word=text.STATUS_WORDS.__getitem__,
        markdown=_markdown,
        comment_place=_comment_place,
        head_count=head_count,
        exercise_row=exercise_row,
    )
    return environment


@cache
def _inlined(assets: tuple[str, ...], served: bool) -> dict[str, Markup]:
    style, script = (
        "".join(_source(name) for name in (f"page{suffix}", *assets) if name.endswith(suffix))
        for suffix in (".css", ".js")
    )
    calls = "connect-src 'self'; form-action 'self'" if served else "form-action 'none'"
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        f"base-uri 'none'; {calls}"
    )
    return {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}


def _source(name: str) -> str:
    """A template without its indentation, which would otherwise be in every student's file."""
    package, _, name = name.rpartition("/")
    source = (files("grader") / (package or "reports") / "templates" / name).read_text(encoding="utf-8")
    return "".join(line.lstrip() for line in source.splitlines(keepends=True))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def student_page(result: Result) -> str:
    return render("student.html", STUDENT_ASSETS, served=False, **student_values(result))


def student_values(result: Result) -> dict[str, Any]:
    """What student.html is filled in with."""
    errors = [exercise.error for exercise in result.exercises if exercise.error]
    places = [problem.place for problem in (*errors, *result.notes) if problem.place]
    places += [place for exercise in result.exercises for place in text.finding_places(exercise)]
    marks = [exercise.mark for exercise in result.exercises if exercise.mark]
    remarked = [_comment_place(comment, result) for mark in marks for comment in mark.lines]
    anchors, listings = _listings(result, [*places, *remarked])
    steps = dict.fromkeys(_STUDENTS_STEPS[each.kind] for each in result.flags if each.kind in _STUDENTS_STEPS)
    is_shared = len(errors) == len(result.exercises) > 1 and len(set(errors)) == 1
    return {
        "result": result,
        "tally": tally(result),
        "facts": _facts(result),
        "next_steps": [*steps, _HELD if steps else _NO_STEP] if result.checks == "hidden" else [],
        "shared_error": errors[0] if is_shared else None,
        "exercises": [_exercise(exercise) for exercise in result.exercises],
        "anchors": anchors,
        "remarked": {anchors.get(place) for place in remarked},
        "listings": listings,
    }


def _comment_place(comment: LineComment, result: Result) -> Place:
    return Place(comment.file or result.file or "", comment.line, comment.cell, comment.code)


def _exercise(
    exercise: ExerciseResult,
) -> tuple[ExerciseResult, Status, list[tuple[CheckResult, str]], list[tuple[str, str]]]:
    example = exercise.counterexample
    return (
        exercise,
        status_of(exercise),
        [(check, check_message(check, exercise)) for check in exercise.checks],
        example_rows(example, raised=exercise.error is not None) if example else [],
    )


def _facts(result: Result) -> list[tuple[str, str]]:
    receipt = result.receipt
    submitted = (receipt.submitted_at or "").replace("T", " "), "late" if receipt.late else ""
    facts = {
        "File": result.file,
        "Replacement from staff": receipt.replacement,
        "Submitted": ", ".join(filter(None, submitted)),
        "Due": (receipt.due or "").replace("T", " "),
        "Not counted": "a later attempt, which was late" if receipt.late_attempt else None,
        "Section": receipt.section,
        "Group": receipt.group,
        "Commit": receipt.commit,
        "Email": receipt.identity.email,
        "Scored by": _CHECKS[result.checks] if result.file else None,
        "Version": result.version,
    }
    return [(label, value) for label, value in facts.items() if value]


def _listings(
    result: Result, places: list[Place]
) -> tuple[dict[Place, str], list[tuple[str, str, list[Run]]]]:
    """The anchor of each place that is listed; and each cell or module that was graded, with its heading."""
    parts = [(result.file, cell, "") for cell in result.code if cell.text.strip()]
    parts += [
        (path, Cell(None, code), f"module-{at}-") for at, (path, code) in enumerate(result.modules.items(), 1)
    ]
    anchors: dict[Place, str] = {}
    listings = []
    for file, cell, prefix in parts:
        own = [
            p for p in places if (p.file, p.cell) == (file, cell.number) and 0 < p.line <= len(lines_of(cell))
        ]
        anchors |= {place: prefix + _anchor(place.cell, place.line) for place in own}
        number, numbers, runs = listing(cell, {place.line for place in own}, prefix)
        listings.append((str(file) if prefix else f"Cell {number}" if number else "", numbers, runs))
    return anchors, listings


def listing(cell: Cell, marked: set[int], prefix: str = "") -> tuple[int | None, str, list[Run]]:
    """A cell in a few runs of lines, since a template's loop over each line would cost too much."""
    lines = lines_of(cell)
    runs: list[Run] = []
    start = 0
    for number in sorted(marked):
        runs.append(("\n".join([*lines[start : number - 1], ""]), None))
        runs.append((f"{lines[number - 1]}\n", prefix + _anchor(cell.number, number)))
        start = number
    runs.append(("\n".join(lines[start:]), None))
    return cell.number, _line_numbers(len(lines)), runs


def lines_of(cell: Cell) -> list[str]:
    return unix_newlines(cell.text).rstrip().split("\n")


@lru_cache(maxsize=128)
def _line_numbers(count: int) -> str:
    return "\n".join(map(str, range(1, count + 1)))


def _anchor(cell: int | None, line: int) -> str:
    return f"line-{line}" if cell is None else f"cell-{cell}-line-{line}"


def class_page(rows: Iterable[StudentRow]) -> str:
    return render("class.html", CLASS_ASSETS, served=False, link=_link, **class_values(rows))


def class_values(rows: Iterable[StudentRow]) -> dict[str, Any]:
    """What class.html is filled in with, but for `link`, which gives the address of a row's student."""
    overview = overview_of(rows)
    names = [exercise.name for exercise in overview.exercises]
    ranks = {mistake.title: rank for rank, mistake in enumerate(overview.mistakes)}
    exercises = (exercise for row in overview.rows for exercise in row.exercises)
    return {
        "overview": overview,
        "title": overview.rows[0].title if overview.rows else "Class results",
        "versions": sorted({row.version for row in overview.rows if row.version}),
        "graded": len(overview.scores),
        "bands": _bands(overview),
        "next_steps": {kind: _NEXT_STEPS.get(kind, _USUAL_STEP).split("`") for kind in overview.flags},
        "has_names": any(row.receipt.identity.name not in (None, row.student) for row in overview.rows),
        "has_staff_notes": any(exercise.mends or exercise.hidden_example for exercise in exercises),
        "table": ((row, _answers(row, names), _mistake_ranks(row, ranks)) for row in overview.rows),
    }


def _link(row: StudentRow) -> str:
    return f"students/{quote(file_stem(row.student))}.html"


def _answers(row: StudentRow, names: list[str]) -> list[ExerciseRow | None]:
    by_name = {exercise.name: exercise for exercise in row.exercises}
    return [by_name.get(name) for name in names]


def _mistake_ranks(row: StudentRow, ranks: dict[str, int]) -> str:
    made = {ranks[title] for exercise in row.exercises for title in exercise.mistakes if title in ranks}
    return " ".join(map(str, sorted(made)))


def _bands(overview: Overview) -> list[tuple[float, int]]:
    """The lowest score and the head count of each tenth of the points, and then of full marks."""
    top = overview.max_score
    # Rounding keeps a score that is on a boundary, such as 0.7 of 7, out of the band below.
    counts = Counter(
        _BANDS if score >= top else int(round(max(score, 0) * _BANDS / (top or 1), 9))
        for score in overview.scores
    )
    return [(top * band / _BANDS, counts[band]) for band in range(_BANDS + 1)]
