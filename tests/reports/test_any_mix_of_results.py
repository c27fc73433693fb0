"""The class's reports hold every student, whichever kinds of result the class has."""

from itertools import combinations

from msgspec.structs import replace
from support.commands import ROOT

from grader.errors import UnreadableError
from grader.grading.results import bare_result, fault_result, unreadable_result
from grader.model.assignment import Manifest, read_stored
from grader.model.result import Adjustment, ExerciseResult
from grader.reports.class_tables import class_summary, grades_csv
from grader.reports.overview import overview_of, row_of
from grader.reports.pages import class_page


def test_every_mix():
    manifest = read_stored(ROOT / "assignments/regularization/assignment.json", Manifest)
    passed = tuple(ExerciseResult(spec.name, "passed", 25, 25) for spec in manifest.exercises)
    absent = bare_result(manifest, "s-absent", None, hidden=True)
    results = [
        replace(bare_result(manifest, "s-graded", 100, hidden=True), file="hw.py", exercises=passed),
        unreadable_result(manifest, "s-unreadable", UnreadableError("It is empty."), hidden=True),
        fault_result(manifest, "s-fault", "it died"),
        absent,
        replace(absent, student="s-excused", score=50, adjustments=(Adjustment(50, "Oral exam"),)),
    ]
    for size in range(1, len(results) + 1):
        for rows in combinations(map(row_of, results), size):
            for report in (class_page(rows), class_summary(rows, colour=False), grades_csv(rows).decode()):
                assert all(row.student in report for row in rows)
            assert overview_of(rows).scores == [100] * (rows[0].student == "s-graded")
