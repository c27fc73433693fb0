"""The two HTML pages, a student's and the class's, made from the files in templates/.

Each page is one file that fetches nothing. Its security policy lets only our own style and script run.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from grader.files import file_stem
from grader.model.result import CheckResult, ExerciseResult, Result, Status
from grader.model.submission import Cell, Place
from grader.reports import text
from grader.reports.overview import ExerciseRow, Overview, Row, overview_of
from grader.reports.text import check_message, example_rows, status_of, tally, unix_newlines

Run = tuple[str, str | None]  # some lines of code, and an anchor if they are one marked line


_BANDS = 10

# What staff can do about a flag. The words in backticks follow `grader decide DIR`.
_NEXT_STEPS = {
    "no_submission": "To post a zero: `zero ID`. If they have left the class: `withdraw ID`.",
    "not_fetched": "Mend the address or its access, and fetch again. Or `accept ID`, or `zero ID`.",
    "not_on_roster": "Add them to the roster, or say who they are with `same ID ID`. Or `withdraw ID`.",
    "ambiguous_identity": "Say `same ID ID` or `different ID ID`.",
    "several_candidates": "If the right file was graded: `accept ID`. Otherwise: `choose ID --file PATH`.",
    "several_attempts": "List them with `show ID`. Then `accept ID`, or `choose ID --attempt N`.",
    "untouched": "Ask whether the work was saved. Then add a replacement file, or `accept ID`.",
    "missing_package": "Install the package and grade again, or `accept ID`.",
    "other_version": "If that line works with their versions, add a mended replacement file. Or `accept ID`.",
    "grader_fault": "Grade again.",
    "not_graded": "Grade again.",
    "outdated": "Grade their submission again, or `accept ID`.",
}
_USUAL_STEP = "Open their page. Then add a replacement file, or `accept ID` to post the score as it is."


@cache
def page_template(name: str) -> Template:
    """Compiles templates/NAME.html, which inlines page.css, NAME.css and NAME.js."""
    style, script = _source("page.css") + _source(f"{name}.css"), _source(f"{name}.js")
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
    )
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    constants = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    return environment.get_template(f"{name}.html", globals=constants)


def _source(name: str) -> str:
    """A template without its indentation, which would otherwise be in every student's file."""
    source = (files("grader.reports") / "templates" / name).read_text(encoding="utf-8")
    return "".join(line.lstrip() for line in source.splitlines(keepends=True))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def student_page(result: Result) -> str:
    errors = [exercise.error for exercise in result.exercises if exercise.error]
    places = [problem.place for problem in (*errors, *result.notes) if problem.place]
    places += [place for exercise in result.exercises for place in text.finding_places(exercise)]
    anchors = {place: _anchor(place.cell, place.line) for place in places if _is_listed(place, result)}
    return page_template("student").render(
        result=result,
        tally=tally(result),
        facts=_facts(result),
        exercises=[_exercise(exercise) for exercise in result.exercises],
        anchors=anchors,
        listings=[
            _listing(cell, {place.line for place in anchors if place.cell == cell.number})
            for cell in result.code
            if cell.text.strip()
        ],
    )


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
        "Checks": result.checks,
        "Version": result.version,
    }
    return [(label, value) for label, value in facts.items() if value]


def _is_listed(place: Place, result: Result) -> bool:
    """False for a line of another of the student's files."""
    return place.file == result.file and any(
        cell.number == place.cell and 1 <= place.line <= len(_lines(cell)) for cell in result.code
    )


def _listing(cell: Cell, marked: set[int]) -> tuple[int | None, str, list[Run]]:
    """A cell in a few runs of lines, since a template's loop over each line would cost too much."""
    lines = _lines(cell)
    runs: list[Run] = []
    start = 0
    for number in sorted(marked):
        runs.append(("\n".join([*lines[start : number - 1], ""]), None))
        runs.append((f"{lines[number - 1]}\n", _anchor(cell.number, number)))
        start = number
    runs.append(("\n".join(lines[start:]), None))
    return cell.number, _line_numbers(len(lines)), runs


def _lines(cell: Cell) -> list[str]:
    return unix_newlines(cell.text).rstrip().split("\n")


@lru_cache(maxsize=128)
def _line_numbers(count: int) -> str:
    return "\n".join(map(str, range(1, count + 1)))


def _anchor(cell: int | None, line: int) -> str:
    return f"line-{line}" if cell is None else f"cell-{cell}-line-{line}"


def class_page(rows: Iterable[Row]) -> str:
    overview = overview_of(rows)
    names = [exercise.name for exercise in overview.exercises]
    ranks = {mistake.title: rank for rank, mistake in enumerate(overview.mistakes)}
    return page_template("class").render(
        overview=overview,
        title=overview.rows[0].title if overview.rows else "Class results",
        versions=sorted({row.version for row in overview.rows if row.version}),
        graded=len(overview.scores),
        bands=_bands(overview),
        link=_link,
        next_steps={kind: _NEXT_STEPS.get(kind, _USUAL_STEP).split("`") for kind in overview.flags},
        has_staff_notes=any(
            each.mends or each.hidden_example for row in overview.rows for each in row.exercises
        ),
        table=((row, _answers(row, names), _mistake_ranks(row, ranks)) for row in overview.rows),
    )


def _link(row: Row) -> str:
    return f"students/{quote(file_stem(row.student))}.html"


def _answers(row: Row, names: list[str]) -> list[ExerciseRow | None]:
    by_name = {exercise.name: exercise for exercise in row.exercises}
    return [by_name.get(name) for name in names]


def _mistake_ranks(row: Row, ranks: dict[str, int]) -> str:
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
