"""A whole class as one self-contained HTML page."""

from collections import Counter
from collections.abc import Iterable
from urllib.parse import quote

from grader.reports.overview import Overview, overview_of
from grader.reports.pages import page_template
from grader.reports.rows import ExerciseRow, Row
from grader.reports.stored import file_stem

_BANDS = 10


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
