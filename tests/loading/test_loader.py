import json
import sys

import numpy as np
import pytest

from grader.execution.launchers import write_files
from grader.intake.file_choice import choose_script
from grader.loading.loader import MAX_NOTES, load
from grader.loading.problems import MAX_MESSAGE, explain
from grader.model.submission import Cell, Place, Work

GIVEN = "import numpy as np\n\ndef sigmoid(z):\n    return 1 / (1 + np.exp(-z))\n"
COST = 'def cost(X, lambda_=1):\n    """Doc."""\n    m = len(X)\n    return np.sum(X) / m + lambda_\n'
SLOPE = 'def slope(X):\n    """Doc."""\n    return sigmoid(0) * len(X)\n'
BOTH = COST + SLOPE


def notebook(cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.fixture
def announced():
    return []


@pytest.fixture
def run(tmp_path, monkeypatch, announced):
    """Loads a script (a string) or a notebook (a list of cells), with the files beside it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "meta_path", sys.meta_path.copy())
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    before = set(sys.modules)

    def run(source, beside=None, skip=None):
        files = {"hw.py": source} if isinstance(source, str) else {"hw.ipynb": notebook(source)}
        files = {name: text.encode() for name, text in (files | (beside or {})).items()}
        work, _ = choose_script(files, assignment="hw", exercises=["cost", "slope"], stub="")
        write_files(tmp_path, work.beside)
        return load(
            work,
            given=GIVEN,
            wanted=["cost", "slope"],
            skip=skip or {},
            announce=lambda index, place: announced.append((index, place)),
        )

    yield run
    for name in set(sys.modules) - before:
        if type(getattr(sys.modules[name], "__loader__", None)).__name__ == "HelperFinder":
            del sys.modules[name]


def assert_right(loaded):
    assert (loaded.missing, loaded.broken) == ({}, {})
    assert loaded.namespace["cost"](np.array([1.0, 3.0])) == 3
    assert loaded.namespace["slope"](np.array([1.0, 3.0])) == 1


def failure(loaded, name):
    with pytest.raises(BaseException) as caught:
        loaded.namespace[name](np.ones(2))
    return loaded.explain(caught.value)


NEVER_RUN = [
    "import matplotlib.pyplot as plt\nplt.plot([1])\nplt.show()",
    "print('hello')",
    "name = input()",
    "import sys\nsys.exit(1)",
    "X = np.loadtxt('gone.csv')\nm = len(X)\nlambda_ = float(input())",
    "import numpy as np, gone\nfrom gone import a, b",
    "np.random.seed(1)\nX = np.random.rand(3)\nprint(cost(X))\nassert slope(X) == 7",
    "def train(f):\n    for _ in range(9):\n        f([1])\nw = train(cost)",
    "J = np.zeros(9)\nfor i in range(9):\n    J[i] = cost([i])",
    "J = []\nfor i in range(9):\n    J.append(cost(np.ones(3)))",
    "sum = int(input())",
    "if __name__ == '__main__':\n    sigmoid = None\n    import numpy as np",
    "from google.colab import drive\ndrive.mount('/content/drive')",
    "if 'X' in globals():\n    print(cost(X))",
    "%matplotlib inline\n!touch ran\n%load_ext autoreload",
    "!echo it's (not closed",
    '!echo """',
    "!pip install a \\\n    b",
    "files = !touch ran",
    "np.sum?\n??np.sum\ncost??",
    "if True:\n    !touch ran\n    %cd gone",
    "get_ipython().system('touch ran')\nget_ipython().run_line_magic('matplotlib', 'inline')",
    "pip install numpy\ncd somewhere",
    "print 'Python 2'\nprint \"too\", cost",
    "Here's my answer (I think",
    "print(cost([1])",
    "x = 1)",
    "cost = cost([1]",
    "x = '''never closed",
    '"""$\\underline{x}$\ndef cost(X):\n    return 0\n"""',
    "await something()",
    "# 计算正则化的代价\n\f",
    "x = " + "(" * 300 + ")" * 300,
]


