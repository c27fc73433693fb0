import argparse
import json
import re
from xml.etree import ElementTree

import made_up_results as made_up
import pytest
from msgspec.structs import replace

from grader.cli import student
from grader.errors import UsageError
from grader.integrations.classroom50 import result_json
from grader.integrations.github import annotations, job_summary
from grader.integrations.gradescope import results_json
from grader.model.result import for_student, to_json
from grader.model.submission import Cell, Flag, Place
from grader.reports.junit import junit_xml
from grader.reports.pages import student_page
from grader.reports.terminal import render

HOSTILE = made_up.saying(made_up.HOSTILE + ",x=%0A")
FAULT = made_up.ungraded("ada", "grader_fault", "A worker died.")
RUNNER = {
    "CLASSROOM": "ml",
    "ASSIGNMENT": "week-3",
    "SUBMISSION_TAG": "submit/1",
    "COMMIT_URL": "https://example.org/commit",
    "RELEASE_URL": "https://example.org/release",
}


def test_the_job_summary_has_the_score_and_diagnosis():
    text = job_summary(made_up.result())
    assert text.startswith("## Score: 60/100\n")
    assert "| `cost` | ❌ failed | 10/25 |" in text
    assert f"    {made_up.DOUBLED.message}\n" in text


def test_students_text_is_only_in_code_spans_and_blocks():
    def markup(result):
        lines = [line for line in job_summary(result).split("\n") if line and not line.startswith("    ")]
        return [re.sub("`[^`|]+`", "", line) for line in lines]

    assert markup(HOSTILE) == markup(made_up.saying("plain"))


def test_the_job_summary_stays_under_the_limit():
    exercise = replace(made_up.wrong("cost"), advice=("😀" * 2000,) * 10)
    text = job_summary(made_up.result("ada", *[exercise] * 30))
    assert 900_000 < len(text.encode()) < 2**20
    assert text.endswith("The rest is in the job's log.\n")


def test_annotations_are_on_the_error_or_else_the_definition():
    first, second = annotations(made_up.result(), "week 3").splitlines()
    assert first.startswith("::error file=week 3/ada.py,line=4,title=cost (10/25)::Your squared-error")
    assert second.startswith("::error file=week 3/ada.py,line=12,title=gradient (0/25)::NameError")
    assert annotations(made_up.result("ada", made_up.right("cost")), ".") == ""


def test_each_line_of_a_diagnosis_is_annotated():
    second = replace(made_up.SLIP, place=Place("lib/tools.py", 3))
    cost = replace(made_up.pinpointed("cost"), diagnosis=(made_up.SLIP, second), error=made_up.NAME_ERROR)
    lines = annotations(made_up.result("ada", cost, made_up.wrong("gradient")), ".").splitlines()
    assert [line.partition(",title")[0] for line in lines] == [
        "::error file=ada.py,line=7",
        "::error file=ada.py,line=10",
        "::error file=lib/tools.py,line=3",
    ]


@pytest.mark.parametrize(
    "report",
    [
        lambda result: render(result, colour=True),
        student_page,
        job_summary,
        lambda result: annotations(result, "."),
        lambda result: junit_xml(result).decode(),
        lambda result: results_json(result, result, "visible").decode(),
    ],
    ids=["terminal", "page", "summary", "annotations", "junit", "gradescope"],
)
def test_a_student_gets_the_line_and_nothing_that_is_for_staff(report):
    result = made_up.result("ada", made_up.pinpointed("cost"))
    text = report(result)
    assert "Line 7" in text and made_up.SLIP.place.text.strip() in text and "A factor is missing." in text
    assert text == report(for_student(result))


def test_the_json_of_check_holds_nothing_that_is_for_staff(monkeypatch, capsysbinary):
    result = made_up.result("ada", made_up.pinpointed("cost"))
    monkeypatch.setattr(student, "checked", lambda *_, **__: result)
    parser = argparse.ArgumentParser()
    student.add_check_arguments(parser)
    assert student.run_check(parser.parse_args(["--json"])) == 1
    printed = capsysbinary.readouterr().out
    for secret in (made_up.MENDED.encode(), b"4711"):
        assert secret in to_json(result) and secret not in printed
    [finding] = json.loads(printed)["exercises"][0]["diagnosis"]
    assert finding["place"] == {"file": "ada.py", "cell": None, "line": 7, "text": made_up.SLIP.place.text}


