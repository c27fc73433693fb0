"""Made-up right answers that work in a student's own Python get full marks, however untidy they are."""

import importlib.util
import sys

import pytest
from support.answers import LINEAR_COST, REFERENCE, notebook_of, with_body
from support.commands import exercises_of, grade, grader, write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="grading needs the sandbox")

CALL = "right(X, y, w, b, lambda_)"


def scaled(factor, *after):
    """Right only if `factor` is 1 once the other lines have run."""
    return "\n".join([with_body(LINEAR_COST, f"return {CALL} * {factor}"), *after])


def with_tools(name, script, tools):
    return {f"{name}/hw.py": script, f"{name}/tools.py": tools}


def prompted(code):
    first, *rest = code.splitlines()
    return "\n".join([f"In [7]: {first}", *(f"   ...: {line}" for line in rest)])


HEADER = f"def {LINEAR_COST}(X, y, w, b, lambda_=1):"
ZERO = f"{REFERENCE}\nright = {LINEAR_COST}\n{HEADER}\n    return 0.0\n"
ENDLESS = f"for _ in range(10**7):\n    {LINEAR_COST}(np.ones((2, 2)), np.ones(2), np.ones(2), 0)"
SOURCE = f"return {CALL} * ('X, y' in inspect.getsource(right))"
LOAD = "K = 0\ndef load():\n    global K\n    K = 1\n"

RIGHT = {
    **with_tools("global", scaled("tools.K", "import tools", "tools.load()", ENDLESS), LOAD),
    **with_tools("renamed", scaled("k()", "from tools import k, load as go", "go()"), f"{LOAD}k = lambda: K"),
    **with_tools("star", scaled("len(T)", "from tools import *", "go()"), "T = {}\ndef go(): T[1] = 1"),
    **with_tools("filled", scaled("tools.T[0]", "import tools", "tools.T.fill(1)"), "T = np.zeros(1)"),
    **with_tools("patching", scaled("np.one", "import tools"), "import numpy\nnumpy.one = 1"),
    "setattr.py": scaled("H", "import sys", "setattr(sys.modules[__name__], 'H', 1)"),
    "alias.py": scaled("H", "import sys", "H = 0", "this = sys.modules[__name__]", "this.H = 1"),
    "looked_up.py": scaled("H", "import sys", "H = 0", "this = sys.modules.get(__name__)", "this.H = 1"),
    "main.ipynb": notebook_of(scaled("H"), "import __main__\n__main__.H = 1"),
    "guard.ipynb": notebook_of(scaled("K"), LOAD, "if __name__ == '__main__':\n    load()"),
    "printed.py": scaled("np.loadtxt('k')", "print(1, file=open('k', 'w'), flush=True)", ENDLESS),
    "source.py": "import inspect\n" + with_body(LINEAR_COST, SOURCE),
    "source_cell.ipynb": notebook_of("import inspect", with_body(LINEAR_COST, SOURCE)),
    "breakpoint.py": with_body(LINEAR_COST, f"breakpoint()\nreturn {CALL}"),
    "pdb.py": with_body(LINEAR_COST, f"import pdb; pdb.set_trace()\nreturn {CALL}"),
    "ipdb.py": with_body(LINEAR_COST, f"import ipdb\nipdb.set_trace()\nreturn {CALL}"),
    "debugger.py": "from IPython.core.debugger import set_trace\n"
    + with_body(LINEAR_COST, f"set_trace()\nreturn {CALL}"),
    "prompts.ipynb": notebook_of(ZERO, prompted(f"{HEADER}\n    return {CALL}")),
    "session.py": f"{ZERO}\nIn [1]: K = 1\nOut[1]: 1\n\n" + prompted(f"{HEADER}\n    return {CALL} * K"),
    "web_page.py": f"{ZERO}\nIn\xa0[\xa0]:\n{HEADER}\n    return {CALL}\n",
    "hint.ipynb": notebook_of(REFERENCE, f"Here's how you can do it:\n\n    {HEADER}\n        m = # yours"),
    "word.ipynb": notebook_of(REFERENCE, f"Hint\n    {HEADER}\n        return 0"),
    "fenced.ipynb": notebook_of(REFERENCE, f"```python\n{HEADER}\n    return 0\n```"),
    "below.ipynb": notebook_of(REFERENCE, f"    {HEADER}\n        ...\nNow fill in the dots"),
    "second_try.ipynb": notebook_of(ZERO, f"My second attempt\n{HEADER}\n    return {CALL}"),
    "prose.py": f"{REFERENCE}\n* You can start from this\n    {HEADER}\n        m = # yours\n",
}
if importlib.util.find_spec("numba"):
    NUMBA = "from numba import njit\n@njit('int64()', cache=True)\ndef one():\n    return 1\n"
    RIGHT["numba.ipynb"] = notebook_of(NUMBA, scaled("one()"))

