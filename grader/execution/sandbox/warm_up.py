"""What a fork server does once, so that no student's process has to."""

import os
import tempfile
from collections.abc import Sequence
from importlib import import_module

import numpy as np

from grader.execution import protocol
from grader.execution.arguments import pack
from grader.execution.capture import Capture
from grader.execution.channel import Channel
from grader.execution.protocol import Batch, Load
from grader.execution.worker import Worker, import_packages
from grader.loading import loader, notebook
from grader.model.submission import Cell
from grader.values import tensors

# The worker imports these only when it needs them, which suits a local check.
_LATE_MODULES = (
    "grader.execution.held_objects",
    "grader.execution.inspection",
    "grader.execution.public_cases",
    "grader.pinpoint.search",
    "grader.values.adapters.standard",
)
_ROUNDS = 3  # more only scatter the heap, and each fork then copies more pages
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


def warm_up(packages: Sequence[str], given: str) -> None:
    """Serving a made-up file leaves filled caches and specialised bytecode for the forks to inherit."""
    for module in _LATE_MODULES:
        import_module(module)
    import_packages(packages)
    load = Load("sample.py", (Cell(None, _CODE),), {}, "", ("sample",), {})
    batch = Batch("sample", pack([(np.ones((3, 2)), np.ones(2), 0.5)] * 10), 1000)
    with tempfile.TemporaryFile() as requests, open(os.devnull, "wb") as replies:  # noqa: PTH123
        for request in (load, batch):
            Channel(requests.fileno(), requests.fileno()).send(protocol.encode(request))
        for _ in range(_ROUNDS):
            os.lseek(requests.fileno(), 0, os.SEEK_SET)
            Worker(Channel(requests.fileno(), replies.fileno()), Capture()).serve()
    loader.prepare(given)
    notebook.warm_up()
    if any(has_threads() for has_threads in tensors.hooks("has_threads")):
        raise ImportError("one of them computes while it is imported, which starts threads that a fork loses")
