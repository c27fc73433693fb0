"""Who is in a class, and which attempt counts, after any series of runs. All students are made up."""

import json
import os
import shutil
import sqlite3
import tracemalloc
import zipfile
from contextlib import closing

import pytest
from support.downloads import zipped
from support.stand_in import Staff, work

from grader.errors import UsageError
from grader.intake.people import match
from grader.model.submission import Identity

DOUBT = "ambiguous_identity"
PAST, FUTURE = "2001-01-01", "2999-01-01"


def namesake(staff, name):
    [student] = (student for student in staff.table() if student.startswith(f"{name}-"))
    return student


def blackboard(user, day):
    return f"HW_{user}_attempt_2026-10-{day:02}-12-00-00_hw.py"


def test_a_late_file_is_flagged_until_staff_speak_and_an_old_download_does_not_undo_it(staff):
    staff.grade("class", files={"class/ada.py": 90, "class/emil.py": 40})
    staff.grade("late/emil.py", files={"late/emil.py": 100})
    staff.grade("class")
    late = namesake(staff, "emil")
    assert staff.table() == {"ada": "90", "emil": f"40 {DOUBT}", late: f"100 {DOUBT}"}
    staff.decide("same", "emil", late)
    run = staff.grade("class")
    assert staff.table() == {"ada": "90", "emil": "100"}
    assert (run.graded, list(run.remarks.values())) == (0, [["emil"]])


@pytest.mark.parametrize("names", ["20481", "emil@example.edu", "ada bob cy di emil"])
def test_a_roster_shows_whose_a_late_file_is(staff, names):
    names = names.split()
    staff.grade("class", files={f"class/{n}.py": 40 for n in names}, roster="\n".join(["username", *names]))
    staff.grade("late", files={f"late/{name}.py": 100 for name in names})
    staff.grade("class")
    assert staff.table() == dict.fromkeys(names, "100")


@pytest.mark.parametrize("names", ["li", "li wang", "li2"])
def test_a_few_files_whose_names_anyone_could_have_replace_nobodys_work(staff, names):
    files = {f"class/{name}.py": 90 for name in ("ada", "li", "li2", "wang")}
    staff.grade("class", files=files, roster="username\nada\nli\nli2\nwang\n")
    staff.grade("mail", files={f"mail/{name}.py": 40 for name in names.split()})
    for name in names.split():
        assert (staff.table()[name], staff.table()[namesake(staff, name)]) == (f"90 {DOUBT}", f"40 {DOUBT}")


@pytest.mark.parametrize(
    ("monday", "friday", "student"),
    [
        (blackboard("ada", 5), blackboard("ada", 9), "ada"),
        ("ada_101_900_hw.py", "ada_LATE_101_950_hw-1.py", "ada_101"),
        ("1-7 - Ada - Oct 5, 2026 926 PM/hw.py", "1-7 - Ada - Oct 9, 2026 926 AM/hw.py", "Ada_1-7"),
    ],
)
@pytest.mark.parametrize("runs", ["fri mon", "mon fri mon", "mon+fri", "fri+mon"])
def test_the_sites_latest_attempt_counts_in_any_order(staff, monday, friday, student, runs):
    staff.write({f"mon/{monday}": 40, f"fri/{friday}": 100})
    for paths in runs.split():
        staff.grade(*paths.split("+"))
    assert staff.table() == {student: "100"}


def test_without_evidence_the_last_new_attempt_counts_and_a_tie_is_flagged(staff, tmp_path):
    name = "Ada_11_assignsubmission_file/hw.py"
    staff.write({f"mon/{name}": 40, f"fri/{name}": 100})
    for path in ("mon", "fri", "mon"):
        staff.grade(path)
    assert staff.table() == {"Ada_11": "100"}
    together = Staff(tmp_path, "other")
    together.grade("mon", "fri")
    assert together.rows()["Ada_11"]["flags"] == "several_attempts"


