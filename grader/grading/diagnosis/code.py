"""Findings on the code itself: what an exception most likely means, and slips that its text shows."""

import keyword
import re
from collections.abc import Iterator
from difflib import get_close_matches

from grader.execution.protocol import Inspected
from grader.intake.sources import without_strings
from grader.model.assignment import ExerciseSpec, Manifest
from grader.model.names import listed
from grader.model.result import Finding
from grader.model.submission import Place, Problem, Work
from grader.pinpoint.slips import SLIPS

# The start of an exception's message, what stands on its line, and what that means.
_MEANINGS = [
    ("EOFError", "", "It seems to call input(), but nobody types while it is checked: use its arguments.",
     "it calls input()"),
    (r"TypeError: .*(\^|bitwise_xor)", r"\^", "In Python, ^ is not a power. Write ** for that.",
     "^ in place of **"),
    ("TypeError: .* is not callable", r"(?:\b\d[\d.]*|\)) *\(",
     "A number or array is called like a function. Look for a missing *, as in 2(a + b).", "a missing *"),
    (r"TypeError: .*(only (length-1|size-1|0-dimensional) arrays|must be real number, not list)",
     r"\bmath\.|(?<![\w.])(exp|log|sqrt|sin|cos|tanh?|pow|fabs)\(",
     "The functions of `math` take one number, and this one is given several. Use NumPy's, such as np.exp "
     "for math.exp.", "a function of math is given an array"),
    (r"ValueError: (matmul|shapes .* not aligned)", "",
     "The two sides of this product do not fit: "
     "the last axis of the left must be as long as the first of the right. "
     "Look for a missing .T, or sides in the wrong order.",
     "the shapes in a matrix product do not fit"),
    ("ValueError: .*broadcast", "",
     "Arrays of different shapes are combined entry by entry. Look for * in place of @, "
     "a missing .T, or a sum that lacks keepdims=True.", "the shapes of two arrays do not fit"),
    ("ValueError: The truth value of", "",
     "A whole array stands where one yes or no is needed, as in `if`, `and` or max(). Use np.where, "
     "np.maximum, & or .any().", "an array is used as a condition"),
    (r"TypeError: (?!.*does not support item).*\btuple\b(?! indices)", "",
     "A tuple is used as if it were one value. If a function returns several values, unpack them, as in "
     "`first, second = f(x)`.", "a tuple is used as one value"),
    ("(Type|Attribute)Error: .*NoneType", "",
     "A None comes from a function with no return, or from a method that works in place, such "
     "as .sort() or .append().", "None is used as a value"),
    ("IndexError: .*out of (range|bounds)", "",
     "An index goes past the end. Check the range of your loop, and which axis each index is for.",
     "an index is out of range"),
    (r"(Index|Type)Error: .*(only integers|indices must be .*float|float\d*' object cannot be)", "",
     "A float is used where a whole number is needed. The operator / always gives a float, and // does not.",
     "a float is used as an index or a count"),
    ("UnboundLocalError", "",
     "This variable is used before it is given a value in the function. Set it on every path to this line.",
     "a variable is used before it is set"),
    ("KeyError", "", "That key is not there when this line reads it. Check its spelling, or add it first.",
     "a key is missing"),
    ("ZeroDivisionError", "", "A divisor here is 0. Check what it counts, and whether that can be empty.",
     "a division by zero"),
    (r"ValueError: (m(ax|in)\(\) .*empty|zero-size array)", "",
     "There is nothing here to take the largest or least of. Check whether it can be empty.",
     "the largest or least of nothing"),
    ("ValueError: math domain", "",
     "A root or a logarithm is taken of a number that has none. Check that number's sign.",
     "a root or logarithm is out of its domain"),
    (r"\S*LinAlgError: Singular", "", "This matrix has no inverse. Check how it is put together.",
     "a matrix is singular"),
    ("RecursionError", "", "The function calls itself without end. Check the case that should stop it.",
     "the recursion does not end"),
]  # fmt: skip
_TUPLE_AS_NUMBER = re.compile(r"\w+Error: (can't multiply sequence|setting an array element with a sequence)")
_PAIR = next(meaning for meaning in _MEANINGS if "tuple" in meaning[0])


def exception_findings(spec: ExerciseSpec, problem: Problem, seen: Inspected) -> list[Finding]:
    """What an exception most likely means, where its own words are of little help to a learner."""
    if problem.exception == "NotImplementedError":
        return [_not_implemented(problem)]
    if problem.place is None and problem.exception != "EOFError":  # none of the student's lines was reached
        if spec.call:
            message = (
                "The error arose where the check uses your code, as the example's snippet shows. Check your "
                "parameters, and look for a missing return, such as `return self`."
            )
            return [Finding("interface", message, "it cannot be used as the check uses it")]
        message = f"Your function should take ({', '.join(spec.parameters)}), by position and in that order."
        return [Finding("interface", message, "the parameters were changed")] * (
            problem.exception == "TypeError"
        )
    line = without_strings(problem.place.text) if problem.place else ""
    variables = list(seen.variables.items())[:4]
    meanings = [one for one in _MEANINGS if re.match(one[0], problem.message) and re.search(one[1], line)]
    if _TUPLE_AS_NUMBER.match(problem.message) and any("tuple" in words for _, words in variables):
        meanings = [_PAIR]
    if not meanings:
        return []
    _, needs, message, title = meanings[0]
    if variables and not needs:
        message = f"Here {listed([f'{name[:40]} {words[:60]}' for name, words in variables])}.\n{message}"
    return [Finding("interface" if problem.exception == "EOFError" else None, message, title)]


