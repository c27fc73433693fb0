"""A class as it really arrives, from the download to the rows."""

import json
import random
import re

import pytest
from support.answers import DOUBLED_PENALTY, LINEAR_COST, REFERENCE, notebook_of, with_body
from support.commands import (
    ROOT,
    course_copy,
    exercises_of,
    grade,
    grader,
    reference_of,
    rows_in,
    student_folder,
    write_files,
)
from support.downloads import tarred, zipped

STUB = (ROOT / "assignments/regularization/regularization.py").read_text("utf-8")
UNTIDY = notebook_of(
    "%matplotlib inline\nfrom lab_utils import sigmoid, plot_data\n!pip install seaborn",
    "X, y = load_data('houses.txt')\nname = input()\nimport sys; sys.exit()",
    REFERENCE.split("def compute_cost_linear_reg")[1].join(["def compute_cost_linear_reg", ""]),
    "for step in range(10**9):\n    w = w - compute_gradient_linear_reg(X, y, w, 0, 1)[1]",
    "print 'done'",
)
NEEDS_SCALE = with_body(LINEAR_COST, "return SCALE * right(X, y, w, b, lambda_)")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("untidy")


@pytest.fixture(scope="module")
def results(folder):
    files = {
        "untidy.ipynb": UNTIDY,
        "windows.py": ("\ufeff# 正则化\n" + REFERENCE.replace("    ", "\t").replace("\n", "\r\n")),
        "helped/hw.py": "from tools import *\n",
        "helped/tools.py": REFERENCE,
        "zipped.zip": zipped({"hw/regularization.py": STUB, "hw/HW1 (2).IPYNB": notebook_of(REFERENCE)}),
        "torn/a.py": REFERENCE,
        "torn/b.py": DOUBLED_PENALTY,
        "misspelt.py": REFERENCE.replace(LINEAR_COST, "compute_cost_liner_reg"),
        "syntax.py": REFERENCE.replace("errors**2) / (2 * m)", "errors**2) / (2 * m"),
        "stalls.py": "SCALE = 1\nSCALE = sum(1 for _ in range(2 * 10**9))\n" + NEEDS_SCALE,
        "crashes.py": "import os\nSCALE = 1\nSCALE = os._exit(3)\n" + NEEDS_SCALE,
        "unpackaged.py": "import not_installed_anywhere as SCALE\n" + NEEDS_SCALE,
        "nested.py": REFERENCE + "x = " + "(" * 100_000 + ")" * 100_000 + "\ny = " + "1+" * 200_000 + "1\n",
        "empty.py": "",
        "cut.ipynb": UNTIDY[:500],
        "escapes.zip": zipped({"../up.py": REFERENCE}),
        "unsaved.py": STUB,
        "quarto/regularization.py": STUB,
        "quarto/hw.qmd": f"# It's mine\n\n```{{python}}\n{REFERENCE}```\n\nThe end.\n",
        "tarred/regularization.py": STUB,
        "tarred/handin.tgz": tarred({"hw/regularization.py": REFERENCE}),
        "merged.py": f"<<<<<<< HEAD\n{DOUBLED_PENALTY}\n=======\n{REFERENCE}\n>>>>>>> main\n",
        "other_homework.py": reference_of("solvers"),
        "=SUM(A1).py": with_body(LINEAR_COST, "raise ValueError('<script>\\x1b[2J\\n::error::x \\ud800')"),
    }
    students = sorted({re.split(r"[/.]", name)[0] for name in files})
    write_files(folder, {"roster.csv": "\n".join(["id", "absent", *students])})
    write_files(folder / "class", {"gatecrasher.py": REFERENCE})
    return grade(folder, files, "--roster", folder / "roster.csv")


