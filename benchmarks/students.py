"""Seeded, made-up students who know which of their exercises are wrong."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from random import Random

from benchmarks import answers

COURSE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Student:
    name: str
    cells: tuple[str, ...]
    wrong: frozenset[str]
    endless: str | None = None  # the wrong exercise that never ends

    @property
    def script(self) -> str:
        return "\n\n\n".join(self.cells) + "\n"


def make_students(
    assignment: str, count: int, *, only_loops: bool = False, endless: bool = False, seed: int = 0
) -> Iterator[Student]:
    """Half are wrong. In `regularization` a fifth write loops and, with `endless`, a tenth never end."""
    for number in range(count):
        name, random, wrong = f"student{number:05}", Random(f"{seed} {number}"), number % 2 == 1
        if assignment == "regularization":
            yield _learner(name, wrong, only_loops or number % 5 == 4, endless and number % 10 == 1, random)
        else:
            yield _from_catalogue(name, wrong, assignment, random)


def _learner(name: str, is_wrong: bool, loops: bool, is_endless: bool, random: Random) -> Student:
    wrong = random.sample(answers.EXERCISES, random.choice([1, 1, 1, 2])) if is_wrong else []
    endless = wrong[0] if is_endless else None
    cells = [
        f'"""Regularization homework, by {name}."""\n\nimport math\n\nimport numpy as np\n\n'
        f"np.set_printoptions(precision={random.randint(3, 8)})",
        'def sigmoid(z):\n    """Squash z into (0, 1)."""\n    return 1 / (1 + np.exp(-z))',
        *[answers.ENDLESS_SETUP] * is_endless,
    ]
    for exercise in answers.EXERCISES:
        formula = answers.right_formula(exercise)
        if exercise in wrong:
            formula = answers.wrong_formula(exercise, loops, random)
        cells.append(answers.function(exercise, formula, loops, exercise == endless, random))
        if random.random() < 0.6 and exercise != endless:
            cells.append(answers.trial(exercise, random))
    return Student(name, tuple(cells), frozenset(wrong), endless)


@cache
def _catalogue(assignment: str) -> dict[bool, list[tuple[str, frozenset[str]]]]:
    """The tests' made-up answers, each with the exercises that it gets wrong, by whether there are any."""
    sys.path[:0] = [str(COURSE / "tests"), str(COURSE / "tests" / "course")]
    made_up = import_module(f"{assignment}_answers")
    return {
        False: [(script, frozenset()) for script in made_up.RIGHT.values()],
        True: [(script, frozenset(wrong)) for script, wrong in made_up.WRONG.values()],
    }


def _from_catalogue(name: str, is_wrong: bool, assignment: str, random: Random) -> Student:
    script, wrong = random.choice(_catalogue(assignment)[is_wrong])
    return Student(name, (f"# Homework by {name}", *map(ast.unparse, ast.parse(script).body)), wrong)
