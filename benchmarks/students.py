"""Seeded, made-up students who know which of their exercises are wrong."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks import answers

COURSE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Student:
    name: str
    cells: tuple[str, ...]
    wrong: frozenset[str] | None  # None after a blind edit, whose effect is not known
    endless: str | None = None  # the wrong exercise that never ends

    @property
    def script(self) -> str:
        return "\n\n\n".join(self.cells) + "\n"


def reference(assignment: str) -> str:
    return (COURSE / "solutions" / assignment / f"{assignment}.py").read_text(encoding="utf-8")


def make_students(
    assignment: str, count: int, *, only_loops: bool = False, endless: bool = False, seed: int = 0
) -> Iterator[Student]:
    """In every ten, five are wrong and two write loops; with `endless`, one never ends."""
    for number in range(count):
        name, random, wrong = f"student{number:05}", Random(f"{seed} {number}"), number % 2 == 1
        if assignment == "regularization":
            yield _learner(name, wrong, only_loops or number % 5 == 4, endless and number % 10 == 1, random)
        else:
            yield _copier(name, wrong, reference(assignment), random)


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


_OTHER_OPERATOR = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}


def _copier(name: str, is_edited: bool, source: str, random: Random) -> Student:
    """The reference with local names of their own and, if edited, one operator changed."""
    module = ast.parse(source)
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    for function in functions:
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        parameters = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        own = {node.id for node in names if isinstance(node.ctx, ast.Store)} - parameters
        suffix = random.randrange(1000)
        for node in names:
            if node.id in own:
                node.id += f"_{suffix}"
    if is_edited:
        operations = [
            node
            for function in functions
            for node in ast.walk(function)
            if isinstance(node, ast.BinOp) and type(node.op) in _OTHER_OPERATOR
        ]
        operation = random.choice(operations)
        operation.op = _OTHER_OPERATOR[type(operation.op)]()
    cells = (f"# Homework by {name}", *map(ast.unparse, module.body))
    return Student(name, cells, None if is_edited else frozenset())
