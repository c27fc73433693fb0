"""A loop that can never end is named at once, and no other loop is disturbed."""

import pytest
from support.answers import LINEAR_COST, with_body
from support.commands import exercises_of, grade

ANSWER = "\nreturn right(X, y, w, b, lambda_)"
# Each gives up by itself, so that it is harmless if nothing stops it.
GIVE_UP = "\n    seen += 1\n    assert seen < 10**6"
STUCK = {
    "no_increment": ("i, m, seen = 0, len(y), 0\nwhile i < m:" + GIVE_UP, "nothing in it changes i or m"),
    "no_break": ("seen = 0\nwhile True:" + GIVE_UP, "it has no break or return"),
}
ENDING = {
    "counts": "i = 0\nwhile i < 400:\n    i += 1",
    "breaks": "i = 0\nwhile True:\n    i += 1\n    if i > 400:\n        break",
    "empties_a_list": "left = [0] * 400\nwhile left:\n    left.pop()",
    "changes_an_array": "left = np.array(400)\nwhile left > 0:\n    left[...] -= 1",
    "is_caught": "left = [0] * 400\ntry:\n    while True:\n        left.pop()\nexcept IndexError:\n    pass",
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    bodies = {name: body for name, (body, _) in STUCK.items()} | ENDING
    files = {f"{name}.py": with_body(LINEAR_COST, body + ANSWER) for name, body in bodies.items()}
    results = grade(tmp_path_factory.mktemp("loops"), files)
    return {name: exercises_of(result)[LINEAR_COST] for name, result in results.items()}


@pytest.mark.parametrize("name", STUCK)
def test_a_stuck_loop_is_named_at_its_line(graded, name):
    exercise = graded[name]
    assert (exercise["status"], exercise["score"]) == ("timeout", 0)
    assert STUCK[name][1] in exercise["error"]["message"]
    assert exercise["error"]["place"]["text"].startswith("while")


@pytest.mark.parametrize("name", ENDING)
def test_a_long_loop_that_ends_gets_full_marks(graded, name):
    assert graded[name]["score"] == 25