@pytest.mark.parametrize("name", ["Ada_11_assignsubmission_file/hw.py", "ada.py"])
@pytest.mark.parametrize(("days", "row"), [((5, 9), "9"), ((9, 5), "5 several_attempts")])
def test_an_older_download_that_is_given_last_is_flagged(staff, name, days, row):
    for day in days:
        with zipfile.ZipFile(staff.folder / "class.zip", "w") as download:
            download.writestr(zipfile.ZipInfo(name, (2026, 10, day, 12, 0, 0)), work(day))
        staff.grade("class.zip")
    assert [*staff.table().values()] == [row]


def test_an_older_file_that_the_roster_joins_is_flagged(staff):
    staff.grade("late/20481.py", files={"late/20481.py": 100, "class/20481.py": 40}, roster="id\n20481\n")
    os.utime(staff.folder / "class/20481.py", (1e9, 1e9))
    staff.grade("class")
    assert staff.table() == {"20481": "40 several_attempts"}


def test_blind_marking_that_is_lifted_keeps_the_student(staff):
    staff.grade("a", files={"a/Participant_11_assignsubmission_file/hw.py": 40})
    staff.grade("b", files={"b/Ada Byron_11_assignsubmission_file/hw.py": 100})
    assert [(row["score"], row["name"], row["flags"]) for row in staff.rows().values()] == [
        ("100", "Ada Byron", "")
    ]


@pytest.mark.parametrize(
    "rosters",
    [
        (None, None),
        ("username\nada\nli\n", None),
        ("username\nada\nli\n", "username\nbob\nli\n"),
        ("username,name\nada,Ada\nbob,Bob\nli,Wei Li\nnli,Na Li\n", None),
        ("username,section\nada,1\nli,1\nbob,2\nli,2\n", None),
    ],
)
@pytest.mark.parametrize("second", ["two.zip", "one.zip"], ids=["beside", "saved over"])
def test_a_namesake_in_another_section_gets_nothing_of_the_first(staff, rosters, second):
    first = zipped({"ada.py": work(90), "li.py": work(70, "first li")})
    staff.grade("one.zip", files={"one.zip": first}, roster=rosters[0])
    staff.adjust("li,-20,Copied from a friend")
    other = zipped({"bob.py": work(80), "li.py": work(60, "second li")})
    staff.grade(second, files={second: other}, roster=rosters[1])
    rows, newcomer = staff.rows(), namesake(staff, "li")
    assert [rows[each]["score"] for each in ("ada", "bob", "li", newcomer)] == ["90", "80", "50", "60"]
    assert {"li", newcomer}.isdisjoint(staff.postable())
    assert "Copied" not in staff.page(newcomer) and "first li" not in staff.page(newcomer)
    assert "second li" not in staff.page("li") and newcomer not in staff.page("li")


@pytest.mark.parametrize("second", ["li wang bob", "li wang ada bob", "li wang"])
def test_a_download_that_is_saved_over_another_may_share_most_of_its_names(staff, second):
    for names, score in (("ada li wang", 90), (second, 40)):
        staff.grade("c.zip", files={"c.zip": zipped({f"{name}.py": work(score) for name in names.split()})})
    assert staff.table()["li"] == f"90 {DOUBT}" and staff.table()[namesake(staff, "li")] == f"40 {DOUBT}"


def test_a_download_that_has_grown_is_the_same_class(staff):
    staff.grade("c", files={"c/ada.py": 90, "c/li.py": 40})
    staff.grade("c", files={"c/li.py": 50, "c/bob.py": 60})
    staff.grade("c/li.py", files={"c/li.py": 70})
    assert staff.table() == {"ada": "90", "bob": "60", "li": "70"}


def test_a_section_that_is_not_listed_may_share_most_of_its_names(staff):
    staff.grade("a", files={"a/li.py": 90, "a/wang.py": 90}, roster="username\nli\nwang\n")
    staff.grade("b", files={"b/li.py": 40, "b/wang.py": 40, "b/bob.py": 40})
    assert staff.table()["li"] == f"90 {DOUBT}" and staff.postable() == {}


