"""JAX exercises, built and graded in the default sandbox. The students are made up."""

import json

import pytest
from support.commands import exercises_of, grade, grader, write_files

REFERENCE = """
import jax
import jax.numpy as jnp


def loss(params, x):
    return jnp.mean(jnp.tanh(x @ params["w"] + params["b"]) ** 2)


def gradient(params, x):
    return jax.grad(loss)(params, x)


def noisy(key, x):
    return x + jax.random.normal(key, x.shape)


def kinds(a, b):
    return [str(a.dtype), str(b.dtype), isinstance(a, jax.Array)], a.sum() + b.sum()
"""

CHECKS = """
import jax
import jax.numpy as jnp
from hypothesis import strategies as st

from grader import Gradient, assignment, exercise
from grader.strategies import dense

assignment(packages=["jax"])


def floats(shape):
    return dense(shape).map(jax.device_put)


@st.composite
def problems(draw):
    # 160 shapes, which would take more than the limits of time and memory to compile.
    rows, columns = draw(st.integers(1, 40)), draw(st.integers(1, 4))
    return {"w": draw(floats(columns)), "b": draw(floats(()))}, draw(floats((rows, columns)))


mixed = floats(2).map(lambda x: (x.astype(jnp.bfloat16), x.astype(jnp.int32)))
exercise("loss", problems(), points=1)
exercise("gradient", problems(), points=1, cases=20, gradient=Gradient("loss", "params"))
exercise("noisy", st.tuples(st.integers(0, 99).map(jax.random.key), floats(3)), points=1, cases=10)
exercise("kinds", mixed, points=1, cases=10)
"""

BY_HAND = """
@jax.jit
def loss(params, x):
    return (jax.vmap(lambda row: jnp.tanh(jnp.vdot(row, params["w"]) + params["b"]))(x) ** 2).sum() / len(x)


def gradient(params, x):
    h = jnp.tanh(x @ params["w"] + params["b"])
    inner = 2 * h * (1 - h**2) / len(x)
    return {"b": inner.sum(), "w": inner @ x}
"""
STUDENTS = {
    "by_hand": BY_HAND,
    "in_float64": 'jax.config.update("jax_enable_x64", True)\n' + BY_HAND.replace("x @", "x.astype(float) @"),
    "wrong_bias": BY_HAND.replace("inner.sum()", "inner.mean()"),
}
FILES = {"solutions/hw/hw.py": REFERENCE, "solutions/hw/seed": "jax", "assignments/hw/checks.py": CHECKS}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("course"), FILES)
    grader("build", "hw", cwd=folder)
    return folder


def test_a_class(course, tmp_path):
    files = {f"{name}.py": REFERENCE + text for name, text in STUDENTS.items()}
    files["in_float64.py"] = files["in_float64.py"].replace("x.shape)", "x.shape, jnp.float32)")
    results = grade(tmp_path, files, name="hw", course=course)
    assert {name: result["score"] for name, result in results.items()} == {
        "by_hand": 4,
        "in_float64": 4,
        "wrong_bias": 3,
    }
    wrong = exercises_of(results["wrong_bias"])["gradient"]
    assert "result['b']" in wrong["advice"][-1] and "result['w']" not in wrong["advice"][-1]
    assert "jnp.array(" in wrong["counterexample"]["snippet"]


def test_a_local_check(course):
    folder = write_files(course / "assignments/hw", {"mine.py": REFERENCE + BY_HAND})
    assert json.loads(grader("check", "mine.py", "--json", cwd=folder).stdout)["score"] == 4


def test_a_package_that_starts_its_threads_is_refused(tmp_path):
    """They would be lost in the fork, and every student would run out of time."""
    files = {
        "solutions/hw/hw.py": "def double(x):\n    return 2 * x\n",
        "assignments/hw/checks.py": CHECKS.partition("def floats")[0].replace('"jax"]', '"jax", "eager"]')
        + 'exercise("double", dense(2), points=1, cases=5)',
        "site/eager/__init__.py": "import jax.numpy as jnp\nONES = jnp.ones(2)",
        "site/eager-1.dist-info/METADATA": "Name: eager\nVersion: 1",
        "class/ada.py": "def double(x):\n    return x + x\n",
    }
    options = {"cwd": write_files(tmp_path, files), "env": {"PYTHONPATH": str(tmp_path / "site")}}
    grader("build", "hw", **options)
    refused = grader("grade", "hw", "class", "--out", "out", expect=2, **options)
    assert "threads that a fork loses" in refused.stderr
