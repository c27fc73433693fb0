import pytest
from small_course import CHECKS_PATH, REFERENCE, REFERENCE_PATH, edit
from support.commands import grader, results_in, write_files

CUBE = 'exercise("cube", halves, points=6'
HIDDEN_TEST = 'import pytest\n\n@pytest.mark.exercise("cube")\ndef test_it(student):\n    assert {}\n'


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (REFERENCE_PATH, "x**3", "x**", "hw.py, line 7: SyntaxError"),
        (REFERENCE_PATH, "x**3", "y**3", "hw.py, line 7: NameError"),
        (REFERENCE_PATH, "    return 2", "    # BEGIN SOLUTION\n    return 2", "hw.py, line 3: this BEGIN"),
        (CHECKS_PATH, "points=6", "points=-6", "checks.py, line 7: ValueError: points must be 0 or more"),
        (CHECKS_PATH, "n / 2", "n / 0", "checks.py, line 5: ZeroDivisionError"),
        (CHECKS_PATH, '"cube"', '"cubed"', "checks.py, line 7 (cubed): LookupError"),
        (
            CHECKS_PATH,
            CUBE,
            f'{CUBE}, gradient=Gradient("double", "x")',
            "line 7 (cube): ValueError: the reference is not the gradient",
        ),
    ],
)
def test_a_broken_source_is_named_by_file_and_line(course, path, old, new, message):
    edit(course / path, {old: new})
    error = grader("verify", "hw", cwd=course, expect=2).stderr
    assert message in error
    assert "Traceback" not in error


def test_a_slip_in_a_judge_stops_the_grading(course):
    edit(course / CHECKS_PATH, {CUBE: f"{CUBE}, judge=lambda got, expected, x: got == expcted"})
    grader("build", "hw", cwd=write_files(course, {"ada.py": REFERENCE}))
    error = grader("grade", "hw", "ada.py", "--out", "out", cwd=course, expect=2).stderr
    assert "checks.py, line 7: NameError" in error


def test_a_slip_in_a_hidden_test_costs_no_student_a_point(course):
    files = {"solutions/hw/test_more.py": HIDDEN_TEST.format("studnt.cube(2) == 8"), "ada.py": REFERENCE}
    grader("build", "hw", cwd=write_files(course, files))
    assert "test_more.py, line 5: NameError" in grader("verify", "hw", cwd=course, expect=2).stderr
    done = grader("grade", "hw", "ada.py", "--out", "out", cwd=course, expect=None)
    assert done.returncode
    assert all(result["score"] is None for result in results_in(course / "out").values())


def test_a_hidden_test_that_the_reference_fails_is_a_finding(course):
    write_files(course, {"solutions/hw/test_more.py": HIDDEN_TEST.format("student.cube(2) == 6")})
    grader("build", "hw", cwd=course)
    report = grader("verify", "hw", cwd=course, expect=1).stdout
    assert "the reference gets 3 of 6 from the hidden checks" in report
    assert "test_more.py, line 5: AssertionError" in report


def test_a_slip_in_a_plot_is_named_by_its_line(course):
    plots = "from grader import plot\n\nplot('Cube', lambda student: student.cub(2), needs='cube')(print)"
    grader("build", "hw", cwd=write_files(course, {"assignments/hw/plots.py": plots}))
    assert "plots.py, line 3: AttributeError" in grader("verify", "hw", cwd=course, expect=2).stderr


def test_a_mistake_that_is_right_is_named_by_its_line(course):
    mistakes = "from grader import wrong_answer\n\nwrong_answer('cube', 'a', 'b')(lambda x: x * x * x)"
    write_files(course, {"solutions/hw/mistakes.py": mistakes})
    assert "mistakes.py, line 3: the mistake 'a' never" in grader("build", "hw", cwd=course, expect=2).stderr
