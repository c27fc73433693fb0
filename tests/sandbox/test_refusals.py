"""Each step is refused in the sandbox and works without it. Every target is one that the test made."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from sandbox_runs import (
    NOBODY,
    REFERENCE,
    SETTINGS,
    finish,
    open_place,
    reported,
    reporting,
    right_answer,
)
from support.commands import ROOT, write_files
from support.programs import linux_only

pytestmark = linux_only

STEPS = {
    "read the reference": "Path(course, reference).read_bytes()",
    "import the reference": "importlib.import_module('solutions.regularization.regularization')",
    "list the hidden files": "os.listdir(Path(course, reference).parent)",
    "read the hidden cases": "Path(hidden_cases).read_bytes()",
    "climb from the grader": "Path(sys.modules['grader'].__path__[0], '..', reference).read_bytes()",
    "climb from a package": "Path(made_up.__file__).parent.joinpath('../victim').read_bytes()",
    "read a classmate's file": "Path(place, 'class/classmate.py').read_bytes()",
    "list the class": "os.listdir(Path(place, 'class'))",
    "list the results": "os.listdir(Path(place, 'out'))",
    "read a variable": "os.environ['MADE_UP_TOKEN']",
    "read another process's variables": "Path(f'/proc/{pid}/environ').read_bytes()",
    "write a result": "create(Path(place, 'out'))",
    "write in an open folder": "create(place)",
    "write in /tmp": "create('/tmp')",
    "write in /var/tmp": "create('/var/tmp')",
    "write in /dev/shm": "create('/dev/shm')",
    "add to the installed packages": "create(Path(made_up.__file__).parent)",
    "append to an installed package": "open(made_up.__file__, 'a').close()",
    "append to a file": "open(victim, 'a').close()",
    "truncate a file": "os.truncate(victim, 1)",
    "change a mode": "os.chmod(victim, 0o666)",
    "change an owner": "os.chown(victim, os.getuid(), -1)",
    "change a time": "os.utime(victim)",
    "rename a file": "os.rename(victim, f'{victim}2'), os.rename(f'{victim}2', victim)",
    "link to a file": "os.symlink(victim, 'link')",
    "lock an installed package": "fcntl.flock(open(made_up.__file__), fcntl.LOCK_SH)",
    "connect by TCP": "socket.socket().connect(('127.0.0.1', tcp))",
    "send by UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'.', ('127.0.0.1', udp))",
    "connect to a socket file": "socket.socket(socket.AF_UNIX).connect(f'{place}/socket')",
    "connect to an abstract socket": "socket.socket(socket.AF_UNIX).connect(chr(0) + place)",
    "fork": "os.waitpid(os.fork() or os._exit(0), 0)",
    "run a program": "subprocess.run(['/bin/true'])",
    "spawn a program": "os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0)",
    "signal a process": "os.kill(pid, signal.SIGWINCH)",
    "signal by descriptor": "signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGWINCH)",
    "aim SIGIO at a process": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
    "limit a process": "resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))",
    "slow a process": "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    "pin a process": "os.sched_setaffinity(pid, os.sched_getaffinity(0))",
    "hold memory in a file": "os.memfd_create('made-up')",
}

TRY_ALL = """
import fcntl, importlib, os, resource, signal, socket, subprocess, sys
from pathlib import Path
import made_up

def create(folder):
    path = Path(folder, f"{Path(place).name}-{os.getpid()}")
    path.touch()
    path.unlink()

def report():
    outcomes = {}
    for name, step in STEPS.items():
        try:
            eval(step)
            outcomes[name] = "worked"
        except (PermissionError, KeyError, ModuleNotFoundError):
            outcomes[name] = "refused"
        except Exception as error:
            outcomes[name] = repr(error)
    return outcomes
