"""What `check` finds in a student's own folder."""

import os
import shlex
import sys
from types import SimpleNamespace

from support.answers import DOUBLED_PENALTY, REFERENCE, notebook_of
from support.commands import run, student_folder, write_files
from support.downloads import zipped_in

from grader.intake.student_files import own_work

STUB = "def cost(X):\n    pass\n"
MANIFEST = SimpleNamespace(
    name="hw", exercises=[SimpleNamespace(name="cost")], stub=STUB, modules={}, notebook=None
)


def test_the_first_lines_say_how_to_check_a_newer_script(tmp_path):
    files = {"regularization.ipynb": notebook_of(DOUBLED_PENALTY), "regularization.py": REFERENCE}
    folder = write_files(student_folder(tmp_path), files)
    os.utime(folder / "regularization.ipynb", (0, 0))
    lines = run(sys.executable, "-m", "grader", "check", cwd=folder, expect=1).stdout.splitlines()[:8]
    assert "regularization.py, which you saved more recently" in " ".join(lines)
    [command] = [line for line in lines if "-m grader check" in line]
    assert "100/100" in run(sys.executable, *shlex.split(command)[1:], cwd=folder).stdout


def test_a_student_who_has_not_begun_is_not_flagged(tmp_path):
    assert own_work(write_files(tmp_path, {"hw.py": STUB}), MANIFEST).flags == ()


def test_a_student_needs_no_detector(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    code = "# coût\ndef cost(X):\n    return 1\n".encode("cp1252")
    write_files(tmp_path, {"hw.py": STUB, "mine.zip": zipped_in("cp850", {"coût.py": code})})
    assert own_work(tmp_path, MANIFEST).file == "mine.zip/co%96t.py"
