"""A real Dask scheduler and workers, on loopback."""

import json
from contextlib import ExitStack

import pytest
from support.answers import LINEAR_COST, REFERENCE, answers_in, script_of, with_body
from support.commands import grade, grader, results_in, rows_in, write_files
from support.processes import HELD, held_students, is_alive, let_finish, started, wait_until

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
            client.wait_for_workers(2, timeout=200)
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


def test_results_are_as_local_ones_though_a_worker_is_killed(cluster, tmp_path, patient_course):
    address, workers = cluster
    files = {f"{answer['name']}.py": script_of(answer) for answer in answers_in("wrong")[::12]}
    submissions = write_files(tmp_path / "class", files | {"held.py": HELD})
    command = "grade", "regularization", submissions, "--course", patient_course, "--out"
    with started(*command, tmp_path / "local") as run:
        assert let_finish(run) == 0, run.stdout.read()
    with started(*command, tmp_path / "out", "--scheduler", address) as run:
        doomed = wait_until(lambda: next(filter(held_students, workers), None))
        (survivor,) = (worker for worker in workers if worker is not doomed)
        orphans = doomed.children(recursive=True)
        doomed.kill()
        assert let_finish(run, survivor) == 0, run.stdout.read()
    assert results_in(tmp_path / "out") == results_in(tmp_path / "local")
    assert rows_in(tmp_path / "out") == rows_in(tmp_path / "local")
    wait_until(lambda: not any(map(is_alive, orphans + survivor.children(recursive=True))))


def test_a_bad_address_is_named(tmp_path):
    write_files(tmp_path, {"ada.py": REFERENCE})
    command = "grade", "regularization", tmp_path / "ada.py", "--out", tmp_path / "out"
    assert (
        "no Dask scheduler at nothing://x" in grader(*command, "--scheduler", "nothing://x", expect=2).stderr
    )
