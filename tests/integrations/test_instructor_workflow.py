"""The workflow that counts, on a made-up course and class."""

import shutil

from services import RIGHT, WRONG, Runner, linux_only, push
from support.commands import course_copy, grader, rows_in

pytestmark = linux_only

WORKFLOW = "grade-regularization.yml"
TOKEN = "made-up-token-5f2a"


def test_pushes_and_schedules_grade_what_changed(tmp_path):
    course, runner = course_copy(tmp_path / "course"), Runner(tmp_path / "runner")
    grader("ci", "regularization", "--course", course)

    def graded(count):
        done = runner.run(course, WORKFLOW, {"GRADER_GIT_TOKEN": TOKEN})
        assert done.passed, done.log
        assert f"Graded {count} in this run" in done.summary
        assert done.given_secret == ["fetch"]
        assert (done.artifacts["grades-regularization"] / "index.html").is_file()
        return rows_in(done.artifacts["grades-regularization"])

    mistake = push(tmp_path / "bob", {"regularization.py": WRONG})
    push(tmp_path / "cy", {"regularization.py": RIGHT})
    listed = f"student,url\nbob,{tmp_path / 'bob'}\ncy,{tmp_path / 'cy'}\n"
    push(course, {"submissions/regularization/ada.py": WRONG, "repositories/regularization.csv": listed})
    rows = graded("3 of 3")
    assert float(rows["ada"]["score"]) == float(rows["bob"]["score"]) < float(rows["cy"]["score"]) == 100
    assert rows["bob"]["commit"] == mistake

    fix = push(tmp_path / "bob", {"regularization.py": RIGHT})
    shutil.rmtree(tmp_path / "cy")
    rows = graded("1 of 3")
    assert (rows["bob"]["score"], rows["bob"]["commit"]) == ("100", fix)
    assert (rows["cy"]["score"], rows["cy"]["commit"], rows["cy"]["flags"]) == ("", "", "not_fetched")

    (course / "repositories/regularization.csv").unlink()
    adjustments = "student,points,reason\nada,-5,Agreed in person\n"
    push(
        course,
        {"submissions/regularization/ada.py": RIGHT, "grades/regularization/adjustments.csv": adjustments},
    )
    assert {student: row["score"] for student, row in graded("1 of 1").items()} == {"ada": "95"}

    public = runner.run(course, WORKFLOW, private=False)
    assert not public.passed and not public.artifacts and "Make it private" in public.log


def test_an_edited_workflow_is_kept_and_an_older_grader_replaced(tmp_path):
    grader("ci", "regularization", "--course", course_copy(tmp_path))
    workflow = tmp_path / ".github/workflows" / WORKFLOW
    workflow.write_text("# mine", "utf-8")
    [wheel] = tmp_path.rglob("*.whl")
    older = wheel.rename(wheel.with_name("numgrader-0.0.1-py3-none-any.whl"))
    assert "Kept your own" in grader("ci", "regularization", "--course", tmp_path).stdout
    assert workflow.read_text("utf-8") == "# mine"
    assert not older.exists() and len(list(tmp_path.rglob("*.whl"))) == 1