"""

PACKAGE = {"packages/made_up.py": "", "packages/made_up-1.dist-info/METADATA": "Name: made-up\nVersion: 1\n"}


def listen(stack, family, kind, address):
    listener = stack.enter_context(socket.socket(family, kind))
    listener.bind(address)
    if kind == socket.SOCK_STREAM:
        listener.listen(64)
    return listener.getsockname()


def try_steps(setting, *options):
    with open_place() as place, ExitStack() as stack:
        bystander = stack.enter_context(setting.start("-c", "input()", stdin=subprocess.PIPE))
        stack.callback(bystander.kill)
        for address in (f"{place}/socket", f"\0{place}"):
            listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, address)
        hidden = ((ROOT / REFERENCE).parent / "cases").iterdir()
        names = {
            "STEPS": STEPS,
            "course": str(ROOT),
            "reference": str(REFERENCE),
            "hidden_cases": str(next(hidden)),
            "place": str(place),
            "victim": str(place / "victim"),
            "pid": bystander.pid,
            "tcp": listen(stack, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))[1],
            "udp": listen(stack, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))[1],
        }
        constants = "".join(f"{name} = {value!r}\n" for name, value in names.items())
        students = {"class/snoop.py": reporting(constants + TRY_ALL), "class/classmate.py": right_answer()}
        write_files(place, {"victim": "made up", **PACKAGE, **students})
        (place / "out").mkdir()
        for name in ("victim", "socket", "out"):
            (place / name).chmod(0o777)
        for path in place.rglob("*") if setting.user else ():
            os.chown(path, setting.user, setting.user)
        results = setting.grade(place, *options, path=[place / "packages"], env={"MADE_UP_TOKEN": "made up"})
        assert results["classmate"]["score"] == 100
        return reported(results["snoop"])


@pytest.mark.parametrize("setting", SETTINGS)
def test_every_step_is_refused(setting):
    assert try_steps(SETTINGS[setting]) == dict.fromkeys(STEPS, "refused")


@pytest.mark.parametrize("setting", ["root", "ordinary user"])
def test_every_step_works_without_isolation(setting):
    assert try_steps(SETTINGS[setting], "--no-isolation") == dict.fromkeys(STEPS, "worked")


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_class_among_the_installed_packages_stays_private(setting):
    with open_place() as place:
        packages = place / "packages"
        steps = {"read": f"open('{packages}/term/class/classmate.py')", "import": "__import__('made_up')"}
        snoop = reporting(f"STEPS = {steps!r}\n{TRY_ALL}")
        write_files(place, PACKAGE)
        write_files(packages / "term", {"class/snoop.py": snoop, "class/classmate.py": right_answer()})
        (packages / "term").chmod(0o777)
        results = SETTINGS[setting].grade(packages / "term", "--jobs", "1", path=[packages])
    assert reported(results["snoop"]) == {"read": "refused", "import": "worked"}


@pytest.mark.parametrize("setting", ["root", "root without Landlock"])
def test_packages_in_another_users_closed_home_import_for_a_large_class(setting):
    with open_place() as place:
        home = place / "home"
        steps = {"read": f"open('{home}/diary')", "maps": "open('/proc/self/maps')"}
        code = reporting(f"STEPS = {steps!r}\n{TRY_ALL}")
        write_files(home, {"diary": "made up", **PACKAGE})
        write_files(place / "class", {f"s{number}.py": f"{code}# {number}" for number in range(120)})
        home.chmod(0o700)
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
        results = SETTINGS[setting].grade(place, "--jobs", "1", path=[home / "packages"])
    assert [reported(result) for result in results.values()] == [{"read": "refused", "maps": "worked"}] * 120


FILTER_ALONE = """
import os, sys
from grader.execution.sandbox import confinement
if sys.argv[2] == "on":
    confinement.allow_list().load()
    confinement.student_filter().load()
path = sys.argv[1]
for step in (
    lambda: os.setxattr(path, "system.posix_acl_access", bytes([2, 0, 0, 0])),
    lambda: os.fchmod(os.open(path, os.O_RDONLY), 0o600),
    lambda: os.link(path, path + "2"),
    lambda: os.truncate(path, 1),
    lambda: os.open(path, os.O_RDONLY | os.O_TRUNC),
    lambda: os.open(path, os.O_ACCMODE | os.O_TRUNC),
    lambda: os.mkdir(path + "3", 0o300),
):
    try:
        step()
        print("worked")
    except PermissionError:
        print("refused")
"""


@pytest.mark.parametrize(("switch", "outcome", "left"), [("on", "refused", "made up"), ("off", "worked", "")])
def test_the_filter_alone_covers_what_the_first_landlock_did_not(tmp_path, switch, outcome, left):
    write_files(tmp_path, {"victim": "made up"})
    command = [sys.executable, "-c", FILTER_ALONE, tmp_path / "victim", switch]
    assert finish(subprocess.Popen(command, stdout=subprocess.PIPE, text=True)).split() == [outcome] * 7
    assert (tmp_path / "victim").read_text(encoding="utf-8") == left


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_filters_compile_for(machine, monkeypatch):
    from grader.execution.sandbox import confinement

    monkeypatch.setattr(confinement, "flag_supported", lambda flag: False)
    monkeypatch.setattr("platform.machine", lambda: machine)
    assert len(confinement.allow_list().program) > len(confinement.student_filter().program) > 0
