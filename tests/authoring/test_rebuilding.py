import json

import pytest
from small_course import CHECKS_PATH, REFERENCE, REFERENCE_PATH, edit
from support.commands import grader, write_files


def cases(course):
    return {f"{path.parts[-4]}/{path.stem}": path.read_bytes() for path in course.glob("*/hw/cases/*.json")}


def rebuilt(course, *options):
    """The case files that a build changes, and its version."""
    before = cases(course)
    version = grader("build", "hw", *options, cwd=course).stdout.split()[-1]
    return {name for name, data in cases(course).items() if data != before[name]}, version


def refusal(course):
    write_files(course, {"ada.py": REFERENCE})
    return grader("grade", "hw", "ada.py", "--out", "out", cwd=course, expect=2).stderr


def test_fixing_one_exercise_leaves_the_other_as_it_was(course):
    edit(course / REFERENCE_PATH, {"x**3": "x**3 + 1"})
    assert "stale" in refusal(course)
    assert "[stale] assignments/hw/cases/cube.json" in grader("verify", "hw", cwd=course, expect=1).stdout
    changed, version = rebuilt(course)
    assert changed == {"assignments/cube", "solutions/cube"}
    assert version.startswith("v2-")

    edit(course / CHECKS_PATH, {"halves =": "# A remark.\nhalves ="})
    assert rebuilt(course) == (set(), version)


def test_an_edit_to_a_package_that_the_checks_import_draws_the_cases_again(course):
    helper = "assignments/hw/lab/sizes.py"
    write_files(course, {helper: "MOST = 60"})
    edit(course / CHECKS_PATH, {"halves =": "from lab.sizes import MOST\nhalves =", "60": "MOST"})
    grader("build", "hw", cwd=course)
    edit(course / helper, {"60": "600"})
    assert {"assignments/cube", "solutions/cube"} <= rebuilt(course)[0]


def test_reseeding_changes_only_the_hidden_cases(course):
    changed, version = rebuilt(course, "--reseed")
    assert changed == {"solutions/double", "solutions/cube"}
    assert version.startswith("v2-")


def test_a_case_file_that_was_edited_by_hand_is_refused_and_drawn_again(course):
    path = course / "solutions/hw/cases/cube.json"
    original = path.read_bytes()
    stored = json.loads(original)
    stored["scored"]["rtol"] = 0.5
    path.write_text(json.dumps(stored, separators=(",", ":")) + "\n", "utf-8")
    assert "stale" in refusal(course)
    assert "[stale] solutions/hw/cases/cube.json" in grader("verify", "hw", cwd=course, expect=1).stdout
    grader("build", "hw", cwd=course)
    assert path.read_bytes() == original


@pytest.mark.parametrize(("typed", "untouched"), [("hw.py", "hw.ipynb"), ("hw.ipynb", "hw.py")])
def test_work_typed_into_a_stub_is_never_overwritten(course, typed, untouched):
    folder = course / "assignments/hw"
    edit(folder / typed, {"raise NotImplementedError": "return x + x"})
    work = (folder / typed).read_bytes()
    edit(course / REFERENCE_PATH, {"Return twice x.": "Return 2x."})
    assert "typed into" in grader("build", "hw", cwd=course).stdout
    assert (folder / typed).read_bytes() == work
    assert "Return 2x." in (folder / untouched).read_text("utf-8")
    assert f"{typed}: Someone has typed" in grader("verify", "hw", cwd=course, expect=1).stdout


RARE_MISTAKE = """
from grader import wrong_answer

@wrong_answer("cube", "too large", "You stop at 2.5.")
def cube(x):
    return min(x, 2.5) ** 3
"""


def test_few_cases_still_show_each_known_mistake(course):
    checks = "from grader import exercise\nfrom grader.strategies import number\n"
    checks += 'exercise("double", number(), points=1)\nexercise("cube", number(), points=1, cases=10)\n'
    wrong = REFERENCE.replace("x**3", "min(x, 2.5) ** 3")
    write_files(course, {CHECKS_PATH: checks, "solutions/hw/mistakes.py": RARE_MISTAKE, "ada.py": wrong})
    for seed in "abc":
        write_files(course, {"solutions/hw/seed": seed})
        grader("build", "hw", cwd=course)
        grader("grade", "hw", "ada.py", "--out", "out", cwd=course)
        assert json.loads((course / "out/students/ada.json").read_bytes())["score"] == 1
