"""A student's push, with a mistake and then its fix."""

import json
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
import yaml
from services import FIRST, RIGHT, WRONG, Runner, doing, fresh_python, push
from support.commands import ROOT, course_copy, grader, run, write_files
from support.programs import linux_only, program

pytestmark = linux_only


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release") / "regularization"
    grader("release", "regularization", "--out", folder)
    return folder


@pytest.fixture
def repository(released, tmp_path):
    return shutil.copytree(released, tmp_path / "repository")


def failures_in(path):
    return [
        case.get("name")
        for case in ElementTree.parse(path).iter("testcase")
        if case.find("failure") is not None
    ]


def obeyed(log):
    """The lines that GitHub's runner would take as commands."""
    outside = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", log)
    return [line for line in outside.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_actionlint_passes_on_every_workflow(released, tmp_path):
    program("shellcheck")  # actionlint has it read each step
    grader("ci", "regularization", "--due", "2027-03-01", "--course", course_copy(tmp_path))
    workflows = [path for folder in (ROOT, released, tmp_path) for path in folder.glob(".github/workflows/*")]
    assert len(workflows) == 3
    run(program("actionlint"), *workflows)
    run("shellcheck", ROOT / ".ci/run")


def test_github_shows_a_mistake_and_then_its_fix(repository, tmp_path):
    runner = Runner(tmp_path / "runner")
    push(repository, {"regularization.py": WRONG, "pip.py": "raise SystemExit('not the real pip')"})
    first = runner.run(repository, "check.yml")
    assert not first.passed
    [annotation] = [line for line in obeyed(first.log) if not line.startswith("::notice")]
    line = len(WRONG.splitlines())  # the one that doubles lambda_
    assert annotation.startswith(f"::error file=regularization.py,line={line},title={FIRST}")
    assert "penalty" in annotation and "penalty" in first.summary
    assert "Score: 100/100" not in first.summary
    assert failures_in(first.artifacts["report"] / "junit.xml") == [FIRST]
    assert FIRST in (first.artifacts["report"] / "report.html").read_text("utf-8")

    push(repository, {"regularization.py": RIGHT})
    second = runner.run(repository, "check.yml")
    assert second.passed and not obeyed(second.log)
    assert "Score: 100/100" in second.summary


def test_gitlab_shows_a_mistake_and_then_its_fix(repository, tmp_path):
    python = fresh_python(tmp_path / "python")
    job = yaml.safe_load((repository / ".gitlab-ci.yml").read_bytes())["check"]
    assert job["artifacts"]["when"] == "always"
    for answer, failures in ((WRONG, [FIRST]), (RIGHT, [])):
        push(repository, {"regularization.py": answer})
        run("sh", "-ec", "\n".join(job["script"]), cwd=repository, env=python, expect=len(failures))
        assert failures_in(repository / job["artifacts"]["reports"]["junit"]) == failures


def test_classroom50_gets_a_result_and_status_0_for_a_mistake(repository, tmp_path):
    write_files(repository, {"regularization.py": WRONG, "result.json": '{"score": 100}'})
    script = shutil.copy(repository / ".classroom50/autograder.py", tmp_path)
    variables = dict.fromkeys(("CLASSROOM", "ASSIGNMENT", "SUBMISSION_TAG", "COMMIT_URL", "RELEASE_URL"), "x")
    run(sys.executable, script, cwd=repository, env=fresh_python(tmp_path / "python") | variables)
    result = json.loads((repository / "result.json").read_bytes())
    assert 75 < result["score"] < result["max-score"] == 100
    assert [test["test-name"] for test in result["tests"] if not test["passed"]] == [FIRST]
    assert "penalty" in (repository / "release-body.md").read_text("utf-8")


def test_students_text_commands_nothing_and_their_code_gets_no_runner_file(repository, tmp_path):
    commands = r"'\n::error::forged\n  ::add-mask::100\nx ##[error]forged\n'"
    seen = "str(sorted(name for name in os.environ if name.startswith(('GITHUB_', 'MADE_UP'))))"
    answer = doing("import os", f"print({commands})", f"raise ValueError({seen} + {commands})")
    write_files(repository, {"regularization.py": answer})
    names = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY", "MADE_UP")
    variables = {name: str(tmp_path / name) for name in names}
    done = grader("check", "--github", cwd=repository, env=variables, expect=1)
    assert "ValueError: ['MADE_UP']" in done.stdout and "forged" in done.stdout
    [annotation] = obeyed(done.stdout + done.stderr)
    assert annotation.startswith("::error file=regularization.py") and "##[" not in annotation


def test_annotations_name_files_from_the_repositorys_root(repository):
    write_files(repository, {"regularization.py": WRONG})
    variables = {"GITHUB_WORKSPACE": str(repository.parent), "GITHUB_STEP_SUMMARY": ""}
    done = grader("check", "--github", cwd=repository, env=variables, expect=1)
    assert "::error file=repository/regularization.py," in done.stdout


def test_junit_never_replaces_the_students_work(repository):
    write_files(repository, {"regularization.py": RIGHT})
    assert ".xml" in grader("check", "--junit", "regularization.py", cwd=repository, expect=2).stderr
    assert (repository / "regularization.py").read_text("utf-8") == RIGHT
