"""grader export on made-up gradebooks."""

import argparse
import csv
import io
import os
import zipfile

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from support.classes import find_submissions
from support.downloads import write_class

from grader.cli import staff as command
from grader.errors import UsageError
from grader.files import file_stem
from grader.intake.tables import read_sheet
from grader.model.result import Result, to_json
from grader.model.submission import Flag


class Course:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"

    def grade(self, scores, version="1"):
        """Stores results for a download whose files hold their own score, or the name of a flag."""
        download = write_class(self.folder / "download", {name: str(s) for name, s in scores.items()}, True)
        replacements = self.results / "replacements"
        for submission in find_submissions([download], assignment="ridge", replacements=replacements):
            [text] = map(bytes.decode, submission.read().values())
            score, flags = (0, (Flag(text, ""),)) if text.isalpha() else (float(text), ())
            result = Result(
                assignment="ridge",
                version=version,
                student=submission.student,
                score=score,
                raw_score=score,
                max_score=100,
                receipt=submission.receipt,
                flags=flags,
            )
            write_class(self.results, {f"students/{file_stem(result.student)}.json": to_json(result)})
        write_class(self.results, {"grades.csv": ""})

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


CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Ridge quiz (7),HW 3: Ridge (8),Current Score\r
,,,,,,Manual Posting,\r
    Points Possible,,,,,5.00,20.00,(read only)\r
"García, José",101,007,jg,A,4.00,{},80.00\r
"Li, Wei",102,2,wli1,A,,{},\r
"Li, Wei",103,3,wli2,A,,EX,\r
"Roy, Cy",104,4,cy,A,,12.00,\r
"Student, Test",105,,f00,A,,,\r
"""
CANVAS_SCORES = {
    "garcíajosé_101_1_ridge.py": 62.5,
    "liwei_102_2_ridge.py": 0,
    "liwei_103_3_ridge.py": 100,
    "roycy_104_4_ridge.py": "unreadable",
    "studenttest_999_5_ridge.py": 100,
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
    course.grade({"liwei_102_2_ridge.py": 50, "liwei_103_3_ridge.py": 100})
    gradebook = f"LastName,FirstName,ID,{header},Section,Ridge (8)\n    Points Possible,,,,,,100\n"
    gradebook += "Li,Wei,103,102,a,A,{}\nLi,Wei,102,103,b,A,{}\n"
    assert course.export(gradebook.format("", "")) == gradebook.format("100", "50").encode()


def test_adjustments_and_a_larger_column_can_be_read_in_two_ways(course, capsys):
    course.grade({"garcíajosé_101_1_ridge.py": 50, "liwei_102_2_ridge.py": 100})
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
    write_class(course.results, {"replacements/liwei_102.py": ""})
    assert course.export(CANVAS.format("", "")) == CANVAS.format("12.5", "").encode()
    assert "liwei_102: must be graded again" in capsys.readouterr().out


def test_a_replacement_edited_since_grading_holds_the_score_back(course):
    write_class(course.results, {"replacements/liwei_102/ridge.py": "50"})
    course.grade(CANVAS_SCORES)
    assert course.export(CANVAS.format("", "")) == CANVAS.format("12.5", "10").encode()
    later = (course.results / "grades.csv").stat().st_mtime + 1
    os.utime(course.results / "replacements/liwei_102/ridge.py", (later, later))
    assert course.export(CANVAS.format("", "")) == CANVAS.format("12.5", "").encode()


def test_a_run_that_stopped_midway_is_refused(course):
    course.grade(CANVAS_SCORES)
    (course.results / "grades.csv").unlink()
    with pytest.raises(UsageError, match="not finished"):
        course.export(CANVAS.format("", ""))


def test_results_of_two_versions_are_refused(course):
    course.grade(CANVAS_SCORES)
    course.grade({"liwei_102_2_ridge.py": 50}, version="2")
    with pytest.raises(UsageError, match="versions"):
        course.export(CANVAS.format("", ""))


def test_a_column_that_is_not_clearly_ours_must_be_named(course):
    course.grade(CANVAS_SCORES)
    gradebook = CANVAS.replace("HW 3: Ridge", "HW 3")
    with pytest.raises(UsageError, match=r"(?s)--column.*Ridge quiz.*HW 3"):
        course.export(gradebook.format("", ""))
    assert (
        course.export(gradebook.format("", ""), "--column", "hw3") == gradebook.format("12.5", "0").encode()
    )


def test_a_lone_column_of_other_grades_is_not_overwritten(course):
    course.grade(CANVAS_SCORES)
    with pytest.raises(UsageError, match="--column"):
        course.export(CANVAS.replace("HW 3: Ridge (8)", "Notes").format("", ""))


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
    "José García_11_assignsubmission_file/ridge.py": 85,
    "Wei Li_12_assignsubmission_file_ridge.py": 120,
    "Wei Li_13_assignsubmission_file_/ridge.py": 100,
    "Group B_14_assignsubmission_file/ridge.py": 100,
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


def test_a_moodle_group_is_posted_to_its_members_and_not_to_its_number(course):
    course.grade({"Team B_11_assignsubmission_file/ridge.py": 50})
    gradebook = "Grade,Maximum Grade,Group,Identifier\n,10,Team A,Participant 11\n"
    gradebook += "{0},10,Team B,Participant 12\n{0},10,Team B,Participant 13\n"
    assert course.export(gradebook.format("")) == gradebook.format("5").encode()


@pytest.mark.parametrize("title", ["Group", "Grupa"])
def test_moodle_groups_with_like_names_are_kept_apart(course, capsys, title):
    scores = {"Team 1.1_1": 10, "Team 11_2": 20, "Team 21_3": 30, "R D 3_4": 40, "Team 45_5": 50}
    course.grade({f"{name}_assignsubmission_file/ridge.py": score for name, score in scores.items()})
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
    course.grade({f"HW_{user}_attempt_2026-12-01-09-00-00_ridge.py": score for user, score in scores.items()})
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
    course.grade({f"{name} - Sep 24, 2024 926 PM/ridge.py": score for name, score in names.items()})
    assert course.export(BRIGHTSPACE.format("")) == BRIGHTSPACE.format("4.5").encode()
    assert "Wei Li_12-7: cannot be told from a namesake" in capsys.readouterr().out


def test_points_that_the_file_does_not_give(course):
    course.grade({"ada.py": 50, "bob.py": 10})
    gradebook = "Username,Lab Points Grade\n#ada{}\n#bob,{}"
    with pytest.raises(UsageError, match="--points"):
        course.export(gradebook.format("", ""))
    assert course.export(gradebook.format("", ""), "--points", 30) == gradebook.format(",15", "3").encode()


@seed(0)
@settings(max_examples=100, deadline=None, database=None)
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
