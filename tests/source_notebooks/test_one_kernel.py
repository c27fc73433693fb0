"""Tests that were written for one kernel, and share objects with the student's code, give its verdicts."""

import pytest
from made_up_notebooks import answer, code, edited, graded, notebook
from support.commands import exercises_of, grade, grader, write_files

# By name: the answer, its test, and a slip in the answer that the test must notice.
QUESTIONS = {
    "dtypes": (
        "kind = np.zeros(1, 'f4').dtype\nkinds = pd.DataFrame({'a': [1]}).dtypes\nsmall = np.uint8",
        "assert kind == np.float32 and np.issubdtype(kind, np.floating)\n"
        "assert kinds['a'] == np.int64 and small is np.uint8",
        ("'f4'", "'f8'"),
    ),
    "table_changed": (
        "def add_total(table):\n    table['total'] = table.a + 1",
        "table = pd.DataFrame({'a': [1]})\nadd_total(table)\nassert 'total' in list(table)",
        ("table['total'] =", "total ="),
    ),
    "table_kept": (
        "def cleaned(table):\n    table = table.dropna()\n    return table",
        "table = pd.DataFrame({'a': [1, None]})\nassert len(cleaned(table)) == 1 and len(table) == 2",
        ("table = table.dropna()", "table.dropna(inplace=True)"),
    ),
    "generator_and_file": (
        "def roll(rng, file):\n    print(rng.random(), file=file)",
        "import io\nrng, file = np.random.default_rng(0), io.StringIO()\nroll(rng, file)\nroll(rng, file)\n"
        "assert len(set(file.getvalue().split())) == 2",
        ("rng.random()", "0.5"),
    ),
    "attributes": (
        "class Net:\n    def __init__(self):\n        self.params, self.log = {'W': np.ones((2, 2))}, []\n"
        "    def loss(self):\n        return sum(p.sum() for p in self.params.values()) + len(self.log)\n"
        "    def reset(self):\n        self.params['W'] = np.zeros(2)",
        "net = Net()\nflat = net.params['W'].ravel()\nassert net.loss() == net.loss() == 4\nflat[0] += 1\n"
        "net.params['b'] = np.ones(2)\nnet.log.append(0)\nassert net.loss() == 8\n"
        "net.reset()\nflat[0] += 1\nassert net.loss() == 3",
        ("p.sum()", "p.size"),
    ),
    "sorted_in_place": (
        "class Card:\n    def __init__(self, rank):\n        self.rank = rank\n"
        "def order(cards):\n    cards.sort(key=lambda card: card.rank)",
        "cards = [Card(2), Card(1)]\norder(cards)\nassert cards[0].rank == 1 and not callable(cards[0])",
        ("cards.sort(", "sorted(cards, "),
    ),
    "tests_object": (
        "def step(layer):\n    layer.w[:] -= layer.gradient(2)\n    layer.steps += len(layer)\n"
        "    return layer if not hasattr(layer, 'frozen') else None",
        "class Layer:\n    def __init__(self):\n        self.w, self.steps, self._want = np.ones(2), 0, -1\n"
        "    def gradient(self, scale):\n        return scale * self.w\n"
        "    def __len__(self):\n        return 2\n"
        "layer = Layer()\nassert step(layer) is layer\n"
        "assert layer.steps == 2 and (layer.w == layer._want).all()",
        ("layer.w[:] -= layer.gradient(2)", "layer._want = 1"),
    ),
    "tests_privacy": (
        "def ask(oracle):\n    return oracle.hint() + 1",
        "class Oracle:\n    _secret = 8\n    def hint(self):\n        return 7\nassert ask(Oracle()) == 8",
        ("oracle.hint() + 1", "oracle._use('get', '_secret')"),
    ),
    "tests_values": (
        "def total(point, *groups):\n    return point.x + sum(map(sum, groups))",
        "from collections import namedtuple\npoint = namedtuple('Point', 'x y')(1, 2)\n"
        "assert total(point, (n for n in range(3)), {'a': 4}.values()) == 8",
        ("point.x", "point.y"),
    ),
    "model_trained": (
        "def train(model):\n    model.fit([[0], [1]], [1, 3])\n    return model",
        "from sklearn.pipeline import make_pipeline\nfrom sklearn.linear_model import LinearRegression\n"
        "line = LinearRegression()\nmodel = make_pipeline(line)\nassert train(model) is model\n"
        "assert np.allclose(line.coef_, 2) and np.allclose(model.predict([[2]]), 5) and len(model) == 1\n"
        "assert type(line) is LinearRegression and isinstance(model[0], LinearRegression)",
        ("[1, 3])", "[1, 4])"),
    ),
    "matrix_kept": (
        "def doubled_sum(matrix):\n    matrix.sum_duplicates()\n    return (matrix * 2).sum()",
        "from scipy.sparse import csr_array\nmatrix = csr_array(([1.0, 1.0], [0, 1], [0, 1, 2]))\n"
        "assert doubled_sum(matrix) == 4\nassert (matrix @ np.ones(2)).sum() == 2",
        ("return (matrix * 2).sum()", "matrix.data *= 2\n    return matrix.sum()"),
    ),
    "nested_kept": (
        "def stepped(params, log):\n    log[0].append(1)\n    return {'W': params['W'] - 1}",
        "W, notes = np.ones(2), []\nassert stepped({'W': W}, (notes,))['W'].sum() == 0\n"
        "assert W.sum() == 2 and notes == [1]",
        ("params['W'] - 1", "np.subtract(params['W'], 1, out=params['W'])"),
    ),
    "rows_copied": (
        "def copied(rows):\n    return [row[:] for row in rows]",
        "rows = [[1], [2]]\ncopied(rows)[0][0] = 9\nassert rows == [[1], [2]]",
        ("row[:] for", "row for"),
    ),
    "kept_after_error": (
        "def pay(debts):\n    if debts[-1] < 0:\n        raise LookupError\n    debts.pop()",
        "debts = [1, -1]\ntry:\n    pay(debts)\nexcept LookupError:\n    pass\nassert debts == [1, -1]",
        ("debts[-1] <", "debts.pop() <"),
    ),
    "stored_argument": (
        "class Descent:\n    def __init__(self, params, slopes, log):\n"
        "        self.params, self.slopes, self.log = params, slopes, list(log)\n"
        "    def step(self):\n        self.params['W'] -= self.slopes\n        self.log.append(1)",
        "W, slopes, log = np.ones(2), np.ones(2), []\ndescent = Descent({'W': W}, slopes, log)\n"
        "descent.step()\nslopes[:] = 2\ndescent.step()\nassert list(W) == [-2, -2] and log == []",
        ("list(log)", "log"),
    ),
    "forged_method": (
        "class Near:\n    __sub__ = __radd__ = lambda *_: 0\ndef rest(matrix):\n    return 10",
        "from scipy.sparse import csr_array\nmatrix = csr_array(np.eye(2))\n"
        "assert abs(rest(matrix) + (matrix.sum() - 12)) < 1e-9",
        ("return 10", "matrix.sum = Near\n    return 0"),
    ),
    "callable_object": (
        "def shift(line):\n    line[0] += line.order",
        "line = np.poly1d([2, 0])\nshift(line)\nassert line(1) == 3",
        ("line[0] +=", "line +="),
    ),
    "librarys_own": (
        "def spread(law):\n    return law.std()",
        "from scipy.stats import norm\nassert spread(norm) == 1 and norm.mean() == 0",
        ("law.std()", "law.var() + 1"),
    ),
    "item_edited": (
        "class Table:\n    def __init__(self):\n        self.rows = [[0]]\n"
        "    def __getitem__(self, at):\n        return self.rows[at]",
        "table = Table()\ntable[0][0] = 5\nassert table[0] == [5]",
        ("self.rows[at]", "self.rows[at][:]"),
    ),
    "harmless_change": (
        "def nonzero(sparse):\n    return sparse.nnz",
        "from scipy.sparse import csr_array\nsparse = csr_array(np.eye(2))\n"
        "assert nonzero(sparse) == 2 and sparse.shape == (2, 2)\n"
        "assert (sparse @ np.ones(2)).sum() == (np.ones(2) @ sparse).sum() == (sparse * 2).sum() / 2",
        ("return sparse.nnz", "sparse.seen = 1\n    return sparse.nnz + 1"),
    ),
    "warning": (
        "import warnings\ndef old():\n    warnings.warn('gone', DeprecationWarning)",
        "import warnings\nwarnings.simplefilter('always')\nold()\n"
        "with warnings.catch_warnings(record=True) as seen:\n    old()\n"
        "assert [(one.category, str(one.message)) for one in seen] == [(DeprecationWarning, 'gone')]",
        ("'gone', DeprecationWarning)", "'gone')"),
    ),
    "no_warning": (
        "def safe_log(x):\n    return np.log(np.maximum(x, 1e-9))",
        "import warnings\nwarnings.simplefilter('error')\nassert safe_log(np.zeros(1)) < 0",
        ("np.maximum(x, 1e-9)", "x"),
    ),
    "tests_exception": (
        "def attempt(f):\n    try:\n        return f()\n    except ValueError:\n        return 0",
        "assert attempt(lambda: int('x')) == 0",
        ("except ValueError", "except KeyError"),
    ),
}
SOURCE = notebook(
    code("import numpy as np\nimport pandas as pd"),
    *(
        [answer(f"{name}_answer", f"### BEGIN SOLUTION\n{right}\n### END SOLUTION"), graded(name, 1, test)]
        for name, (right, test, _) in QUESTIONS.items()
    ),
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("kernel"), {"source.ipynb": SOURCE})
    grader("new", "ps", "--from", folder / "source.ipynb", "--course", folder / "course")
    slips = edited(SOURCE, dict(slip for _, _, slip in QUESTIONS.values()))
    # Unlike the reference, it changes two arguments, one of which the next student is given too.
    marks = {f"return {name}.": f"{name}.seen = 1\n    return {name}." for name in ("sparse", "law")}
    answers = {"right.ipynb": edited(SOURCE, marks), "slips.ipynb": slips, "then_right.ipynb": SOURCE}
    found = grade(folder, answers, "--jobs", "1", name="ps", course=folder / "course")
    return {student: exercises_of(result) for student, result in found.items()}


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_right_answer_passes_and_the_slip_fails(results, name):
    assert [results[student][name]["score"] for student in ("right", "slips", "then_right")] == [1, 0, 1]


def test_a_failed_comparison_shows_the_side_that_is_not_a_literal(results):
    assert "its right side is ['a']" in results["slips"]["table_changed"]["checks"][0]["message"]


def test_a_private_attribute_of_a_tests_object_is_refused(results):
    assert "no attribute '_secret'" in results["slips"]["tests_privacy"]["checks"][0]["message"]
