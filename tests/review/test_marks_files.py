"""Marks and rubrics, to and from CSV files."""

import csv
import io

import pytest
from made_up_class import Instructor, script
from support.commands import grader

from grader.errors import UsageError


def edit(staff, name, changes, encoding="utf-8", **dialect):
    """Change some cells, by student and question, and save the file as a spreadsheet might."""
    path = staff.folder / name
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(row | changes.get((row["student"], row["question"]), {}) for row in rows)


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t"), ("cp1252", ",")])
def test_only_the_edited_rows_change_anything(staff, serve, encoding, delimiter):
    tam, _ = serve(staff)
    tam.mark("why", "No idea", points="1", comment="=1+1\nTry again.")
    tam.mark("why", "Because", item=tam.item("why", "Bias", "2"))
    staff.marks("export", "marks.csv")
    assert "'=1+1 Try again." in (staff.folder / "marks.csv").read_text()
    tam.mark("why", "left blank", points="0")
    tam.mark("why", "No idea", points="2", comment="Better than I thought.")
    changes = {("ada", "why"): {"points": "4,5", "comment": "Très bien"}, ("cyd", "why"): {"points": "3"}}
    edit(staff, "marks.csv", changes, encoding, delimiter=delimiter)
    assert "2 marks changed" in staff.marks("import", "marks.csv")
    assert staff.scores("why") == {"ada": 4.5, "ben": None, "cyd": 3, "dev": 0, "eve": 0, "fay": 2}
    assert "Très bien" in staff.page("ada") and "Bias" in staff.page("cyd")
    assert "0 marks changed" in staff.marks("import", "marks.csv")


def test_an_old_file_replaces_no_newer_mark_and_marks_no_newer_answer(staff, serve):
    tam, _ = serve(staff)
    staff.marks("export", "marks.csv")
    with pytest.raises(UsageError, match="exists"):
        staff.marks("export", "marks.csv")
    edit(staff, "marks.csv", {("cyd", "why"): {"points": "5"}, ("fay", "why"): {"points": "6"}})
    tam.mark("why", "No idea", points="1")
    with pytest.raises(UsageError, match=r"line 7: Tam has marked this answer: 1/6"):
        staff.marks("import", "marks.csv")
    assert staff.scores("why")["cyd"] is None
    staff.marks("import", "marks.csv", "--replace")
    assert staff.scores("why")["fay"] == 6
    staff.grade("class", files={"class/cyd.py": script("Changed.")})
    with pytest.raises(UsageError, match="cyd's answer has changed"):
        staff.marks("import", "marks.csv", "--replace")


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("zed,why,1", "no student has the id"),
        ("ada,how,1", "no question 'how'"),
        ("ada,why,7", "from 0 to 6"),
        ("ada,why,two", "not a clear number"),
        ("ada,why,2,5", "more cells"),
        ("FAY,why,2", "line 2 marks why for fay too"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_changed(staff, serve, row, complaint):
    tam, _ = serve(staff)
    table = io.BytesIO(f"Student,Question,Points\nfay,why,1\n{row}\n".encode())
    refusal = tam.post("/marks.csv?token=secret", 400, file=(table, "m.csv"))
    assert refusal.startswith("The file, line 3: ") and complaint in refusal
    tam.open("/answers", question="why")
    assert "0 of 4 marked" in tam.text and staff.scores("why")["fay"] is None


def test_points_for_the_only_blank_do_not_pass_to_a_later_one(tmp_path):
    staff = Instructor(tmp_path, {"ada.py": script(), "ben.py": script("Words.")})
    staff.write({"marks.csv": "student,question,points,comment\nada,why,6,Shown in person\n"})
    staff.marks("import", "marks.csv")
    staff.grade("class", files={"class/cyd.py": script()})
    assert staff.scores("why") == {"ada": 6, "ben": None, "cyd": None}


def test_a_rubric_carries_over_to_next_term(staff, serve, tmp_path):
    tam, _ = serve(staff)
    for question, text, points in (
        ("why", "Correct", "0"),
        ("why", "-ve sign", "-2"),
        ("draw", "Axes", "1.5"),
    ):
        tam.item(question, text, points)
    later = Instructor(tmp_path / "next", {"ivy.py": script("New.")})
    later.write({"rubrics.csv": tam.client.get("/rubrics.csv?token=secret").data})
    assert "3 rubric items" in later.marks("import-rubrics", "rubrics.csv")
    assert "0 rubric items" in later.marks("import-rubrics", "rubrics.csv")
    later.marks("export-rubrics", "again.csv")
    assert (later.folder / "again.csv").read_bytes() == (later.folder / "rubrics.csv").read_bytes()
    marker, _ = serve(later)
    marker.mark("why", "New.", item="2")
    assert later.scores("why") == {"ivy": 4}


def test_an_accented_id_in_a_locale_that_cannot_spell_it(tmp_path):
    staff = Instructor(tmp_path, {"zoë.py": script("Bias.")})
    staff.write({"marks.csv": "student,question,points\nzoë,why,5\n"})
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    grader("marks", staff.out, "import", tmp_path / "marks.csv", "--by", "Renée", env=ascii_only)
    assert staff.scores("why") == {"zoë": 5} and "Your mark is" in staff.page("zoë")
    assert "zo?: 95/100" in grader("decide", staff.out, "show", "zoë", env=ascii_only).stdout
