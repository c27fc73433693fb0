"""A real Dask scheduler and workers, on loopback."""

import json
from contextlib import ExitStack

import pytest
from support.answers import LINEAR_COST, REFERENCE, answers_in, script_of, with_body
from support.commands import grade, grader, results_in, rows_in, write_files
from support.processes import finished_count, is_alive, started, wait_until

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import Client

    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(
            started("scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", contact, module="dask")
        )
        text = wait_until(
            lambda: contact.exists() and contact.read_text().endswith("}") and contact.read_text()
        )
        address = json.loads(text)["address"]
        options = (*LOOPBACK, "--nthreads", 1, "--no-nanny", "--local-directory", folder)
        workers = [stack.enter_context(started("worker", address, *options, module="dask")) for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, workers


def test_workers_are_isolated(cluster, tmp_path):
    secret = write_files(tmp_path, {"secret.txt": "x"}) / "secret.txt"
    files = {
        "nosy.py": with_body(LINEAR_COST, f"open({str(secret)!r}).read()\nreturn right(X, y, w, b, lambda_)")
    }
    assert grade(tmp_path / "closed", files, "--scheduler", cluster[0])["nosy"]["score"] == 75
    assert (
        grade(tmp_path / "open", files, "--scheduler", cluster[0], "--no-isolation")["nosy"]["score"] == 100
    )


def test_results_are_as_local_ones_though_a_worker_is_killed(cluster, tmp_path):
    address, (doomed, survivor) = cluster
    slow = with_body(LINEAR_COST, "import time\ntime.sleep(0.001)\nreturn right(X, y, w, b, lambda_)")
    files = {f"{answer['name']}.py": script_of(answer) for answer in answers_in("wrong")[::6]}
    files |= {f"slow{number}.py": slow for number in range(16)}
    local = grade(tmp_path, files)
    out = tmp_path / "from-cluster"
    with started("grade", "regularization", tmp_path / "class", "--out", out, "--scheduler", address) as run:
        wait_until(lambda: finished_count(out) >= 5)
        orphans = doomed.children(recursive=True)
        doomed.kill()
        assert orphans and finished_count(out) < len(files)
        assert run.wait(120) == 0, run.stdout.read()
    assert results_in(out) == local
    assert rows_in(out) == rows_in(tmp_path / "out")
    wait_until(lambda: not any(map(is_alive, orphans + survivor.children(recursive=True))))


def test_a_bad_address_is_named(tmp_path):
    write_files(tmp_path, {"ada.py": REFERENCE})
    command = "grade", "regularization", tmp_path / "ada.py", "--out", tmp_path / "out"
    assert (
        "no Dask scheduler at nothing://x" in grader(*command, "--scheduler", "nothing://x", expect=2).stderr
    )
