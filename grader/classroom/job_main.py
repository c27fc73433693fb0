"""The main program of a job (see `jobs.py`). It holds the hidden checks, and runs no student's code."""

import os
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from grader.classroom.jobs import JobReply, Setup, Task
from grader.errors import UsageError
from grader.execution.channel import Channel, ChannelError, take_standard_streams
from grader.execution.interpreter import collect_garbage_as_usual, collect_garbage_less_often, when_orphaned
from grader.execution.launchers import Launcher
from grader.model.assignment import FILE_NAME, Manifest, read_stored

if TYPE_CHECKING:
    from grader.grading.grader import Grader


def main() -> None:
    channel = Channel(*take_standard_streams())
    collect_garbage_less_often()
    signal.signal(signal.SIGTERM, _interrupt)
    when_orphaned(lambda: os.kill(os.getpid(), signal.SIGTERM))
    with suppress(ChannelError, KeyboardInterrupt):
        try:
            _work(channel, msgspec.msgpack.decode(channel.receive(), type=Setup))
        except UsageError as error:
            channel.send(msgspec.msgpack.encode(JobReply(refusal=str(error))))
    sys.stderr.flush()
    os._exit(0)


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # let the clean-up finish
    raise KeyboardInterrupt


def _work(channel: Channel, setup: Setup) -> None:
    launcher = _launcher(setup)
    with closing(launcher):
        from grader.grading.assignment import Assignment
        from grader.grading.grader import with_grader

        assignment = Assignment(Path(setup.public), None if setup.public_only else Path(setup.hidden))
        assignment.validate()
        launcher.prove()
        with_grader(assignment, launcher, lambda grader: _serve(channel, grader), pinpoint=setup.pinpoint)


def _launcher(setup: Setup) -> Launcher:
    manifest = read_stored(Path(setup.public, FILE_NAME), Manifest)
    if not setup.isolated:
        from grader.execution.launchers import SubprocessLauncher

        return SubprocessLauncher(manifest.packages)
    from grader.execution.sandbox.launcher import Sandbox

    private = [Path(path) for path in setup.private]
    memory_mb = setup.memory_mb or manifest.memory_mb
    return Sandbox(packages=manifest.packages, given=manifest.given, memory_mb=memory_mb, private=private)


def _serve(channel: Channel, grader: "Grader") -> None:
    decode = msgspec.msgpack.Decoder(Task).decode
    _require_full_marks(grader)
    collect_garbage_as_usual()
    channel.send(msgspec.msgpack.encode(JobReply()))
    while True:
        task = decode(channel.receive())
        try:
            reply = msgspec.msgpack.encode(JobReply(grader.grade(task.work, task.student, plots=True)))
        except UsageError:
            raise
        except Exception as error:
            # Its own words could hold a hidden value, and students see their flags.
            frame = error.__traceback__
            while frame and frame.tb_next:
                frame = frame.tb_next
            place = f"{Path(frame.tb_frame.f_code.co_filename).name}, line {frame.tb_lineno}" if frame else ""
            reply = msgspec.msgpack.encode(JobReply(fault=f"{type(error).__name__} in {place}"))
        channel.send(reply)


def _require_full_marks(grader: "Grader") -> None:
    """Grade the reference before any student, so that a broken check never costs a student points."""
    solutions, name = grader.assignment.solutions, grader.assignment.manifest.name
    if solutions is None:
        return
    result = grader.grade(grader.assignment.reference_work, "reference")
    for exercise in result.exercises:
        if exercise.status not in ("passed", "unmarked") and (
            exercise.max_score or not grader.assignment.questions
        ):
            failed = ", ".join(repr(check.name) for check in exercise.checks if not check.passed)
            cause = exercise.error.message if exercise.error else f"It fails {failed}."
            raise UsageError(
                f"Nobody was graded, because the reference of {exercise.name} does not get full marks here. "
                f"{cause} Run `grader verify {name}`."
            )