def test_ids_depend_neither_on_the_order_of_arguments_nor_on_where_the_course_is(tmp_path):
    paths, tables = ["mon/submissions", "tue/submissions"], []
    for name, order in (("a", paths), ("b", paths[::-1])):
        staff = Staff(tmp_path / name)
        staff.grade(*order, files={f"{paths[0]}/li.py": 40, f"{paths[1]}/li.py": 100})
        tables.append(staff.table())
    moved = Staff((tmp_path / "a").rename(tmp_path / "moved"))
    assert moved.grade(*paths[::-1]).graded == 0
    assert tables[0] == tables[1] == moved.table() and len(tables[0]) == 2


def test_a_renamed_or_copied_download_is_known(staff, tmp_path):
    staff.grade("class", files={f"class/{name}.py": 50 + n for n, name in enumerate(("ada", "bob", "cy"))})
    shutil.copytree(tmp_path / "class", tmp_path / "copy")
    assert staff.grade("copy").graded == 0
    (tmp_path / "class").rename(tmp_path / "week1")
    staff.grade("week1", files={"week1/cy.py": 100})
    assert staff.table() == {"ada": "50", "bob": "51", "cy": "100"}


def test_nobody_leaves_by_being_absent_and_the_record_alone_is_enough(staff, tmp_path):
    staff.grade("class", files={"class/ada.py": 90, "class/bob.py": 80})
    (tmp_path / "class/bob.py").unlink()
    staff.grade("class")
    shutil.rmtree(tmp_path / "class")
    other = Staff(tmp_path, "elsewhere")
    other.write({"elsewhere/record.sqlite": (staff.out / "record.sqlite").read_bytes()})
    other.context = "a changed assignment"
    assert other.grade().graded == 2
    assert other.table() == staff.table() == {"ada": "90", "bob": "80"}


def test_each_distinct_file_is_held_once(staff):
    data = "x,y\n" * 1000
    files = {f"class/s{n}/{name}": text for n in range(5) for name, text in (("hw.py", n), ("d.csv", data))}
    staff.grade("class", files=files)
    staff.grade("class", files={"class/s0/hw.py": 4})
    with closing(sqlite3.connect(staff.out / "record.sqlite")) as record:
        held = [content.decode() for (content,) in record.execute("SELECT content FROM files")]
    assert sorted(held) == sorted([data, *map(work, range(5))])


def test_a_small_zip_of_a_huge_file_makes_no_huge_record(staff):
    cell = {"cell_type": "code", "source": work(70), "outputs": [{"text": "0" * 21_000_000}]}
    staff.grade("c.zip", files={"c.zip": zipped({"ada.ipynb": json.dumps({"cells": [cell], "nbformat": 4})})})
    assert staff.table() == {"ada": "70"} and (staff.out / "record.sqlite").stat().st_size < 2_000_000


def test_a_sections_folder_gives_the_section_of_later_attempts_too(staff):
    staff.grade("c", files={"c/sec1/ada_101_5_hw.py": 40, "c/sec2/bob_102_6_hw.py": 50})
    staff.grade("ada_LATE_101_9_hw-1.py", files={"ada_LATE_101_9_hw-1.py": 100})
    assert [(row["score"], row["section"]) for row in staff.rows().values()] == [
        ("100", "sec1"),
        ("50", "sec2"),
    ]


@pytest.mark.parametrize("file", ["roycy_103_7_hw.py", "cy.py", "3.py", "Roy, Cy.py"])
def test_an_adjustment_follows_a_student_who_then_hands_in(staff, file):
    roster = 'Student,ID,SIS User ID,SIS Login ID\nAda,101,1,ada\n"Roy, Cy",103,3,cy\n'
    staff.grade("class", files={"class/ada_101_5_hw.py": 90}, roster=roster)
    staff.adjust("cy,5,Presentation")
    staff.grade("late", files={f"late/{file}": 70})
    assert staff.table() == {"ada_101": "90", "cy": "75"}


