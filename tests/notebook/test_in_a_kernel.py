"""`grader.check()` and the released notebook's first cell, in real kernels."""

import shutil
import sys
from contextlib import contextmanager

import nbformat
import pytest
from jupyter_client import KernelManager
from support.commands import ROOT, grader, reference_of, run, write_files
from support.processes import wait_until
from support.releases import REFERENCE, environment, release, with_cells


class Kernel:
    def __init__(self, manager, client):
        self._manager, self._client = manager, client

    def run(self, code):
        """All that the cell shows, as text. Its HTML is kept in `html`, and its warnings in `warned`."""
        self.shown, self.html, self.warned = [], [], ""
        # After an error, a kernel would otherwise drop a cell that arrives at once.
        self._client.execute_interactive(
            code, output_hook=self._take, timeout=600, allow_stdin=False, stop_on_error=False
        )
        return "".join(self.shown)

    def _take(self, message):
        content = message["content"]
        if content.get("name") == "stderr":
            self.warned += content["text"]
        self.shown += [content.get("text", ""), content.get("data", {}).get("text/plain", "")]
        self.shown += content.get("traceback", [])
        self.html += [content.get("data", {}).get("text/html", "")]

    def run_all(self, path):
        cells = nbformat.read(path, 4).cells
        return "".join(self.run(cell.source) for cell in cells if cell.cell_type == "code")

    def interrupt(self, code, started):
        """Interrupt the cell once it has made the file `started`."""
        request, self.shown = self._client.execute(code, stop_on_error=False), []
        wait_until(started.exists)
        self._manager.interrupt_kernel()
        reply = self._client.get_shell_msg(timeout=200)
        assert reply["parent_header"]["msg_id"] == request
        return "".join(reply["content"]["traceback"])


@contextmanager
def kernel_in(folder, python=sys.executable):
    manager = KernelManager(kernel_name="python3")
    manager.kernel_spec.argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager.start_kernel(cwd=folder)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(200)
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def home(sums, tmp_path_factory):
    return shutil.copytree(sums, tmp_path_factory.mktemp("notebooks") / "sums")


@pytest.fixture(scope="module")
def running(home):
    with kernel_in(shutil.copytree(home / "old", home / "mine")) as kernel:
        assert "Score: 0/10" in kernel.run_all(home / "mine/sums.ipynb")
        for path in home.glob("mine/sums*"):  # so that no check spends time on a saved file
            path.unlink()
        yield kernel


@pytest.fixture
def kernel(running):
    running.run(REFERENCE)
    return running


def test_all_or_one_is_checked(kernel):
    assert "Score: 10/10" in kernel.run("grader.check()")
    assert "Score: 6/6" in kernel.run("grader.check('total')")
    assert "Score: 4/4" in kernel.run("grader.check(scaled)")
    assert "Score: 0/6" in kernel.run("total = lambda x: x.sum()\ngrader.check(total)")
    assert kernel.run("grader.check('totl')") == "totl is not one of the exercises: scaled, total."
    assert "did you mean total?" in kernel.run("totals = total\ndel total\ngrader.check()")


def test_the_faulty_line_is_found_in_another_cell(kernel):
    kernel.run("%time pass\ndef square(value):\n    return value * 2")
    shown = kernel.run("def total(x):\n    return sum(map(square, x))\ngrader.check(total)")
    assert "cell of square, line 3:  return value * 2" in shown and "one small change" in shown
    assert kernel.run("square(3)") == "6"


def test_an_error_names_the_line_and_stays_text(kernel):
    shown = kernel.run("def total(x):\n    print('<img src=x>')\n    raise ValueError('<b>')\ngrader.check()")
    assert "the cell of total, line 3" in shown
    assert "grader/" not in shown
    html = "".join(kernel.html)
    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html
    assert "<b>" not in html


@pytest.mark.parametrize(
    "body",
    [
        "while time.time() < end: pass",
        "time.sleep(100)",
        "while time.time() < end:\n  try:\n   while time.time() < end: pass\n  except: pass",
    ],
)
def test_a_function_that_does_not_end_is_stopped(kernel, body):
    shown = kernel.run(f"import time\nend = time.time() + 100\ndef scaled(x):\n {body}\ngrader.check()")
    assert "TIMED OUT" in shown
    assert "Score: 6/10" in shown
    idle = "before = time.process_time()\ntime.sleep(0.3)\nprint(time.process_time() - before < 0.1)"
    assert kernel.run(idle) == "True\n"


@pytest.mark.parametrize("call", ["input()", "exit()", "__import__('sys').exit()"])
def test_the_kernel_outlives_the_function(kernel, call):
    assert "Score: 6/10" in kernel.run(f"def scaled(x):\n    {call}\ngrader.check()")
    assert kernel.run("print(1)") == "1\n"


def test_interrupt(kernel, home):
    kernel.run("def total(x):\n    open('started', 'w').close()\n    for _ in range(10**9): pass")
    assert kernel.interrupt("grader.check()", home / "mine/started") == "The check was stopped."
    assert "Score: 10/10" in kernel.run(f"{REFERENCE}\ngrader.check()")


