"""`grader term`. All students are made up."""

import csv

import pytest
from support.stand_in import Staff, command

from grader.cli import record
from grader.errors import UsageError


def term(folder, *names):
    command(record, "term", *(folder / name for name in names), "--out", folder / "term.csv")
    with (folder / "term.csv").open(encoding="utf-8", newline="") as file:
        return [
            (
                row["student"],
                row["total"],
                *(row[f"score:{(folder / name).as_posix()}"] for name in sorted(names)),
            )
            for row in csv.DictReader(file)
        ]


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_students_are_joined_by_identity_whatever_their_ids(tmp_path, order):
    roster = "Student,ID,SIS Login ID,Section\nAda Byron,101,ada,A\nWei Li,102,wli1,A\nWei Li,103,wli2,B\n"
    files = {"1/byronada_101_1_hw.py": 90, "1/liwei_102_2_hw.py": 80, "1/liwei_103_3_hw.py": 70}
    Staff(tmp_path, "a").grade("1", files=files, roster=roster)
    files = {"2/kingada_101_4_hw.py": 9, "2/liwei_102_5_hw.py": 8, "2/liwei_103_6_hw.py": 7}
    Staff(tmp_path, "b").grade("2", files=files)
    third = Staff(tmp_path, "c")
    third.grade("3", files={"3/ADA.py": 1, "3/wli2.py": 2, "3/wli1.pdf": "%PDF", "3/=eve.py": 4})
    third.adjust("ADA,0.5,Neat")
    assert term(tmp_path, *order) == [
        ("'=eve", "", "", "", "4"),
        ("byronada_101", "100.5", "90", "9", "1.5"),
        ("liwei_102", "", "80", "8", ""),
        ("liwei_103", "79", "70", "7", "2"),
    ]


def test_ids_that_hold_for_one_assignment_join_nobody(tmp_path):
    """Moodle numbers its participants afresh, and the namesake who comes first gets the bare id."""
    for out, (one, two), order in (("a", ("Ada", "Bob"), "xy"), ("b", ("Bob", "Ada"), "yx")):
        staff = Staff(tmp_path, out)
        files = {
            f"{out}1/{one}_11_assignsubmission_file/hw.py": 10,
            f"{out}1/{two}_12_assignsubmission_file/hw.py": 20,
        }
        staff.grade(f"{out}1", files=files | {"x/li.py": 1, "y/li.py": 2})
        for section in order:
            staff.grade(section)
        staff.decide("different", *(student for student in staff.table() if student.startswith("li")))
    rows = term(tmp_path, "a", "b")
    assert rows[:2] == [("Ada_11", "30", "10", "20"), ("Bob_12", "30", "20", "10")]
    assert [total for _, total, *_ in rows[2:]] == [""] * 4


def test_no_other_file_is_overwritten(tmp_path):
    Staff(tmp_path).grade("c", files={"c/ada.py": 90})
    with pytest.raises(UsageError, match="another name"):
        command(record, "term", tmp_path / "out", "--out", tmp_path / "out/grades.csv")
    with pytest.raises(UsageError, match="holds no results"):
        command(record, "term", tmp_path / "c", "--out", tmp_path / "term.csv")
    assert [path.name for path in (tmp_path / "c").iterdir()] == ["ada.py"]
