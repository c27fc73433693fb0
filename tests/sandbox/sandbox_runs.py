"""Runs `grader grade` as different users, with and without Landlock."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import pytest
from support.answers import LINEAR_COST, with_body
from support.commands import ROOT, results_in

REFERENCE = Path("solutions/regularization/regularization.py")
NOBODY = 65534


WITHOUT_LANDLOCK = """
import errno, os, sys, seccompy
rules = seccompy.Filter()
for number in (444, 445, 446):
    rules.errno(number, errno.ENOSYS)
rules.load()
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""


@dataclass(frozen=True)
class Setting:
    root: bool
    landlock: bool = True

    @property
    def user(self):
        """The user to switch to, if it is not the one who runs the tests."""
        return NOBODY if os.geteuid() == 0 and not self.root else None

    def start(self, *arguments, path=(), env=None, **options):
        """Start Python with these arguments."""
        import landlockpy

        if self.root and os.geteuid() != 0:
            pytest.skip("needs root")
        if self.landlock and not landlockpy.supported():
            pytest.skip("needs Landlock")
        python = sys.executable
        if self.user:
            python, path = _python_for_nobody(), (*path, *_PACKAGES)
            options |= _AS_NOBODY
        return psutil.Popen(
            [python, *(() if self.landlock else ("-c", WITHOUT_LANDLOCK)), *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path)), **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **{"cwd": "/", **options},
        )

    def start_grading(self, place, *options, course=ROOT, **more):
        grade = ("-m", "grader", "grade", "regularization", place / "class", "--out", place / "out")
        return self.start(*grade, "--course", course, *options, **more)

    def grade(self, place, *options, **more):
        finish(self.start_grading(place, *options, **more))
        return results_in(place / "out")


SETTINGS = {
    "root": Setting(root=True),
    "ordinary user": Setting(root=False),
    "root without Landlock": Setting(root=True, landlock=False),
}

_PACKAGES = (sysconfig.get_path("purelib"), ROOT)
_AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


@cache
def _python_for_nobody():
    """Our own Python may lie in root's home. The system's will do if it can load the same packages."""
    environment = {"PYTHONPATH": os.pathsep.join(map(str, _PACKAGES))}
    for python in (sys.executable, "/usr/bin/python3"):
        trial = ["/bin/sh", "-c", '"$0" -c "import grader.errors, numpy"', python]
        if subprocess.run(trial, env=environment, cwd="/", capture_output=True, **_AS_NOBODY).returncode == 0:
            return python
    pytest.skip("no Python that an ordinary user can run")


def finish(process, status=0):
    try:
        output = process.communicate(timeout=900)[0]
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert process.returncode == status, output
    return output


@contextmanager
def open_place():
    """A folder that everyone may write in. In pytest's own, permissions alone would refuse everything."""
    place = Path(tempfile.mkdtemp(prefix="sandbox-test-"))
    try:
        place.chmod(0o777)
        yield place
    finally:
        shutil.rmtree(place)


def right_answer():
    return (ROOT / REFERENCE).read_text(encoding="utf-8")


FIRST = LINEAR_COST


def doing(body, *, before=""):
    """A made-up right answer, whose first function runs these lines before it gives its result."""
    return before + "\n" + with_body(FIRST, f"{body.strip()}\nreturn right(X, y, w, b, lambda_)")


def reporting(code):
    """A made-up right answer that calls `report()`, defined in this code, once as it loads."""
    return doing("REPORT", before=f"{code}\nimport json\nREPORT = print(json.dumps(report()))\n")


def reported(result):
    assert result["score"] == result["max_score"], result["exercises"]
    return json.loads(result["output"].splitlines()[0])
