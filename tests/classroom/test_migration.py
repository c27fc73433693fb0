"""A results folder that release 0.1 (commit a4571fc) wrote, for made-up students.

It graded class/ with a roster, then class/ without gus.py and with a replacement and adjustments, and then
late/emil.py. So withdrawn/ holds Gus's result and Emil's first. Dara's answer needs a helper module.
"""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from support.commands import grader, results_in
from support.stand_in import Staff, work

from grader.errors import UsageError

TABLE = {
    "ada": "95",
    "ben": "100",
    "chen": "100",
    "cy": "10 no_submission",
    "dara": "100",
    "emil": "100",
    "eve": "80 not_on_roster",
    "farah": "0 unreadable",
}
GRADEBOOK = "Username,Regularization\n" + "".join(f"{student},\n" for student in (*TABLE, "gus"))


@pytest.fixture
def staff(tmp_path):
    with tarfile.open(Path(__file__).with_name("results-0.1.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    return Staff(tmp_path)


def test_export_migrates_it_and_changes_no_file(staff):
    before = {path: path.read_bytes() for path in staff.out.rglob("*") if path.is_file()}
    assert staff.export(GRADEBOOK) == {student: row for student, row in TABLE.items() if " " not in row}
    assert (staff.out / "record.sqlite").exists()
    assert all(path.read_bytes() == content for path, content in before.items())


def test_the_record_holds_all_of_it(staff):
    rows, results = staff.rows(), results_in(staff.out)
    staff.decide("withdraw", "ada")
    shutil.rmtree(staff.out / "students")
    staff.decide("undo", 2)
    assert all(row.items() <= staff.rows()[student].items() for student, row in rows.items())
    for student, result in results_in(staff.out).items():
        assert all(result[key] == results[student][key] for key in ("code", "output", "plots", "adjustments"))
        assert [each["checks"] for each in result["exercises"]] == [
            each["checks"] for each in results[student]["exercises"]
        ]

    [number] = re.findall(r"Attempt (\d+): .*40/100", staff.decide("show", "emil"))
    staff.decide("choose", "emil", "--attempt", number)
    staff.decide("undo", 1)
    assert staff.table() == TABLE | {"emil": "40", "gus": "65 not_on_roster"}


def test_it_is_graded_again_where_results_held_all_the_work_and_knows_its_files_when_they_come(staff):
    grader("grade", "regularization", "--out", staff.out)
    assert staff.table() == TABLE | {"dara": "100 outdated", "farah": "0 unreadable outdated"}
    staff.write(
        {"class/chen.ipynb": (staff.folder / "class/chen.ipynb").read_text().replace("lambda_ /", "/")}
    )
    grader("grade", "regularization", staff.folder / "class", staff.folder / "gus.py", "--out", staff.out)
    [displaced] = (student for student in staff.table() if student.startswith("emil-"))
    staff.decide("same", "emil", displaced)  # release 0.1 may have displaced a namesake
    table = staff.table()
    assert float(table.pop("chen")) < 100
    # So Emil's first file is still his first.
    assert table | {"chen": "100"} == TABLE | {"gus": "65 not_on_roster"}


def test_other_work_under_a_known_id_from_elsewhere_inherits_nothing(staff):
    staff.grade("two", files={"two/ada.py": work(10)}, forget=["roster"])
    [other] = (student for student in staff.table() if student.startswith("ada-"))
    assert staff.table()[other] == "10 ambiguous_identity" and "Shared" not in staff.page(other)


@pytest.mark.parametrize(("late", "row"), [("", "40 several_attempts"), ("LATE_", "40")])
def test_other_work_from_canvas_may_be_older_than_the_result(staff, late, row):
    result = json.loads((staff.out / "students/chen.json").read_text())
    result["receipt"]["identity"] |= {"site": "canvas", "ids": {"canvas_id": "102", "username": "chen"}}
    staff.write({"out/students/chen.json": json.dumps(result)})
    staff.grade("c", files={f"c/chen_{late}102_900_hw.py": 40}, forget=["roster"])
    assert staff.table()["chen"] == row


def test_a_replacement_that_changed_since_holds_the_score_back(staff):
    staff.write({"out/replacements/ben.py": 10})
    assert "ben" not in staff.postable()


def test_a_damaged_result_leaves_its_student_flagged(staff):
    staff.write({"out/students/chen.json": '{"format": 1, "ass'})
    staff.decide("accept", "eve")
    assert staff.table()["chen"] == "outdated"


@pytest.mark.parametrize(
    ("old", "new", "words"), [('"format": 1', '"format": 9', "later"), ("regulariz", "x", "mixes")]
)
def test_results_that_are_not_ours_are_left(staff, old, new, words):
    path = staff.out / "students/ada.json"
    path.write_text(foreign := path.read_text().replace(old, new, 1))
    with pytest.raises(UsageError, match=words):
        staff.grade("class")
    assert path.read_text() == foreign and not (staff.out / "record.sqlite").exists()
