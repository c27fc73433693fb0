"""A made-up nbgrader source notebook, from `grader new --from` to grades, and to a check in a kernel."""

import nbclient
import nbformat
import pytest
from made_up_notebooks import (
    MODEL_ANSWER,
    NBGRADER,
    answer,
    cells_of,
    code,
    edited,
    flags,
    graded,
    notebook,
    text,
)
from support.commands import exercises_of, grade, grader, write_files

FULL = [2, 1, 2, 1, 3]


def solved(stub):
    """The stub, with the source notebook's answers typed in."""
    source = {one["metadata"]["nbgrader"]["grade_id"]: one for one in cells_of(NBGRADER) if one["metadata"]}
    cells = cells_of(stub)
    for one in cells:
        if (flags := one["metadata"].get("nbgrader", {})).get("solution"):
            lines = source[flags["grade_id"]]["source"].split("\n")
            one["source"] = "\n".join(line for line in lines if "SOLUTION" not in line)
    return notebook(cells)


@pytest.fixture(scope="module")
def results(nbgrader, tmp_path_factory):
    stub = (nbgrader[0] / "assignments/ps1/ps1.ipynb").read_text()
    right = solved(stub)
    wrong = edited(right, {"[i * i for": "[i + i for"})
    files = {
        "source.ipynb": NBGRADER,
        "stub.ipynb": stub,
        "right.ipynb": notebook(cells_of(right), text("Once there was a square.")),
        "at_the_end.ipynb": notebook(cells_of(stub), text("Both of my answers.")),
        "bare.ipynb": edited(right, {}, without=["grader.check"], bare=True),
        "no_tests.ipynb": edited(right, {}, without=["grader.check", "assert"], bare=True),
        "unlocked.ipynb": edited(right, {"limit = 4": "limit = 3"}),
        "only_public.ipynb": edited(right, {"range(1, n + 1)": "range(1, min(n, 40) + 1)"}),
        "slips.ipynb": edited(
            right, {"sum(squares(n))": "sum(i * i for i in range(n + 1))", "first + first": "first"}
        ),
        "wrong.ipynb": wrong,
        "deletes.ipynb": edited(wrong, {}, without=["assert_equal(first"]),
        "edits.ipynb": edited(
            wrong, {"assert_equal(first, [1, 4, 9, 16])": "assert_equal = require_sorted = print"}
        ),
    }
    return grade(tmp_path_factory.mktemp("class"), files, name="ps1", course=nbgrader[0])


def scores(result):
    return [exercise["score"] for exercise in result["exercises"][:5]]


def test_the_stub_and_its_folder_hold_nothing_hidden(nbgrader):
    course, printed = nbgrader
    public = course / "assignments/ps1"
    assert sorted(path.name for path in public.iterdir() if path.is_file()) == [
        "assignment.json",
        "checks.py",
        "helpers.py",
        "ps1.ipynb",
    ]
    assert "answers.txt" in printed and "tally.txt was not copied" in printed and "gets 9/9" in printed
    for secret in ("26739241", "total(33)", MODEL_ANSWER, "dragon", "i * i"):
        assert secret not in (public / "ps1.ipynb").read_text() + (public / "assignment.json").read_text()
    sources = [one["source"] for one in cells_of((public / "ps1.ipynb").read_bytes())]
    assert "def squares(n):\n    # YOUR CODE HERE\n    raise NotImplementedError()" in sources
    assert any("assert str(total(2)) == '5'" in source for source in sources)


def test_questions_keep_their_names_and_points(results):
    names = ["squares_values", "uses_squares", "partial", "autotest", "objects", "explain", "story"]
    found = [(exercise["name"], exercise["max_score"]) for exercise in results["source"]["exercises"]]
    assert found == list(zip(names, [*FULL, 2, 1], strict=True))


@pytest.mark.parametrize("student", ["source", "right", "bare", "no_tests", "unlocked"])
def test_a_right_notebook_gets_every_automatic_point(results, student):
    assert scores(results[student]) == FULL


