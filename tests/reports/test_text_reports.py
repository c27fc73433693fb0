import csv
import io
import re
import subprocess
import sys

import made_up_results as made_up
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from grader.model.result import CheckResult, Finding
from grader.model.submission import Flag, Identity, Place, Problem, Receipt
from grader.reports.class_tables import changed_scores, class_summary, grades_csv
from grader.reports.overview import overview_of, row_of
from grader.reports.pages import student_page
from grader.reports.terminal import render, render_exercise
from grader.reports.text import inert

ROWS = [row_of(result) for result in made_up.small_class()]
PIECES = ["::", ":", "##[", "#", "[", " ", "\n", "\r", "\t", "\x1b[1m", "\x85", "\ufe0f", "\xa0", "a" * 70]


def words(text):
    return " ".join(text.split())


def read_csv(rows):
    return list(csv.DictReader(io.StringIO(grades_csv(rows).decode("utf-8"), newline="")))


def test_a_failure_is_explained_in_order_and_in_ascii():
    text = render(made_up.result(output="hello\n" * 25), colour=False)
    expected = [
        "Regularization (version 3f2a9c1) File: ada.py FAILED cost 10/25",
        "Your squared-error term is right. Your penalty is twice",
        "FAIL penalty 0/5",
        "input X = [[1.0, 2.0]] y = [0.0]",
        f"expected 15.0 got 17.5 {made_up.DIFFERENCE}",
        "NameError: name 'm' is not defined at ada.py, line 12 return error.mean()",
        "PASSED loss 25/25",
        "| hello ... and 15 more lines",
        "Score: 60/100 (2 of 4 exercises passed)",
    ]
    assert re.search(".*".join(map(re.escape, expected)), words(text))
    assert text.isascii()


def test_a_finding_with_a_place_quotes_the_line_and_then_explains():
    text = render(made_up.result("ada", made_up.pinpointed("cost")), colour=False)
    first, second = made_up.SLIP.message.splitlines()
    assert f"10/25\n  Line 7:  {made_up.SLIP.place.text.strip()}\n  {first}\n  {second}\n" in text


@pytest.mark.parametrize(
    ("place", "label"),
    [
        (Place("ada.py", 2, 4, " x = 1"), "Cell 4, line 2"),
        (Place("tools.py", 2, None, "x = 1"), "tools.py, line 2"),
    ],
)
def test_a_line_is_quoted_once_where_the_error_is_on_it_too(place, label):
    exercise = replace(
        made_up.broken("f", Problem("Oops.", place)), diagnosis=(Finding(None, "Why.", place=place),)
    )
    assert (
        words(render_exercise(exercise, "ada.py", colour=False)) == f"ERROR f 0/25 {label}: x = 1 Why. Oops."
    )


@pytest.mark.parametrize("passed", [False, True])
def test_a_check_that_earned_nothing_says_why(passed):
    check = CheckResult("test_shape", passed, 0, 5, "It passed, but earns points only on a right answer.")
    result = made_up.result("ada", replace(made_up.wrong("cost"), checks=(check,)))
    assert check.message in render(result, colour=False) and check.message in student_page(result)


def test_flags_come_first_with_their_commands_whole():
    command = f"  python -m grader check '{'a long name ' * 8}.py'"
    text = render(made_up.result(flags=(Flag("several_candidates", f"Try:\n{command}"),)), colour=False)
    assert text.splitlines()[3:5] == ["Several candidates: Try:", command]


def test_the_snippet_stands_at_the_margin_ready_to_paste():
    assert f"\n{made_up.SNIPPET}\n" in render(made_up.result(), colour=False)


def test_colour_adds_nothing_but_colour():
    coloured = render(made_up.result(), colour=True)
    assert "\x1b[31m" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == render(made_up.result(), colour=False)


@pytest.mark.parametrize(
    ("expected", "got", "shown"),
    [
        (0.1 + 0.2, 1 / 3, "expected 0.3 got 0.333333"),
        (1.0, 1.00000001, "expected 1.0 got 1.00000001"),
        ({"db": 1.0, "dw": [2.0]}, [["NaN"], 1], "expected db = 1.0 dw = [2.0] got [[NaN], 1]"),
        (1.0, None, "got None"),
        (1.0, "1.0", "got '1.0'"),
        (
            [True, 28, "2024-01-05"],
            [1, 28.0, "nan"],
            "expected [True, 28, '2024-01-05'] got [1, 28.0, 'nan']",
        ),
        ([1234567.0, "..."], [7654321.0, "..."], "expected [1234567.0, ...] got [7654321.0, ...]"),
    ],
)
def test_values_are_short_and_still_differ(expected, got, shown):
    assert shown in words(render_exercise(made_up.wrong("cost", expected=expected, got=got), colour=False))


def test_a_failed_check_without_points_is_not_shown_as_a_pass():
    exercise = replace(made_up.right("cost"), checks=(CheckResult("fresh draws", False, 0, 0, "Off at 3."),))
    assert words(render_exercise(exercise, colour=False)) == "FAILED cost 25/25 FAIL fresh draws Off at 3."


def test_no_score_is_not_a_zero():
    text = words(render(made_up.ungraded("cy", "grader_fault", "A worker died."), colour=False))
    assert text.endswith("Grader fault: A worker died. Not graded.")


