"""Time whole processes, watch their memory, and print tables."""

import os
import shlex
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from tabulate import tabulate

JOBS = 2
LONGEST_RUN = 1800  # seconds
SAMPLE_INTERVAL = 0.2  # seconds


@dataclass(frozen=True)
class Run:
    seconds: float
    output: str
    tree_mb: float  # the peak sum of proportional set sizes, so that shared pages count once; 0 if unwatched
    largest_mb: float  # the peak resident size of any one process


def run(
    command: Sequence[str | Path],
    folder: Path,
    *,
    status: int = 0,
    watch_memory: bool = False,
    variables: Mapping[str, str] | None = None,
) -> Run:
    """Run a command in `folder`, and end the benchmark unless it exits with `status`."""
    environment = {**os.environ, **(variables or {})}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # users have bytecode caches
    samples = [(0, 0)]
    finished = threading.Event()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )

        def watch() -> None:
            while not finished.wait(SAMPLE_INTERVAL):
                if time.perf_counter() - start > LONGEST_RUN:
                    process.kill()
                if watch_memory:
                    samples.append(_memory(process.pid))

        threading.Thread(target=watch, daemon=True).start()
        _, outcome, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        finished.set()
        process.returncode = os.waitstatus_to_exitcode(outcome)
        log.seek(0)
        output = log.read()
    if process.returncode != status:
        words = shlex.join(map(str, command))
        raise SystemExit(f"{output[-3000:]}\n`{words}` exited with {process.returncode}, not {status}.")
    trees, largest = zip(*samples, strict=True)
    # The kernel's own high-water mark catches a peak between two samples.
    return Run(seconds, output, max(trees) / 1e6, max(*largest, usage.ru_maxrss * 1024) / 1e6)


def _memory(pid: int) -> tuple[int, int]:
    tree = largest = 0
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            # A sandboxed process may hide its page map; its resident size is then an upper bound.
            with suppress(psutil.NoSuchProcess):
                resident = process.memory_info().rss
                pages = process.as_dict(["memory_full_info"])["memory_full_info"]
                tree += pages.pss if pages else resident
                largest = max(largest, resident)
    return tree, largest


def medians(actions: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, float]:
    """Each action's median seconds. They take turns, so that noise hits all alike, after a warm-up."""
    times = [{name: action().seconds for name, action in actions.items()} for _ in range(1 + rounds)]
    return {name: statistics.median(turn[name] for turn in times[1:]) for name in actions}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="numgrader-benchmark-") as folder:
        yield Path(folder)


def show(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = tabulate(rows, headers, tablefmt="github", floatfmt=".2f", intfmt=",")
    print(f"\n{title}\n\n{table}", flush=True)