def test_the_kernel_is_left_as_it_was(kernel):
    kernel.run("""
import builtins, os, random, sys, warnings
import matplotlib.pyplot as plt
random.seed(5); np.random.seed(5); np.seterr(all="raise"); warnings.simplefilter("error", RuntimeWarning)
def state():
    return repr([random.getstate(), np.random.get_state(), np.geterr(), np.get_printoptions(), os.getcwd(),
        warnings.filters, sys.stdout, sys.stderr, sys.stdin, sys.path, input, exit, dict(os.environ)])
def total(x):
    random.random(); np.random.seed(1); np.log(0); np.seterr(all="ignore"); np.set_printoptions(precision=2)
    warnings.simplefilter("ignore"); os.chdir(".."); display("shown"); plt.figure(1)
    return x @ x
""")
    shown = kernel.run("before = state()\ngrader.check(total)\nprint(state() == before)")
    assert "Score: 6/6" in shown and shown.endswith("True\n")
    assert "shown" not in shown


def test_the_saved_file_is_compared_with_the_kernel(home, tmp_path):
    mine = shutil.copytree(home / "old", tmp_path / "mine")
    with kernel_in(mine) as kernel:
        kernel.run_all(mine / "sums.ipynb")
        assert "Score: 10/10" in kernel.run(f"{REFERENCE}\ngrader.check()")
        assert "Not saved: sums.ipynb" in kernel.warned and "scaled 0/4, total 0/6" in kernel.warned

        with_cells(mine / "sums.ipynb", mine / "sums.ipynb", REFERENCE)
        assert kernel.run("grader.check(total)").endswith("passed)") and not kernel.warned

        # Jupyter names the open notebook. This one uses a name whose cell has been deleted.
        uses_power = "def total(x):\n    return float(np.sum(x**POWER))"
        with_cells(mine / "sums.ipynb", mine / "copy.ipynb", uses_power)
        kernel.run(f"__session__ = 'copy.ipynb'\nPOWER = 2\n{uses_power}\ngrader.check()")
        assert "copy.ipynb, as it is on disk, earns less: total 0/6." in kernel.warned


def test_with_no_saved_file_a_pass_says_to_save(kernel):
    assert kernel.run("grader.check()").endswith("Save the notebook before you hand it in.\n")


def test_after_an_update_the_notebook_shows_what_the_handout_now_says(home, tmp_path):
    mine = shutil.copytree(home / "old", tmp_path / "mine")
    with_cells(mine / "sums.ipynb", mine / "sums.ipynb", REFERENCE)
    with kernel_in(mine) as kernel:
        assert "handout" not in kernel.run_all(mine / "sums.ipynb")
        grader("update", home / "new", cwd=mine)
        assert "which now says:\n  Add the absolute values.\n\nSums (version v2" in kernel.run_all(
            mine / "sums.ipynb"
        )


def test_the_later_checks_count_wherever_they_are(home, tmp_path):
    fixed = REFERENCE.replace("np.square", "np.abs") + "\ngrader.check()"
    for notebook, beside in (("old", "new"), ("new", "old")):
        with kernel_in(shutil.copytree(home / beside, tmp_path / beside)) as kernel:
            assert "version v1" not in kernel.run_all(home / notebook / "sums-standalone.ipynb")
            assert "Score: 10/10" in kernel.run(fixed)


def test_a_notebook_of_the_first_release_finds_what_it_imports_in_the_wheel(home):
    """Its first cell unpacks the folder's wheel, and makes this call."""
    (wheel,) = home.glob("new/vendor/*.whl")
    shutil.unpack_archive(wheel, home / "unpacked", "zip")
    cell = f"""
import importlib, pathlib, sys
sys.path.insert(0, {str(home / "unpacked")!r})
importlib.import_module("grader.notebook.finding").remember(pathlib.Path.cwd(), pathlib.Path("../old"))
import grader
grader.check("total")
"""
    assert "(version v2" in run(sys.executable, "-c", cell, cwd=home / "new").stdout


def test_the_notebook_works_alone_and_leaves_numpy_as_it_is(home, tmp_path):
    old_numpy = "numpy==1.26.4" if sys.version_info < (3, 13) else "numpy"
    python = environment(tmp_path / "venv", "pip", "ipykernel", old_numpy)
    with kernel_in(write_files(tmp_path / "empty", {"notes.txt": ""}), python) as kernel:
        installed = "from importlib.metadata import version\nprint(version('numpy'))"
        before = kernel.run(f"import numpy\n{installed}")
        assert "use sums-standalone.ipynb" in kernel.run_all(home / "old/sums.ipynb")
        shown = kernel.run_all(home / "old/sums-standalone.ipynb")
        assert "Installing pytest" in shown
        assert "hypothesis" not in shown
        assert "Score: 10/10" in kernel.run(f"{REFERENCE}\ngrader.check()")
        assert kernel.run(installed) == before
        assert ("but you have numpy 1.26.4" in " ".join(shown.split())) == (old_numpy != "numpy")
        again = kernel.run_all(home / "new/sums-standalone.ipynb")
        assert "Installing" not in again
        assert "version v1" not in again


@pytest.mark.parametrize("name", ["regularization", "solvers", "overfitting"])
def test_each_assignment_of_one_file_works_alone(tmp_path, name):
    release(ROOT, tmp_path / name, name)
    with kernel_in(tmp_path) as kernel:
        assert "Score: 0/100" in kernel.run_all(tmp_path / name / f"{name}-standalone.ipynb")
        assert "Score: 100/100" in kernel.run(f"{reference_of(name)}\ngrader.check()")
        assert ("<img" in "".join(kernel.html)) == (tmp_path / name / "plots.py").exists()
