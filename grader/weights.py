"""Gives a student's PyTorch module the same weights as the reference's, whatever it calls its layers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from grader.values.tensors import as_numpy

Module = TypeVar("Module")
NamedShapes = dict[str, tuple[int, ...]]  # by name, in the order of definition


def with_weights(module: Module, weights: Mapping[str, Any] | Sequence[Any] | int) -> Module:
    """Fill the module's parameters, and return it. Use it in an exercise's `call`.

    `weights` is a dict of arrays or tensors, such as a `state_dict`, or a list of them. They go to the
    parameters of the same names if all the names agree, and otherwise to those of the same shapes, in the
    order of definition. An integer is a seed, from which weights of the module's own shapes are drawn.
    """
    import torch

    own: Any = module
    parameters = dict(own.named_parameters())
    if isinstance(weights, int | np.integer):
        given = _drawn(_shapes(parameters), int(weights))
    else:
        named = weights.items() if isinstance(weights, Mapping) else enumerate(weights)
        given = {str(name): np.array(as_numpy(weight)) for name, weight in named}
    for targets in (parameters, own.state_dict()):  # the second has buffers too, such as running means
        if pairs := _paired(_shapes(given), _shapes(targets)):
            with torch.no_grad():
                for source, target in pairs:
                    targets[target].copy_(torch.from_numpy(given[source]))
            return module
    raise ValueError(
        f"{type(module).__name__} should have parameters of the shapes {list(_shapes(given).values())}, "
        f"but it has {list(_shapes(parameters).values())}"
    )


def _shapes(weights: Mapping[str, Any]) -> NamedShapes:
    return {name: tuple(weight.shape) for name, weight in weights.items()}


def _drawn(shapes: NamedShapes, seed: int) -> dict[str, np.ndarray]:
    """Scaled by the number of inputs, so that values neither vanish nor grow from layer to layer."""
    generator = np.random.default_rng(abs(seed))
    return {
        name: np.array(generator.normal(0, max(math.prod(shapes[name][1:]), 1) ** -0.5, shapes[name]))
        for name in sorted(shapes, key=lambda name: _by_layer(shapes, name))
    }


def _paired(sources: NamedShapes, targets: NamedShapes) -> list[tuple[str, str]]:
    """Pairs of names, by the most telling key on which the two sides agree. The sorts are stable."""
    keys: list[Callable[[NamedShapes, str], Any]] = [
        lambda shapes, name: (name, shapes[name]),
        _by_layer,
        lambda shapes, name: shapes[name],
    ]
    for key in keys:
        left, right = (
            sorted(((key(side, name), name) for name in side), key=lambda pair: pair[0])
            for side in (sources, targets)
        )
        if [one for one, _ in left] == [one for one, _ in right]:
            return [(source, target) for (_, source), (_, target) in zip(left, right, strict=True)]
    return []


def _by_layer(shapes: NamedShapes, name: str) -> Any:
    """A parameter's shape, then those of its whole layer, which tell two biases of one length apart."""
    layer = name.rpartition(".")[0]
    return shapes[name], sorted(shape for other, shape in shapes.items() if other.rpartition(".")[0] == layer)
