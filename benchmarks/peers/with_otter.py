"""The assignment in Otter-Grader."""

import shutil
from pathlib import Path
from textwrap import indent

# The core of `otter.api.grade_submission`, without unpacking an autograder zip for each student.
from otter.execute import grade_notebook

from benchmarks.answers import EXERCISES
from benchmarks.peers.cases import source_of_test


class Course:
    def __init__(self, folder: Path, cases: Path) -> None:
        self.folder = folder
        self.tests = folder / "tests"
        self.tests.mkdir(parents=True)
        for exercise in EXERCISES:
            (self.tests / f"{exercise}.py").write_text(
                f"from otter.test_files import test_case\n\nOK_FORMAT = False\nname = {exercise!r}\n\n"
                f"@test_case(points=25)\ndef test({exercise}):\n"
                + indent(source_of_test(exercise, cases), "    "),
                encoding="utf-8",
            )

    def hand_in(self, submission: Path) -> Path:
        return submission

    def grade(self, submission: Path) -> list[str]:
        results = grade_notebook(
            str(submission),
            tests_glob=[str(test) for test in self.tests.glob("*.py")],
            test_dir=str(self.tests),
            script=submission.suffix == ".py",
        )
        return [exercise for exercise in EXERCISES if results.get_score(exercise) < 25]

    def prepare_local_check(self, script: Path) -> None:
        shutil.copy(script, self.folder / "work.py")
