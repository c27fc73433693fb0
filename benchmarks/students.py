"""Seeded, made-up students who know which of their exercises are wrong."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from random import Random
from types import ModuleType

from benchmarks import answers
from grader.grading.assignment import Assignment

COURSE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Student:
    name: str
    cells: tuple[str, ...]
    wrong: frozenset[str]
    endless: str | None = None  # the wrong exercise that never ends
    package: dict[str, str] | None = None  # the files, in place of cells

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
            mixed = _mixed_package if assignment == "networks" else _mixed_script
            yield mixed(name, wrong, assignment, random)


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
def _made_up(assignment: str) -> ModuleType:
    """The tests' made-up answers: `RIGHT` has whole solutions, and `WRONG` those with what they get wrong."""
    sys.path[:0] = [str(COURSE / "tests"), str(COURSE / "tests" / "course")]
    return import_module(f"{assignment}_answers")


def _mixed_script(name: str, is_wrong: bool, assignment: str, random: Random) -> Student:
    """Each exercise comes from another made-up solution, so that few students have the same program."""
    made_up = _made_up(assignment)
    exercises = Assignment(COURSE / "assignments" / assignment).specs
    sources = {exercise: random.choice(list(made_up.RIGHT.values())) for exercise in exercises}
    wrong = set()
    for script, mistakes in random.sample(list(made_up.WRONG.values()), is_wrong * random.choice([1, 1, 2])):
        exercise = random.choice(sorted(mistakes))
        sources[exercise] = script
        wrong.add(exercise)
    cells = [f"# Homework by {name}"]
    for number, (exercise, script) in enumerate(sources.items()):
        cells += _with_own_helpers(exercise, script, f"_{number}")
    return Student(name, tuple(dict.fromkeys(cells)), frozenset(wrong))


def _with_own_helpers(exercise: str, script: str, suffix: str) -> list[str]:
    """The script's imports, one of its functions, and a renamed copy of each other that it calls."""
    nodes = ast.parse(script).body
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    needed = [exercise]
    for name in needed:
        for node in ast.walk(functions[name]):
            if isinstance(node, ast.Name) and node.id in functions and node.id != exercise:
                needed += [node.id] * (node.id not in needed)
                node.id += suffix
    for name in needed[1:]:
        functions[name].name += suffix
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    return [ast.unparse(node) for node in (*imports, *map(functions.get, reversed(needed)))]


def _mixed_package(name: str, is_wrong: bool, assignment: str, random: Random) -> Student:
    """Each module comes from another made-up solution."""
    made_up = _made_up(assignment)
    styles = [made_up.REFERENCE, *made_up.RIGHT.values()]
    files = {path: random.choice(styles)[path] for path in made_up.REFERENCE}
    slipped, exercise = random.choice(list(made_up.WRONG.values())) if is_wrong else ({}, None)
    files |= {path: text for path, text in slipped.items() if all(text != one[path] for one in styles)}
    files = {path: f"# Homework by {name}\n{text}" for path, text in files.items()}
    return Student(name, (), frozenset(filter(None, [exercise])), package=files)
