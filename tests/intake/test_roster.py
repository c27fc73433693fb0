"""Rosters as instructors have them."""

import pytest
from support.classes import find_submissions
from support.downloads import write_class

from grader.errors import UsageError
from grader.intake.roster import read_roster


@pytest.fixture
def find(tmp_path):
    def find(names, roster, **options):
        (tmp_path / "roster.csv").write_bytes(roster if isinstance(roster, bytes) else roster.encode())
        path = write_class(tmp_path / "class", dict.fromkeys(names, ""), as_zip=True)
        found = find_submissions([path], assignment="ridge", roster=tmp_path / "roster.csv", **options)
        return {submission.student: submission for submission in found}

    return find


def flags(found):
    return {student: " ".join(flag.kind for flag in s.flags) for student, s in found.items()}


ROSTER = (
    "Username,Name,Email\nada,Ada Lovelace,al@example.edu\njg,José García,jg@example.edu\nzo,Zoë Núñez,\n"
)


@pytest.mark.parametrize(
    "roster",
    [
        ROSTER,
        ROSTER.encode("utf-8-sig"),
        ROSTER.encode("cp1252"),
        ROSTER.replace(",", "\t").encode("utf-16"),
        ROSTER.replace(",", ";").replace("\n", "\r\n"),
        ROSTER.replace("\n", "\r"),
        ROSTER.replace(",", " , "),
        ROSTER.replace("Username,Name,Email", "USER_NAME,Full name,E-mail address"),
        "sep=,\nCS 101, autumn\nName\n\n" + ROSTER.replace("\n", "\n,,\n"),
        ROSTER + "Total,,\n---\n",
        ROSTER + "ada,Ada Lovelace,al@example.edu\n",
    ],
)
def test_however_it_was_saved(find, roster):
    found = find(["ADA.py", "Garcia, Jose.py", "eve.py"], roster)
    assert flags(found) == {"ADA": "", "Garcia, Jose": "", "eve": "not_on_roster", "zo": "no_submission"}
    assert found["ADA"].receipt.identity.email == "al@example.edu"
    assert (found["zo"].read, found["zo"].receipt.identity.name) == (None, "Zoë Núñez")


def test_a_canvas_gradebook_matches_on_ids_alone_where_it_has_them(find):
    roster = (
        "Student,ID,SIS User ID,SIS Login ID,Section\n    Points Possible,,,,\n"
        '"Li, Wei",101,s1,wli1,A\n"Li, Wei",102,s2,wli2,A\n"Roy, Cy",103,s3,cy,A\n'
    )
    found = find(["liwei_102_1_ridge.py", "roycy_999_2_ridge.py"], roster)
    assert flags(found) == {
        "liwei_102": "",
        "roycy_999": "not_on_roster",
        "wli1": "no_submission",
        "cy": "no_submission",
    }
    assert found["liwei_102"].receipt.identity.ids["student_id"] == "s2"


@pytest.mark.parametrize(
    ("roster", "sections"),
    [
        ("id,section\n101,A\n102,B\n103,C\n", ["A", "B"]),
        ("Name,User ID,Section\nAddie King,101,A\nBen Roy,102,B\nCy,103,C\n", ["A", "B"]),
        ("name,id,section\nBen Roy,101,B\nAda Byron,102,A\n", ["A", "B"]),  # the same numbers, by chance
        ("id,section\n101,A\n2,B\n3,C\n", [None, None]),
    ],
)
def test_a_column_of_ids_is_canvass_if_the_download_bears_that_out(find, roster, sections):
    found = find(["byronada_101_1_ridge.py", "royben_102_2_ridge.py"], roster)
    assert [found[student].receipt.section for student in ("byronada_101", "royben_102")] == sections


NAMESAKES = [f"{number}-7 - Wei Li - Sep 24, 2024 926 PM/ridge.py" for number in (11, 12)]


def test_namesakes_are_not_guessed(find):
    found = find(NAMESAKES, "OrgDefinedId,Last Name,First Name\n#1,Li,Wei\n#2,Li,Wei\n")
    assert flags(found) == {"Wei Li_11-7": "ambiguous_identity", "Wei Li_12-7": "ambiguous_identity"}


def test_a_submission_column_settles_namesakes(find):
    found = find(NAMESAKES, "OrgDefinedId,Name,Submission\n#1,Wei Li,Wei Li_12-7\n#2,Wei Li,Wei Li_11-7\n")
    assert [(s.receipt.identity.ids["student_id"], s.flags) for s in found.values()] == [("2", ()), ("1", ())]


