"""grader export on made-up gradebooks."""

import argparse
import csv
import io
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support.downloads import write_class
from support.stand_in import Staff, StandInPool, work

from grader.cli import staff as command
from grader.errors import UsageError
from grader.intake.tables import read_sheet
from grader.model.result import Counterexample, ExerciseResult, Finding
from grader.model.submission import Place


class Course(Staff):
    def __init__(self, folder):
        super().__init__(folder, "results")
        self.results = self.out

    def grade(self, scores, roster=None):
        """Grades a download of these files, each given as its score or its bytes."""
        files = {name: score if isinstance(score, bytes) else work(score) for name, score in scores.items()}
        super().grade(write_class(self.folder / "download", files, as_zip=True), roster=roster)

    def export(self, gradebook, *options, encoding="utf-8", out="filled.csv"):
        (self.folder / "gradebook.csv").write_bytes(gradebook.encode(encoding))
        parser = argparse.ArgumentParser()
        command.add_export_arguments(parser)
        arguments = [self.results, self.folder / "gradebook.csv", "--out", self.folder / out, *options]
        assert command.run_export(parser.parse_args(map(str, arguments))) == 0
        return (self.folder / out).read_bytes()


@pytest.fixture
def course(tmp_path):
    return Course(tmp_path)


CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Regularization quiz (7),HW 3: Regularization (8),\
Current Score\r
,,,,,,Manual Posting,\r
    Points Possible,,,,,5.00,20.00,(read only)\r