@pytest.mark.parametrize("extra", NEVER_RUN, ids=lambda extra: extra[:30])
@pytest.mark.parametrize("form", ["\n".join, list], ids=["script", "notebook"])
def test_what_the_functions_do_not_need_is_never_run(run, announced, tmp_path, extra, form):
    loaded = run(
        form(
            [extra, COST, extra, SLOPE, extra]
            if "'''" not in extra and "echo" not in extra
            else [extra, BOTH]
        )
    )
    assert_right(loaded)
    assert (announced, loaded.notes, list(tmp_path.iterdir())) == ([], (), [])


STYLES = [
    "ONE = 1\ndef mean(X): return sum(X) / len(X)\ndef cost(X): return mean(X) + ONE",
    "cost = lambda X: X.mean() + 1",
    "def cost(X): return K['k']\nif __name__ == '__main__':\n    K = {}\n    K['k'] = 3",
    "from math import *\ndef cost(X): return floor(pi)\nif __name__ == '__main__':\n    pi = 0",
    "def mine(X): return X.mean() + 1\ncost = mine",
    "from numpy import *\ndef cost(X): return mean(X) + 1",
    "try:\n    from numpy import *\nexcept ImportError:\n    pass\ndef cost(X): return mean(X) + 1",
    "%pylab inline\ndef cost(X): return mean(X) + 1",
    "def plus(f):\n    return lambda X: f(X) + 1\n"
    "@plus\n# why not\n@(lambda f:\nf)\ndef cost(X): return X.mean()",
    "class Model:\n    k = 0\n    def cost(self, X): return X.mean() + self.k\n"
    "Model.k = 1\ncost = Model().cost",
    "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\n"
    "class C:\n    k: Gone = 1\n"
    "def cost(X): return X.mean() + C().k",
    "def cost(X): return 0\n" + COST,
    "def cost(X) return 0\n" + COST,
    "try:\n    import gone\nexcept ImportError:\n    def cost(X): return X.mean() + 1\n"
    "else:\n    cost = gone.cost",
    "if __name__ == '__main__':\n    cost = None\nelse:\n    cost = lambda X: 3",
    "K = {}\ndef cost(X): return X.mean() + K['k']\nalias = K\nalias['k'] = 1",
    "def cost(X): return X.mean() + K\ndef setup():\n    global K\n    K = 1\nsetup()",
    "import functools\n@functools.cache\ndef k(): return K\nK = 1\nk()\nK = 2\ncost = lambda X: 2 + k()",
    "def cost(X): return X.mean() + cost.k\ncost.k = 1",
    "K = np.zeros(1)\nnp.add(K, 1, out=K)\ndef cost(X): return X.mean() + K[0]",
    "X = np.load('gone.npy'); K = 1\ndef cost(X): return X.mean() + K",
    "K = " + "0 + " * 600 + "3; L = 1\ndef cost(X): return K\nprint(cost(1))",
    "import gone, math\ndef cost(X): return math.fsum(X) - 1",
    "from math import gone, fsum\ndef cost(X): return fsum(X) - 1",
    "from gone import Array\ndef cost(X: Array) -> np.gone: return X.mean() + 1",
    "from lab_utils import sigmoid, np\nfrom public_tests import *\n" + COST,
    "def sigmoid(z)\n    return 0\n" + COST,
    COST + "from gone import cost",
    "K = 1\ndef cost(X): return X.mean() + eval('K')",
    "globals()['K'] = 1\ndef cost(X): return X.mean() + K",
    "open('k', 'w').write('1')\ndef cost(X): return X.mean() + np.loadtxt('k')",
    "def cost(X):\n\tdisplay(X)\n\t%time k = 1\n\t!touch ran\n\treturn X.mean() + k",
    "def cost(X):\n    return (7\n%len(X)\n+ 2)",
    "def cost(X):\n    '''\ndef slope(X):\nimport this\n'''\n# note\n    return 1 + \\\n2",
    "%%time\n" + COST,
    f"get_ipython().run_cell_magic('time', '', {COST!r})",
    "K = %time 1\ndef cost(X): return X.mean() + K",
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("style", STYLES, ids=lambda style: style[:40])
@pytest.mark.parametrize("form", ["\n".join, list], ids=["script", "notebook"])
def test_what_the_functions_need_is_run(run, style, form):
    assert_right(run(form([style, SLOPE])))


@pytest.mark.parametrize(
    "cells",
    [
        ["# timed\n%%capture out\n" + COST, SLOPE],
        [BOTH, "%%bash\ncost=1", "%%writefile old.txt\ndef cost(X): return 0"],
        ["  def cost(X):\n      return 3\n  K = 1", SLOPE],
        [">>> def cost(X):\n...     return 3", SLOPE],
        ["%%writefile tools.py\nK = 3", "from tools import K\ndef cost(X): return K", SLOPE],
        ["def cost(X): return K", SLOPE, "K = 3", SLOPE],
        ["%%writefile mine.py\n" + BOTH, "!python mine.py"],
        ["%%writefile tools.py\nK = 3", "%%writefile -a tools.py\ndef cost(X): return K", SLOPE],
    ],
)
def test_cells_as_ipython_reads_them(run, cells):
    assert_right(run(cells))


def test_a_timed_cell_counts_in_a_colab_export(run):
    commented = "".join(f"# {line}\n" for line in ["%%time", *COST.splitlines()])
    note = "# Commented out IPython magic to ensure Python compatibility.\n"
    assert_right(run(f'"""hw.ipynb"""\n\n{note}# %matplotlib inline\n\n{note}{commented}\n{SLOPE}'))


@pytest.mark.parametrize(
    "constant",
    ["K = 1", "K = np.finfo(float).eps * 0 + 1", "K = np.ones(())", "K = np.random.rand(1)[0] ** 0"],
)
def test_training_is_not_run_for_a_constant_that_the_function_only_reads(run, capsys, constant):
    assert_right(run(f"{constant}\ndef cost(X): return 3 * K\n{SLOPE}print(slope([1]))"))
    assert capsys.readouterr().out == ""


def test_training_is_not_run_for_a_function_that_draws_random_numbers(run, announced):
    assert_right(run(f"def cost(X): return 3 + 0 * np.random.rand()\n{SLOPE}print(cost(np.random.rand(2)))"))
    assert announced == []


@pytest.mark.parametrize(
    ("broken", "line", "message"),
    [
        ("def cost(X)\n    return 1\n", 2, "expected ':'"),
        ("def cost(X):\n    return (1 +\n", 3, "never closed"),
        ("def cost(X):\n    print 'x'\n    return 1\n", 3, "Missing parentheses"),
        ("def cost(X):\n    a = 1\n      b = 2\n", 4, "IndentationError"),
        ("def cost(X):\n    a = 1\n\tb = 2\n", 4, "TabError"),
        ("def cost(X):\n    # to do\n", 3, "on line 2"),
        ('def cost(X):\n    """Doc.\n    return 1\n', 3, "SyntaxError"),
        ("def cost(X):\n    return ???\n", 3, "SyntaxError"),
        ("def cost(X):\n    a = 1\nb = 2\n    return a\n", 5, "unexpected indent"),
        ("def cost(X):\n    a = 1\nreturn a\n", 4, "outside function"),
        ("def cost(X, k=gone):\n    return 1\n", 2, "NameError"),
    ],
)
@pytest.mark.parametrize("cell", [None, 1])
def test_a_broken_definition_spoils_only_itself(run, broken, line, message, cell):
    text = f'def cost(X): return 3\n{broken}K = 1\ndef slope(X):\n    """It\'s K."""\n    return 1\n'
    loaded = run([text] if cell else text)
    assert list(loaded.broken) == ["cost"]
    problem = loaded.broken["cost"]
    assert message in problem.message
    assert (problem.place.cell, problem.place.line) == (cell, line)
    assert loaded.namespace["slope"](0) == 1


def test_a_constant_after_an_unclosed_bracket_survives(run):
    assert run("def cost(X):\n    return (1\nK = 5\ndef slope(X): return K").namespace["slope"](0) == 5


def test_a_needed_import_is_named_with_its_line(run):
    loaded = run(["x = 1", "\nfrom gone import mean\nK = mean([1])", "def cost(X):\n    return K", SLOPE])
    problem = failure(loaded, "cost")
    assert problem.place == Place("hw.ipynb", 2, 3, "return K")
    assert "cell 2, line 2: ModuleNotFoundError: No module named 'gone'" in problem.message
    assert problem.missing_module == "gone"
    assert [note.place.line for note in loaded.notes] == [2, 3]


def test_a_failed_star_import_is_blamed_only_for_what_it_could_hold(run):
    loaded = run(
        "from gone import *\ndef cost(X): return mean(X)\ndef slope(X): return m\ndef other(m): pass"
    )
    assert failure(loaded, "cost").missing_module == "gone"
    assert failure(loaded, "slope").message == "NameError: name 'm' is not defined"


def test_the_place_is_the_students_innermost_line(run):
    loaded = run("\n\ndef inner(X):\n    return sigmoid('a')\ndef cost(X):\n    return inner(X)\n" + SLOPE)
    assert failure(loaded, "cost").place == Place("hw.py", 4, None, "return sigmoid('a')")


@pytest.mark.parametrize("body", ["raise SystemExit", "return 'x' * 10**6", "return '\\ud800'", "return 1"])
def test_a_hostile_exception_is_survived(run, body):
    loaded = run(f"class Odd(Exception):\n    def __str__(self): {body}\ndef cost(X): raise Odd\n")
    message = failure(loaded, "cost").message
    assert message.encode().startswith(b"Odd: ")
    assert len(message) <= MAX_MESSAGE


def test_a_live_function_is_explained_without_a_file():
    namespace = {"__name__": "__main__"}
    exec("def cost():\n    import gone", namespace)
    with pytest.raises(ImportError) as caught:
        namespace["cost"]()
    problem = explain(caught.value)
    assert (str(problem.place), problem.missing_module) == ("the cell of cost, line 2", "gone")


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("def Costs(X): pass", "You defined Costs: did you mean cost?"),
        ("# def cost(X): pass", "commented out"),
        ("if __name__ == '__main__':\n    def cost(X): pass", "top level"),
        ("class A:\n    def cost(X): pass", "top level"),
    ],
)
def test_a_missing_name_gets_a_hint(run, source, hint):
    missing = run(SLOPE + source).missing
    assert list(missing) == ["cost"]
    assert hint in missing["cost"].message


