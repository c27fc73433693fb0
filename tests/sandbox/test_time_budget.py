"""What is charged to a time limit: not a wait for a core, whichever thread waits, and not an import."""

import os
import subprocess
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

from support.answers import LINEAR_COST, with_body
from support.commands import course_with_limit, exercises_of, grade
from support.programs import linux_only

from grader.execution import limits
from grader.execution.limits import TimeBudget, Watchdog

pytestmark = linux_only

START = "import os, sys, threading, time\nos.sched_setaffinity(0, [int(sys.argv[1])])\n"
RIVAL = "while time.process_time() < 10: pass"
IN_A_THREAD = """
def work():
    while time.thread_time() < 0.2: pass
print(flush=True)
thread = threading.Thread(target=work)
thread.start()
thread.join()
"""


def spent(code, seconds, rivals=0, is_importing=False):
    """The time budget after this code has run on one core, beside this many busy processes."""
    core = str(min(os.sched_getaffinity(0)))
    with ExitStack() as cleanup:
        for text in (*[RIVAL] * rivals, code):
            child = subprocess.Popen([sys.executable, "-Sc", START + text, core], stdout=subprocess.PIPE)
            cleanup.enter_context(child)
            cleanup.callback(child.kill)
        child.stdout.readline()
        budget, watchdog = TimeBudget(seconds), cleanup.enter_context(closing(Watchdog(100)))
        watchdog.watch(SimpleNamespace(pid=child.pid, kill=child.kill, folder=None), budget, 0)
        watchdog.is_importing = is_importing
        child.wait()
        watchdog.rest()
    return budget


def test_waiting_for_a_thread_that_has_no_core_is_not_sleeping():
    budget = spent(IN_A_THREAD, 60, rivals=6)
    assert budget.sleeping < budget.elapsed / 2


def test_waiting_for_a_thread_that_sleeps_is():
    sleeper = IN_A_THREAD.replace("while time.thread_time() < 0.2: pass", "time.sleep(60)")
    assert "a sleep or a wait" in spent(sleeper, 0.5).stopped.message


def test_an_import_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "_FREE_IMPORT_SECONDS", 0.2)
    assert spent("print(flush=True)\ntime.sleep(60)", 0.1, is_importing=True).stopped.status == "timeout"


# Its module takes longer to import than the exercise may, as a large library does without bytecode.
IMPORTS = """import importlib, os, sys, time
if "slow" not in sys.modules:
    with open("slow.py", "w") as file:
        file.write("import colorsys, time\\ntime.sleep(1.5)")
    spec = importlib.util.spec_from_file_location("slow", "slow.py")
    sys.modules["slow"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["slow"])
"""


def test_an_import_is_not_charged_but_what_follows_it_is(tmp_path):
    files = {
        "right.py": with_body(LINEAR_COST, f"{IMPORTS}return right(X, y, w, b, lambda_)"),
        "sleeps.py": with_body(LINEAR_COST, f"{IMPORTS}time.sleep(20)\nraise ValueError"),
    }
    results = grade(tmp_path, files, "--jobs", 2, course=course_with_limit(tmp_path / "course", 1))
    statuses = {name: exercises_of(result)[LINEAR_COST]["status"] for name, result in results.items()}
    assert statuses == {"right": "passed", "sleeps": "timeout"}
