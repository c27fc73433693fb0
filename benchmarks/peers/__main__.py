"""Install Otter-Grader and nbgrader, give them our work and scored cases, and print ratios from one run.

A peer's time for a student is the mean time inside its API call, in warm workers, over the number of workers:
neither its start-up nor an idle last worker counts. Ours is the whole process over the number of students.
"""

import argparse
import json
import os
import pickle
import shutil
import statistics
from dataclasses import dataclass
from pathlib import Path

from benchmarks.classes import Class, write_class
from benchmarks.environments import add_environments_option, install
from benchmarks.measuring import JOBS, Run, medians, run, scratch, show
from benchmarks.ours import confirm, grade, local_checks
from benchmarks.students import COURSE, make_students
from grader.grading.assignment import Assignment

ASSIGNMENT = "regularization"


@dataclass(frozen=True)
class Peer:
    name: str
    version: str
    module: str
    check_command: str
    check_passed: str  # what the local check prints for a right answer


PEERS = (
    Peer("otter-grader", "7.0.0", "with_otter", "otter check work.py", "All tests passed!"),
    Peer("nbgrader", "0.9.6", "with_nbgrader", "nbgrader validate work.ipynb", "passes all the tests"),
)


class Installed:
    """A peer in its own environment, with a folder to work in."""

    def __init__(self, peer: Peer, environments: Path, folder: Path) -> None:
        self.peer = peer
        self.python = install(environments / peer.name, f"{peer.name}=={peer.version}", "ipykernel")
        self.local = folder / peer.name
        # One BLAS thread, as ours have, and none of the user's own kernels or Jupyter settings.
        self.variables = {"OPENBLAS_NUM_THREADS": "1"} | dict.fromkeys(
            ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"], str(folder / "settings")
        )
        self.variables["PATH"] = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"

    def grade(self, groups: dict[str, Class], cases: Path) -> tuple[Run, dict[str, float]]:
        """The whole run, and the seconds that a student of each class takes."""
        files = {kind: sorted(map(str, group.folder.iterdir())) for kind, group in groups.items()}
        results = self.local.with_suffix(".json")
        shutil.rmtree(self.local, ignore_errors=True)  # each run prepares the local check anew
        arguments = list(map(str, [f"benchmarks.peers.{self.peer.module}", JOBS, cases, results, self.local]))
        arguments += [
            file for turn in zip(*files.values(), strict=True) for file in turn
        ]  # classes take turns
        variables = {**self.variables, "PYTHONPATH": str(COURSE)}
        whole = run(
            [self.python, "-m", "benchmarks.peers.workers", *arguments], cases.parent, variables=variables
        )
        graded = json.loads(results.read_bytes())
        for kind, group in groups.items():
            for student, file in zip(group.students, files[kind], strict=True):
                confirm(self.peer.name, student, graded[file][1])
        return whole, {
            kind: statistics.mean(graded[file][0] for file in files[kind]) / JOBS for kind in groups
        }

    def check(self) -> Run:
        program, *arguments = self.peer.check_command.split()
        timing = run([self.python.with_name(program), *arguments], self.local, variables=self.variables)
        if self.peer.check_passed not in timing.output:
            raise SystemExit(f"{timing.output}\n{self.peer.name} did not pass a right answer.")
        return timing


def write_cases(path: Path) -> Path:
    hidden = Assignment(COURSE / "assignments" / ASSIGNMENT, COURSE / "solutions" / ASSIGNMENT)
    cases = {
        name: [
            pair
            for side in (one.public, one.hidden)
            for pair in zip(side.arguments, side.expected, strict=True)
        ]
        for name, one in hidden.exercises.items()
    }
    print("Cases for each function:", *map(len, cases.values()), flush=True)
    path.write_bytes(pickle.dumps(cases))
    return path


def write_classes(folder: Path, count: int) -> dict[str, Class]:
    return {
        kind: write_class(folder / kind, ASSIGNMENT, make_students(ASSIGNMENT, count, only_loops=only_loops))
        for kind, only_loops in [("mixed", False), ("loops", True)]
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    add_environments_option(parser)
    parser.add_argument("--students", type=int, default=1000, help="in each of our classes")
    parser.add_argument("--peer-students", type=int, default=30, help="the peers get the first of them")
    parser.add_argument("--rounds", type=int, default=5, help="of the local checks")
    options = parser.parse_args()

    with scratch() as folder:
        peers = [Installed(peer, options.environments, folder) for peer in PEERS]
        cases = write_cases(folder / "cases.pickle")
        samples = write_classes(folder / "samples", options.peer_students)
        theirs = {f"{each.peer.name} {each.peer.version}": each.grade(samples, cases)[1] for each in peers}
        grade(samples["mixed"])  # fills the bytecode and file caches, as the peers' warm-up does
        groups = write_classes(folder / "classes", options.students)
        rows = []
        for kind, group in groups.items():
            times = [seconds[kind] for seconds in theirs.values()]
            for flags in ([], ["--no-pinpoint"]):
                ours = grade(group, *flags).seconds / options.students
                rows.append(
                    (" ".join([kind, *flags]), *(1000 * time for time in [*times, ours]), min(times) / ours)
                )
        show(
            f"Milliseconds a student ({JOBS} jobs, scores checked; "
            f"{options.peer_students} students for a peer, {options.students:,} for numgrader)",
            ["class", *theirs, "numgrader", "faster peer / numgrader"],
            rows,
        )
        whole = [each.grade({"mixed": samples["mixed"]}, cases)[0].seconds for each in peers]
        ours = grade(samples["mixed"]).seconds
        show(
            f"Seconds for a class of {options.peer_students}, start-up included",
            [*theirs, "numgrader", "faster peer / numgrader"],
            [(*whole, ours, min(whole) / ours)],
        )

        checks = {each.peer.check_command: each.check for each in peers}
        seconds = medians({**checks, **local_checks(folder)}, options.rounds)
        faster_peer = min(seconds[name] for name in checks)
        show(
            f"Local check (median of {options.rounds})",
            ["command", "seconds", "faster peer / this"],
            [(name, time, faster_peer / time) for name, time in seconds.items()],
        )


if __name__ == "__main__":
    main()
