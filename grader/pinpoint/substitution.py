"""Finds where a wrong answer's values go wrong, by putting the reference's values in their place.

If the code passes once an expression is made to give the reference's numbers, all that comes after it is
right. So the fault lies in that expression, or in what feeds it. That narrows the search for a mend, and it
locates a misunderstanding that no small change would mend.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from grader.pinpoint.flow import Write, assigned_by, is_variable, names_in
from grader.pinpoint.intermediates import Agreement, stream_of
from grader.pinpoint.mends import Line
from grader.pinpoint.runs import Runner
from grader.pinpoint.sites import name_of
from grader.pinpoint.trace import Trace

_OPERATIONS = (ast.BinOp, ast.Call, ast.Compare, ast.comprehension)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr)
_SIZES = ("len", "range", "shape", "size", "enumerate", "zip")


class Cure(NamedTuple):
    """An expression at which one of the reference's streams puts every traced case right."""

    node: ast.expr
    part: int | None  # of a returned tuple, if it puts only that right


class Doubts(NamedTuple):
    """What is known of the fault's place, where no one mend gives it."""

    sound: list[tuple[str, Line]]  # variables that the reference has too, each with the line that ends it
    suspects: list[Line]  # with their slips, if a change on any one of them mends the code
    is_located: bool  # whether there is one suspect, and it holds the cure
    cure: Cure | None  # in the first suspect