"García, José",101,007,jg,A,4.00,{},80.00\r
"Li, Wei",102,2,wli1,A,,{},\r
"Li, Wei",103,3,wli2,A,,EX,\r
"Roy, Cy",104,4,cy,A,,12.00,\r
"Student, Test",105,,f00,A,,,\r
"""
CANVAS_SCORES = {
    "garcíajosé_101_1_hw.py": 62.5,
    "liwei_102_2_hw.py": 0,
    "liwei_103_3_hw.py": 100,
    "roycy_104_4_hw.ipynb": b'{"cells": [',
    "studenttest_999_5_hw.py": 100,
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_canvas(course, capsys, encoding):
    course.grade(CANVAS_SCORES)
    filled = course.export(CANVAS.format("3.00", ""), encoding=encoding)
    assert filled == CANVAS.format("12.5", "0").encode(encoding)
    assert capsys.readouterr().out.splitlines()[1:] == [
        "Scores are scaled from the assignment's 100 points to the column's 20.",
        "",
        "Changed (1):",
        "  garcíajosé_101: 3.00 is replaced by 12.5",
        "",
        "Left as they were (4):",
        "  studenttest_999: matches no row in the gradebook",
        "  Student, Test (line 8): has no result",
        "  liwei_103: is marked EX in the gradebook",
        "  roycy_104: is flagged: unreadable (0/100)",
    ]


@pytest.mark.parametrize("header", ["SIS User ID,SIS Login ID", "SIS Login ID,Integration ID"])
def test_canvas_with_first_and_last_names_apart(course, header):
    course.grade({"liwei_102_2_hw.py": 50, "liwei_103_3_hw.py": 100})
    gradebook = f"LastName,FirstName,ID,{header},Section,Regularization (8)\n    Points Possible,,,,,,100\n"
    gradebook += "Li,Wei,103,102,a,A,{}\nLi,Wei,102,103,b,A,{}\n"
    assert course.export(gradebook.format("", "")) == gradebook.format("100", "50").encode()


def test_adjustments_and_a_larger_column_can_be_read_in_two_ways(course, capsys):
    course.grade({"garcíajosé_101_1_hw.py": 50, "liwei_102_2_hw.py": 100})
    gradebook = CANVAS.replace("20.00", "110.00")
    empty = gradebook.format("", "")
    assert course.export(empty, out="plain.csv") == gradebook.format("55", "110").encode()
    assert "Scores are scaled from the assignment's 100 points" in capsys.readouterr().out

    write_class(course.results, {"adjustments.csv": "student,points,reason\nliwei_102,10,Written part\n"})
    with pytest.raises(UsageError, match=r"(?s)liwei_102's score of 110.*--no-scale.*--scale posts 121"):
        course.export(empty)
    assert not (course.folder / "filled.csv").exists()
    assert course.export(empty, "--no-scale") == gradebook.format("50", "110").encode()
    assert course.export(empty, "--scale") == gradebook.format("55", "121").encode()
    with pytest.raises(UsageError, match="do not fit a column of 20"):
        course.export(CANVAS.format("", ""), "--no-scale")


def test_semicolons_and_decimal_commas(course):
    course.grade(CANVAS_SCORES)
    gradebook = CANVAS.replace(",", ";").replace("; ", ", ").replace(".00", ",00")
    assert course.export(gradebook.format("", "")) == gradebook.format("12,5", "0").encode()


def test_todays_adjustments_count(course):
    course.grade(CANVAS_SCORES)
    write_class(
        course.results, {"adjustments.csv": "student,points,reason\nliwei_102,50,a\nroycy_104,-5,b\n"}
    )
    assert course.export(CANVAS.format("", "")) == CANVAS.format("12.5", "10").encode()


def test_a_replacement_that_was_not_graded_holds_the_score_back(course, capsys):
    course.grade(CANVAS_SCORES)
    write_class(course.results, {"replacements/liwei_102.py": work(50)})
    assert course.export(CANVAS.format("", "")) == CANVAS.format("12.5", "").encode()
    assert "liwei_102: is flagged: not graded" in capsys.readouterr().out


def test_a_replacement_edited_since_grading_holds_the_score_back(course):
    write_class(course.results, {"replacements/liwei_102/hw.py": work(50)})
    course.grade(CANVAS_SCORES)
    assert course.export(CANVAS.format("", "")) == CANVAS.format("12.5", "10").encode()
    write_class(course.results, {"replacements/liwei_102/hw.py": work(60)})
    assert course.export(CANVAS.format("", "")) == CANVAS.format("12.5", "").encode()


def test_a_run_that_stopped_midway_is_refused(course, monkeypatch):
    monkeypatch.setattr(StandInPool, "grade", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        course.grade(CANVAS_SCORES)
    with pytest.raises(UsageError, match="not finished"):
        course.export(CANVAS.format("", ""))


def test_staffs_decisions_are_honoured_until_they_are_undone(course, capsys):
    gradebook = "Student,ID,Section,HW (8)\nPoints Possible,,,100\nA,1,x,{}\nB,2,x,{}\nC,3,x,{}\nD,4,x,{}\n"
    empty = gradebook.format(*[""] * 4)
    course.grade({"a_1_1_hw.ipynb": b"{", "c_3_3_hw.py": 70, "d_4_4_hw.py": 80}, roster=empty)
    assert course.export(empty) == gradebook.format("", "", "70", "80").encode()
    course.decide("accept", "a_1")
    course.decide("zero", "--flag", "no_submission")
    course.decide("withdraw", "c_3")
    assert course.export(empty) == gradebook.format("0", "0", "", "80").encode()
    assert "C (line 5): has no result" in capsys.readouterr().out
    course.decide("undo", "1", "3")
    assert course.export(empty) == gradebook.format("", "0", "70", "80").encode()


def test_each_member_of_a_canvas_group_gets_the_score_with_their_own_adjustments(course):
    roster = "canvas id,name,group\n101,Al,Red\n102,Bo,Red\n103,Cy,Red\n104,Di,Blue\n"
    course.grade({"red_102_951_hw.py": 70}, roster=roster)
    course.adjust("Cy,-20,Agreed")
    gradebook = (
        "Student,ID,Section,HW (8)\nPoints Possible,,,100\nAl,101,,{}\nBo,102,,{}\nCy,103,,{}\nDi,104,,\n"
    )
    assert course.export(gradebook.format("", "", "")) == gradebook.format(70, 70, 50).encode()


def test_a_moodle_group_is_posted_where_its_worksheet_is_the_roster(course, capsys):
    worksheet = "Identifier,Full name,Group,Grade,Maximum Grade\n"
    worksheet += "Participant 11,Al Li,Team 1.1,{0},100\nParticipant 12,Bo Li,Team 1.1,{0},100\n"
    worksheet += "Participant 13,Cy Li,Team 11,{1},100\nParticipant 14,Di Li,Team 11,{1},100\n"
    files = {"Team 1.1_12_assignsubmission_file/hw.py": 40, "Team 11_2_assignsubmission_file/hw.py": 90}
    course.grade(files, roster=worksheet.format("", ""))
    course.decide("accept", "--flag", "not_on_roster")
    assert course.export(worksheet.format("", "")) == worksheet.format(40, 90).encode()
    assert "Left" not in capsys.readouterr().out
    course.adjust("Di Li,-10,Did no work")
    assert course.export(worksheet.format("", "")).endswith(b"Di Li,Team 11,,100\n")
    assert "Di Li (line 5): has the results of" in capsys.readouterr().out


def test_a_feedback_zip_holds_nothing_that_is_for_staff(course, monkeypatch):
    secret = Counterexample({"x": "SECRET"}, "SECRET", "SECRET")
    finding = Finding(None, "A slip.", "a slip", Place("hw.py", 2, text="return 85"), "return SECRET")
    exercise = ExerciseResult("f", "failed", 85, 100, diagnosis=(finding,), hidden_example=secret)
    grade = course.pool.grade
    monkeypatch.setattr(course.pool, "grade", lambda task: replace(grade(task), exercises=(exercise,)))
    course.grade(MOODLE_SCORES)
    course.export(MOODLE.format("", ""), "--feedback", course.folder / "feedback.zip")
    with zipfile.ZipFile(course.folder / "feedback.zip") as feedback:
        pages = [feedback.read(name) for name in feedback.namelist()]
    pages += [path.read_bytes() for path in course.results.glob("students/*.html")]
    assert len(pages) == 7 and all(b"A slip." in page and b"SECRET" not in page for page in pages)
    assert (course.results / "index.html").read_text("utf-8").count("return SECRET") == 5


def test_a_column_that_is_not_clearly_ours_must_be_named(course):
    course.grade(CANVAS_SCORES)
    gradebook = CANVAS.replace("HW 3: Regularization", "HW 3")
    with pytest.raises(UsageError, match=r"(?s)--column.*Regularization quiz.*HW 3"):
        course.export(gradebook.format("", ""))
    assert (
        course.export(gradebook.format("", ""), "--column", "hw3") == gradebook.format("12.5", "0").encode()
    )


def test_a_lone_column_of_other_grades_is_not_overwritten(course):
    course.grade(CANVAS_SCORES)
    with pytest.raises(UsageError, match="--column"):
        course.export(CANVAS.replace("HW 3: Regularization (8)", "Notes").format("", ""))


@pytest.mark.parametrize("out", ["gradebook.csv", "results/../gradebook.csv", "results/adjustments.csv"])
def test_an_input_is_never_overwritten(course, out):
    course.grade(CANVAS_SCORES)
    with pytest.raises(UsageError, match="overwrite"):
        course.export(CANVAS.format("", ""), out=out)
    assert (course.folder / "gradebook.csv").read_bytes() == CANVAS.format("", "").encode()


MOODLE = """Identifier,"Full name",Status,Grade,"Maximum Grade","Grade can be changed",\
"Last modified (submission)","Last modified (grade)","Feedback comments"
"Participant 11","José García",Submitted,{},10.00,Yes,"Friday, 4 December 2026, 9:00 AM",-,"<p>Two,
""lines""</p>"
"Participant 12","Wei Li",Submitted,{},10.00,Yes,-,-,
"Participant 13","Wei Li",Submitted,5.00,10.00,No,-,-,
"Participant 14","Cy Roy",Submitted,,10.00,Yes,-,-,
"""
MOODLE_SCORES = {
    "José García_11_assignsubmission_file/hw.py": 85,
    "Wei Li_12_assignsubmission_file_hw.py": 120,
    "Wei Li_13_assignsubmission_file_/hw.py": 100,
    "Group B_14_assignsubmission_file/hw.py": 100,
}


def test_moodle_and_its_feedback(course):
    course.grade(MOODLE_SCORES)
    write_class(course.results, {"adjustments.csv": "student,points,reason\nJosé García_11,1,a fine plot\n"})
    filled = course.export(MOODLE.format("", ""), "--feedback", course.folder / "feedback.zip")
    assert filled == MOODLE.format("8.6", "10").encode()
    with zipfile.ZipFile(course.folder / "feedback.zip") as feedback:
        assert {name: b"a fine plot" in feedback.read(name) for name in feedback.namelist()} == {
            "José García_11_assignsubmission_file/feedback.html": True,
            "Wei Li_12_assignsubmission_file_/feedback.html": False,
            "Wei Li_13_assignsubmission_file_/feedback.html": False,
        }


@pytest.mark.parametrize("gap", ["/", " - ", "- "])
def test_brightspaces_feedback_goes_where_the_counted_attempt_came_from(course, gap):
    ada, ben = "11-90 - Ada Lovelace - Oct {}, 2026 926 PM", "12-90 - N07 - Bén Roy - Oct 1, 2026 101 AM"
    scores = {ada.format(2): 35, ada.format(10): 85, ben: 60, "13-90 - Un Known - Oct 1, 2026 101 AM": 5}
    course.grade({f"{name}{gap}hw.py": score for name, score in scores.items()})
    gradebook = (
        "OrgDefinedId,Last Name,First Name,HW Points Grade <Numeric MaxPoints:100>,End-of-Line Indicator\n"
    )
    gradebook += "#N06,Lovelace,Ada,{},#\n#N07,Roy,Bén,{},#\n"
    filled = course.export(gradebook.format("", ""), "--feedback", course.folder / "feedback.zip")
    assert filled == gradebook.format(85, 60).encode()
    with zipfile.ZipFile(course.folder / "feedback.zip") as feedback:
        assert {name: feedback.read(name) for name in feedback.namelist()} == {
            f"{name}{gap}feedback.html": (course.results / f"students/{student}.html").read_bytes()
            for name, student in {ada.format(10): "Ada Lovelace_11-90", ben: "Bén Roy_12-90"}.items()
        }


def test_a_draft_is_found_wherever_the_status_column_is(course):
    course.grade(MOODLE_SCORES)
    gradebook = "Grade,Maximum Grade,Status,Identifier\n,10,Draft (not submitted),Participant 11\n"
    assert course.export(gradebook, "--drafts") != course.export(gradebook) == gradebook.encode()


def test_a_moodle_group_is_posted_to_its_members_and_not_to_its_number(course):
    course.grade({"Team B_11_assignsubmission_file/hw.py": 50})
    gradebook = "Grade,Maximum Grade,Group,Identifier\n,10,Team A,Participant 11\n"
    gradebook += "{0},10,Team B,Participant 12\n{0},10,Team B,Participant 13\n"
    assert course.export(gradebook.format("")) == gradebook.format("5").encode()


@pytest.mark.parametrize("title", ["Group", "Grupa"])
def test_moodle_groups_with_like_names_are_kept_apart(course, capsys, title):
    scores = {"Team 1.1_1": 10, "Team 11_2": 20, "Team 21_3": 30, "R D 3_4": 40, "Team 45_5": 50}
    course.grade({f"{name}_assignsubmission_file/hw.py": score for name, score in scores.items()})
    posted = {
        "Team 11": "20",
        "Team 1.1": "10",
        "Team 2.1": "",
        "R_&_D: 3": "40",
        "Team 4/5": "",
        "Team 45": "",
    }

    def worksheet(grades):
        rows = (f"Participant {n}1,S{n},{group},{grades[group]},100\n" for n, group in enumerate(grades, 1))
        return f"Identifier,Full name,{title},Grade,Maximum Grade\n{''.join(rows)}"

    assert course.export(worksheet(dict.fromkeys(posted, ""))) == worksheet(posted).encode()
    shown = capsys.readouterr().out
    assert "Team 21_3: matches no row" in shown and "Team 45_5: cannot be told from another group" in shown


@pytest.mark.parametrize(
    ("title", "status"),
    [
        ("Status", "Draft (not submitted)"),
        ("Status", "Draft (not submitted) - 2 days overdue - Graded"),
        ("Statut", "Brouillon (non remis)"),
        ("狀態", "草稿（尚未繳交）"),
    ],
)
def test_a_moodle_draft_is_listed_and_posted_only_on_request(course, capsys, title, status):
    course.grade(MOODLE_SCORES)
    gradebook = MOODLE.replace("Status", title).replace("Submitted", status, 1).replace("Wei Li", "Wei (Li)")
    assert course.export(gradebook.format("", "")) == gradebook.format("", "10").encode()
    assert f"José García_11: has the status {status!r}" in capsys.readouterr().out
    assert course.export(gradebook.format("", ""), "--drafts") == gradebook.format("8.5", "10").encode()


@pytest.mark.parametrize(
    ("header", "word"),
    [
        (
            "ID,Vollständiger Name,Status,Bewertung,Bestwertung,Geändert (Abgabe),Geändert (Bewertung)",
            "Teilnehmer/in",
        ),
        ("Код,Имя,Статус,Оценка,Максимум,Изменено (ответ),Изменено (оценка)", "Участник"),
    ],
)
def test_moodle_in_another_language(course, header, word):
    course.grade(MOODLE_SCORES)
    gradebook = f'{header}\n{word}11,José García,x,{{}},"10,00",-,-\n{word}15,Di,x,,"10,00",-,-\n'
    assert course.export(gradebook.format("")) == gradebook.format('"8,5"').encode()


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8-sig"), ("\t", "utf-16")])
def test_blackboard(course, separator, encoding):
    scores = {"ada": 85, "bob": 50}
    course.grade({f"HW_{user}_attempt_2026-12-01-09-00-00_hw.py": score for user, score in scores.items()})
    gradebook = """"Last Name","Username","Total [Total Pts: up to 50 Score] |1","HW [Total Pts: 50 Score] |2"
