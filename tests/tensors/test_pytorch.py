"""PyTorch exercises, built and graded in the default sandbox. The students are made up."""

import json
import shutil
import sys

import pytest
from support.commands import ROOT, exercises_of, grade, grader, run, write_files

REFERENCE = """
import torch
from torch import nn


def layer_norm(x):
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt()


def scores(x, w):
    return (x @ w.T).log_softmax(1)


def dropout(x):
    return x * (torch.rand(x.shape) < 0.75) / 0.75


def slope(x):
    return torch.autograd.grad(x.sin().sum(), x)[0]


def descend(parameters, rate):
    return {name: one.detach() - rate * one.grad for name, one in parameters.items()}


def kinds(a, b, c):
    return [str(one.dtype) for one in (a, b, c)], a.sum() + b.sum() + c.float().sum()


def unit(x):
    return x / x.norm()


def tanh_forward(x, w):
    return (x * w).tanh()


def tanh_backward(x, w, dout):
    inner = dout * (1 - (x * w).tanh() ** 2)
    return inner * w, inner * x


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(3, 4), nn.Linear(4, 4)

    def forward(self, x):
        return self.second(self.first(x).relu())
"""

CHECKS = """
import torch
from hypothesis import strategies as st

from grader import Gradient, assignment, exercise, with_weights
from grader.strategies import dense, number

assignment(packages=["torch"])


def floats(shape, low=-3, high=3):
    return dense(shape, low, high).map(lambda array: torch.tensor(array).float())


def with_gradient(pair):
    parameter = torch.nn.Parameter(pair[0])
    parameter.grad = pair[1]
    return {"w": parameter}


def is_unit(got, expected, x):
    return torch.allclose(got, expected, atol=1e-4)


shapes = {"first.weight": (4, 3), "first.bias": 4, "second.weight": (4, 4), "second.bias": 4}
weights = st.fixed_dictionaries({name: floats(shape) for name, shape in shapes.items()})
mixed = dense(2).map(torch.tensor).map(lambda x: (x, x.int(), x.bfloat16()))
few = {"points": 1, "cases": 12}
exercise("layer_norm", floats((3, 8), 95, 105), **few)
exercise("scores", st.tuples(floats((3, 60), -9, 9), floats((4, 60), -9, 9)), **few)
exercise("dropout", floats((2, 5)), seeded=True, **few)
exercise("slope", floats(3).map(torch.Tensor.requires_grad_), forbid=["torch.softmax"], **few)
exercise("descend", st.tuples(st.tuples(floats(2), floats(2)).map(with_gradient), number(0.1, 1)), **few)
exercise("kinds", mixed, **few)
exercise("unit", floats(1, 0, 1) | floats(3), judge=is_unit, **few)
exercise(
    "tanh_backward",
    st.tuples(floats(2), floats(2), floats(2)),
    gradient=Gradient("tanh_forward", ("x", "w"), upstream="dout"),
    **few,
)
exercise("Net", st.tuples(weights, floats((2, 3))), call=lambda Net, w, x: with_weights(Net(), w)(x), **few)
"""

TEST = """
import pytest
import torch


@pytest.mark.exercise("layer_norm")
def test_rows(student):
    x = torch.tensor([[1.0, 3.0]])
    assert torch.as_tensor(student.layer_norm(x)).sum().abs() < 1e-4 and x.tolist() == [[1, 3]]
"""

