"""Results of made-up students, for the tests of every report."""

from msgspec.structs import replace

from grader.model.result import Adjustment, CheckResult, Counterexample, ExerciseResult, Finding, Plot, Result
from grader.model.submission import Cell, Flag, Identity, Place, Problem, Receipt

CODE = '''import numpy as np


def cost(X, y, w, b, lambda_=1):
    """The regularized squared error."""
    m = len(y)  # examples
    return np.sum((X @ w + b - y) ** 2) / (2 * m) + lambda_ * np.sum(w**2) / m


def gradient(X, y, w, b, lambda_):
    error = X @ w + b - y
    return error.mean(), (X.T @ error + lambda_ * w) / m
'''
ARGUMENTS = {"X": [[1.0, 2.0]], "y": [0.0], "w": [1.0, 2.0], "b": 0.0, "lambda_": 1.0}
SNIPPET = "X = np.array([[1.0, 2.0]])\ny = np.array([0.0])\nprint(cost(X, y, X[0], 0.0, 1.0))  # 15.0"
DIFFERENCE = "The result is too large by a sixth."
DOUBLED = Finding(
    "penalty",
    "Your penalty is twice what it should be: check what you divide by.",
    "penalty: twice what it should be",
)
LINE_12 = Place("ada.py", 12, text=CODE.splitlines()[11])
NAME_ERROR = Problem("NameError: name 'm' is not defined", LINE_12, exception="NameError")
# What only staff may see.
MENDED = "    return np.sum((X @ w + b - y) ** 2) / (2 * m) + lambda_ * np.sum(w**2) / (2 * m)"
HIDDEN = Counterexample({"b": 4711.0}, 4712.0, 4713.0, "b = 4711.0", "It should be 4712.")
SLIP = Finding(
    None,
    "With one small change on this line, your function passes all 100 cases.\nA factor is missing.",
    "a missing factor",
    Place("ada.py", 7, text=CODE.splitlines()[6]),
    MENDED,
)
HOSTILE = (
    "</pre></title></script><script>window.ran=1</script><img src=x onerror=window.ran=1>\"'"
    "\x1b[2J\x1b]0;x\x07\x9b\x00\ufffe\u202e\r::error::a\n \t::add-mask::b\n##[error]c"
    " ```\n# d | [e](f) {{7*7}}"
)


def checks(*passed):
    parts = zip(("squared-error term", "penalty", "the whole answer"), (10.0, 5.0, 10.0), passed, strict=True)
    return tuple(CheckResult(name, ok, worth * ok, worth) for name, worth, ok in parts)


def right(name):
    return ExerciseResult(name, "passed", 25.0, 25.0, checks(True, True, True))


def wrong(name, finding=DOUBLED, expected=15.0, got=17.5):
    return ExerciseResult(
        name,
        "failed",
        10.0,
        25.0,
        checks(True, False, False),
        right=("Your squared-error term is right.",),
        diagnosis=(finding,),
        counterexample=Counterexample(ARGUMENTS, expected, got, SNIPPET, DIFFERENCE),
    )


def pinpointed(name):
    return replace(wrong(name, SLIP), right=(), hidden_example=HIDDEN)


def broken(name, error=NAME_ERROR, status="error"):
    return ExerciseResult(name, status, 0.0, 25.0, checks(False, False, False), error=error)


def result(student="ada", *exercises, **changes):
    exercises = exercises or (wrong("cost"), broken("gradient"), right("predict"), right("loss"))
    score = sum(exercise.score for exercise in exercises)
    plain = Result(
        assignment="regularization",
        title="Regularization",
        version="3f2a9c1",
        student=student,
        score=score,
        raw_score=score,
        max_score=sum(exercise.max_score for exercise in exercises),
        file="ada.py",
        exercises=exercises,
        code=(Cell(None, CODE),),
    )
    return replace(plain, **changes)


def ungraded(student, kind="no_submission", message="Nothing was handed in."):
    flags = (Flag(kind, message),)
    return result(student, score=None, raw_score=None, exercises=(), file=None, code=(), flags=flags)


def saying(text):
    """A result with the text wherever there is text."""
    problem = Problem(text, Place(text, 1, text=text))
    exercise = ExerciseResult(
        text,
        "error",
        0.0,
        25.0,
        (CheckResult(text, False, 0.0, 25.0, f"{text}."),),
        (text,),
        (Finding(text, text, text, Place(text, 1, text=text), text),),
        Counterexample({text: text}, text, {text: [text]}, text, text),
        problem,
        (text,),
        Counterexample({text: text}, text, text, text, text),
    )
    return result(
        text,
        exercise,
        assignment=text,
        title=text,
        version=text,
        file=text,
        adjustments=(Adjustment(-1.0, text),),
        receipt=Receipt(Identity(text, text, text, {text: text}), text, True, text, text),
        flags=(Flag("unreadable", text),),
        notes=(problem,),
        code=(Cell(None, text),),
        output=text,
        plots=(Plot(text, text, text), Plot(text, f"data:image/png,{text}", text)),
    )


def small_class():
    names = ("cost", "gradient", "predict", "loss")
    return [
        result("ada"),
        result("Zoë #1 50%", *map(right, names), receipt=Receipt(Identity("Zoë Brontë", "zb@example.org"))),
        result("bo", *map(wrong, names[:2]), *map(right, names[2:]), receipt=Receipt(late=True)),
        result("007", *map(broken, names), score=5.0, adjustments=(Adjustment(5.0, "Shown in person"),)),
        ungraded("cy/d"),
    ]
