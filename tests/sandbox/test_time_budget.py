"""Time spent waiting for a core is not charged, whichever thread waits."""

import os
import subprocess
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

from sandbox_runs import linux_only

from grader.execution.limits import TimeBudget, Watchdog

pytestmark = linux_only

START = "import os, sys, threading, time\nos.sched_setaffinity(0, [int(sys.argv[1])])\n"
RIVAL = "while time.process_time() < 3: pass"
IN_A_THREAD = """
def work():
    while time.thread_time() < 0.2: pass
print(flush=True)
thread = threading.Thread(target=work)
thread.start()
thread.join()
"""


def spent(code, rivals):
    """The time budget after this code has run on one core, beside this many busy processes."""
    core = str(min(os.sched_getaffinity(0)))
    with ExitStack() as cleanup:
        for text in (*[RIVAL] * rivals, code):
            child = subprocess.Popen([sys.executable, "-Sc", START + text, core], stdout=subprocess.PIPE)
            cleanup.enter_context(child)
            cleanup.callback(child.kill)
        child.stdout.readline()
        budget, watchdog = TimeBudget(0.5), cleanup.enter_context(closing(Watchdog(100)))
        watchdog.watch(SimpleNamespace(pid=child.pid, kill=child.kill, folder=None), budget, 0)
        child.wait()
        watchdog.rest()
    return budget


def test_waiting_for_a_thread_that_has_no_core_is_not_sleeping():
    assert spent(IN_A_THREAD, rivals=4).stopped is None


def test_waiting_for_a_thread_that_sleeps_is():
    sleeper = IN_A_THREAD.replace("while time.thread_time() < 0.2: pass", "time.sleep(9)")
    assert "a sleep or a wait" in spent(sleeper, rivals=0).stopped.message
