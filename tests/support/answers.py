"""The made-up answers to `regularization`, as whole scripts."""

import json
import tomllib

from support.commands import ROOT, reference_of

from grader.grading.assignment import Assignment

REFERENCE = reference_of("regularization")
EXERCISES = LINEAR_COST, LINEAR_GRADIENT, LOGISTIC_COST, LOGISTIC_GRADIENT = [
    "compute_cost_linear_reg",
    "compute_gradient_linear_reg",
    "compute_cost_logistic_reg",
    "compute_gradient_logistic_reg",
]


def hidden_assignment():
    return Assignment(ROOT / "assignments/regularization", ROOT / "solutions/regularization")


def answers_in(name):
    return tomllib.loads((ROOT / "tests/answers" / f"{name}.toml").read_text("utf-8"))["answer"]


def script_of(answer):
    return f"{REFERENCE}\n\n{answer['code']}" if "exercise" in answer else answer["code"]


def with_body(name, body):
    """The reference, with this one function's body replaced. There, `right` is the reference's version."""
    indented = "\n".join(f"    {line}" for line in body.splitlines())
    return f"{REFERENCE}\n\nright = {name}\n\n\ndef {name}(X, y, w, b, lambda_=1):\n{indented}\n"


def notebook_of(*sources):
    cells = [{"cell_type": "code", "source": source, "metadata": {}, "outputs": []} for source in sources]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


DOUBLED_PENALTY = with_body(LINEAR_COST, "return right(X, y, w, b, 2 * lambda_)")
