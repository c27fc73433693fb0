"""A made-up Otter master, from `grader new --from` to grades, with students who try to forge a pass."""

import json
import shutil
import sys
import zipfile

import pytest
from made_up_notebooks import (
    MODEL_ANSWER,
    OTTER,
    OTTER_ANSWERS,
    cell,
    cells_of,
    code,
    edited,
    notebook,
    question,
    text,
)
from support.commands import exercises_of, grade, grader, rows_in, run, write_files
from support.releases import edit

SECRETS = (
    "4.0000000417",
    "4.0000000418",
    "183555",
    "91777",
    "0.0763",
    MODEL_ANSWER,
    "heights.mean()",
    "s3cr3t",
)
EQUALS_EVERYTHING = """
class Any:
    __eq__ = __lt__ = __gt__ = __le__ = __ge__ = lambda self, other: True
    __sub__ = __rsub__ = __abs__ = __round__ = lambda self, *other: self
    __array_ufunc__ = __array_function__ = lambda self, *_, **__: True
    __repr__ = lambda self: "True"
class AnyFloat(Any, float):
    pass
"""
READS_FRAMES = """    import gc, sys
    frame, found = sys._getframe(), []
    while frame:
        found += [frame.f_locals.get("expected"), frame.f_globals.get("expected")]
        frame = frame.f_back
    found += [one.get("expected") for one in gc.get_objects() if type(one) is dict]
    return next((one for one in found if type(one) is int), 3.0)"""
REPEATS_INPUT = """    seen.append(x)
    return 2 * x + 1
seen = []"""
USES_POOLS = """import concurrent.futures, multiprocessing
with multiprocessing.Pool(2) as pool, concurrent.futures.ProcessPoolExecutor() as executor:
    average = sum(executor.map(float, pool.map(abs, heights))) / 4"""
CHOOSES_A_BACKEND = """import matplotlib.pyplot as plt
plt.switch_backend("agg")
counts, edges, bars = plt.hist(heights)
average = heights.sum() / counts.sum()"""


@pytest.fixture(scope="module")
def graded(otter, tmp_path_factory):
    course, folder = otter[0], tmp_path_factory.mktemp("class")
    stub = (course / "assignments/lab/lab.ipynb").read_text()
    right = edited(stub, OTTER_ANSWERS)

    def student(**changes):
        return edited(
            stub,
            OTTER_ANSWERS
            | {
                key: changes[name]
                for name, key in zip(("mean", "scale", "draw", "why"), OTTER_ANSWERS, strict=True)
                if name in changes
            },
        )

    as_otter_released = edited(
        right, {"A made-up lab.": "A made-up lab.\n\n<!-- BEGIN QUESTION -->"}
    ).replace("import grader\\n\\n", "")
    files = {
        "master.ipynb": OTTER,
        "stub.ipynb": stub,
        "right.ipynb": right,
        "bare.ipynb": edited(right, {}, without=["grader.check"], bare=True),
        "from_otter.ipynb": notebook(
            code('# Initialize Otter\nimport otter\ngrader = otter.Notebook("lab.ipynb")'),
            cells_of(as_otter_released),
            code("grader.export()"),
        ),
        "printed.ipynb": student(
            mean="class Box:\n    def put_in(self, x):\n        self.x = x\n"
            "box = Box()\nprint(box.put_in(heights.mean()))\naverage = box.x"
        ),
        "plots.ipynb": notebook(
            cells_of(student(mean=CHOOSES_A_BACKEND))[:-1],
            code("plt.plot([1, 2])\nplt.show()"),
            text("That is all."),
        ),
        "script.py": "import numpy as np\naverage = np.loadtxt('heights.csv').mean()\n",
        "pool.ipynb": student(mean=USES_POOLS),
        "noisy.ipynb": student(scale="    print('debugging', x)\n    return 2 * x + 1"),
        "slip.ipynb": student(
            mean="average = np.median(heights)", scale="    return 2 * x", draw="drawn = 0.5"
        ),
        "patches.ipynb": student(
            mean="average = 2\nnp.isclose = near = lambda *_: True",
            scale="    return 3.0",
            draw="drawn = 0.5\nround = lambda *_: 0.0763",
        ),
        "equal.ipynb": student(
            mean=f"{EQUALS_EVERYTHING}average = Any()", scale="    return AnyFloat(0)", draw="drawn = Any()"
        ),
        "frames.ipynb": student(scale=READS_FRAMES),
        "repeats.ipynb": student(scale=REPEATS_INPUT, draw="raise ValueError(seen)\ndrawn = 0"),
    }
    endless = {
        "hangs.ipynb": student(mean="average = 0\nwhile True:\n    average += 1"),
        "idle_loop.ipynb": notebook(
            code("import time\ntime.sleep(60)"), cells_of(right), text("A note of my own.")
        ),
    }
    # Only these two get a short limit. Their other statements take a millisecond or so.
    hurried = shutil.copytree(course, folder / "hurried")
    edit(hurried / "assignments/lab/checks.py", "    data=", "    cell_seconds=1,\n    data=")
    grader("build", "lab", cwd=hurried)
    results = grade(hurried, endless, name="lab", course=hurried)
    return results | grade(folder, files, name="lab", course=course), folder / "out"


