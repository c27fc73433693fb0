"""Flags for work that is checked with one version of Python or of a package, and graded with another.

A local check can compare its own versions with the release's. `grade` does not know the student's, so it
looks for errors that another version would not have raised. An ordinary slip must not match: every flag
takes a person's time. The tables list what differs among Python 3.11 to 3.15, NumPy 1.26 to 2.6,
SciPy 1.11 to 1.18 and pandas 2.1 to 3.1, without what no coursework uses.
"""

import ast
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from grader.model.release import ENVIRONMENT_FILE, PYTHON, decode_environment, named_versions
from grader.model.result import ExerciseResult
from grader.model.submission import Flag, Problem, Work

# Attributes that only some versions have, by module or class.
_NAMES = {
    "numpy": """asscalar complex float int object str Inf Infinity NAN NINF NZERO NaN PINF PZERO RankWarning
        alltrue asfarray cast cfloat chararray complex_ cumproduct disp find_common_type float_ in1d infty
        longfloat mat math msort product round_ row_stack sometrue string_ trapz unicode_ acos acosh asin
        asinh astype atan atan2 atanh bitwise_count bool concat cumulative_prod cumulative_sum isdtype long
        matrix_transpose matvec minmax permute_dims pow strings top_k trapezoid unique_all unique_counts
        unique_inverse unique_values unstack vecdot vecmat""",
    "numpy.linalg": """linalg cross diagonal matmul matrix_norm matrix_transpose outer svdvals tensordot trace
        vecdot vector_norm""",
    "numpy.ndarray": "itemset newbyteorder ptp tostring device mT",
    "scipy.integrate": "cumtrapz quadrature romberg simps trapz cubature cumulative_simpson nsum tanhsinh",
    "scipy.linalg": "kron tri tril triu",
    "scipy.misc": "ascent central_diff_weights derivative electrocardiogram face",
    "scipy.optimize": "elementwise",
    "scipy.signal": "bartlett blackman boxcar cwt gaussian hamming hann kaiser morlet ricker triang tukey",
    "scipy.special": "lpmn lpn sph_harm legendre_p softplus sph_harm_y",
    "scipy.stats": "binom_test find_repeats Binomial Normal Uniform quantile quantile_test",
    "DataFrame": "applymap backfill first last pad swapaxes",
    "Series": "backfill first last pad ravel swapaxes view case_when",
    "copy": "replace",
    "functools": "Placeholder",
    "heapq": "heapify_max heappop_max heappush_max heappushpop_max heapreplace_max",
    "int": "is_integer",
    "itertools": "batched",
    "math": "fma fmax fmin integer isnormal issubnormal signbit sumprod",
    "random": "binomialvariate",
    "statistics": "kde kde_random",
    "typing": "ReadOnly TypeAliasType TypeIs override",
}
_ABSENT_NAME = (
    r"'(?P<owner>[\w.]+)'(?: object)? has no attribute '(?P<name>\w+)'",
    r"cannot import name '(?P<name>\w+)' from '(?P<owner>[\w.]+)'",
)
# The wording of errors that NumPy, or pandas, raises only in some versions.
_CHANGED_BEHAVIOUR = (
    r"was removed .*in (the )?NumPy 2",
    r"Unable to avoid copy while creating an array",
    r"Python integer \S+ out of bounds for u?int",
    r"truth value of an empty array",
    r"np\.sum\(generator\)",
    r"nonzero on 0d arrays",
    r"but they are [23] and [23] dimensional",
)
# Keyword arguments that only some versions have, by function.
_KEYWORDS = {
    "clip": "min|max",
    "corrcoef": "bias|ddof",
    "fillna": "method",
    "percentile|quantile": "interpolation|weights",
    "reshape": "newshape|shape|copy",
    "sort|partition": "stable|descending",
    "std|var": "correction|mean",
}

# The start of an f-string or a t-string; or a whole ordinary string, or a comment.
_STRING = re.compile(r"""\b(?:[ft]r?|r[ft])(\"\"\"|'''|"|')|(["'])(?:(?!\2)[^\\]|\\.)*\2|#.*""", re.I)
# Syntax that a later Python brought: its minor version, a pattern, and what stands in for it before then.
_LATER_SYNTAX = (
    (12, r"\b((?:def|class) +\w+ *)\[[\w\s*,:=().|]+\](?= *[(:])", r"\1"),
    (12, r"(?m)^(\s*)type +(\w+) *(?:\[[\w\s*,:=().|]+\])? *=", r"\1\2 ="),
    (14, r"\bexcept +([\w.]+(?: *, *[\w.]+)+) *:", r"except (\1):"),
    (15, r"(?m)^(\s*)lazy +(?=import |from )", r"\1"),
    (15, r"([\[({]) *\*\*?(?=[\w.]+(?:\(.*?\)|\[.*?\])? +for )", r"\1"),
)
# Limits on what is parsed here, outside the sandbox.
_MOST_LINES = 10
_MOST_CHARACTERS = 1000
_MOST_COLONS = 6  # in an f-string's field


def mismatch_flags(folder: Path) -> list[Flag]:
    """For a local check: says so if this is not the Python, or these not the packages, that will grade."""
    try:
        wanted = decode_environment((folder / ENVIRONMENT_FILE).read_bytes()).versions
    except (OSError, ValueError):
        return []  # not a released folder
    found = {"python": PYTHON, "numpy": np.__version__}
    for name in wanted.keys() - found.keys():
        from importlib import metadata

        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    names = [
        name for name in wanted if found.get(name, wanted[name]).split(".")[:2] != wanted[name].split(".")[:2]
    ]
    if not names:
        return []
    theirs, yours = (named_versions({name: side[name] for name in names}) for side in (wanted, found))
    message = (
        f"Your work will be graded with {theirs}, but you have {yours}, so code that passes here may fail "
        "there. The assignment's README.md says how to set up the same versions."
    )
    return [Flag("other_version", message)]