SYNTAX_ERRORS = {
    "last.ipynb": notebook_of(REFERENCE, f"{HEADER}\n    m = # mine"),
    "remark.ipynb": notebook_of(REFERENCE, f"{HEADER}\n    return (1\nthis does not work yet"),
    "indented.ipynb": notebook_of(REFERENCE, f"K = 1\n  {HEADER}\n    return 0"),
    "only.ipynb": notebook_of(
        REFERENCE.replace(LINEAR_COST, "other"), f"My own answer:\n  {HEADER}\n    m ="
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return grade(tmp_path_factory.mktemp("untidy"), RIGHT | SYNTAX_ERRORS)


def student_of(path):
    return path.partition("/")[0].partition(".")[0]


@pytest.mark.parametrize("student", dict.fromkeys(map(student_of, RIGHT)))
def test_a_right_answer_gets_full_marks(results, student):
    assert results[student]["score"] == 100, exercises_of(results[student])[LINEAR_COST]["error"]
    assert "time limit" not in str(results[student]), "its training loop was run"


@pytest.mark.parametrize("student", [*map(student_of, SYNTAX_ERRORS)])
def test_a_syntax_error_in_the_last_attempt_is_reported(results, student):
    exercise = exercises_of(results[student])[LINEAR_COST]
    assert exercise["score"] == 0
    assert exercise["error"]["exception"] in ("SyntaxError", "IndentationError")


GIVEN = 'import numpy as np\n\nfrom utils import double\n\nTABLE = double(np.loadtxt("d.txt"))\n'
UTILS = "def double(x):\n    return 2 * x\n\n\ndef half(x):\n    return x / 2\n"
CHECKS = """from hypothesis import strategies as st
from grader import assignment, exercise
assignment("Tables", data=["d.txt", "utils.py"])
exercise("total", st.tuples(st.integers(0, 999)), points=100)
"""


def test_given_code_and_students_can_use_data_files_and_data_modules(tmp_path):
    solution = "    # BEGIN SOLUTION\n    return k + TABLE.sum()\n    # END SOLUTION\n"
    files = {
        "assignments/tables/checks.py": CHECKS,
        "assignments/tables/d.txt": "1 2",
        "assignments/tables/utils.py": UTILS,
        "solutions/tables/tables.py": f'{GIVEN}\n\ndef total(k):\n    """Add k to the table."""\n{solution}',
    }
    grader("build", "tables", cwd=write_files(tmp_path, files))
    star = "from utils import *\ndef total(k): return k + half(12)\n"
    answers = {
        "given.py": "def total(k): return k + TABLE.sum()\n",
        "star.ipynb": notebook_of(star),
        "helper/hw.py": "from mine import six\ndef total(k): return k + six()\n",
        "helper/mine.py": "import utils\ndef six(): return utils.double(3)\n",
        "added/hw.py": "from utils import six\ndef total(k): return k + six()\n",
        "added/utils.py": f"{UTILS}\ndef six(): return double(3)\n",
        "wrong.py": star.replace("half", "double"),
    }
    results = grade(tmp_path, answers, name="tables", course=tmp_path)
    scores = {student: result["score"] for student, result in results.items()}
    assert scores == {"given": 100, "star": 100, "helper": 100, "added": 100, "wrong": 0}
    grader("check", cwd=write_files(tmp_path / "assignments/tables", {"tables.py": star}))