def test_two_submissions_for_one_row_are_both_flagged(find):
    found = find(["ada.py", "1815.py"], "username,id\nada,1815\n")
    assert flags(found) == {"1815": "ambiguous_identity", "ada": "ambiguous_identity"}


def test_absent_students_are_named_like_their_classmates(find):
    found = find(["0071.py"], "username,Student ID\nada,71\nbob,72\n")
    assert flags(found) == {"0071": "", "72": "no_submission"}


@pytest.mark.parametrize("roster", ["email\nal@example.edu\nbob@example.edu\n", "student\nal\nbob\n"])
def test_a_bare_list(find, roster):
    assert flags(find(["al.py"], roster)) == {"al": "", "bob": "no_submission"}


def test_a_replacement_stands_in_for_a_missing_submission(find, tmp_path):
    folder = write_class(tmp_path / "replacements", {"zo.py": "z"})
    zoe = find(["ada.py"], ROSTER, replacements=folder)["zo"]
    assert (zoe.read(), zoe.flags) == ({"zo.py": b"z"}, ())


@pytest.mark.parametrize(
    ("roster", "message"),
    [
        ("a,b\n1,2\n", "no header row"),
        ("", "no students"),
        (b"\xef\xbb\xbfname,id\nJos\xe9,1\n", "save it as CSV"),
        ("name,id\nLovelace, Ada,1\n", "line 2.*more cells"),
        ('name,id\n"Ada,1\nBob,2\n', "quotation mark"),
        (b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x00\x00!\x00\xb5U0#\xf4\x00", "save it as CSV"),
    ],
)
def test_an_unclear_roster_is_an_error(find, roster, message):
    with pytest.raises(UsageError, match=message):
        find(["ada.py"], roster)


@pytest.mark.parametrize(
    ("cell", "due"),
    [
        ("2027-03-01 17:00", "2027-03-01T17:00:00"),
        ("2027-03-01", "2027-03-01T23:59:59"),
        ("2027/3/1 0:00", "2027-03-01T00:00:00"),
        ("2027-03-01T17:00-08:00", "2027-03-01T17:00:00-08:00"),
        ("2027-03-01 17:00 UTC+2", "2027-03-01T17:00:00+02:00"),
        ("2027-03-01 17:00 UTC", "2027-03-01T17:00:00+00:00"),
        ("3/15/2027 5:00 PM", "2027-03-15T17:00:00"),
        ("15.03.2027 23:59", "2027-03-15T23:59:59"),
        ("Monday, 1 March 2027, 11:59 PM", "2027-03-01T23:59:59"),
        ("-", None),
    ],
)
def test_a_due_time_as_people_and_spreadsheets_write_it(find, cell, due):
    assert find(["ada.py"], f'username,Due date\nada,"{cell}"\n')["ada"].receipt.due == due


@pytest.mark.parametrize(
    "cell", ["3/1/2027 17:00", "3", "2 days", "March 1", "46447", "yes", "2027-03-01 17:00 CST"]
)
def test_a_due_time_that_could_be_misread_is_an_error(find, cell):
    with pytest.raises(UsageError, match=r"line 2.*not a clear due time"):
        find(["ada.py"], f"username,extension\nada,{cell}\n")


@pytest.mark.parametrize(
    ("headings", "cells", "due"),
    [
        ("Extension date", "2027-05-05", "2027-05-05T23:59:59"),
        ("Due,New deadline", "2027-05-01,2027-05-05 17:00", "2027-05-05T17:00:00"),
        ("Due date,Due time", "2027-05-05,5 PM", "2027-05-05T17:00:00"),
        ("Due,Extension reason,Essay due Friday (12)", "2027-05-05,Ill,9.5", "2027-05-05T23:59:59"),
        ("Due,Due", "2027-05-05,2027-06-06", None),
        ("Due,Deadline", "2027-05-05 17:00,2027-06-06 12:00", None),
        ("Extension (days)", "2", None),
        ("HW 2 extension", "5 May 2027", None),
    ],
)
def test_an_extension_is_read_or_refused_and_never_passed_over(tmp_path, headings, cells, due):
    (path := tmp_path / "roster.csv").write_text(f"username,{headings}\nada,{cells}\n")
    if due:
        assert read_roster(path)[0].due == due
    else:
        with pytest.raises(UsageError, match="due time"):
            read_roster(path)
