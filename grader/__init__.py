"""An autograder for numerical Python. The names here, and `grader.strategies`, are the public API."""

from importlib import import_module

TYPE_CHECKING = False  # typing itself takes time to import, and pytest imports this package on every run
if TYPE_CHECKING:
    from grader.authoring.mistakes import wrong_answer, wrong_term
    from grader.grading.declared.declaring import Advice, Gradient, Term, assignment, exercise, plot
    from grader.notebook.check import check

__version__ = "0.1.0"
__all__ = [
    "Advice",
    "Gradient",
    "Term",
    "assignment",
    "check",
    "exercise",
    "plot",
    "wrong_answer",
    "wrong_term",
]

_HOMES = {
    "check": "notebook.check",
    "wrong_answer": "authoring.mistakes",
    "wrong_term": "authoring.mistakes",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    return getattr(import_module(f"grader.{_HOMES.get(name, 'grading.declared.declaring')}"), name)