"Li","ada","0","{}"
"Li","bob","0","{}"
""".replace(",", separator)
    filled = course.export(gradebook.format("Needs Grading", ""), encoding=encoding)
    assert filled == gradebook.format("42.5", "25").encode(encoding)
    with pytest.raises(UsageError, match="not shown as points"):
        course.export(gradebook.replace("Pts: 50 Score", "Pts: 50 Percentage"))


BRIGHTSPACE = """OrgDefinedId,Last Name,First Name,HW Points Grade <Numeric MaxPoints:9>,End-of-Line Indicator
#1,García,José,{},#
#2,Li,Wei,,#
#3,Li,Wei,,#
"""


def test_brightspace_does_not_guess_between_namesakes(course, capsys):
    names = {"11-7 - Jose Garcia": 50, "12-7 - Wei Li": 100}
    course.grade({f"{name} - Sep 24, 2024 926 PM/hw.py": score for name, score in names.items()})
    assert course.export(BRIGHTSPACE.format("")) == BRIGHTSPACE.format("4.5").encode()
    assert "Wei Li_12-7: cannot be told from a namesake" in capsys.readouterr().out


def test_points_that_the_file_does_not_give(course):
    course.grade({"ada.py": 50, "bob.py": 10})
    gradebook = "Username,Lab Points Grade\n#ada{}\n#bob,{}"
    with pytest.raises(UsageError, match="--points"):
        course.export(gradebook.format("", ""))
    assert course.export(gradebook.format("", ""), "--points", 30) == gradebook.format(",15", "3").encode()


@settings(max_examples=100)
@given(
    rows=st.lists(
        st.lists(st.text('a ",;\r\n\t', max_size=4), min_size=2, max_size=2), min_size=1, max_size=4
    ),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_only_the_chosen_cells_change(tmp_path_factory, rows, separator, quoting):
    def written(grade):
        text = io.StringIO()
        table = [["id", "before", "grade", "after"], *(["x", a, grade, b] for a, b in rows)]
        csv.writer(text, delimiter=separator, quoting=quoting).writerows(table)
        return text.getvalue().encode()

    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    path.write_bytes(written(""))
    sheet = read_sheet(path, lambda row: row[0] == "id", "an id")
    assert sheet.edited(2, dict.fromkeys(sheet.rows, "1,5")) == written("1,5")