def after_cure(runner: Runner, trace: Trace) -> set[ast.AST]:
    """The expressions that the first cure of a whole statement shows to be right. They must have switches."""
    cure = first_cure(runner, trace, filter(trace.is_whole, trace.suspects), runner.left // 8)
    if cure is None:
        return set()
    region = trace.sources([cure.node, *trace.flow.controls(trace.flow.statement_of(cure.node))])
    return {*trace.suspects, *trace.ends} - region


def first_cure(runner: Runner, trace: Trace, nodes: Iterable[Any], steps: int) -> Cure | None:
    """The earliest among these expressions, if it is found in so many steps.

    Of an answer with several parts, it need cure only the first that is wrong, and spoil none.
    """
    if trace.intermediates is None or trace.error:
        return None
    seen, reserve = trace.seen, runner.left - steps
    wrong = _wrong_parts(runner, trace.case, trace.answer)
    cases = dict.fromkeys([trace.case, *runner.cases.intermediates])
    ran = [node for node in nodes if node in trace.owners and seen[node].times and names_in(node)]
    for node in sorted(ran, key=lambda node: seen[node].times[0]):
        for step in trace.intermediates.alternatives(seen[node].values):
            if runner.left < reserve:
                return None
            cures_all = True
            for case in cases:
                numbers = np.frombuffer(runner.cases.intermediates[case][step]).tolist()
                runner.compiler.substitute(node, _filler(iter(numbers)))
                passed, answer = runner.run(case, runner.first_limit(case))
                if not passed and not (
                    len(wrong) > 1 and _wrong_parts(runner, case, answer) <= wrong - {min(wrong)}
                ):
                    break
                cures_all &= passed
            else:
                return Cure(node, None if cures_all else min(wrong))
    return None


def _filler(numbers: Iterator[float]) -> Callable[[Any], Any]:
    """A function that gives a value like the one that it is given, but made of the next of these numbers."""

    def filled(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)([filled(item) for item in value])
        if type(value) is np.ndarray:
            array = np.fromiter(numbers, float, value.size).reshape(value.shape)
            is_whole = value.dtype.kind in "iub" and (array == array.astype(value.dtype)).all()
            return array.astype(value.dtype) if is_whole else array
        number = next(numbers)
        if isinstance(value, int | np.integer | np.bool_) and number % 1 == 0:
            return type(value)(number)
        return np.float64(number) if isinstance(value, float | int | np.number) else value

    return filled


def _wrong_parts(runner: Runner, case: int, answer: Any) -> set[int]:
    """Of a wrong answer that should be a tuple. Any other has one part."""
    cases, expected = runner.cases, runner.cases.expected(case)
    if type(expected) is not tuple:
        return {0}
    parts = range(len(expected))
    if type(answer) is not tuple or len(answer) != len(expected):
        return set(parts)
    mixed = ((*expected[:part], answer[part], *expected[part + 1 :]) for part in parts)
    return {part for part, one in enumerate(mixed) if not cases.accepts(case, one, cases.arguments(case))}


def doubts_of(runner: Runner, trace: Trace, steps: int) -> Doubts:
    """The suspects are the statements that feed the first cure, or the answer if there is none."""
    flow, owners = trace.flow, trace.owners
    runner.compiler.install_switched(trace.trees)
    cure = first_cure(runner, trace, [*trace.suspects, *trace.ends], steps)
    region = trace.sources([cure.node]) if cure else {*trace.suspects, *trace.ends}
    suspects = _suspects_in(trace, region)
    if cure and _is_made_elsewhere(trace, cure.node):
        cure = None
    if cure:
        cured = flow.statement_of(cure.node)
        if _is_telling(trace, cure):
            suspects = {one: node for one, node in suspects.items() if not _is_excused(trace, one, cure)}
            suspects |= _unsure_inputs(trace, cure)
            suspects[cured] = cure.node
        else:
            suspects[cured], cure = cure.node, None
    sound = {
        (ast.unparse(node), Line(owners[write.value].statement, write.value.end_lineno or 0))
        for node in trace.ends
        if node in region and is_variable(node)
        for write in flow.writes(node)[-1:]
        if _is_work(write.value) and isinstance(write.statement, ast.Assign | ast.AugAssign)
    }
    lines = {Line(owners[node].statement, node.lineno) for node in suspects.values()}
    first = cure and Line(owners[cure.node].statement, cure.node.lineno)
    return Doubts(
        sorted(sound, key=lambda pair: (pair[1].number, pair[0])),
        sorted(lines, key=lambda line: (line != first, line.number, line.statement.text)),
        lines == {first},
        cure,
    )


def _suspects_in(trace: Trace, region: set[ast.AST]) -> dict[ast.stmt, Any]:
    """Each with the expression whose line is to be named."""
    flow, suspects = trace.flow, {}
    for node in trace.suspects:
        if node in region and node in trace.owners:
            # What only rearranges the reference's numbers is seldom wrong.
            if trace.is_whole(node) and _is_work(node) and trace.match(node) is not Agreement.AMONG:
                suspects[flow.statement_of(node)] = node
            suspects |= {one.statement: one.value for one in flow.writes(node) if _is_doubtful(trace, one)}
    return suspects


def _is_doubtful(trace: Trace, write: Write) -> bool:
    """Whether a statement that gave a suspect variable its value could be where that went wrong."""
    if not isinstance(write.statement, _SIMPLE):
        return False
    return not write.replaces or (_is_work(write.value) and trace.match(write.value) is not Agreement.SAME)


def _is_made_elsewhere(trace: Trace, node: ast.expr) -> bool:
    """Whether it is a variable that is already wrong, or is only passed on. Its cure is for what made it."""
    if is_variable(node) and trace.match(node) is not Agreement.SAME:
        return True
    return is_variable(getattr(node, "value", node)) and trace.is_whole(node)


def _unsure_inputs(trace: Trace, cure: Cure) -> dict[ast.stmt, Any]:
    """The statements whose faults a cure would hide.

    They give it a value that strays, or call its helper with one that is not known to be right.
    """
    found = {}
    for node in filter(is_variable, trace.sources([cure.node]) | set(ast.walk(cure.node))):
        is_unsure = trace.match(node) is not Agreement.SAME
        for write in trace.flow.writes(node):
            is_argument = type(trace.flow.parents.get(write.value)) is ast.Call
            if (is_argument and is_unsure) or trace.match(write.value) is Agreement.STRAY:
                found[write.statement] = write.value
    return found


def _is_excused(trace: Trace, statement: ast.stmt, cure: Cure) -> bool:
    """Whether a suspect that feeds a cured statement is unlikely to be at fault."""
    if statement in trace.stray_statements:
        return False
    if stream_of(trace.seen[cure.node].values) == trace.got[1]:
        return False  # the answer itself can always be cured, wherever the fault is
    # The search has tried the ways in which a single operation could be wrong.
    match statement:
        case ast.Assign([ast.Name(name)], value):
            operations = [node for node in ast.walk(value) if isinstance(node, _OPERATIONS)]
            writers = [one for one in trace.owners if isinstance(one, _SIMPLE) and name in assigned_by(one)]
            return len(operations) == len(writers) == 1
    return False


def _is_telling(trace: Trace, cure: Cure) -> bool:
    """Whether a cure shows the fault's place, and does not just do the work of other lines for them."""
    stream = stream_of(trace.seen[cure.node].values)
    if len(stream) > 1 and len(set(stream)) == 1:  # a table that is yet to be filled in
        return False
    # To cure a value that the reference has too means that a step is missing. Whole numbers agree too easily.
    is_fractional = any(number % 1 for number in stream)
    return trace.match(cure.node) is not Agreement.SAME or (cure.part is None and is_fractional)


def _is_work(value: Any) -> bool:
    """Whether it works something out. A constant, a size or another name for a value does not."""
    if type(value) in (ast.Tuple, ast.List):
        return any(map(_is_work, value.elts))
    if type(value) is ast.Subscript and name_of(value.value) in _SIZES:
        return False
    return (
        bool(names_in(value))
        and not is_variable(value)
        and name_of(getattr(value, "func", value)) not in _SIZES
    )
