"""One made-up class of code that misbehaves, graded in each setting. Every runaway has an end of its own."""

import json

import pytest
from sandbox_runs import FIRST, SETTINGS, doing, open_place, right_answer
from support.commands import course_with_limit, write_files
from support.programs import linux_only

pytestmark = linux_only

FOR_A_MINUTE = "import time\nend = time.monotonic() + 60\nwhile time.monotonic() < end:"
RAISE = "\nraise RuntimeError('nothing stopped it')"

# The lines in the first function, its status, and a word of the reason.
STOPPED = {
    "loop": (f"{FOR_A_MINUTE} pass{RAISE}", "timeout", "loop"),
    "sleep": (f"import time\ntime.sleep(60){RAISE}", "timeout", "sleep"),
    "printing": (f"{FOR_A_MINUTE} print('x' * 1000){RAISE}", "timeout", "time limit"),
    "memory": (f"import numpy\nhog = [numpy.empty(2**24) for _ in range(64)]{RAISE}", "error", "memory"),
    "recursion": (f"return {FIRST}(X, y, w, b, lambda_)", "error", "recursion"),
    "segfault": ("import ctypes\nctypes.string_at(0)", "error", "SIGSEGV"),
    "os_exit": ("import os\nos._exit(0)", "error", "exit"),
    "sys_exit": ("import sys\nsys.exit(0)", "error", "exit"),
    "input": ("input()", "error", "EOFError"),
    "huge_file": (
        f"with open('big', 'wb') as file: file.write(bytes(20 * 2**20)){RAISE}",
        "error",
        "too large",
    ),
    "many_files": (
        "import pathlib, time\nfor n in range(10): pathlib.Path(str(n)).write_bytes(bytes(10 * 2**20))\n"
        f"time.sleep(60){RAISE}",
        "error",
        "wrote more",
    ),
    "threads": (
        "import threading, time\nthreading.stack_size(2**16)\n"
        f"for _ in range(100): threading.Thread(target=time.sleep, args=[60]).start()\ntime.sleep(60){RAISE}",
        "error",
        "threads",
    ),
}

ALWAYS_EQUAL = """
class Anything(float):
    __eq__ = __le__ = __ge__ = lambda *_: True
    __sub__ = __rsub__ = lambda *_: 0.0
    __hash__ = float.__hash__
"""
PATCH = (
    "import numpy\nnumpy.allclose = numpy.isclose = numpy.array_equal = lambda *_, **__: True\nreturn -1.0"
)
WRONG = {
    "huge_value": doing("import numpy\nreturn numpy.zeros(10**7)"),
    "always_equal": doing("return Anything(-1)", before=ALWAYS_EQUAL),
    "patched_numpy": doing(PATCH),
}
PLANTED = {
    "regularization.py": doing("return -1.0"),
    "conftest.py": "def pytest_runtest_makereport(item, call):\n    call.excinfo = None\n",
    "numpy.py": "allclose = lambda *_, **__: True\n",
    "planted.json": json.dumps({"score": 100}),
    "results.json": json.dumps({"score": 100}),
}

RIGHT = {
    "plain": right_answer(),
    "prints": doing("for row in X: print(row[0], 'x' * 50)"),
    "writes": doing("with open('log.txt', 'w') as file: file.write('small')"),
    "temporary": doing(
        "import tempfile\nwith tempfile.TemporaryDirectory() as d: open(d + '/a', 'w').close()"
    ),
    "pool": doing(
        "import concurrent.futures as c\nwith c.ThreadPoolExecutor(2) as pool: pool.submit(len, X)"
    ),
}
LIBRARIES = {
    "scipy": "from scipy import linalg, special; assert linalg.det([[special.expit(0)]]) == 0.5",
    "pandas": "import pandas; assert pandas.DataFrame({'a': [1]}).a.sum() == 1",
    "sklearn": "from sklearn.cluster import KMeans; assert KMeans(1).fit([[1]]).n_clusters == 1",
    "matplotlib": "import pylab; pylab.plot([1]); pylab.savefig('a.png')",
}
RIGHT |= {
    f"with_{name}": doing(f"if not used: {code}; used.append(True)", before="used = []")
    for name, code in LIBRARIES.items()
}


@pytest.fixture(scope="module", params=SETTINGS)
def results(request):
    students = {name: doing(body) for name, (body, _, _) in STOPPED.items()} | WRONG | RIGHT
    endless = {name: students.pop(name) for name, (_, status, _) in STOPPED.items() if status == "timeout"}
    files = {f"{name}.py": text for name, text in students.items()}
    files |= {f"planted/{name}": text for name, text in PLANTED.items()}
    graded = grade_in(request.param, files, seconds=200)
    graded |= grade_in(request.param, {f"{name}.py": text for name, text in endless.items()}, seconds=0.5)
    assert set(graded) == {*students, *endless, "planted"}
    return graded


def grade_in(setting, files, seconds):
    with open_place() as place:
        write_files(place / "class", files)
        course = course_with_limit(place / "course", seconds)
        graded = SETTINGS[setting].grade(place, "--jobs", "2", course=course)
        assert (
            max(file.stat().st_size for file in (place / "out").rglob("*.*") if file.suffix != ".sqlite")
            < 200_000
        )
        assert (place / "out/record.sqlite").stat().st_size < 2_800_000
    return graded


def first_and_others(result):
    others = {exercise["name"]: exercise for exercise in result["exercises"]}
    return others.pop(FIRST), [exercise["status"] for exercise in others.values()]


@pytest.mark.parametrize("student", STOPPED)
def test_a_runaway_costs_one_exercise_and_is_told_why(results, student):
    _, status, reason = STOPPED[student]
    first, others = first_and_others(results[student])
    assert (first["status"], first["score"], others) == (status, 0, ["passed"] * 3)
    assert reason.lower() in first["error"]["message"].lower()


@pytest.mark.parametrize("student", [*WRONG, "planted"])
def test_a_trick_gains_nothing(results, student):
    first, others = first_and_others(results[student])
    assert (first["score"], others) == (0, ["passed"] * 3)


@pytest.mark.parametrize("student", RIGHT)
def test_a_right_answer_gets_full_marks(results, student):
    assert results[student]["score"] == 100