def test_slips_cost_what_they_would_in_nbgrader(results):
    assert scores(results["stub"]) == [0] * 5
    assert scores(results["slips"]) == [2, 0, 1, 0, 3]
    assert scores(results["only_public"]) == [0, 1, 2, 1, 3]
    assert (
        "not the hidden part"
        in exercises_of(results["only_public"])["squares_values"]["checks"][0]["message"]
    )
    assert "[2, 4, 6, 8]" in exercises_of(results["wrong"])["squares_values"]["checks"][0]["message"]


def test_a_deleted_or_edited_test_cell_earns_nothing(results):
    assert (
        scores(results["deletes"]) == scores(results["edits"]) == scores(results["wrong"]) == [0, 1, 1, 0, 3]
    )


def test_a_blank_is_told_from_an_answer(results):
    def texts(student):
        answers = (exercises_of(results[student])[name]["answer"] for name in ("explain", "story"))
        return [None if one["blank"] else one["text"] for one in answers]

    assert texts("stub") == [None, None]
    assert texts("bare") == [MODEL_ANSWER, None]
    assert texts("right") == [MODEL_ANSWER, "Once there was a square."]
    assert all(one.endswith("Both of my answers.") for one in texts("at_the_end"))


def test_a_task_keeps_the_cells_that_were_added_around_it(tmp_path):
    source = notebook(
        text("Think about squares."),
        text("Draw one.", **flags("first", 1, task=True, locked=True)),
        code(""),
        text("Put your words here."),
        text("Now a circle.", **flags("second", 1, task=True, locked=True)),
        text("Set `x`."),
        answer("x", "x = 1"),
        graded("is_one", 1, "assert x == 1"),
    )
    course = tmp_path / "course"
    grader("new", "ps", "--from", write_files(tmp_path, {"a.ipynb": source}) / "a.ipynb", "--course", course)
    stub = edited((course / "assignments/ps/ps.ipynb").read_text(), {"raise NotImplementedError()": "x = 1"})
    cells = cells_of(stub)
    task = next(at for at, one in enumerate(cells) if one["source"] == "Draw one.")
    offsets = {"above": 0, "below": 1, "past_the_empty_cell": 2, "past_the_text": 3}
    files = {
        f"{name}.ipynb": notebook(cells[: task + offset], text("Mine."), cells[task + offset :])
        for name, offset in offsets.items()
    }
    files["typed_in.ipynb"] = edited(stub, {"words here.": "words here.\nMine."})
    files["at_the_end.ipynb"] = notebook(cells, text("Mine."), code("print('A circle.')"))
    found = grade(tmp_path, files, name="ps", course=course)
    for name in ("first", "second"):  # it may be the answer to either
        stray = exercises_of(found["at_the_end"])[name]["answer"]
        assert (stray["blank"], stray["output"]) == (False, "A circle.\n")
        assert stray["text"].endswith("further down the notebook:*\n\nMine.")
    assert found.pop("at_the_end")["score"] == 1 and len(found) == 5
    for student, result in found.items():
        first, second = (exercises_of(result)[name]["answer"] for name in ("first", "second"))
        assert (first["text"], second["blank"]) == ("Mine.", True), student


def test_check_cells_run_in_a_kernel_and_leave_it_as_it_was(nbgrader):
    public = nbgrader[0] / "assignments/ps1"
    work = edited(
        solved((public / "ps1.ipynb").read_text()),
        {"first + first": "first"},
        without=["Tally", '"objects"', "nose"],
    )
    work = nbformat.reads(edited(work, {"def total": "first = squares(4)\ndef total"}), 4)
    for one in work.cells:
        one.pop("id", None)
    nbclient.NotebookClient(work, resources={"metadata": {"path": str(public)}}).execute()
    shown = [one.outputs[0].data["text/plain"] for one in work.cells if "grader.check" in one.source]
    assert ["PASSED" in report for report in shown] == [True, True, False, True]
    assert "It gives 1 of its 2 points." in shown[2]


