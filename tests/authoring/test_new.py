import pytest
from support.commands import grade, grader


def test_a_new_assignment_verifies_and_grades_in_an_empty_folder(tmp_path):
    course = tmp_path / "my course"
    grader("new", "hw-1", "--course", course)
    assert "no findings" in grader("verify", "hw-1", cwd=course).stdout

    reference = course / "solutions/hw-1/hw-1.py"
    files = {
        "ada.py": reference.read_bytes(),
        "bob.ipynb": (course / "assignments/hw-1/hw-1.ipynb").read_bytes(),
    }
    results = grade(tmp_path, files, name="hw-1", course=course)
    assert (results["ada"]["score"], results["bob"]["score"]) == (100, 0)

    reference.write_text("mine", "utf-8")
    for name in ("hw-1", "HW-1"):
        assert "already exists" in grader("new", name, cwd=course, expect=2).stderr
    assert reference.read_text("utf-8") == "mine"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../up", "letters"),
        ("hw 1", "letters"),
        ("checks", "another meaning"),
        ("numpy", "would hide"),
        ("random", "would hide"),
    ],
)
def test_a_name_that_would_not_work_is_refused(tmp_path, name, cause):
    assert cause in grader("new", name, cwd=tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())