def test_an_announced_statement_can_be_abandoned(run, announced):
    source = (
        "import sys\nA = 1\nK = int('3')\nL = int('1')\ndef cost(X): return K * A\ndef slope(X): return L"
    )
    assert_right(run(source))
    assert [place.text for _, place in announced] == ["K = int('3')", "L = int('1')"]
    loaded = run(source, skip={announced[0][0]: "It took too long."})
    assert "line 3: It took too long." in failure(loaded, "cost").message
    assert loaded.namespace["slope"](0) == 1
    announced.clear()
    assert len(run(source, skip={-1: "No time was left."}).notes) == 2
    assert announced == []


def test_exit_in_a_needed_statement_is_survived_and_notes_are_bounded(run):
    loaded = run("import sys\nK = 3\n" + "K = sys.exit(1)\n" * 50 + "def cost(X): return K\n" + SLOPE)
    assert_right(loaded)
    assert [note.message for note in loaded.notes] == ["SystemExit: 1"] * MAX_NOTES


def test_a_function_with_very_many_globals(run):
    names = [f"k{number}" for number in range(300)]
    constants = "".join(f"{name} = 0\n" for name in names)
    assert_right(run(f"{constants}def cost(X): return 3 + sum([{', '.join(names)}])\n{SLOPE}"))