def _not_implemented(problem: Problem) -> Finding:
    if problem.place and re.search(r"\braise\b", problem.place.text):
        message = (
            "The stub's `raise NotImplementedError` is still there, and stops your function. "
            "Delete it once you return your answer."
        )
        return Finding(None, message, "the stub's raise is left in", problem.place)
    message = "Your code asks a library for something that it cannot do."
    return Finding(None, message, "a library cannot do what is asked", problem.place)


def global_findings(seen: Inspected, problem: Problem | None) -> list[Finding]:
    """A variable from outside the function that stands in for a parameter."""
    outer = dict(seen.globals)
    undefined = problem and re.match(r"NameError: name '(\w+)'", problem.message)
    if problem and problem.place and undefined:
        outer = {undefined[1]: problem.place}
    for parameter in seen.unread.values():
        if undefined and get_close_matches(undefined[1], [parameter], cutoff=0.8):
            continue  # it is only misspelt
        # Among several, only a like name tells a stand-in from a constant of the student's own.
        like = [name for name in outer if parameter.lower().strip("_") in name.lower().split("_")]
        if names := like or (
            [name for name in outer if not name.isupper()] if len(outer) == len(seen.unread) == 1 else []
        ):
            origin = "is not one of its parameters" if undefined else "comes from outside the function"
            message = (
                f"Your function never uses its parameter {parameter[:40]}. It uses {names[0][:40]}, "
                f"which {origin}. "
                "It is checked on other values than your own, so it must work from its parameters."
            )
            return [
                Finding(None, message, "an outer variable is used in place of a parameter", outer[names[0]])
            ]
    return []


def unsteady_finding(spec: ExerciseSpec, seen: Inspected) -> Finding:
    if spec.seeded and seen.generator:
        message = (
            "Your function gave two different answers to the same input. It makes a random generator of "
            "its own, which the check's seed does not reach. Use np.random or random directly."
        )
        return Finding(None, message, "a random generator of its own is used", seen.generator)
    message = (
        "Your function gave two different answers to the same input. Look for a global variable or a default "
        "argument that carries over from call to call, np.empty, or random numbers."
    )
    return Finding(None, message, "the answer changes from call to call")


def setting_findings(
    spec: ExerciseSpec, problem: Problem, manifest: Manifest, work: Work
) -> Iterator[Finding]:
    """For a problem that may also keep a function from being loaded."""
    if problem.exception == "MemoryError":
        message = (
            f"It needs more than the limit of {manifest.memory_mb} MB of memory. "
            "Look for a huge array or list."
        )
        yield Finding(None, message, "it runs out of memory")
    if module := (problem.missing_module or "").partition(".")[0]:
        if module in manifest.packages:
            message = f"{module} is not installed. Run: python -m pip install -r requirements.txt"
        else:
            message = (
                f"The assignment's packages are {listed(['numpy', *manifest.packages])}, "
                f"and {module} is not among "
                "them. Do without it or, if it is your own, "
                f"keep {module}.py beside your work and hand it in. "
                "To install the assignment's packages, run: python -m pip install -r requirements.txt"
            )
        yield Finding(None, message, "a package is missing")
    if problem.exception == "SyntaxError" and problem.place:
        line = without_strings(problem.place.text)
        for name in spec.parameters:
            word = name.rstrip("_")
            # As a value, it stands before an operator, a comma or the line's end.
            if keyword.iskeyword(word) and re.search(rf"\b{word}\s*(?:[-+*/@=<>,)\]]|$)", line):
                message = (
                    f"`{word}` is one of Python's own words, so it cannot name a value. "
                    f"The parameter is {name}."
                )
                yield Finding(None, message, "a keyword used as a name", problem.place)
        if re.search(r"(?<![\w.])\d+(?:\.\d*)?(?![eE][-+]?\d|[jJ]\b|[xob_\d])[A-Za-z]", line):
            message = (
                "A number stands right before a name. "
                "Python does not multiply things that stand side by side."
            )
            yield Finding(None, message, SLIPS["missing times"][0], problem.place)


def text_cell_findings(name: str, work: Work) -> list[Finding]:
    """For an exercise that is not written in any code cell."""
    if name not in work.in_text:
        return []
    message = f"This {name} is in a Markdown or raw cell, which is not run. Make it a code cell."
    return [Finding(None, message, "the answer is in a text cell", work.in_text[name])]


def redefinition(name: str, work: Work) -> str | None:
    """Advice for an exercise that is written more than once, and so may not be the one that was mended."""
    places: list[Place] = []
    for cell in work.cells:
        if name in cell.text:
            for match in re.finditer(
                rf"(?m)^(?:def|class) +{name}\b.*(?:\n(?:[ \t)].*)?)*", code := without_strings(cell.text)
            ):
                if "NotImplementedError" not in match[0]:
                    places.append(Place(work.file, code.count("\n", 0, match.start()) + 1, cell.number))
    if len(places) < 2:
        return None
    first, last = (str(place).removeprefix(f"{work.file}, ") for place in places[-2:])
    return f"{name} is defined more than once. The last one counts: that of {last}, and not that of {first}."
