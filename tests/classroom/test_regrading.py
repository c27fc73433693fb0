"""A second run into the same folder."""

import shutil

import pytest
from support.answers import DOUBLED_PENALTY, REFERENCE
from support.commands import ROOT, course_copy, grade, grader, results_in, rows_in, write_files

HIDDEN_TEST = """
import numpy as np
import pytest

@pytest.mark.exercise("compute_cost_linear_reg", weight=5)
def test_penalty(student):
    assert student.compute_cost_linear_reg(np.zeros((1, 1)), np.zeros(1), np.ones(1), 0.0, 1.0) == {}
"""


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graded")
    grade(folder, {"ada.py": REFERENCE, "bob.py": DOUBLED_PENALTY})
    return folder


@pytest.fixture
def rerun(graded, tmp_path):
    shutil.copytree(graded, tmp_path, dirs_exist_ok=True)

    def again(*options, given="class", **settings):
        return grader(
            "grade", "regularization", "--out", tmp_path / "out", tmp_path / given, *options, **settings
        )

    return again


def scores(tmp_path):
    return {student: row["score"] for student, row in rows_in(tmp_path / "out").items()}


def test_only_a_changed_submission_is_graded_and_its_scores_are_listed(rerun, tmp_path):
    assert (tmp_path / "out/grades.csv").read_text().startswith("student,score,max_score")
    untouched = (tmp_path / "out/students/ada.json").stat().st_mtime_ns
    assert "Graded 0 of 2" in rerun().stdout
    write_files(tmp_path / "class", {"bob.py": REFERENCE})
    shown = rerun().stdout
    assert "Graded 1 of 2" in shown
    assert any(line.split()[:3] == ["bob", "85", "100"] for line in shown.splitlines())
    assert (tmp_path / "out/students/ada.json").stat().st_mtime_ns == untouched
    assert scores(tmp_path) == {"ada": "100", "bob": "100"}


def test_a_changed_assignment_regrades_everyone(rerun, tmp_path):
    course = course_copy(tmp_path / "course")
    assert "Graded 0 of 2" in rerun("--course", course).stdout
    write_files(course, {"solutions/regularization/test_more.py": HIDDEN_TEST.format("0.5")})
    shutil.rmtree(tmp_path / "class")
    assert (
        "Graded 2 of 2"
        in grader("grade", "regularization", "--out", tmp_path / "out", "--course", course).stdout
    )
    assert scores(tmp_path) == {"ada": "100", "bob": "80"}


def test_a_check_that_the_reference_fails_costs_nobody_points(rerun, tmp_path):
    course = course_copy(tmp_path / "course")
    write_files(course, {"solutions/regularization/test_more.py": HIDDEN_TEST.format("len(0.5)")})
    assert "does not get full marks" in rerun("--course", course, expect=2).stderr
    assert scores(tmp_path) == {"ada": "100", "bob": "85"}


def test_a_changed_grader_regrades_everyone(rerun, tmp_path):
    copy = shutil.copytree(ROOT / "grader", tmp_path / "newer/grader")
    settings = {"cwd": copy.parent, "env": {"PYTHONPATH": str(copy.parent)}}
    assert "Graded 0 of 2" in rerun("--course", ROOT, **settings).stdout
    (copy / "errors.py").write_text((copy / "errors.py").read_text() + "# changed\n")
    assert "Graded 2 of 2" in rerun("--course", ROOT, **settings).stdout


def test_a_damaged_result_or_lost_page_is_made_again(rerun, tmp_path):
    (tmp_path / "out/students/ada.json").write_text('{"format": 1, "ass')
    (tmp_path / "out/students/bob.html").unlink()
    assert "Graded 0 of 2" in rerun().stdout
    assert results_in(tmp_path / "out")["ada"]["score"] == 100
    assert (tmp_path / "out/students/bob.html").exists()


def test_a_replacement_and_an_adjustment_survive_reruns(rerun, tmp_path):
    adjustments = "student,points,reason\nada,-5,Shared her notebook\n"
    write_files(tmp_path / "out", {"replacements/bob.py": REFERENCE, "adjustments.csv": adjustments})
    rerun()
    write_files(tmp_path / "class", {"ada.py": DOUBLED_PENALTY})
    rerun()
    ada, bob = (results_in(tmp_path / "out")[student] for student in ("ada", "bob"))
    assert (ada["score"], ada["raw_score"]) == (80, 85)
    assert (bob["score"], bob["receipt"]["replacement"]) == (100, "bob.py")
    assert "Shared her notebook" in (tmp_path / "out/students/ada.html").read_text()


def test_a_late_file_with_a_roster_leaves_the_others_as_they_were(rerun, tmp_path):
    write_files(tmp_path, {"roster.csv": "username\nada\nbob\ncy\ndee\n", "cy.py": REFERENCE})
    rerun("--roster", tmp_path / "roster.csv")
    write_files(tmp_path / "out", {"replacements/bob.py": REFERENCE})
    rerun("--roster", tmp_path / "roster.csv", given="cy.py")
    expected = {"ada": "100", "bob": "100", "cy": "100", "dee": ""}
    assert scores(tmp_path) == expected
    assert "roster of an earlier run" in rerun().stdout
    assert scores(tmp_path) == expected
    assert [row["flags"] for row in rows_in(tmp_path / "out").values()] == ["", "", "", "no_submission"]


@pytest.mark.parametrize("own", ["grades.csv", "index.html", "students/ada.json"])
def test_the_users_own_files_are_never_replaced(tmp_path, own):
    write_files(tmp_path, {own: "mine"})
    assert (
        "in the way"
        in grader("grade", "regularization", "examples/class", "--out", tmp_path, expect=2).stderr
    )
    assert (tmp_path / own).read_text() == "mine"


def test_results_are_not_written_among_the_submissions(tmp_path):
    write_files(tmp_path, {"ada.py": REFERENCE})
    assert (
        "among the submissions"
        in grader("grade", "regularization", tmp_path, "--out", tmp_path, expect=2).stderr
    )


def test_another_assignments_folder_is_refused(rerun, tmp_path):
    refused = grader("grade", "solvers", tmp_path / "class", "--out", tmp_path / "out", expect=2)
    assert "holds the results of regularization" in refused.stderr
