"""Central differences, with a step and an error bound scaled to the problem.

The *cost* is what is differentiated. For a layer it is the sum of its output times the upstream gradient.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from grader.execution.arguments import Arguments
from grader.grading.cases import parts_of
from grader.model.assignment import ExerciseSpec
from grader.values.outline import Node, Record, Row, item_of, length_of, outline_of
from grader.values.tensors import as_numpy, like
from grader.values.tree import Wire, from_wire, to_wire

DOUBLE = float(np.finfo(np.float64).eps)
SINGLE = float(np.finfo(np.float32).eps)
_ROUNDING_STEPS = 16  # how many roundings a cost may lose

# Gives the cost function's answer for each set of arguments, or None if it cannot.
Evaluate = Callable[[list[Arguments]], Wire | None]


def central_differences(
    spec: ExerciseSpec, arguments: Arguments, answer: Node, evaluate: Evaluate, precision: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """An estimate for each entry of the answer (NaN if it is not a gradient), and how far off it may be.

    None if the cost cannot be evaluated, or its derivative would not have the answer's form. `precision` is
    the least rounding to allow for: arguments in float32 raise it.
    """
    gradient, parts = spec.gradient, parts_of(answer, spec.returns)
    assert gradient
    if parts is None:
        return None
    precision = max(precision, outline_of(to_wire(arguments)).precisions.max(initial=0))
    wires = {position: _in_floats(arguments[position]) for position in gradient.wrt if position is not None}
    steps = {at: precision ** (1 / 3) * np.maximum(np.abs(wire.vector()), 1) for at, wire in wires.items()}
    points, first_rows = [arguments], {}
    for position, wire in wires.items():
        first_rows[position] = len(points)
        for nudge in np.diag(steps[position]):
            for moved in (wire.vector() + nudge, wire.vector() - nudge):
                (value,) = from_wire(wire.with_vector(moved))
                points.append((*arguments[:position], value, *arguments[position + 1 :]))
    answers = evaluate([tuple(point[position] for position in gradient.cost_arguments) for point in points])
    found = None if answers is None else _costs(spec, arguments, answers)
    if found is None or not np.isfinite(found[0]).all():
        return None
    costs, size = found
    estimates, errors = np.full(answer.stop - answer.start, np.nan), np.zeros(answer.stop - answer.start)
    for position, part in [
        (at, part) for at, part in zip(gradient.wrt, parts, strict=True) if at is not None
    ]:
        step = steps[position][:, None]
        rows = costs[first_rows[position] :][: 2 * len(step)]
        above, below = rows[0::2], rows[1::2]
        # Half the gap between the two one-sided slopes bounds the truncation, and covers a kink.
        bend = np.abs(above + below - 2 * costs[0]) / 2
        slopes = ((above - below) / (2 * step)).T.ravel()
        bounds = ((bend + _ROUNDING_STEPS * precision * (1 + size)) / step).T.ravel()
        whole = outline_of(wires[position]).nodes[0] if costs.shape[1] == 1 else Node(0, len(slopes))
        pairs = list(_derivatives(part, whole))
        if not pairs or any(one.stop - one.start != other.stop - other.start for one, other in pairs):
            return None
        for derivative, variable in pairs:
            place = slice(derivative.start - answer.start, derivative.stop - answer.start)
            estimates[place] = slopes[variable.start : variable.stop]
            errors[place] = bounds[variable.start : variable.stop]
    return estimates, errors


def nearby(spec: ExerciseSpec, arguments: Arguments) -> Arguments:
    """The arguments, with each entry that the gradient is taken for moved by a small amount of its own.

    Round inputs can lie exactly on a kink, where a gradient is a matter of convention. These do not.
    """
    assert spec.gradient
    moved, random = list(arguments), np.random.default_rng(0)
    for position in (at for at in spec.gradient.wrt if at is not None):
        wire = _in_floats(arguments[position])
        entries = wire.vector()
        (moved[position],) = from_wire(wire.with_vector(entries + random.uniform(0.01, 0.05, len(entries))))
    return tuple(moved)


def names_holding(answer: Node, names: Sequence[str], chosen: np.ndarray) -> list[str]:
    """The names, such as "dw" or "grads['W1']", of the answer's arrays that hold a chosen entry."""

    def visit(name: str, node: Node) -> Iterator[str]:
        if isinstance(node, Record):
            for key, field in node.fields.items():
                yield from visit(f"{name or 'result'}[{key!r}]", field)
        elif name and chosen[node.start - answer.start : node.stop - answer.start].any():
            yield name

    parts = zip(names or [""], parts_of(answer, names) or (), strict=False)
    return [found for name, part in parts for found in visit(name, part)]


def _in_floats(value: object) -> Wire:
    """An argument, in a form that can take a small step: integers become floats."""
    wire = to_wire([value])
    if (outline_of(wire).precisions > 0).all():
        return wire
    if isinstance(value, dict):
        return to_wire([{key: from_wire(_in_floats(item))[0] for key, item in value.items()}])
    floats = np.asarray(as_numpy(value), float)
    return to_wire([like(value, floats) if floats.ndim else float(floats)])


def _costs(spec: ExerciseSpec, arguments: Arguments, answers: Wire) -> tuple[np.ndarray, np.ndarray] | None:
    """A row of costs for each answer, and the size of the numbers that each cost is made of."""
    gradient, nodes = spec.gradient, outline_of(answers).nodes
    assert gradient
    if len({node.stop - node.start for node in nodes}) != 1:
        return None
    rows, cost = answers.vector().real.reshape(len(nodes), nodes[0].stop), nodes[0]
    if gradient.of == spec.name:
        if (parts := parts_of(cost, spec.returns)) is None:
            return None
        cost = parts[gradient.wrt.index(None)]
    elif isinstance(cost, Row):  # the rest is a cache
        cost = cost.items[0]
    rows = rows[:, cost.start : cost.stop]
    if gradient.upstream is None:
        return (rows, np.abs(rows[0])) if rows.size else None
    upstream = to_wire([arguments[gradient.upstream]]).vector().real
    if rows.shape[1] < len(upstream):
        return None
    terms = rows[:, : len(upstream)] * upstream  # a cache of the output's own shape would follow it
    return terms.sum(axis=1, keepdims=True), np.abs(terms[0]).sum(keepdims=True)


def _derivatives(derivative: Node, variable: Node) -> Iterator[tuple[Node, Node]]:
    """Pairs each array of a gradient with the one that it is taken for. "W1" and "dW1" both go with "W1"."""
    if isinstance(derivative, Record) and isinstance(variable, Record):
        for key, field in derivative.fields.items():
            own = key if key in variable.fields else str(key).removeprefix("d")
            if own in variable.fields:
                yield from _derivatives(field, variable.fields[own])
    elif isinstance(variable, Row) and length_of(derivative) == len(variable.items):
        for at, item in enumerate(variable.items):
            yield from _derivatives(item_of(derivative, at), item)
    else:
        yield derivative, variable