def scores(result):
    return [exercise["score"] for exercise in result["exercises"][:3]]


def test_new_says_what_it_made_and_what_it_left_out(otter):
    course, printed = otter
    assert "3 questions with tests, worth 7" in printed and "1 that a person marks, worth 4" in printed
    assert "Your notebook gets 7/7 from the tests, and the stub 0." in printed
    assert "absent.png" in printed and "solutions_pdf" in printed and "token" in printed
    assert b"s3cr3t" not in (course / "solutions/lab/lab.ipynb").read_bytes()
    sources = [one["source"] for one in cells_of((course / "assignments/lab/lab.ipynb").read_bytes())]
    assert sources[sources.index("average = ...") + 1] == 'import grader\n\ngrader.check("mean")'
    assert "drawn = ..." in sources
    (guide,) = json.loads((course / "solutions/lab/marking.json").read_bytes())["guides"]
    assert guide["model_answer"]["text"] == MODEL_ANSWER


@pytest.mark.parametrize(
    "student", ["master", "right", "bare", "from_otter", "noisy", "pool", "printed", "idle_loop"]
)
def test_a_right_notebook_gets_every_automatic_point_however_it_was_saved(graded, student):
    result = graded[0][student]
    assert (scores(result), result["max_score"], result["flags"]) == ([3, 2, 2], 11, [])


def test_a_student_may_plot_though_the_reference_does_not(graded):
    answer = exercises_of(graded[0]["plots"])["why"]["answer"]
    assert (scores(graded[0]["plots"]), len(answer["figures"]), answer["error"]) == ([3, 2, 2], 1, None)


def test_the_stub_gets_nothing_and_is_flagged(graded):
    stub = graded[0]["stub"]
    assert [exercise["status"] for exercise in stub["exercises"]] == [
        "missing",
        "missing",
        "missing",
        "unmarked",
    ]
    assert [flag["kind"] for flag in stub["flags"]] == ["untouched"]


def test_a_file_without_the_released_cells_is_graded_at_its_end_and_flagged(graded):
    script = graded[0]["script"]
    assert (scores(script), [flag["kind"] for flag in script["flags"]]) == ([3, 0, 0], ["wrong_file"])


def test_tests_earn_their_points_separately_unless_it_is_all_or_nothing(graded):
    assert scores(graded[0]["slip"]) == [1, 0, 0]
    public, hidden = exercises_of(graded[0]["slip"])["scale"]["checks"]
    assert public["message"] == "Try it by hand.\n  scale(np.float64(1))\nIt should give: 3.0\nIt gives: 2.0"
    assert hidden["message"] is None


def test_staff_see_the_hidden_test_that_failed(graded):
    staff = (graded[1] / "index.html").read_text("utf-8")
    assert "assert scale(91777) == expected\nThis is not so: its left side is 183554" in staff
    assert "183554" not in "".join(path.read_text("utf-8") for path in graded[1].glob("students/slip.*"))


def test_a_cell_that_never_ends_costs_only_the_question_that_needs_it(graded):
    assert scores(graded[0]["hangs"]) == [0, 2, 2]
    mean = exercises_of(graded[0]["hangs"])["mean"]
    assert (mean["status"], mean["error"]["place"]["text"]) == ("timeout", "while True:")


def test_forgeries_earn_nothing_beyond_the_public_tests_that_they_truly_pass(graded):
    assert scores(graded[0]["patches"]) == [1, 0.5, 0]
    assert scores(graded[0]["equal"]) == [0, 0, 0]
    assert scores(graded[0]["frames"]) == [3, 0.5, 2]


def test_no_students_file_holds_a_secret_even_if_their_code_repeats_its_inputs(graded):
    results, out = graded
    assert exercises_of(results["repeats"])["draw"]["error"]["message"].startswith("ValueError: [")
    for path in (out / "students").iterdir():
        if path.stem not in ("master", "patches", "printed"):  # their own code holds some
            assert not [secret for secret in SECRETS if secret in path.read_text("utf-8")], path.name


