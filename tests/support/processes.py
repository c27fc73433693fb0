"""Runs of `grade` that a test interferes with."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
from support.commands import ROOT


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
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


def finished_count(out):
    return len(list(out.glob("students/*.json")))