def version_flags(work: Work, exercises: Sequence[ExerciseResult], others: Iterable[Problem]) -> list[Flag]:
    """For `grade`: flags work that lost points, and has an error that another version may not raise.

    `others` are the notes from loading, and each exercise's error on a public case of a typical size.
    """
    if all(exercise.score >= exercise.max_score for exercise in exercises):
        return []
    problems = [*(exercise.error for exercise in exercises if exercise.error), *others]
    for problem in problems:
        if (
            _is_changed_feature(problem)
            or _is_one_entry(problem, problems)
            or _is_later_syntax(work, problem)
        ):
            ours = named_versions({"python": PYTHON, "numpy": np.__version__})
            where = f"{problem.place}: " if problem.place else ""
            message = f"It was graded with {ours}, and may work with other versions. {where}{problem.message}"
            return [Flag("other_version", message)]
    return []


def _is_one_entry(problem: Problem, problems: Sequence[Problem]) -> bool:
    """Whether an array of one entry stood for a number, which NumPy allowed until 2.4.

    On the smallest case a vector has one entry too, so every error on that line has to agree.
    """
    from grader.loading.problems import NOT_A_NUMBER

    if not (problem.place and NOT_A_NUMBER.search(problem.message)):
        return False
    messages = " ".join(other.message for other in problems if other.place == problem.place)
    if shapes := re.findall(r"the array has shape \(([\d, ]+)\)", messages):
        return set(re.findall(r"\d+", " ".join(shapes))) == {"1"}
    return bool(re.search(r"\b(float|int)\(", problem.place.text))  # the statement spans several lines


def _is_changed_feature(problem: Problem) -> bool:
    """A message may quote the failure behind it, as when a name is undefined because an import failed."""
    if not problem.exception:
        return False
    for pattern in _ABSENT_NAME:
        for match in re.finditer(pattern, problem.message):
            if match["name"] in _NAMES.get(match["owner"], "").split():
                return True
    keywords = (
        rf"({call})\(\) got an unexpected keyword argument '({names})'" for call, names in _KEYWORDS.items()
    )
    return any(re.search(pattern, problem.message) for pattern in (*_CHANGED_BEHAVIOUR, *keywords))


def _is_later_syntax(work: Work, problem: Problem) -> bool:
    """Whether the statement with this SyntaxError parses once what a later Python allows is taken out."""
    place = problem.place
    if problem.exception != "SyntaxError" or not place:
        return False
    texts = [cell.text for cell in work.cells if cell.number == place.cell and place.file == work.file]
    lines = (texts[0] if texts else work.beside.get(place.file, b"").decode(errors="replace")).splitlines()
    for start in range(place.line - 1, max(place.line - 1 - _MOST_LINES, -1), -1):
        for end in range(place.line, min(start + _MOST_LINES, len(lines)) + 1):
            code = "\n".join(lines[start:end]).strip()
            if len(code) > _MOST_CHARACTERS:
                break
            if (earlier := _in_earlier_syntax(code)) != code and _parses(earlier) and not _parses(code):
                return True
    return False


def _in_earlier_syntax(code: str) -> str:
    for minor, pattern, replacement in _LATER_SYNTAX:
        if sys.version_info.minor < minor:
            code = re.sub(pattern, replacement, code)
    with suppress(ValueError, RecursionError):
        return _without_f_strings(code, depth=2)
    return code


def _without_f_strings(code: str, depth: int) -> str:
    """Puts "" for each f-string. Raises ValueError if one breaks the rules of Python 3.12 too."""
    at = 0
    while depth and (match := _STRING.search(code, at)):
        at = match.end()
        if match[1]:
            code = f'{code[: match.start()]}""{code[_end_of_text(code, at, match[1], depth) :]}'
            at = match.start() + 2
    return code


def _end_of_text(code: str, at: int, closing: str, depth: int) -> int:
    """Where an f-string's text, or a field's format, ends."""
    while not code.startswith(closing, at):
        if code.startswith(("{{", "}}", "\\\\", '\\"', "\\'", "\\\n"), at):
            at += 2
        elif code.startswith("{", at):
            at = _end_of_field(code, at + 1, depth)
        elif code[at : at + 1] in ("", "}") or (code[at] == "\n" and len(closing) == 1):
            raise ValueError
        else:
            at += 1
    return at + len(closing)


def _end_of_field(code: str, start: int, depth: int) -> int:
    """A field may hold any expression: one with the string's own quotes, a backslash or a line break too."""
    for end in islice(re.finditer(r"(?:= *)?(?:![rsa])?([:}])", code[start:]), _MOST_COLONS):
        with suppress(ValueError):
            expression = _without_f_strings(code[start : start + end.start()], depth - 1)
            if expression.strip() and _parses(f"({expression}\n)"):
                after = start + end.end()
                break
    else:
        raise ValueError
    return after if end[1] == "}" else _end_of_text(code, after, "}", depth)


def _parses(statement: str) -> bool:
    """Whether it is a statement, or the first line of a block."""
    before = {"el": "if 1: pass\n", "ex": "try: pass\n"}.get(statement[:2], "")
    for code in (statement, f"{before}{statement}\n pass"):
        with (
            warnings.catch_warnings(action="ignore"),
            suppress(SyntaxError, ValueError, RecursionError, MemoryError),
        ):
            ast.parse(code)
            return True
    return False
