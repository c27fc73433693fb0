"""An autograder for numerical Python. The names here, and `grader.strategies`, are the public API."""

from importlib import import_module

TYPE_CHECKING = False  # typing itself takes time to import, and pytest imports this package on every run
if TYPE_CHECKING:
    from grader.model.declarations import (
        Advice,
        Gradient,
        Term,
        assignment,
        exercise,
        plot,
        variable,
        written,
        wrong_answer,
        wrong_term,
    )
    from grader.notebook.check import check
    from grader.weights import with_weights

__version__ = "0.2.0"
__all__ = [
    "Advice",
    "Gradient",
    "Term",
    "assignment",
    "check",
    "exercise",
    "plot",
    "variable",
    "with_weights",
    "written",
    "wrong_answer",
    "wrong_term",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    elsewhere = {"check": "grader.notebook.check", "with_weights": "grader.weights"}
    return getattr(import_module(elsewhere.get(name, "grader.model.declarations")), name)
