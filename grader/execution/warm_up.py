"""Runs a made-up file through the runner, so that forks inherit filled caches and specialised bytecode."""

import os
import tempfile
from collections.abc import Callable

import numpy as np

from grader.execution import protocol
from grader.execution.arguments import pack
from grader.execution.channel import Channel
from grader.model.submission import Cell

_ROUNDS = 3  # more only scatter the heap, and each fork then copies more pages
_CASES = 10
_CODE = '''
import numpy as np

def sample(A, v, k):
    """Touches the NumPy routines that most answers use."""
    z = np.dot(A, v) + A @ v + k
    total = np.zeros(len(v)) + np.zeros_like(v)
    for i in range(A.shape[0]):
        total[0] += np.dot(A[i], v) * A[i, 0] ** 2 - np.log(1 / (1 + np.exp(-z[i])))
    z = np.log(np.clip(1 / (1 + np.exp(-z)), 0.1, 1)) * (1 - np.arange(len(z))) - z**2
    return np.sum(z) / k + np.mean(np.square(z)) + z.sum(), A.T @ z / len(z) + total
'''


def warm_up(serve: Callable[[int, int], None]) -> None:
    load = protocol.Load("sample.py", (Cell(None, _CODE),), {}, "", ("sample",), {})
    batch = protocol.Batch("sample", pack([(np.ones((3, 2)), np.ones(2), 0.5)] * _CASES), 1000)
    with tempfile.TemporaryFile() as requests, open(os.devnull, "wb") as replies:  # noqa: PTH123
        channel = Channel(requests.fileno(), requests.fileno())
        for request in (load, batch):
            channel.send(protocol.encode(request))
        for _ in range(_ROUNDS):
            os.lseek(requests.fileno(), 0, os.SEEK_SET)
            serve(requests.fileno(), replies.fileno())