@pytest.mark.parametrize(
    ("student", "score", "flags"),
    [
        *(
            (student, 100, [])
            for student in ("untidy", "windows", "helped", "zipped", "stalls", "crashes", "nested")
        ),
        ("torn", 100, ["several_candidates"]),
        ("quarto", 100, []),
        ("tarred", 100, []),
        ("merged", 100, ["unreadable"]),
        ("misspelt", 75, []),
        ("syntax", 75, []),
        ("unpackaged", 75, ["missing_package"]),
        ("empty", 0, ["unreadable"]),
        ("cut", 0, ["unreadable"]),
        ("escapes", 0, ["refused"]),
        ("unsaved", 0, ["untouched"]),
        ("other_homework", 0, ["wrong_file"]),
        ("absent", None, ["no_submission"]),
        ("gatecrasher", 100, ["not_on_roster"]),
    ],
)
def test_each_student_has_the_right_row(results, folder, student, score, flags):
    assert (results[student]["score"], [flag["kind"] for flag in results[student]["flags"]]) == (score, flags)
    row = rows_in(folder / "out")[student]
    assert (row["score"], bool(row["flags"])) == ("" if score is None else str(score), bool(flags))


def test_causes_are_named(results):
    assert "compute_cost_liner_reg" in exercises_of(results["misspelt"])[LINEAR_COST]["error"]["message"]
    assert "SyntaxError" in exercises_of(results["syntax"])[LINEAR_COST]["error"]["message"]
    assert [note["place"]["line"] for note in results["stalls"]["notes"]] == [2]
    assert results["zipped"]["file"] == "hw/HW1 (2).IPYNB"


def test_hostile_text_stays_text(results, folder):
    assert results["=SUM(A1)"]["score"] == 75
    assert "'=SUM(A1)" in rows_in(folder / "out")
    (page,) = (folder / "out/students").glob("*SUM*.html")
    assert "&lt;script&gt;" in page.read_text("utf-8")


def test_a_students_copy_of_the_assignment_is_one_student(tmp_path):
    folder = write_files(student_folder(tmp_path).rename(tmp_path / "ada"), {"regularization.py": REFERENCE})
    grader("grade", "regularization", folder, "--out", tmp_path / "out")
    assert {student: row["score"] for student, row in rows_in(tmp_path / "out").items()} == {"ada": "100"}


def test_a_class_in_which_nobody_can_be_graded(tmp_path):
    assert grade(tmp_path, {"ada.py": ""})["ada"]["flags"][0]["kind"] == "unreadable"
    assert "ada.py" in (tmp_path / "out/index.html").read_text("utf-8")


def test_damaged_files_always_get_a_result(tmp_path):
    generator = random.Random(0)
    originals = {"py": REFERENCE.encode(), "ipynb": notebook_of(*REFERENCE.split("\n\n\n")).encode()}
    originals["zip"] = zipped({"hw.py": REFERENCE})
    files = {}
    for number in range(150):
        kind, data = generator.choice(sorted(originals.items()))
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(data))
            data = (
                data[:at]
                + generator.randbytes(generator.randint(0, 2))
                + data[at + generator.choice([0, 1, 40]) :]
            )
        files[f"s{number}.{kind}"] = data
    results = grade(tmp_path, files)
    assert len(results) == len(files)
    for result in results.values():
        failed = [exercise for exercise in result["exercises"] if exercise["status"] != "passed"]
        assert result["score"] is not None
        assert all(exercise["error"] or exercise["diagnosis"] for exercise in failed)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["regularisation", "examples/class"], "regularization"),
        (["regularization", "nowhere"], "no file or folder"),
        (["regularization", "examples/class", "--jobs", "0"], "1 or more"),
    ],
)
def test_wrong_usage(tmp_path, arguments, words):
    done = grader("grade", *arguments, "--out", tmp_path, expect=2)
    assert words in done.stderr and "Traceback" not in done.stderr


def test_a_missing_package_of_the_assignments_stops_the_run(tmp_path):
    path = course_copy(tmp_path) / "assignments/regularization/assignment.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"packages": ["not_installed_anywhere"]}))
    done = grader(
        "grade", "regularization", "examples/class", "--course", tmp_path, "--out", tmp_path / "out", expect=2
    )
    assert "not_installed_anywhere" in done.stderr
    assert not list(tmp_path.glob("out/students/*"))
