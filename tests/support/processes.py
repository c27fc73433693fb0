"""Runs of `grade` that a test interferes with."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from support.answers import LINEAR_COST, with_body
from support.commands import ROOT

# A right answer that holds a run up until the test lets it go. It outlasts `wait_until`, and then gives up.
HELD_SECONDS = 400
HELD = with_body(
    LINEAR_COST,
    f"""import os, time
open("held", "w").close()
end = time.monotonic() + {HELD_SECONDS}
while not os.path.exists("go"):
    assert time.monotonic() < end
    time.sleep(0.05)
return right(X, y, w, b, lambda_)""",
)


def wait_until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


@contextmanager
def started(*arguments, module="grader"):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    process = psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
        process.stdout.close()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def held_students(*ancestors):
    """The process and the scratch folder of each HELD answer that has begun, below these processes."""
    found = []
    for ancestor in filter(is_alive, ancestors):
        with suppress(psutil.Error, OSError):  # one has just ended, so the caller looks again
            for process in ancestor.children(recursive=True):
                if is_alive(process) and not process.children() and Path(process.cwd(), "held").exists():
                    found.append((process, Path(process.cwd())))
    return found


def let_finish(run, *workers):
    """Let every HELD answer go, until the run ends. Gives its exit status."""

    def has_ended():
        for _, scratch in held_students(run, *workers):
            with suppress(FileNotFoundError):
                (scratch / "go").touch()
        return run.poll() is not None

    wait_until(has_ended)
    return run.returncode


def finished_count(out):
    return len(list(out.glob("students/*.json")))
