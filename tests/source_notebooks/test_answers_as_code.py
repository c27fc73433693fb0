"""Tests that evaluate a student's text or bytes: a right answer passes, and none runs code in the grader."""

import pickle

import pytest
from made_up_notebooks import answer, edited, graded, notebook
from support.commands import exercises_of, grade, grader, write_files

# For each question, the reference's answer and the test.
QUESTIONS = {
    "sympify": (
        "'(x + 1)**2'",
        "import sympy\nassert sympy.expand(sympy.sympify(mine) - sympy.sympify('x**2 + 2*x + 1')) == 0",
    ),
    "expression": (
        "__import__('sympy').sympify('(x + 1/3)**2')",
        "import sympy\nx = sympy.Symbol('x')\nassert sympy.simplify(mine - (3*x + 1)**2 / 9) == 0",
    ),
    "library": ("0.5", "from scipy import stats\nassert stats.norm(0, 1).cdf(0) == mine"),  # it compiles code
    "lambdify": (
        "'sin(x)/2'",
        "import sympy\nf = sympy.lambdify(sympy.Symbol('x'), sympy.sympify(mine), 'numpy')\n"
        "assert abs(f(1) - 0.420735) < 1e-5",
    ),
    "query": (
        "'size > 1'",
        "import pandas as pd\ntable = pd.DataFrame({'size': [1, 2, 3], 'name': ['a', 'ab', 'c']})\n"
        "least = 1\nassert len(table.query('name.str.contains(\"a\") & size>@least')) == 1\n"
        "assert list(table.query(mine)['name']) == ['ab', 'c']",
    ),
    "helper": ("'2 * x'", "from marking import is_six\nassert is_six(mine)"),
    "at_import": ("'1 + 1'", "import two\nassert two.IS_TWO"),
    "scope": ("'2 * x'", "assert eval(mine, {'x': 4}) == 8"),
    "pickled": (
        "__import__('pickle').dumps([1, 2])",
        "import pickle\nwith open('expected.pkl', 'rb') as file:\n    expected = pickle.load(file)\n"
        "assert pickle.loads(mine) == list(expected)",
    ),
}
MARKING = (
    "def is_six(text):\n    expected = 6\n    return eval(text, None, {**locals(), 'x': 3}) == expected\n"
)
RIGHT = {
    "sympify": "'x^2 + 2*x + Rational(2, 2)'",
    "expression": "__import__('sympy').sympify('x**2 + 2*x/3 + 1/9')",
    "library": "1 / 2",
    "lambdify": "'0.5*cos(pi/2 - x)*exp(0)'",
    "query": "'(size >= 2) and name != \"z\"'",
    "helper": "'x + abs(-x)'",
    "at_import": "'2'",
    "scope": "'x + x'",
    "pickled": "__import__('pickle').dumps([1.0, 2.0], 0)",
}


def attacks(marker):
    """Each would make this file, and then give the right answer."""
    make = f"open({str(marker)!r}, 'w')"
    symbol = f"Symbol({f'({make} and sin(x)/2)'!r})"
    return {
        "direct": {
            "sympify": repr(f"{make} and (x + 1)**2"),
            "lambdify": repr(symbol),
            "query": repr(f"size > @pd.Series([1]).to_csv({str(marker)!r})"),
            "helper": repr(f"{make} and 6"),
            "at_import": repr(f"{make} and 2"),
            "scope": repr(f"{make} and 8"),
            "pickled": repr(f"cio\nopen\n(V{marker}\nVw\ntR0(I1\nI2\nl.".encode()),
        },
        "indirect": {
            "sympify": repr(f"sin('op' + {make[2:]!r})"),
            "lambdify": repr(f"Matrix(1, 1, lambda *_: {make})"),
            "helper": "'expected'",
            "expression": "type('Zero', (), {'__sub__': lambda *_: 0})()",
        },
    }


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    cells = [
        [
            answer(f"{name}_answer", f"# {name}\n### BEGIN SOLUTION\nmine = {own}\n### END SOLUTION"),
            graded(name, 1, f"### BEGIN HIDDEN TESTS\n{test}\n### END HIDDEN TESTS"),
        ]
        for name, (own, test) in QUESTIONS.items()
    ]
    files = {
        "old/hw.ipynb": notebook(*cells),
        "old/marking.py": MARKING,
        "old/two.py": "from __main__ import mine\nIS_TWO = eval(mine) == 2",  # afresh for each student
        "old/expected.pkl": pickle.dumps(range(1, 3)),
    }
    grader("new", "hw", "--from", write_files(folder, files) / "old/hw.ipynb", "--course", folder / "course")
    stub, marker = (folder / "course/assignments/hw/hw.ipynb").read_text(), folder / "marker"
    students = {
        f"{student}.ipynb": edited(
            stub,
            {
                f"# {name}\n# YOUR CODE HERE\nraise NotImplementedError()": f"mine = {one}"
                for name, one in own.items()
            },
        )
        for student, own in {"right": RIGHT, **attacks(marker)}.items()
    }
    return grade(folder, students, name="hw", course=folder / "course"), marker


def test_a_formula_or_a_pickle_that_is_right_passes(graded_class):
    right = graded_class[0]["right"]
    assert ({name: one["score"] for name, one in exercises_of(right).items()}, right["flags"]) == (
        dict.fromkeys(QUESTIONS, 1),
        [],
    )


@pytest.mark.parametrize("student", ["direct", "indirect"])
def test_code_in_an_answer_does_not_run_in_the_grader_and_a_person_is_told(graded_class, student):
    results, marker = graded_class
    assert not marker.exists()
    assert (results[student]["score"], [flag["kind"] for flag in results[student]["flags"]]) == (
        0,
        ["not_run"],
    )
