"""Variables, figures that a person marks, hidden data and drawn cases, on made-up assignments."""

import base64
import json
import re

import pytest
from made_up_notebooks import code, edited, notebook, question, text
from support.commands import exercises_of, grade, grader, write_files

MASTER = notebook(
    text("# Towns"),
    code(
        "import matplotlib.pyplot as plt\nimport pandas as pd\n"
        "from sklearn.linear_model import LinearRegression"
    ),
    code("towns = pd.read_csv('towns.csv')"),
    question("q1", "Find the total.", code("total = towns['people'].sum() # SOLUTION")),
    question(
        "q2", "Group by coast.", code("means = towns.groupby('coast')[['people', 'area']].mean() # SOLUTION")
    ),
    question(
        "q3",
        "Fit a line.",
        code("model = LinearRegression().fit(towns[['area']], towns['people']) # SOLUTION"),
    ),
    question(
        "q4",
        "Plot it.",
        code(
            "_, ax = plt.subplots()\nax.scatter(towns['area'], towns['people']) # SOLUTION\n"
            "plt.xlabel('area') # SOLUTION"
        ),
    ),
    question("q5", "Which hold?", code("picked = ['a', 'c'] # SOLUTION")),
    question(
        "q6", "Draw it.", code("plt.plot(towns['area']); # SOLUTION"), settings="manual: true\npoints: 1"
    ),
    question(
        "q7",
        "Write `spread`.",
        code("def spread(low, high):\n    return (high - low) / 2 # SOLUTION"),
        code("spread(0, 0) == 0 and len(towns) == 3", "True"),
    ),
    code("total = spread = None"),
)
CHECKS = """
from hypothesis import strategies as st
from grader import exercise, variable

for name in ("total", "means", "model", "ax"):
    variable(name, points=1)
variable("picked", points=1, choices="abcd")
exercise("spread", st.tuples(st.floats(-9, 9), st.floats(-9, 9)), points=2, cases=10)
"""
RIGHT = {
    "total = ...": "total = float(sum(towns.people))",
    "means = ...": "means = towns.groupby('coast', sort=False)[['area', 'people']].mean()",
    "model = ...": "model = LinearRegression()\nmodel.fit(towns[['area']].values, towns.people)",
    "subplots()\n...\n...": "subplots()\nplt.plot(towns.area[::-1], towns.people[::-1], 'ro')\n"
    "ax.set(xlabel='Area', title='Towns')",
    "picked = ...": "picked = {'C', 'a'}",
    "):\n    ...": "):\n    return (high - low) * 0.5",
}
WRONG = {
    "total = ...": "total = 60",
    "means = ...": "means = towns.groupby('coast')[['people', 'area']].sum()",
    "model = ...": "model = LinearRegression(fit_intercept=False).fit(towns[['area']], towns.people)",
    "subplots()\n...\n...": "subplots()\nax.scatter(towns.area, towns.people)",
    "picked = ...": "picked = 'a'",
    "):\n    ...": "):\n    return (high + low) / 2",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    files = {
        "solutions/towns/towns.ipynb": MASTER,
        "solutions/towns/towns.csv": "coast,people,area\nwest,41234,3\neast,20,1\nwest,33,4\neast,7,9\n",
        "assignments/towns/towns.csv": "coast,people,area\nwest,10,1\neast,20,2\nwest,30,5\n",
        "assignments/towns/checks.py": CHECKS,
    }
    folder = write_files(tmp_path_factory.mktemp("towns"), files)
    assert "does not pass" not in grader("build", "towns", cwd=folder).stdout
    return folder


@pytest.fixture(scope="module")
def graded(course):
    stub = (course / "assignments/towns/towns.ipynb").read_text()
    drawn = edited(stub, RIGHT).replace(
        '"source": "..."', '"source": "plt.plot([1, 3, 2])\\nplt.show()\\nprint(\'done\')"'
    )
    return grade(
        course,
        {"right.ipynb": drawn, "wrong.ipynb": edited(stub, WRONG), "stub.ipynb": stub},
        name="towns",
        course=course,
    )


def scores(result):
    return {exercise["name"]: exercise["score"] for exercise in result["exercises"]}


def test_a_variable_is_right_however_it_is_written(graded):
    assert scores(graded["right"]) == {
        "total": 1,
        "means": 1,
        "model": 1,
        "ax": 1,
        "picked": 1,
        "q6": 0,
        "q7": 1,
        "spread": 2,
    }


def test_a_wrong_or_typed_in_value_fails_and_is_not_told_the_answer(graded, course):
    assert graded["wrong"]["score"] == 1  # the one test of q7, which any such function passes
    assert graded["stub"]["score"] == 0
    assert (
        "not the same when it is graded" in exercises_of(graded["wrong"])["total"]["diagnosis"][0]["message"]
    )
    public = [*(course / "out/students").iterdir(), *(course / "assignments/towns").glob("*.*")]
    assert not [
        path.name for path in public if b"41294" in path.read_bytes() or b"41234" in path.read_bytes()
    ]
    assert "41294" in (course / "out/index.html").read_text()


def test_drawn_cases_pinpoint_a_line_of_a_notebooks_function(graded):
    finding = exercises_of(graded["wrong"])["spread"]["diagnosis"][0]
    assert (finding["place"]["line"], finding["place"]["text"].strip()) == (2, "return (high + low) / 2")


def test_the_figure_that_the_code_draws_is_kept(graded):
    answer = exercises_of(graded["right"])["q6"]["answer"]
    (figure,) = answer["figures"]
    assert base64.b64decode(figure.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    assert answer["output"] == "done\n" and exercises_of(graded["stub"])["q6"]["answer"]["blank"]


def test_a_script_has_variables_and_written_answers_too(tmp_path):
    files = {
        "solutions/hw/hw.py": "import numpy as np\n\nx = np.arange(4.0)\n\nsquares = x**2 + 0.25\n\n"
        'why = "It curves."\n',
        "assignments/hw/checks.py": "from grader import variable, written\n"
        'variable("squares", points=2)\nwritten("why", points=1)',
    }
    grader("build", "hw", cwd=write_files(tmp_path, files))
    stub = (tmp_path / "assignments/hw/hw.py").read_text()
    assert stub == "import numpy as np\n\nx = np.arange(4.0)\n\nsquares = ...\n\nwhy = ...\n"
    assert 'grader.check(\\"squares\\")' in (tmp_path / "assignments/hw/hw.ipynb").read_text()
    answers = {"near": "x * x + 0.25000001", "off": "np.array([0.25, 1.25, 4.25, 9])", "short": "x[:3]"}
    work = {
        f"{name}.py": stub.replace("squares = ...", f"squares = {one}").replace("...", "'Mine.'")
        for name, one in answers.items()
    }
    whys = {
        "apostrophe": "why = 'It's a curve.'",
        "comment": "why = ...\n# It's a curve.",
        "string": 'why = ...\n"""It\'s a curve."""',
        "latex": 'why = """So $\\frac{a}{b} \\times \\nabla f$:\n\tuse it."""',
        "nothing": "why = ...",
    }
    work |= {f"{name}.py": stub.replace("why = ...", why) for name, why in whys.items()}
    cells = json.loads((tmp_path / "assignments/hw/hw.ipynb").read_text())
    work["no_cell.ipynb"] = json.dumps(cells)
    below = 1 + ["".join(cell["source"]).strip() for cell in cells["cells"]].index("why = ...")
    cells["cells"].insert(below, {"cell_type": "markdown", "source": "In a cell.", "metadata": {}})
    work["cell.ipynb"] = json.dumps(cells)
    results = {
        name: exercises_of(result)
        for name, result in grade(tmp_path, work, name="hw", course=tmp_path).items()
    }
    why = {name: result["why"]["answer"] for name, result in results.items()}
    assert {name for name, answer in why.items() if answer["blank"]} == {"nothing", "no_cell"}
    for name in ("apostrophe", "comment", "string"):
        assert [cell["text"] for cell in why[name]["code"]] == [whys[name]]
    assert why["latex"]["text"] == "So $\\frac{a}{b} \\times \\nabla f$:\n\tuse it."
    assert why["cell"]["text"] == "In a cell."
    assert (results["near"]["squares"]["score"], results["near"]["why"]["answer"]["text"]) == (2, "Mine.")
    assert results["off"]["squares"]["diagnosis"][0]["message"].endswith(
        "some of its entries are wrong. The first is in squares[3]."
    )
    assert results["short"]["squares"]["diagnosis"][0]["message"].endswith(
        "of length 4, but it is a list, array, series or dict of length 3."
    )
    assert re.search(r"squares +[1-9]", grader("verify", "hw", cwd=tmp_path).stdout)  # its mutants are caught
    local = json.loads(
        grader("check", tmp_path / "class/off.py", "--json", cwd=tmp_path / "assignments/hw").stdout
    )
    assert (local["score"], local["exercises"][0]["checks"][0]["name"]) == (0, "type and shape")
    shown = grader("check", tmp_path / "class/off.py", cwd=tmp_path / "assignments/hw").stdout
    assert "0/0" not in shown and "Its points (2) depend on its value." in " ".join(shown.split())


def test_choices_in_one_text_in_a_notebook_with_no_drawn_cases(tmp_path):
    files = {
        "solutions/one/one.ipynb": notebook(question("q1", "Pick.", code("picked = ['a', 'c'] # SOLUTION"))),
        "assignments/one/checks.py": "from grader import variable\n"
        "variable('picked', points=2, choices='abc')",
    }
    grader("build", "one", cwd=write_files(tmp_path, files))
    stub = (tmp_path / "assignments/one/one.ipynb").read_text()
    answers = {"ada": "'CA'", "ben": "'a, c'", "cy": "'abc'", "di": "''"}
    work = {f"{name}.ipynb": edited(stub, {"...": value}) for name, value in answers.items()}
    found = grade(tmp_path, work, name="one", course=tmp_path)
    assert [found[name]["score"] for name in answers] == [2, 2, 0, 0]


def test_a_local_check_can_make_a_figure(course, tmp_path):
    public = course / "assignments/towns"
    write_files(tmp_path, {"work.ipynb": edited((public / "towns.ipynb").read_text(), RIGHT)})
    done = grader("check", tmp_path / "work.ipynb", "--json", cwd=public, expect=1)  # q6 is blank
    assert exercises_of(json.loads(done.stdout))["ax"]["status"] == "passed"


def test_verify_counts_what_a_variable_notices_and_build_refuses_one_that_zero_would_pass(tmp_path):
    master = notebook(
        question("q1", "A mass.", code("mass = 3 * 7 + 2 # SOLUTION"), code("mass > 0", "True")),
        question("q2", "A charge.", code("charge = 2 * 1.6e-19 # SOLUTION")),
    )
    checks = "from grader import variable\nvariable('mass', points=1)\nvariable('charge', points=1{})"
    write_files(tmp_path, {"solutions/hw/hw.ipynb": master, "assignments/hw/checks.py": checks.format("")})
    assert "an answer of 0 would pass" in grader("build", "hw", cwd=tmp_path, expect=2).stderr
    grader("build", "hw", cwd=write_files(tmp_path, {"assignments/hw/checks.py": checks.format(", atol=0")}))
    found = grader("verify", "hw", cwd=tmp_path).stdout  # the test of q1 alone would let mutants through
    assert re.search(r"q1, mass +12 +0 +0\ncharge +8 +0 +0", found)
