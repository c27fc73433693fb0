"""The made-up right and wrong answers, graded as one class."""

import json
import sys

import pytest
from support.answers import EXERCISES, answers_in, script_of
from support.commands import exercises_of, grade, grader, results_in, run, student_folder, write_files

RIGHT, WRONG, HELD_OUT = answers_in("right"), answers_in("wrong"), answers_in("held_out")
FILES = {f"{answer['name']}.py": script_of(answer) for answer in RIGHT + WRONG + HELD_OUT}


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    return grade(tmp_path_factory.mktemp("hidden"), FILES, "--jobs", 2)


def verdicts(result):
    return [(exercise["status"], exercise["score"]) for exercise in result["exercises"]]


def test_right_answers_get_full_marks(hidden):
    assert len(RIGHT) >= 30
    assert {answer["name"]: hidden[answer["name"]]["score"] for answer in RIGHT} == {
        a["name"]: 100 for a in RIGHT
    }


def test_wrong_answers_lose_points_on_that_exercise_alone(hidden):
    assert len(WRONG) >= 120
    for answer in WRONG + HELD_OUT:
        exercises = exercises_of(hidden[answer["name"]])
        assert [name for name in EXERCISES if exercises[name]["score"] < 25] == [answer["exercise"]], answer[
            "name"
        ]


# What `check` runs, but forking: a new interpreter for each of 300 answers would take over a minute.
CHECK_ALL = """
import sys
from contextlib import closing
from pathlib import Path
from grader.execution.sandbox.launcher import Sandbox
from grader.grading.assignment import Assignment
from grader.grading.grader import with_grader
from grader.intake.file_choice import with_helpers
from grader.model.result import to_json

def check_all(grader):
    for path in Path(sys.argv[1]).glob("*.py"):
        result = grader.grade(with_helpers(path.name, {path.name: path.read_bytes()}), path.stem)
        path.with_suffix(".json").write_bytes(to_json(result))

assignment = Assignment(Path.cwd())
with closing(Sandbox(packages=(), given=assignment.manifest.given, memory_mb=1024, private=[])) as sandbox:
    sandbox.prove()
    with_grader(assignment, sandbox, check_all, pinpoint=False)
"""


def test_local_and_hidden_verdicts_agree(hidden, tmp_path):
    run(
        sys.executable,
        "-P",
        "-c",
        CHECK_ALL,
        write_files(tmp_path / "students", FILES),
        cwd=student_folder(tmp_path),
    )
    local = results_in(tmp_path)
    assert {result["checks"] for result in local.values()} == {"public"}
    assert {name: verdicts(result) for name, result in local.items()} == {
        name: verdicts(result) for name, result in hidden.items()
    }


@pytest.mark.parametrize("answer", WRONG[::15] + RIGHT[::18], ids=lambda answer: answer["name"])
def test_check_says_what_grade_says(answer, hidden, tmp_path):
    folder, name = student_folder(tmp_path), f"{answer['name']}.py"
    (folder / name).write_text(script_of(answer), "utf-8")
    done = grader("check", name, "--json", cwd=folder, expect=int("exercise" in answer))
    assert json.loads(done.stdout)["exercises"] == hidden[answer["name"]]["exercises"]


@pytest.mark.parametrize("answers", [WRONG, HELD_OUT], ids=["wrong", "held_out"])
def test_diagnosis_locates_and_names(answers, hidden):
    labelled = [answer for answer in answers if answer["where"]]
    located = misblamed = named = small = 0
    for answer in labelled:
        exercise = exercises_of(hidden[answer["name"]])[answer["exercise"]]
        blamed = {finding["where"] for finding in exercise["diagnosis"]} - {None}
        located += blamed == set(answer["where"])
        misblamed += not blamed <= set(answer["where"])
        named += bool(blamed) and all(finding["mistake"] for finding in exercise["diagnosis"])
        arguments = exercise["counterexample"]["arguments"]
        small += len(arguments["X"]) <= 3 and len(arguments["w"]) <= 3
    print(f"of {len(labelled)}: {located=} {misblamed=} {named=} {small=}")
    assert located >= 0.95 * len(labelled)
    assert misblamed <= 0.02 * len(labelled)
    assert named >= 0.8 * len(labelled)
    assert small >= 0.95 * len(labelled)


def test_a_wrong_term_is_never_called_right(hidden):
    for answer in WRONG + HELD_OUT:
        praised = exercises_of(hidden[answer["name"]])[answer["exercise"]]["right"]
        assert "penalty" not in answer["where"] or "Your penalty is right." not in praised, answer["name"]
        assert "data" not in answer["where"] or not any("term is right" in one for one in praised), answer[
            "name"
        ]
