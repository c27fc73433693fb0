"""A loop that can never end is named at once, and no other loop is disturbed."""

import pytest
from support.answers import LINEAR_COST, with_body
from support.commands import exercises_of, grade

# If one of these is not recognised, the time limit ends it.
STUCK = {
    "no_increment": ("i, m = 0, len(y)\nwhile i < m:\n    w = w + 1", "the same i and m"),
    "can_only_raise": ("i = seen = 0\nwhile i < 1:\n    seen += 1\n    assert seen < 10**6", "the same i"),
    "no_break": ("seen = 0\nwhile True:\n    seen += 1", "it reaches no break or return"),
    "nothing_removed": ("left, out = [1, 2], []\nwhile left:\n    out.append(max(left))", "the same left"),
    "stuck_bisection": ("low, high = 0, 9\nwhile low < high:\n    low = (low + high) // 2", "high and low"),
    "swings": ("v = np.ones(2)\nwhile np.abs(v).max() > 0.1:\n    v = v - 2 * v", "the same v"),
    "never_close_enough": ("x = 0.0\nwhile abs(sigmoid(x) - x) > -1:\n    x = sigmoid(x)", "the same x"),
    "not_a_number": ("x = np.nan\nwhile True:\n    x /= 2\n    if x < 1:\n        break", "no break"),
    "stays_on_a_node": ("node = Node()\nwhile node.following is None:\n    node.visit()", "the same node"),
}
# Each makes hundreds of passes that look alike.
ENDING = {
    "counts": "i = 0\nwhile i < 400:\n    i += 1",
    "breaks": "i = 0\nwhile True:\n    i += 1\n    if i > 400:\n        break",
    "skips": "i = done = 0\nwhile not done:\n    i += 1\n    if i < 400:\n        continue\n    done = 1",
    "sets_a_flag_late": "i = done = 0\nwhile not done:\n    i += 1\n    done = i // 400",
    "empties_a_list": "left = [0] * 400\nwhile left:\n    left.pop()",
    "changes_an_array": "left = np.array(400)\nwhile left > 0:\n    left[...] -= 1",
    "changes_an_alias": "left = np.array([400])\nview = left[:]\nwhile left[0] > 0:\n    view[0] -= 1",
    "is_caught": "left = [0] * 400\ntry:\n    while True:\n        left.pop()\nexcept IndexError:\n    pass",
    "reads_a_generator": "left = (1 for _ in range(400))\nwhile next(left, 0):\n    pass",
    "reads_an_iterator": "left = iter([1] * 400)\nwhile next(left, 0):\n    pass",
    "asks_a_helper": "COUNT[0] = 0\nwhile is_early():\n    pass",
    "asks_a_method": "Node.visits = [0]\nwhile Node().count() < 400:\n    pass",
    "draws": "np.random.seed(1)\nwhile np.random.rand() < 0.9995:\n    pass",
    "draws_in_a_helper": "import random\nrandom.seed(2)\nwhile is_common():\n    pass",
    "draws_by_another_name": "from random import seed, gauss\nseed(2)\nwhile gauss(0, 1) < 3.3:\n    pass",
}
HELPERS = """
COUNT = [0]


def is_early():
    COUNT[0] += 1
    return COUNT[0] < 400


def is_common():
    from random import uniform

    return uniform(0, 1) < 0.9993


class Node:
    following = None

    def visit(self):
        self.seen = True

    def count(self):
        self.visits[0] += 1
        return self.visits[0]
"""


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    bodies = {name: body for name, (body, _) in STUCK.items()} | ENDING
    # The loop runs on the smallest cases alone, which keeps this quick.
    files = {
        f"{name}.py": HELPERS
        + with_body(
            LINEAR_COST,
            "if len(y) == 1:\n    " + body.replace("\n", "\n    ") + "\nreturn right(X, y, w, b, lambda_)",
        )
        for name, body in bodies.items()
    }
    results = grade(tmp_path_factory.mktemp("loops"), files, "--no-pinpoint")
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