# Each is a later definition, which replaces the reference's.
RIGHT = {
    "built_in": """
def layer_norm(x):
    return nn.functional.layer_norm(x, x.shape[-1:])
def scores(x, w):
    z = (x[:, None].flip(-1) * w.flip(-1)).cumsum(-1)[..., -1]
    return z - z.logsumexp(1, keepdim=True)
def tanh_backward(x, w, dout):
    (x.requires_grad_() * w.requires_grad_()).tanh().backward(dout)
    return x.grad, w.grad
def slope(x):
    x.sin().sum().backward()
    return x.grad
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.out = nn.Linear(4, 4)
        self.body = nn.Sequential(nn.Linear(3, 4), nn.ReLU())
    def forward(self, x):
        return self.out(self.body(x))
""",
    "in_float64": """
torch.manual_seed(7)
def layer_norm(x):
    x = x.numpy().astype(float)
    return (x - x.mean(-1, keepdims=True)) / (x.var(-1, keepdims=True) + 1e-5) ** 0.5
@torch.compile
def scores(x, w):
    return (x.double() @ w.double().T).log_softmax(1)
def unit(x):
    return nn.functional.normalize(x.double(), dim=0)
@torch.jit.script
def slope(x):
    return x.cos()
""",
}
WRONG = {
    "layer_norm": "def layer_norm(x):\n    return nn.functional.layer_norm(x, x.shape[-1:], eps=0.1)",
    "scores": "def scores(x, w):\n    return (x @ w.T).log_softmax(1) * 1.002",
    "dropout": "def dropout(x):\n    return x * (torch.rand(x.shape) < 0.75) * 0.75",
    "unit": "def unit(x):\n    return x.div_(x.norm())",
    "slope": "def slope(x):\n    return x.cos().unsqueeze(0)",
    "descend": "def descend(named, rate):\n    return {k: p + rate * p.grad for k, p in named.items()}",
    "Net": "class Net(nn.Linear):\n    def __init__(self):\n        super().__init__(3, 4)",
}
# The softmax of one entry is 1, so each of these is right but for the rule.
FORBIDDEN = {
    form: f"LAYER = nn.Softmax(1)\ndef slope(x):\n    z = x[:, None]\n    return x.cos() * {call}[:, 0]"
    for form, call in [
        ("method", "z.softmax(1)"),
        ("functional", "nn.functional.softmax(z, 1)"),
        ("layer", "LAYER(z)"),
    ]
}
CONFINED = """
def slope(x):
    try:
        open({path!r}).close()
    except PermissionError:
        return x.cos()
"""
FILES = {"solutions/hw/hw.py": REFERENCE, "solutions/hw/seed": "torch", "assignments/hw/checks.py": CHECKS}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("course"), FILES | {"assignments/hw/test_rows.py": TEST})
    grader("build", "hw", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def results(course, tmp_path_factory):
    answers = (
        RIGHT | WRONG | FORBIDDEN | {"confined": CONFINED.format(path=str(course / "solutions/hw/hw.py"))}
    )
    files = {f"{name}.py": f"{REFERENCE}\n{text}\n" for name, text in answers.items()}
    return grade(tmp_path_factory.mktemp("class"), files, name="hw", course=course)


def failures(result):
    return [name for name, exercise in exercises_of(result).items() if exercise["status"] != "passed"]


@pytest.mark.parametrize("student", [*RIGHT, "confined"])
def test_right_answers_pass(results, student):
    assert failures(results[student]) == []


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_answer_fails_its_own_exercise(results, name):
    assert failures(results[name]) == [name]


@pytest.mark.parametrize("form", FORBIDDEN)
def test_a_function_is_forbidden_in_each_of_its_forms(results, form):
    assert failures(results[form]) == ["slope"]
    assert exercises_of(results[form])["slope"]["diagnosis"][0]["mistake"] == "uses torch.softmax"


def test_feedback_is_as_for_arrays(results):
    own = {name: exercises_of(results[name])[name] for name in WRONG}
    assert "+ rate" in own["descend"]["diagnosis"][0]["place"]["text"]
    assert "changes" in json.dumps(own["unit"]["diagnosis"])
    assert "(1, 3)" in json.dumps(own["slope"]["diagnosis"])
    assert "should have parameters of the shapes" in own["Net"]["error"]["message"]


def test_snippets_give_the_expected_values(results, course):
    examples = [exercises_of(results[name])[name]["counterexample"] for name in ("dropout", "descend")]
    script = [REFERENCE, "from grader.values.tree import to_wire", "shown = []; print = shown.append"]
    for example in examples:
        script.append(example["snippet"])
        expected = f"to_wire([{example['expected']!r}]).vector()"
        script.append(f"assert np.allclose(to_wire([shown[-1]]).vector(), {expected}, atol=1e-5)")
    run(sys.executable, "-c", "\n".join(script), cwd=course)


def test_a_check_in_a_kernel_leaves_the_generator_alone(course):
    script = f"""{REFERENCE}
import grader
torch.manual_seed(5)
before = torch.get_rng_state()
grader.check(dropout)
assert torch.equal(before, torch.get_rng_state())
"""
    assert "1/1" in run(sys.executable, "-c", script, cwd=course / "assignments/hw").stdout


def test_it_must_be_declared(tmp_path):
    checks = CHECKS.replace('assignment(packages=["torch"])', "").partition('exercise("scores"')[0]
    write_files(tmp_path, FILES | {"assignments/hw/checks.py": checks})
    assert 'assignment(packages=["torch"])' in grader("build", "hw", cwd=tmp_path, expect=2).stderr


def test_other_assignments_import_neither_library(tmp_path):
    student = (ROOT / "solutions/regularization/regularization.py").read_text("utf-8")
    student += "\nimport sys\nnp = None if {'torch', 'jax'} & set(sys.modules) else np\n"
    assert grade(tmp_path, {"ada.py": student})["ada"]["score"] == 100
    imports = run(sys.executable, "-X", "importtime", "-m", "grader", "check", tmp_path / "class/ada.py",
                  cwd=ROOT / "assignments/regularization").stderr  # fmt: skip
    assert " numpy\n" in imports and " torch\n" not in imports and " jax\n" not in imports


def test_the_example(tmp_path):
    course = shutil.copytree(ROOT / "examples/pytorch", tmp_path / "course")
    grader("build", "classifier", cwd=course)
    grader("verify", "classifier", cwd=course)
    files = {path.name: path.read_bytes() for path in (course / "class").iterdir()}
    results = grade(tmp_path, files, name="classifier", course=course)
    assert {name: result["score"] for name, result in results.items()} == {"ada": 100, "ben": 60}