TOOLS = (
    "%matplotlib inline\nimport gone\nX = input()\nK = int('1')\ndef mean(X): return np.mean(X) + K\nprint(X)"
)


@pytest.mark.parametrize(
    ("source", "beside"),
    [
        ("from tools import mean as cost", {"tools.py": TOOLS}),
        ("from .tools import mean as cost", {"tools.py": TOOLS}),
        ("from . import tools\ncost = tools.mean", {"tools.py": TOOLS}),
        (
            "from tools import *\ndef cost(X): return mean(X)",
            {"tools.py": TOOLS + "\n__all__ = ['mean', 'X2']"},
        ),
        ("import tools\ndef cost(X): return tools.mean(X)", {"tools.py": TOOLS}),
        ("def cost(X):\n    import tools\n    return tools.mean(X)", {"tools.py": TOOLS}),
        ("%run tools.ipynb\ncost = mean", {"tools.ipynb": notebook([TOOLS])}),
        ("from lib.tools import (\n    mean as cost)", {"lib/tools.py": TOOLS}),
        ("from lib import (\n    tools)\ncost = tools.mean", {"lib/tools.py": TOOLS, "lib/__init__.py": ""}),
        ("from lib import mean as cost", {"lib/tools.py": TOOLS, "lib/__init__.py": "from .tools import *"}),
        ("import sys\nsys.path.append('lib')\nfrom tools import mean as cost", {"lib/tools.py": TOOLS}),
        (
            "from tools import K\nfrom more import f\ncost = lambda X: f(X) * K",
            {"tools.py": TOOLS, "more.py": "from tools import mean as f"},
        ),
        (
            "from tools import K\nK['k'] = 3\nfrom tools import f as cost",
            {"tools.py": "K = {}\nf = lambda X: K['k']"},
        ),
        ("K = np.loadtxt('data/k.txt')\ndef cost(X): return K", {"data/k.txt": "3"}),
    ],
)
def test_helper_modules_are_as_untidy_and_as_welcome(run, announced, source, beside):
    loaded = run(f"{source}\n{SLOPE}", beside)
    announced.clear()
    assert_right(loaded)
    assert (announced, loaded.notes) == ([], ())