def test_a_bare_id_column_gives_extensions_and_takes_scores(staff):
    files = {"c/ada_101_5_hw.py": 40, "c/bob_102_6_hw.py": 50}
    staff.grade("c", files=files, roster=f"id,due\n101,{FUTURE}\n102,\n", due=PAST)
    staff.grade("d", files={"d/ada_LATE_101_8_hw.py": 100, "d/bob_LATE_102_9_hw.py": 100})
    assert staff.export("id,Regularization\n101,\n102,\n") == {"101": "100", "102": "50"}


def test_an_absent_student_keeps_their_id_through_a_corrected_roster(staff):
    staff.grade("class", files={"class/ada.py": 90}, roster="name\nAda\nCy Roy\nDi Dropped\n")
    staff.adjust("Cy Roy,5,Presentation")
    staff.grade(roster="name,username\nAda,ada\nCy Roy,cy\n")
    assert staff.table() == {"ada": "90", "Cy Roy": "5 no_submission"}
    staff.grade("class", files={"class/cy.py": 70})
    assert staff.table() == {"ada": "90", "Cy Roy": "75"}


def test_a_join_that_a_later_roster_puts_in_doubt_is_undone(staff):
    staff.grade("class", files={"class/ada.py": 90}, roster="name,id\nAda,1\nWei Li,2\n")
    staff.adjust("Wei Li,5,A private matter")
    staff.grade("class", files={"class/Li Wei.py": 70})
    staff.grade(roster="name,id\nAda,1\nWei Li,2\nWei Li,3\n")
    assert staff.table()["Li Wei"] == f"70 {DOUBT}" and "private" not in staff.page("Li Wei")


def test_each_sections_roster_is_kept(staff):
    staff.grade("a", files={"a/ada.py": 90}, roster="username,section\nada,A\nal,A\n")
    staff.grade("b", files={"b/bob.py": 80}, roster="Username;Section\nbob;B\n")
    assert staff.table() == {"ada": "90", "al": "no_submission", "bob": "80"}
    assert [row["section"] for row in staff.rows().values()] == ["A", "A", "B"]
    staff.grade(forget=["roster"])
    assert staff.table() == {"ada": "90", "bob": "80"}


@pytest.mark.parametrize("same_run", [False, True])
def test_an_upload_after_a_replacement_is_flagged(staff, same_run):
    staff.grade("class", files={"class/ada.py": 40})
    staff.write({"out/replacements/ada.py": 70})
    assert staff.postable() == {}
    if not same_run:
        staff.grade("class")
        assert staff.postable() == {"ada": 70}
    staff.grade("class", files={"class/ada.py": 100})
    assert staff.table() == {"ada": "70 several_attempts"}
    (staff.out / "replacements/ada.py").unlink()
    staff.grade()
    assert staff.table() == {"ada": "100"}


def fetch(staff, score, day, **options):
    """Grade what `grader fetch` leaves. With no score, the repository is gone."""
    shutil.rmtree(staff.folder / "fetched", ignore_errors=True)
    student = {"student": "ada", "identity": {}, "folder": "ada-repository"}
    student |= (
        {"commit": f"{score:040}"} if score else {"flags": [{"kind": "not_fetched", "message": "Gone."}]}
    )
    listing = {"format": 1, "students": [student | {"fetched_at": f"2026-10-{day:02}T03:00:00Z"}]}
    files = {"fetched/numgrader-fetched.json": json.dumps(listing)}
    staff.grade(
        "fetched", files=files | ({"fetched/ada-repository/hw.py": score} if score else {}), **options
    )
    return staff.table()["ada"]


def test_a_repository_that_is_gone_keeps_its_graded_attempt(staff):
    steps = [(40, "40"), (None, "40 not_fetched"), (40, "40"), (100, "100"), (None, "100"), (40, "40")]
    assert [fetch(staff, score, day) for day, (score, _) in enumerate(steps, 1)] == [row for _, row in steps]


@pytest.mark.parametrize(("first_seen", "row"), [(6, "5 several_attempts"), (7, "5")])
def test_a_push_after_the_due_time_does_not_count(staff, first_seen, row):
    for day in range(4, 9):
        shown = fetch(staff, 100 if day >= first_seen else 5, day, due="2026-10-05T23:59Z")
    assert shown == row and staff.rows()["ada"]["late"] == "no"