def test_huge_text_is_cut():
    assert len(render_exercise(made_up.wrong("cost", got=[0.5] * 100_000), colour=False)) < 2000


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
@example(made_up.HOSTILE)
@example("word " * 15 + "::error::wrapped")
def test_students_text_issues_no_escape_or_command(text):
    result = made_up.saying(text)
    reports = (
        inert(text),
        render(result, colour=False),
        class_summary([row_of(result)], colour=False),
        changed_scores([(text, 1.0, None)]),
    )
    for line in "\n".join(reports).replace("\ufe0f", "").split("\n"):
        assert line.isprintable()
        assert not line.lstrip().startswith("::")
        assert "##[" not in line


def test_ordinary_code_is_left_alone():
    assert inert("x[::2]  ## λ [é]") == "x[::2]  ## λ [é]"


def test_the_terminal_report_imports_no_heavy_library():
    code = "import sys, grader.reports.terminal; print({'jinja2', 'tabulate', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_grades_csv():
    assert grades_csv(ROWS).startswith(b"student,score,max_score,")
    rows = {row["student"]: row for row in read_csv(ROWS)}
    assert {student: row["score"] for student, row in rows.items()} == {
        "007": "5",
        "ada": "60",
        "bo": "70",
        "cy/d": "",
        "Zoë #1 50%": "100",
    }
    assert (rows["cy/d"]["flags"], rows["cy/d"]["points:cost"]) == ("no_submission", "")
    assert (rows["007"]["raw_score"], rows["007"]["adjustment_reasons"]) == ("0", "Shown in person (+5)")
    assert (rows["bo"]["late"], rows["ada"]["late"], rows["ada"]["points:cost"]) == ("yes", "", "10")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1', "＝1"])
def test_text_is_never_a_formula(text):
    data = grades_csv([row_of(made_up.saying(text))]).decode("utf-8")
    cells = [cell for mark in ",;" for row in csv.reader(io.StringIO(data), delimiter=mark) for cell in row]
    # The adjustment is a number, and stays one.
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))] == ["-1"]


def test_each_gradebook_id_has_a_column():
    known = made_up.result("zed", receipt=Receipt(Identity(ids={"canvas_id": "0047"})))
    assert [row["id:canvas_id"] for row in read_csv([ROWS[0], row_of(known)])] == ["", "0047"]


def test_a_small_class_is_listed():
    text = words(class_summary(ROWS, colour=False))
    for line in (
        "007 5/100 0 0 0 0 adjusted from 0/100",
        "cy/d not graded - - - - no submission",
        "#3 predict 3 of 4 75%",
        "5 students: 4 graded, 1 not graded, 1 flagged.",
        "Out of 100: mean 58.8, median 65, lowest 5, highest 100;",
    ):
        assert line in text


def test_a_large_class_gives_statistics_and_every_flag():
    graded = [row_of(made_up.result(f"graded{n}")) for n in range(100)]
    absent = [row_of(made_up.ungraded(f"absent{n}")) for n in range(100)]
    text = class_summary(graded + absent, colour=False)
    assert "graded7" not in text
    assert "mean 60," in text
    assert text.count("Nothing was handed in.") == 100


def test_an_empty_class():
    assert class_summary([], colour=False) == "0 students: 0 graded, 0 flagged."
    assert read_csv([]) == []


def test_mistakes_are_ranked_by_distinct_students():
    located, unknown = Finding("data", "The data term is off."), Finding(None, "Wrong.")
    results = [
        made_up.result("a", made_up.wrong("f"), made_up.wrong("g"), made_up.wrong("h")),
        made_up.result("b", made_up.wrong("f", located), made_up.broken("g"), made_up.wrong("h", unknown)),
        made_up.result("c", made_up.wrong("f", located), made_up.broken("g", Problem("Slow."), "timeout")),
        made_up.result("d", made_up.broken("f", Problem("Not there."), "missing")),
    ]
    assert [(each.title, each.students) for each in overview_of(map(row_of, results)).mistakes] == [
        ("data: wrong, cause not found", 2),
        ("missing or not written yet", 1),
        ("penalty: twice what it should be", 1),
        ("raised NameError", 1),
        ("ran out of time", 1),
        ("wrong answer, cause not found", 1),
    ]


def test_answers_with_no_known_cause_are_grouped_by_their_results():
    def row(student, signature, name="f", finding=Finding(None, "Wrong.")):  # noqa: B008
        return row_of(made_up.result(student, replace(made_up.wrong(name, finding), signature=signature)))

    rows = [row(student, signature) for student, signature in zip("abcdef", "yyxxxz", strict=True)]
    rows += [row("g", "x", "other"), row("h", "x", finding=made_up.SLIP), row("i", None), row("j", None)]
    assert [(each.title, each.students) for each in overview_of(rows).mistakes] == [
        ("wrong answer, cause not found", 4),
        ("f: the same wrong results, cause not found (group 1)", 3),
        ("f: the same wrong results, cause not found (group 2)", 2),
        ("a missing factor", 1),
    ]


def test_changed_scores():
    text = words(changed_scores([("007", None, 12.5), ("1e5", 100.0, 0.0)]))
    assert text.startswith("2 scores changed:")
    assert text.endswith("007 not graded 12.5 1e5 100 0")
