"""Central differences, with a step and an error bound scaled to the problem."""

from collections.abc import Callable, Sequence

import numpy as np

from grader.execution.arguments import Arguments
from grader.model.assignment import ExerciseSpec

DOUBLE = float(np.finfo(np.float64).eps)
SINGLE = float(np.finfo(np.float32).eps)
_ROUNDING_STEPS = 16  # how many roundings a cost may lose

# Gives a row of numbers for each set of arguments, or None if it cannot.
Evaluate = Callable[[list[Arguments]], np.ndarray | None]


def central_differences(
    spec: ExerciseSpec, arguments: Arguments, part_sizes: Sequence[int], evaluate: Evaluate, precision: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """An estimate for each entry of the answer (NaN if it is not a gradient), and how far off it may be.

    None if the cost cannot be evaluated, or its derivative would not have the answer's size.
    """
    gradient = spec.gradient
    assert gradient
    points = [arguments]
    steps: dict[int, np.ndarray] = {}
    for position in gradient.wrt:
        if position is not None:
            value = np.asarray(arguments[position], float)
            steps[position] = precision ** (1 / 3) * np.maximum(np.abs(value.ravel()), 1)
            for nudge in np.diag(steps[position]):
                for moved in (value + nudge.reshape(value.shape), value - nudge.reshape(value.shape)):
                    replacement = moved if moved.ndim else float(moved)
                    points.append((*arguments[:position], replacement, *arguments[position + 1 :]))
    costs = evaluate([tuple(point[position] for position in gradient.cost_arguments) for point in points])
    if costs is None or not np.isfinite(costs).all():
        return None
    if gradient.of == spec.name:
        part = gradient.wrt.index(None)
        costs = costs[:, sum(part_sizes[:part]) :][:, : part_sizes[part]]
    centre, row = costs[0], 1
    estimates, errors = [], []
    for position, size in zip(gradient.wrt, part_sizes, strict=True):
        if position is None:
            estimates.append(np.full(size, np.nan))
            errors.append(np.zeros(size))
            continue
        step = steps[position][:, None]
        above, below = costs[row : row + 2 * len(step) : 2], costs[row + 1 : row + 2 * len(step) : 2]
        row += 2 * len(step)
        if above.size != size:
            return None
        # Half the gap between the two one-sided slopes bounds the truncation, and covers a kink.
        bend = np.abs(above + below - 2 * centre) / 2
        estimates.append(((above - below) / (2 * step)).T.ravel())
        errors.append(((bend + _ROUNDING_STEPS * precision * (1 + np.abs(centre))) / step).T.ravel())
    return np.concatenate(estimates), np.concatenate(errors)