def test_a_late_attempt_counts_only_alone_with_an_extension_or_by_decision(staff):
    files = {f"c/{blackboard(user, 5)}": 40 for user in ("ada", "bob")}
    files |= {f"c/{blackboard(user, 9)}": 100 for user in ("ada", "bob", "cy")}
    roster = "username,extension\nada,\nbob,2026-10-09\ncy,-\n"
    staff.grade("c", files=files, roster=roster, due="2026-10-05 23:59")
    shown = {s: (row["score"], row["late"], row["late_attempt"]) for s, row in staff.rows().items()}
    assert shown == {"ada": ("40", "no", "yes"), "bob": ("100", "no", ""), "cy": ("100", "yes", "")}
    assert staff.postable() == {"ada": 40, "bob": 100, "cy": 100}
    staff.decide("choose", "ada", "--attempt", 2)
    staff.grade("c")
    assert [staff.rows()["ada"][key] for key in ("score", "late", "late_attempt")] == ["100", "yes", ""]


@pytest.mark.parametrize(
    ("due", "late"), [("2026-10-05T12:30-07:00", "no"), ("2026-10-05T11:30+09:00", "yes")]
)
def test_a_time_with_no_offset_is_in_the_due_times_zone(staff, due, late):
    staff.grade("c", files={f"c/{blackboard('ada', 5)}": 40}, due=due)
    assert staff.rows()["ada"]["late"] == late


@pytest.mark.parametrize(("due", "row"), [(PAST, "40 several_attempts"), (FUTURE, "100")])
def test_a_plain_file_that_changes_after_the_due_time_may_be_late(staff, due, row):
    staff.grade("class", files={"class/ada.py": 40}, due=due)
    staff.grade("class", files={"class/ada.py": 100})
    assert staff.table() == {"ada": row}
    staff.grade(forget=["due"])
    assert staff.table() == {"ada": "100"}


@pytest.mark.parametrize(("extension", "row"), [("", "40"), (PAST, "40 several_attempts"), (FUTURE, "100")])
def test_canvas_has_only_its_late_mark(staff, extension, row):
    roster = f"canvas id,due\n101,{extension}\n"
    staff.grade("a", files={"a/ada_101_5_hw.py": 40}, roster=roster, due="2000-01-01")
    staff.grade("b", files={"b/ada_LATE_101_9_hw-1.py": 100})
    assert staff.table() == {"ada_101": row}


TEAMS = "name,canvas id,group\nAda,101,Team 1.1\nBob,102,team 1.1\nCy,103,Team 11\nDi,104,Team 11\nEd,105,\n"


def test_every_member_of_a_group_gets_its_score_and_only_their_own_adjustment(staff):
    staff.grade("c", files={"c/team11_101_5_hw.py": 80}, roster=TEAMS)
    staff.adjust("team11_101,-10,Missed the meeting")
    staff.grade("d", files={"d/team11_101_6_hw-1.py": 90})
    gradebook = "Student,ID,Section,Regularization\nAda,101,A,\nBob,102,A,\nCy,103,A,\nDi,104,A,\nEd,105,A,\n"
    assert staff.export(gradebook) == {"Ada": "80", "Bob": "90"}
    [bob] = (student for student, row in staff.rows().items() if row["name"] == "Bob")
    assert "Missed" not in staff.page(bob) and "team11_101" not in staff.page(bob)


@pytest.mark.parametrize(
    ("group", "name"), [("2", "projectgroup2"), ("Team Röd", "teamröd"), ("Red", "teamred")]
)
def test_canvas_names_a_teams_files_after_it(staff, group, name):
    staff.grade(
        "c", files={f"c/{name}_101_900_hw.py": 80}, roster=f"canvas id,group\n101,{group}\n102,{group}\n"
    )
    assert [*staff.postable().values()] == [80, 80]


