"""The adapter for PyTorch on the CPU. See `grader.values.tensors` for what a tensor library's adapter has."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import numpy as np

from grader.values.adapters import Parts, Symbol
from grader.values.tensors import literal_of

IMPORTS = {"torch.": "import torch"}
HAS_TENSORS = True
SEED = "import torch; torch.manual_seed(0)"
COMPILES = False


def take_apart(value: Any) -> Parts | None:
    import torch

    if isinstance(value, torch.dtype):
        return Parts("torch.dtype", Symbol(value))
    if not isinstance(value, torch.Tensor):
        return None
    dense = value if value.layout is torch.strided else value.to_dense()
    try:
        array, dtype = dense.numpy(force=True), None
    except TypeError:  # NumPy has no bfloat16
        array, dtype = dense.float().numpy(force=True), str(value.dtype)
    except RuntimeError:  # it has no entries to read, as inside `torch.vmap`
        return None
    is_parameter = isinstance(value, torch.nn.Parameter)
    if not (dtype or value.requires_grad or is_parameter):
        return Parts("torch.tensor", array)
    gradient = value.grad if value.is_leaf else None
    return Parts("torch.tensor", array, (dtype, value.requires_grad, is_parameter, gradient))


def put_together(parts: Parts) -> Any:
    import torch

    if parts.type == "torch.dtype":
        return _dtype_named(parts.content)
    tensor = torch.from_numpy(parts.content)
    if parts.details is None:
        return tensor
    dtype, requires_grad, is_parameter, gradient = parts.details
    tensor = tensor.to(_dtype_named(dtype)) if dtype else tensor
    tensor = (
        torch.nn.Parameter(tensor, requires_grad) if is_parameter else tensor.requires_grad_(requires_grad)
    )
    if gradient is not None and gradient.shape == tensor.shape:
        tensor.grad = gradient.to(tensor.dtype)
    return tensor


def source(value: Any, source_of: Callable[[Any], str]) -> str:
    parts = take_apart(value)
    assert parts
    if parts.type == "torch.dtype":
        return str(value)
    array: np.ndarray = parts.content
    is_usual = str(value.dtype) in ("torch.float32", "torch.int64", "torch.bool") and array.size
    options = f", dtype={value.dtype}" * (not is_usual) + ", requires_grad=True" * value.requires_grad
    text = f"torch.tensor({source_of(literal_of(array))}{options})"
    if not array.size:
        text = f"torch.zeros({array.shape}{options})"
    if parts.details and parts.details[2]:
        text = f"torch.nn.Parameter({text}, {value.requires_grad})"
    if parts.details and parts.details[3] is not None:
        return f"(lambda t: setattr(t, 'grad', {source_of(value.grad)}) or t)({text})"
    return text


def prepare() -> None:
    """Nothing here computes, so no pool of threads starts, and the process is safe to fork."""
    # `torch.compile` would run a C++ compiler, and TorchScript needs source files. Both then change nothing.
    os.environ.update(CUDA_VISIBLE_DEVICES="", TORCHDYNAMO_DISABLE="1", PYTORCH_JIT="0")
    import torch

    torch.set_num_threads(1)
    # The first optimiser, or `backward(upstream)`, imports this. It takes longer than PyTorch itself.
    import_module("torch._dynamo")


def seed() -> None:
    import torch

    torch.default_generator.manual_seed(0)


def keeping_state() -> AbstractContextManager[Any]:
    import torch

    return torch.random.fork_rng(devices=[])  # type: ignore[no-any-return]


def _dtype_named(name: str) -> Any:
    import torch

    dtype = vars(torch).get(name.removeprefix("torch."))
    if not isinstance(dtype, torch.dtype):
        raise ValueError("PyTorch has no such dtype")
    return dtype