def test_a_helper_does_not_pass_on_the_given_names(run):
    loaded = run("def sigmoid(z): return 9\nfrom tools import *\n" + BOTH, {"tools.py": "K = 1"})
    assert loaded.namespace["slope"]([0]) == 9


def test_a_helper_never_shadows_a_library(run, monkeypatch):
    for name in ("colorsys", "tabulate"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    beside = dict.fromkeys(["numpy.py", "colorsys.py", "tabulate.py"], "ONE_THIRD = tabulate = sum = None")
    source = "import numpy as np, colorsys, tabulate\n"
    source += "def cost(X): return colorsys.ONE_THIRD, tabulate.tabulate, np.sum"
    assert all(run(source, beside).namespace["cost"](0))


def test_errors_in_a_helper_name_its_line(run):
    tools = "import gone\n\ndef mean(X):\n    return gone.mean(X)\ndef size(X)\n    return 1"
    loaded = run(
        "import tools\ndef cost(X): return tools.mean(X)\ndef slope(X): return tools.size(X)",
        {"tools.py": tools},
    )
    problem = failure(loaded, "cost")
    assert (problem.place, problem.missing_module) == (
        Place("tools.py", 4, None, "return gone.mean(X)"),
        "gone",
    )
    assert "tools.py, line 5: SyntaxError" in failure(loaded, "slope").message


def test_a_helpers_statement_can_be_abandoned(run, announced):
    source = "from tools import mean as cost\n" + SLOPE
    run(source, {"tools.py": TOOLS})
    index, place = announced[-1]
    assert place == Place("tools.py", 4, None, "K = int('1')")
    del sys.modules["tools"]
    assert (
        "tools.py, line 4: Slow."
        in failure(run(source, {"tools.py": TOOLS}, {index: "Slow."}), "cost").message
    )


@pytest.mark.parametrize(
    "slip",
    [
        "z = np.arange(3)\nsigmoid = 1 / (1 + np.exp(-z))",
        "len = 0\nfor i in range(3):\n    len += i",
        "np = 3",
        "del np",
        "cost = cost(np.ones(2))",
    ],
)
def test_a_function_or_module_that_data_replaced_is_put_back(run, slip):
    loaded = run([BOTH, slip])
    assert_right(loaded)
    assert [(note.place.cell, "put back" in note.message) for note in loaded.notes] == [(2, True)]


@pytest.mark.parametrize(
    "source",
    [
        "max = 3\ndef cost(X): return max",
        "max = 3\ndef cost(X): return float(max)",
        "def k(): return 3\nk = k()\ndef cost(X): return k",
        "import math as k\nk = 3\ndef cost(X): return k.real",
        "def k(): return 0\ndef k(): return 3\ndef cost(X): return k()",
    ],
)
def test_a_name_that_is_reused_on_purpose_keeps_its_last_meaning(run, source):
    loaded = run([source, SLOPE])
    assert_right(loaded)
    assert loaded.notes == ()


@pytest.mark.parametrize("form", ["\n".join, list], ids=["script", "notebook"])
def test_the_main_block_supplies_only_what_is_lacking(run, capsys, form):
    main = "if __name__ == '__main__':  # go\n\n  import math\n  L = 0\n  A = 1\n  print(A)\n  K = A + 1"
    assert_right(run(form(["L = 1\ndef cost(X): return math.floor(K + L)", main, SLOPE])))
    assert capsys.readouterr().out == ""


def test_a_failure_in_the_main_block_is_named_with_its_line(run):
    loaded = run("def cost(X): return m\nif __name__ == '__main__':\n    m = len(np.load('gone.npy'))\n")
    assert "hw.py, line 3: FileNotFoundError" in failure(loaded, "cost").message


def test_a_stray_indent_spares_the_line_above_unless_it_continues_it(run):
    assert_right(run("import math\n  print(1)\nK = 3\n K\ndef cost(X): return math.floor(K)\n" + SLOPE))
    assert "IndentationError" in failure(run("K = 2\n  + 1\ndef cost(X): return K"), "cost").message


def test_a_given_name_can_be_imported_under_another(run):
    assert_right(run(f"from gone import sigmoid as g\n{COST}def slope(X): return 2 * g(0)"))


def test_a_failed_import_of_a_given_name_is_not_blamed_for_a_missing_exercise(run):
    assert run("from gone import sigmoid\n" + SLOPE).notes == ()


def test_a_stub_below_the_answer_is_pointed_out(run):
    (note,) = run([BOTH, "def cost(X):\n    raise NotImplementedError"]).notes
    assert note.place.cell == 2
    assert "cost of hw.ipynb, cell 1, line 1" in note.message


def test_a_cell_magic_that_hides_an_exercise_is_named(run):
    assert "%%timeit" in run(["%%timeit\n" + COST, SLOPE]).missing["cost"].message


def test_after_one_overrun_no_more_training_is_tried(run, announced):
    cells = [
        "seen = []\ndef cost(X):\n    seen.append(X)\n    return K\ndef train(): cost(1)",
        *["train()"] * 9,
        "K = int('3')\n" + SLOPE,
    ]
    run(cells)
    skip = {announced[0][0]: "Slow."}
    announced.clear()
    assert_right(run(cells, skip=skip))
    assert [place.text for _, place in announced] == ["K = int('3')"]


def test_a_problem_carries_the_type_of_its_exception(run):
    loaded = run("K = 1 / 0\ndef cost(X): return K\ndef slope(X) return 1")
    problems = [loaded.notes[0], failure(loaded, "cost"), loaded.broken["slope"]]
    assert [problem.exception for problem in problems] == ["ZeroDivisionError", "NameError", "SyntaxError"]


def test_the_statements_that_ran_are_given_with_their_own_lines(run):
    loaded = run(["x = 1", "from tools import mean\n\ncost = mean"], {"tools.py": TOOLS})
    assert [(one.file, one.cell, one.tree().body[0].lineno) for one in loaded.ran] == [
        ("tools.py", None, 4),
        ("tools.py", None, 5),
        ("hw.ipynb", 2, 1),
        ("hw.ipynb", 2, 3),
    ]


@pytest.mark.parametrize("extra", NEVER_RUN[:3] + NEVER_RUN[6:10])
def test_plots_and_trials_are_no_reason_for_a_second_load(run, extra):
    assert not run([BOTH, extra]).left_out


def test_given_code_that_fails_or_overruns_costs_only_what_needs_it(run, announced):
    work = Work("hw.py", (Cell(None, "def cost(X): return T\ndef slope(X): return K"),))
    arguments = {"given": "T = open('gone.txt')\nK = int('1')", "wanted": ["cost", "slope"]}
    loaded = load(work, **arguments, skip={}, announce=lambda *pair: announced.append(pair))
    assert "<given>, line 1: FileNotFoundError" in failure(loaded, "cost").message
    assert loaded.namespace["slope"](0) == 1
    loaded = load(work, **arguments, skip={announced[1][0]: "Slow."}, announce=lambda *_: None)
    assert "<given>, line 2: Slow." in failure(loaded, "slope").message


def test_a_second_load_forgets_the_helpers_of_the_first(run):
    source = "from tools import K\ndef cost(X): return K"
    assert [run(source, {"tools.py": f"K = {k}"}).namespace["cost"](0) for k in (1, 2)] == [1, 2]