def test_a_notebooks_annotation_names_the_cell():
    cells = (Cell(2, "def cost(): ..."), Cell(5, "\ndef cost(): ...\ndef costly(): ..."))
    result = made_up.result("ada", made_up.wrong("cost"), file="a.ipynb", code=cells)
    assert annotations(result, ".").startswith(
        "::error file=a.ipynb,title=cost (10/25)%2C cell 5%2C line 2::"
    )


def test_students_text_adds_no_command_or_property():
    lines = annotations(HOSTILE, "").splitlines()
    assert len(lines) == 3
    for line in lines:
        assert re.fullmatch(r"::(error|warning) (file=[^,:]+,line=1,)?title=[^,:]+::.+", line)
        assert line.isprintable()
        assert "##[" not in line
        assert "x=%250A" in line


def test_junit():
    suite = ElementTree.fromstring(junit_xml(made_up.result()))[0]
    assert suite.attrib == {"name": "regularization", "tests": "4", "failures": "1", "errors": "1"}
    assert [case[0].tag for case in suite] == ["failure", "error", "system-out", "system-out"]
    assert suite[0][0].get("message") == made_up.DOUBLED.message


def test_junit_is_valid_whatever_the_characters():
    case = ElementTree.fromstring(junit_xml(HOSTILE))[0][0]
    assert "<script>" in case[0].text
    assert r"\x00\ufffe" in case.get("name")


def test_junit_reports_an_ungraded_file_as_an_error():
    assert ElementTree.fromstring(junit_xml(FAULT)).find(".//error").get("message") == "A worker died."


def test_classroom50():
    data = json.loads(result_json(made_up.result("ada", replace(made_up.wrong("cost"), score=24.9)), RUNNER))
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", data.pop("datetime"))
    assert data == {
        "schema": "classroom50/result/v1",
        "classroom": "ml",
        "assignment": "week-3",
        "submission": "submit/1",
        "commit": "https://example.org/commit",
        "release": "https://example.org/release",
        "review": "https://example.org/commit",
        "score": 24,
        "max-score": 25,
        "tests": [{"test-name": "cost", "passed": False, "score": 24, "max-score": 25}],
    }
    assert isinstance(data["max-score"], int)


def test_classroom50_without_a_score_or_a_runner():
    assert [test["passed"] for test in json.loads(result_json(FAULT, RUNNER))["tests"]] == [False]
    with pytest.raises(UsageError, match="CLASSROOM"):
        result_json(FAULT, {})


def test_gradescope_shows_only_public_results_at_once():
    hidden = replace(made_up.saying("SECRET"), score=7.5, version="3f2a9c1")
    data = json.loads(results_json(made_up.result(), hidden, "after_published"))
    tests = data.pop("tests")
    visible = [test for test in tests if test["visibility"] == "visible"]
    assert [test["status"] for test in visible] == ["failed", "failed", "passed", "passed"]
    assert not any("score" in test for test in visible)
    assert "SECRET" not in json.dumps([data, visible])
    assert [(test["max_score"], test["visibility"]) for test in tests if "score" in test] == [
        (25, "after_published")
    ]
    assert (data["score"], data["output_format"]) == (7.5, "text")
    assert "Graded file: ada.py" in data["output"]


def test_gradescope_says_at_once_that_a_zero_was_not_earned():
    result = replace(FAULT, flags=(Flag("grader_fault", "The cause."),))
    data = json.loads(results_json(result, result, "hidden"))
    assert data["output"].startswith("NOT GRADED")
    assert "no fault of yours" in data["output"]
    assert "The cause." in data["output"]
    assert data["extra_data"]["graded"] is False


def test_gradescope_refuses_an_unknown_visibility():
    with pytest.raises(UsageError, match="after_published"):
        results_json(FAULT, FAULT, "later")