def test_a_group_with_two_different_submissions_is_flagged_until_staff_choose(staff):
    roster = "username,team\nada,red\nbob,red\ncy,red\n"
    staff.grade("c", files={"c/ada.py": 80, "c/bob.py": 60}, roster=roster)
    staff.decide("share", "cy")
    assert staff.postable() == {}
    staff.decide("choose", "cy", "--attempt", 2)
    assert staff.postable() == {"ada": 60, "bob": 60, "cy": 60}
    staff.grade("c", files={"c/ada.py": 100})
    assert staff.postable() == {}


def test_a_file_named_after_a_group_is_shared_once_it_is_a_members(staff):
    staff.grade("c", files={"c/red.py": 80}, roster="username,team\nada,red\nbob,red\n")
    assert staff.postable() == {}
    staff.decide("same", "ada", "red")
    assert staff.postable() == {"ada": 80, "bob": 80}


@pytest.mark.parametrize("heading", ["group", "team"])
@pytest.mark.parametrize("file", ["ada.py", "byronada_101_900_hw.py"])
def test_a_group_shares_nothing_until_it_is_known_to_be_a_team(staff, heading, file):
    roster = f"username,canvas id,{heading}\nada,101,Ada\nbob,102,Ada\ncy,103,T2\ndi,104,T2\n"
    staff.grade("c", files={f"c/{file}": work(80, "her own")}, roster=roster)
    staff.decide("zero", "--flag", "no_submission")
    assert staff.table()["bob"] == "group_submitted" and "her own" not in staff.page("bob")
    staff.decide("share", "--flag", "group_submitted")
    assert staff.postable()["bob"] == 80 and "her own" in staff.page("bob")
    staff.grade(roster=roster.replace("Ada", "T3"))
    assert staff.table()["bob"] == "group_submitted" and "her own" not in staff.page("bob")
    staff.decide("zero", "--flag", "group_submitted")
    assert sorted(staff.postable().values()) == [0, 0, 0, 80]


def test_tutorial_groups_and_groups_of_other_sections_share_nothing(staff, tmp_path):
    roster = "username,group\n" + "".join(f"s{n},G{n // 3}\n" for n in range(6))
    staff.grade("c", files={f"c/s{n}.py": 50 + n for n in (0, 1, 3, 4)}, roster=roster)
    assert staff.postable() == {"s0": 50, "s1": 51, "s3": 53, "s4": 54}
    assert staff.table()["s2"] == "no_submission"
    other = Staff(tmp_path, "other")
    other.grade("c/s0.py", roster="username,section,group\ns0,A,1\ns1,A,1\ns2,B,1\ns3,B,1\ns4,C,1\n")
    other.decide("share", "s0")
    assert other.postable() == {"s0": 50, "s1": 50}


def test_bad_input_changes_nothing(staff):
    staff.grade("class", files={"class/ada.py": 90})
    staff.adjust("eve,1,why")
    before = {path: path.read_bytes() for path in staff.out.rglob("*") if path.is_file()}
    with pytest.raises(UsageError, match="no student has the id 'eve'"):
        staff.grade("class", files={"class/ada.py": 10})
    assert {path: path.read_bytes() for path in staff.out.rglob("*") if path.is_file()} == before


def test_a_record_that_is_damaged_or_too_new_is_refused_and_left(staff):
    staff.grade("class", files={"class/ada.py": 90})
    path = staff.out / "record.sqlite"
    with closing(sqlite3.connect(path)) as record:
        record.execute("PRAGMA user_version = 2")
    for content, words in ((path.read_bytes(), "later version"), (b"x" * 5000, "damaged")):
        path.write_bytes(content)
        with pytest.raises(UsageError, match=words):
            staff.grade("class")
        assert path.read_bytes() == content


@pytest.mark.parametrize("own_id", ["brightspace_id", "student_id"])
def test_namesakes_take_linear_memory(own_id):
    def peak(count):
        students = {
            f"s{n}": Identity("Wei Li", None, "brightspace", {own_id: f"{n}-7"}) for n in range(count)
        }
        rows = [Identity("Wei Li", ids={"student_id": str(n)} if n % 2 else {}) for n in range(count)]
        tracemalloc.start()
        try:
            assert len(match(students, rows).doubtful) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) < 20 * peak(100)