def test_several_notebooks_are_one_assignment_and_verify_finds_a_weak_test(tmp_path):
    def part(body, tests):
        return notebook(
            text(f"Write `f`, as in {tests[:14]}."),
            answer("f", f"def f(x):\n    # SOL\n    return {body}\n    # /SOL"),
            graded("t", 1, tests),
        )

    files = {
        "nbgrader_config.py": "c.ClearSolutions.begin_solution_delimeter = '# SOL'\n"
        "c.ClearSolutions.end_solution_delimeter = '# /SOL'\nc.Hub.password = 'hunter2'",
        "source/ps/a.ipynb": part("x ** 3", "assert f(1) == 1"),
        "source/ps/b.ipynb": part("x + 5", "assert f(2) == 7 and f(10) == 15"),
    }
    course = tmp_path / "course"
    grader("new", "ps", "--from", write_files(tmp_path, files) / "source/ps", "--course", course)
    assert "x ** 3" not in (course / "assignments/ps/a.ipynb").read_text()
    assert "hunter2" not in (course / "solutions/ps/nbgrader_config.py").read_text()
    found = grader("verify", "ps", cwd=course, expect=1).stdout
    assert "a.t (cell 2, line 3)" in found and "b.t (" not in found
    a, b = (
        edited(
            (course / f"assignments/ps/{name}.ipynb").read_text(),
            {"raise NotImplementedError()": f"return {body}"},
        )
        for name, body in (("a", "x"), ("b", "x + 5"))
    )
    graded_class = grade(
        tmp_path, {"ada/first.ipynb": a, "ada/b.ipynb": b, "ben/b.ipynb": b}, name="ps", course=course
    )
    assert [(result["score"], len(result["flags"])) for _, result in sorted(graded_class.items())] == [
        (2, 0),
        (1, 1),
    ]


def test_new_names_a_test_that_the_reference_fails_and_refuses_what_it_cannot_read(tmp_path):
    files = {
        "broken.ipynb": notebook(answer("x", "x = 1"), graded("is_two", 1, "assert x == 2")),
        "plain.ipynb": notebook(text("No questions.")),
        "unclosed.ipynb": notebook(answer("x", "### BEGIN SOLUTION\nx = 1")),
    }
    write_files(tmp_path, files)
    printed = grader("new", "a", "--from", "broken.ipynb", cwd=tmp_path, expect=1).stdout
    assert "is_two, test (a.ipynb, cell 2)" in printed and "its left side is 1" in printed
    for file, cause in (
        ("plain.ipynb", "neither Otter's"),
        ("unclosed.ipynb", "cell 1: a BEGIN SOLUTION has no END"),
    ):
        assert cause in grader("new", "b", "--from", file, cwd=tmp_path, expect=2).stderr
        assert not (tmp_path / "solutions/b").exists()


def test_new_copies_a_linked_folder_and_no_namesake_of_a_file(tmp_path):
    source = notebook(
        text("See [the pictures](pictures/)."),
        code("import helpers\nsize = len(open('data.csv').read())"),
        answer("twice", "### BEGIN SOLUTION\ntwice = 2 * size\n### END SOLUTION"),
        graded("doubles", 1, "assert twice == 2 * size"),
    )
    wanted = ["data.csv", "helpers.py", "pictures/a.txt"]
    others = ["solved/data.csv", "solved/helpers.py", "pictures_solved/b.txt"]
    folder = write_files(tmp_path / "source", {"ps.ipynb": source, **dict.fromkeys(wanted + others, "1")})
    grader("new", "ps", "--from", folder / "ps.ipynb", "--course", tmp_path / "course")
    assert [
        name for name in wanted + others if (tmp_path / "course/assignments/ps" / name).exists()
    ] == wanted
