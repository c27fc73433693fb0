"""Nothing outlives its student or its job."""

import json
import os
import signal

import pytest
from sandbox_runs import SETTINGS, doing, finish, open_place, right_answer
from support.commands import course_with_limit, write_files
from support.processes import HELD, HELD_SECONDS, held_students, is_alive, let_finish, wait_until
from support.programs import linux_only

pytestmark = linux_only

ACL = "system.posix_acl_access"
LITTER = """
import json, os, numpy
def litter():
    print(json.dumps(os.listdir() + [name for name in dir(numpy) if name == "litter"]))
    numpy.litter = True
    os.close(os.open("unreadable", os.O_CREAT | os.O_WRONLY, 0))
    open(bytes([255]), "w").close()
    return burrow
def burrow():
    for _ in range(20):  # deeper than a path can name
        os.mkdir("d" * 250)
        os.chdir("d" * 250)
LITTER = litter()
"""


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_student_finds_nothing_of_the_one_before(setting):
    with open_place() as place:
        write_files(
            place / "class", {f"{name}.py": doing("LITTER()", before=f"{LITTER}# {name}") for name in "abc"}
        )
        (temporary := place / "temporary").mkdir()
        temporary.chmod(0o777)
        results = SETTINGS[setting].grade(place, "--jobs", "1", env={"TMPDIR": str(temporary)})
        assert [result["output"].strip() for result in results.values()] == [
            f'["{name}.py"]' for name in results
        ]
        assert list(temporary.iterdir()) == []


def start_held(setting, place, files, *options, **more):
    write_files(place / "class", files)
    course = course_with_limit(place / "course", HELD_SECONDS)
    return SETTINGS[setting].start_grading(place, *options, course=course, **more)


def kill_its_job(command, student):
    student.parents()[2].kill()
    wait_until(lambda: not is_alive(student))
    let_finish(command)  # which has started another job


ENDINGS = {
    "kill the command": lambda command, student: command.kill(),
    "kill its process group": lambda command, student: os.killpg(command.pid, signal.SIGKILL),
    "Ctrl-C": lambda command, student: os.killpg(command.pid, signal.SIGINT),
    "kill a job": kill_its_job,
}


@pytest.mark.parametrize(
    ("setting", "ending"),
    [("ordinary user", ending) for ending in ENDINGS] + [("root without Landlock", "kill its process group")],
)
def test_no_process_or_folder_is_left(setting, ending):
    with open_place() as place:
        files = {f"{name}.py": f"{HELD}# {name}" for name in "ab"}
        with start_held(setting, place, files, "--jobs", "2", start_new_session=True) as command:
            started = [command]
            try:
                student, scratch = wait_until(lambda: held_students(command))[0]
                started += command.children(recursive=True)
                ENDINGS[ending](command, student)
                wait_until(lambda: not any(map(is_alive, started)))
            finally:
                for process in filter(is_alive, started):
                    process.kill()
        if SETTINGS[setting].landlock:  # otherwise another run may already have the same folder
            assert not scratch.exists()
        assert ACL not in os.listxattr(place / "class")


def test_a_killed_fork_server_is_no_zero_and_the_class_goes_on():
    with open_place() as place:
        grading = start_held("ordinary user", place, {"a.py": HELD, "b.py": right_answer()}, "--jobs", "1")
        student, scratch = wait_until(lambda: held_students(grading))[0]
        student.parent().kill()
        finish(grading, status=1)
        scores = [json.loads((place / f"out/students/{name}.json").read_bytes())["score"] for name in "ab"]
    assert scores == [None, 100]
    assert not is_alive(student) and not scratch.exists()


TWO_JOBS = """
import errno, os, subprocess, sys, seccompy
from pathlib import Path
from grader.execution.sandbox.supervisor import STATE, closed_to_sandbox
from grader.execution.sandbox.confinement import SANDBOX_GROUP

folder = Path(sys.argv[1])
STATE.mkdir(exist_ok=True)
if sys.argv[2] == "no lists":
    rules = seccompy.Filter()
    rules.errno("fgetxattr", errno.EOPNOTSUPP)
    rules.load()

def show():
    fd = os.open(folder, os.O_PATH)  # another run may have closed the folders above
    for who in (SANDBOX_GROUP, 65534):
        reader = ["cat", f"/proc/self/fd/{fd}/file"]
        run = subprocess.run(reader, user=who, group=who, extra_groups=[], pass_fds=[fd], capture_output=True)
        print("open" if run.returncode == 0 else "closed", end=" ")
    print()

first, second = closed_to_sandbox(folder), closed_to_sandbox(folder)
for step in (first.__enter__, second.__enter__, lambda: first.__exit__(None, None, None)):
    step()
    show()
second.__exit__(None, None, None)
show()
"""


@pytest.mark.parametrize("mode", [0o755, 0o705, 0o1777], ids=oct)
@pytest.mark.parametrize("file_system", ["access lists", "no lists"])
def test_a_folder_is_closed_to_the_sandbox_alone_until_the_last_job_ends(tmp_path, file_system, mode):
    write_files(tmp_path, {"file": ""})
    tmp_path.chmod(mode)
    before = tmp_path.stat()
    output = finish(SETTINGS["root without Landlock"].start("-c", TWO_JOBS, tmp_path, file_system))
    assert [line.strip() for line in output.splitlines()] == ["closed open"] * 3 + ["open open"]
    after = tmp_path.stat()
    assert (after.st_mode, after.st_gid) == (before.st_mode, before.st_gid)
    assert ACL not in os.listxattr(tmp_path)