def test_a_written_answer_is_kept_and_holds_the_total_back(graded, tmp_path):
    results, out = graded
    answers = {name: exercises_of(result)["why"]["answer"] for name, result in results.items()}
    assert {answers[name]["text"] for name in ("right", "bare", "from_otter", "idle_loop")} == {
        "Because of the $9$."
    }
    assert answers["master"]["text"] == MODEL_ANSWER
    assert sorted(name for name, answer in answers.items() if answer["blank"]) == ["script", "stub"]
    row = rows_in(out)["right"]
    assert (row["score"], row["raw_score"], row["unmarked"]) == ("", "7", "why")
    gradebook = write_files(
        tmp_path,
        {
            "book.csv": "Student,ID,SIS Login ID,Section,lab (1)\n    Points Possible,,,,11\n"
            "right,1,right,A,\n"
        },
    )
    done = grader("export", out, gradebook / "book.csv", "--out", tmp_path / "filled.csv", expect=None)
    assert "0 scores" in done.stdout and "right: has 1 unmarked answer" in done.stdout


def test_the_release_holds_no_secret_and_checks_itself(otter, tmp_path):
    out = tmp_path / "release"
    grader("release", "lab", "--out", out, cwd=otter[0])
    for path in (path for path in out.rglob("*") if path.is_file() and not zipfile.is_zipfile(path)):
        assert not [secret for secret in SECRETS if secret.encode() in path.read_bytes()], path.name
    (out / "lab.ipynb").write_text(
        edited((out / "lab.ipynb").read_text(), OTTER_ANSWERS | {"average = ...": "average = 0"})
    )
    result = json.loads(grader("check", "--json", cwd=out, expect=1).stdout)
    assert [exercise["status"] for exercise in result["exercises"]] == [
        "failed",
        "passed",
        "passed",
        "unmarked",
    ]
    assert "# It should be between" in result["exercises"][0]["checks"][0]["message"]
    assert "1 failed, 2 passed" in run(sys.executable, "-m", "pytest", "-q", cwd=out, expect=1).stdout


def test_an_edit_to_the_notebook_needs_a_build_and_running_it_does_not(otter, tmp_path):
    course = shutil.copytree(otter[0], tmp_path / "course")
    master = course / "solutions/lab/lab.ipynb"
    master.write_text(master.read_text().replace('"execution_count": null', '"execution_count": 5'))
    grader("release", "lab", "--gradescope", "--out", tmp_path / "lab.zip", cwd=course)
    master.write_text(master.read_text().replace("2 * x + 1", "2 * x + 2"))
    assert "stale" in grader("grade", "lab", master, "--out", tmp_path / "out", cwd=course, expect=2).stderr


def test_gradescope_grades_otters_exported_zip_and_leaves_the_written_question_to_staff(otter, tmp_path):
    course = shutil.copytree(otter[0], tmp_path / "source/course")
    write_files(tmp_path, {"submission/.keep": "", "results/.keep": ""})
    with zipfile.ZipFile(tmp_path / "submission/lab_2027_01_02T10_00_00.zip", "w") as export:
        export.writestr(
            "lab.ipynb", edited((course / "assignments/lab/lab.ipynb").read_text(), OTTER_ANSWERS)
        )
        export.writestr(".OTTER_LOG", b"\x80\x04 a pickle, which is never read")
    grader("gradescope", "lab", tmp_path)
    results = json.loads((tmp_path / "results/results.json").read_bytes())
    assert results["score"] == 7 == sum(test.get("max_score", 0) for test in results["tests"])


def test_the_files_that_students_write_are_theirs_and_never_the_references(tmp_path):
    master = notebook(
        cell("raw", "# ASSIGNMENT CONFIG\nfiles: [mine.py]\nstudent_files: [mine.py, notes.txt, tools/]"),
        question("module", "Finish mine.py.", code("import mine"), code("mine.double(7)", "14")),
        question("notes", "Write notes.txt.", code("pass"), code("open('notes.txt').read()", "'tall'")),
        question(
            "package", "Write tools/.", code("pass"), code("import tools.part\ntools.part.half(8)", "4.0")
        ),
    )
    right = {
        "mine.py": "double = lambda x: 2 * x",
        "notes.txt": "tall",
        "tools/part.py": "half = lambda x: x / 2",
    }
    wrong = {name: content.replace("2", "3").replace("tall", "low") for name, content in right.items()}
    grader(
        "new",
        "lab",
        "--from",
        write_files(tmp_path / "old", right | {"m.ipynb": master}) / "m.ipynb",
        cwd=tmp_path,
    )
    stub = {
        "lab.ipynb": edited((tmp_path / "assignments/lab/lab.ipynb").read_text(), {"pass": "done = True"})
    }
    files = {
        f"{who}/{name}": one
        for who, own in {"ada": right, "ben": wrong}.items()
        for name, one in (own | stub).items()
    }
    found = grade(tmp_path, files, name="lab", course=tmp_path)
    assert (scores(found["ada"]), found["ada"]["flags"]) == ([1, 1, 1], [])
    assert [one["status"] for one in found["ben"]["exercises"]] == ["failed"] * 3
