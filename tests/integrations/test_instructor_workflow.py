"""The workflow that counts, on a made-up course and class."""

import shutil
from datetime import UTC, datetime

import yaml
from services import RIGHT, WRONG, Runner, git, push
from support.commands import course_copy, grader, rows_in, write_files
from support.programs import linux_only

from grader.integrations.github import with_due_time

pytestmark = linux_only

WORKFLOW = "grade-regularization.yml"
RECORD = "numgrader-record/regularization"
TOKEN = "made-up-token-5f2a"


def test_what_was_on_time_outlives_the_deadline_and_its_repository(tmp_path):
    course, runner = course_copy(tmp_path / "course"), Runner(tmp_path / "runner")
    grader("ci", "regularization", "--course", course)
    workflow = course / ".github/workflows" / WORKFLOW

    def due_at(moment):
        workflow.write_text(with_due_time(workflow.read_text("utf-8"), moment), "utf-8")
        push(course, {})

    def graded(count, **how):
        done = runner.run(course, WORKFLOW, {"GRADER_GIT_TOKEN": TOKEN}, **how)
        assert done.passed, done.log
        assert f"Graded {count} in this run" in done.summary
        assert done.given_secret == ["fetch"]
        assert (done.artifacts["grades-regularization"] / "students/cy.html").is_file()
        return rows_in(done.artifacts["grades-regularization"])

    def refusal(**how):
        done = runner.run(course, WORKFLOW, **how)
        assert not done.passed and not done.artifacts
        return done.log

    on_time = push(tmp_path / "bob", {"regularization.py": WRONG})
    push(tmp_path / "cy", {"regularization.py": RIGHT})
    listed = f"student,url\nbob,{tmp_path / 'bob'}\ncy,{tmp_path / 'cy'}\n"
    push(course, {"submissions/regularization/ada.py": WRONG, "repositories/regularization.csv": listed})
    assert "--due TIME" in refusal()
    due_at(datetime(2999, 1, 1, tzinfo=UTC))
    rows = graded("3 of 3")
    partial = rows["bob"]["score"]
    assert float(rows["ada"]["score"]) == float(partial) < float(rows["cy"]["score"]) == 100

    # The commit's date says that it was on time, but no fetch had found it by then.
    due_at(datetime.fromisoformat(rows["bob"]["submitted_at"]))
    write_files(tmp_path / "bob", {"regularization.py": RIGHT})
    git(tmp_path / "bob", "commit", "--all", "--message", "Mend", "--date", "2001-01-01T00:00Z")
    shutil.rmtree(tmp_path / "cy")
    push(course, {"grades/regularization/adjustments.csv": "student,points,reason\ncy,-5,Agreed in person\n"})
    rows = graded("0 of 3")
    assert (rows["bob"]["score"], rows["bob"]["commit"], rows["bob"]["late"]) == (partial, on_time, "no")
    assert rows["bob"]["flags"] or rows["bob"]["late_attempt"]
    assert (rows["cy"]["score"], rows["cy"]["flags"]) == ("95", "")

    # On another branch a run is a trial, and leaves the record as it was.
    kept = git(course, "rev-parse", RECORD)
    git(course, "switch", "--create", "trial")
    rows = graded(
        "1 of 3", event="workflow_dispatch", decision='choose bob --attempt 4 --why "Was ill; $HOME"'
    )
    assert (rows["bob"]["score"], rows["bob"]["flags"]) == ("100", "")
    assert git(course, "rev-parse", RECORD) == kept

    git(course, "branch", "--delete", "--force", RECORD)
    assert f"no branch {RECORD}" in refusal()
    assert "Make it private" in refusal(private=False)


def test_an_edited_workflow_is_kept_but_for_its_due_time(tmp_path):
    def ci(*options, **more):
        return grader("ci", "regularization", "--course", tmp_path, *options, **more)

    course_copy(tmp_path)
    ci("--due", "2027-02-01T12:00Z")
    workflow = tmp_path / ".github/workflows" / WORKFLOW
    workflow.write_text(workflow.read_text("utf-8").replace("17 3 * * *", "0 5 * * *"), "utf-8")
    [wheel] = tmp_path.rglob("*.whl")
    older = wheel.rename(wheel.with_name("numgrader-0.0.1-py3-none-any.whl"))
    assert "Kept your own" in ci("--due", "2027-02-28 16:30", env={"TZ": "PST8"}).stdout
    assert not older.exists() and len(list(tmp_path.rglob("*.whl"))) == 1
    written = yaml.safe_load(workflow.read_bytes())
    assert written["env"]["DUE"] == "2027-02-28T16:30:00-08:00"
    assert [each["cron"] for each in written[True]["schedule"]] == ["40 23 28 2 *", "35 0 1 3 *", "0 5 * * *"]

    workflow.write_text("path: grades/regularization/.origins.json", "utf-8")
    assert "keeps no record" in ci(expect=2).stderr
