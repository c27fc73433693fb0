"""Marks, rubrics, groups and several markers, through the application's screens."""

import json
from datetime import timedelta

import pytest
from filelock import FileLock
from made_up_class import FAULTY, MENDED, OTHER_DOT, script
from support.commands import results_in
from support.processes import wait_until

from grader.classroom import marking
from grader.classroom.record import now
from grader.review import live_folder

GRADEBOOK = "Username,Regularization\nada,\nben,\ncyd,\ndev,\neve,\nfay,\n"
NOBODY = dict.fromkeys(["ada", "ben", "cyd", "dev", "eve", "fay"])


def test_a_whole_class_is_marked_and_every_view_agrees(staff, serve):
    tam, _ = serve(staff)
    assert staff.export(GRADEBOOK) == {}
    for question, points, groups in (("why", "5", 4), ("draw", "2,5", 3)):
        tam.open("/next", question=question)
        assert "Left blank" in tam.text
        for _ in range(groups):
            tam.submit(points="0" if "Left blank" in tam.text else points, comment="See $x<y$.")
        assert "This question is all marked" in tam.text
    totals = {"ada": "67.5", "ben": "67.5", "cyd": "67.5", "dev": "60", "eve": "60", "fay": "95"}
    assert staff.export(GRADEBOOK) == totals
    wait_until((staff.out / "grades.csv").exists)
    assert staff.table() == totals
    mark = results_in(staff.out)["fay"]["exercises"][1]["mark"]
    assert mark == {"points": 5, "items": [], "comment": "See $x<y$.", "lines": []}
    assert "<mi>x</mi><mo>&lt;</mo>" in staff.page("fay")
    assert not any(secret in staff.page("ada") for secret in ("Tam", "nought", "Be kind", MENDED.strip()))


def test_the_screen_has_the_prompt_and_the_model_answer_and_no_name(staff, serve):
    tam, _ = serve(staff)
    tam.find("why", "It shrinks")
    for text in ("underfit", "to nought", "Be kind.", "2 students, identical"):
        assert text in tam.text
    assert "<msup><mi>w</mi><mn>2</mn></msup>" in tam.html
    shown = [tam.text, tam.address]
    tam.find("cost", "a missing factor")
    assert all(text in tam.text for text in (FAULTY.strip(), MENDED.strip(), "4711"))
    assert not any(name in " ".join([*shown, tam.text]) for name in ("Lovelace", "ada.py", "ben.py", "=ada"))
    tam.follow("Who wrote it")
    assert " ada " in tam.text and " ben " in tam.text


def test_a_change_of_points_rescores_everyone_and_leaves_no_old_page(staff, serve):
    tam, uma = serve(staff)
    vague, wrong = tam.item("why", "Vague", "-1"), tam.item("why", "Wrong", "-5.5")
    tam.mark("why", "It shrinks", item=vague)
    tam.mark("why", "Because", item=[vague, wrong])
    tam.mark("why", "No idea", item=vague, points="3")
    assert staff.scores("why") == NOBODY | {"ada": 5, "ben": 5, "cyd": 0, "fay": 3}
    wait_until((staff.out / "grades.csv").exists)
    old = {"number": vague, "old_text": "Vague", "old_points": "-1"}
    uma.item("why", "Unclear", "-0.25", **old)
    assert not any("Vague" in path.read_text() for path in staff.out.glob("students/*.html"))
    assert staff.scores("why") == NOBODY | {"ada": 5.75, "ben": 5.75, "cyd": 0.25, "fay": 3.75}
    assert "changed while you had it open" in tam.item("why", "Vague", "-2", 400, **old)
    assert "is in 1 mark" in tam.item(
        "why", "", "", 400, number=wrong, old_text="Wrong", old_points="-5.5", delete=""
    )
    assert "in use" in tam.item("why", "", "", 400, count_from="zero")
    serve.stop()
    assert not list(staff.out.rglob("*.partial"))
    assert staff.rows()["ada"]["points:why"] == "5.75" and "Unclear" in staff.page("ada")


@pytest.mark.parametrize(
    ("form", "complaint"),
    [
        ({"comment": "Only words"}, "Choose a rubric item"),
        ({"points": "6.5"}, "from 0 to 6"),
        ({"points": "-1"}, "from 0 to 6"),
        ({"points": "nan"}, "not a clear number"),
        ({"item": "99"}, "has been deleted"),
        ({"points": "1", "comment": "x" * 10_001}, "10,000 characters"),
        ({"remove": ""}, "no mark"),
    ],
)
def test_a_mark_that_makes_no_sense_is_refused(staff, serve, form, complaint):
    tam, _ = serve(staff)
    tam.find("why", "No idea")
    assert complaint in tam.submit(400, **form)
    assert staff.scores("why") == NOBODY


def test_the_same_code_is_one_answer_only_with_the_same_figure(staff, serve):
    tam, _ = serve(staff)
    tam.open("/student", id="ada")
    tam.open("/answer", question="draw", answer=tam.html.split("question=draw&amp;answer=")[1][:24])
    tam.submit(points="3", **{"line-0-2": "Label the axes."})
    assert staff.scores("draw") == NOBODY | {"ada": 3, "ben": 3}
    serve.stop()
    lines = {name: results_in(staff.out)[name]["exercises"][2]["mark"]["lines"] for name in ("ada", "ben")}
    comment = {"line": 2, "code": "plt.plot(x, costs)", "text": "Label the axes.", "file": None}
    assert lines == {"ada": [{"cell": 3, **comment}], "ben": [{"cell": 7, **comment}]}
    assert "Cell 7, line 2" in staff.page("ben")


def test_a_diagnosis_gets_points_back_once_and_a_student_their_own(staff, serve):
    tam, _ = serve(staff)
    tam.mark("cost", "a missing factor", points="45", comment="The handout was unclear.")
    tam.mark("cost", "cause not found", points="1")
    assert sorted(staff.scores("cost").values()) == [60, 60, 61, 90, 90, 90]
    tam.find("cost", "a wrong sign")
    assert "different code" in tam.submit(400, **{"line-None-4": "Here."})

    tam.open("/student", id="ben")
    assert MENDED.strip() in tam.text and "4711" in tam.text
    tam.follow("for this student")
    tam.submit(points="5", **{"line-None-4": "Only this."})
    assert "The checks gave 60. Your marker added 5" in tam.text
    assert 'href="#line-4"' in tam.html
    assert staff.scores("cost").items() >= {"ada": 90, "ben": 65, "cyd": 60}.items()
    staff.grade(
        "class",
        files={
            "class/ben.py": script(slip="a missing factor"),
            "class/gus.py": script(slip="a missing factor"),
        },
    )
    assert staff.scores("cost").items() >= {"ben": 90, "gus": 90}.items()
    assert "Only this" not in staff.page("ben")


def test_a_line_of_a_packages_module_takes_a_comment(staff, serve):
    staff.regrade(modules={"nets/costs.py": "import os\n\ndef cost():\n    return 'in a module'\n"})
    written = (staff.out / "students/ada.html").stat().st_mtime_ns
    tam, _ = serve(staff)
    assert (staff.out / "students/ada.html").stat().st_mtime_ns == written
    tam.find("cost", "a wrong sign")
    assert "in a module" in tam.text and "import os" not in tam.text
    tam.open("/student", id="cyd")
    tam.follow("for this student")
    tam.submit(**{"line-nets/costs.py-4": "Not text."})
    assert '<a href="#module-1-line-4">nets/costs.py, line 4</a>' in tam.html


def test_one_title_with_other_wrong_results_is_another_group(staff, serve):
    halved = script(slip="a missing factor", signature="halved")
    staff.grade("class", files={"class/gus.py": halved})
    tam, _ = serve(staff)
    tam.mark("cost", "a missing factor", points="5")
    assert staff.scores("cost").items() >= {"ada": 65, "ben": 65, "gus": 60}.items()


def test_marks_survive_a_regrade_and_a_changed_answer_returns_to_the_queue(staff, serve):
    tam, _ = serve(staff)
    tam.mark("why", "It shrinks", points="4")
    tam.mark("cost", "a wrong sign", points="5")
    tam.open("/next", question="draw")
    for _ in range(3):
        tam.submit(points="2")
    staff.regrade(figure=OTHER_DOT + "=", slip="other words")
    assert set(staff.scores("draw").values()) == {2} and staff.scores("cost")["cyd"] == 65
    staff.regrade(score=80, slip="other words")
    assert staff.scores("cost")["cyd"] == 80
    staff.regrade()

    files = {"class/ada.py": script("A better one."), "class/ben.py": script("It shrinks $w^2$.", "new()")}
    staff.grade("class", files=files | {"class/gus.py": script("It shrinks $w^2$.")})
    assert staff.scores("why") == NOBODY | {"ben": 4, "gus": 4}
    assert staff.scores("draw")["ben"] is None
    tam.open("/answers", question="why")
    assert "A better one. 1 unmarked" in tam.text


def test_markers_are_handed_different_answers_until_a_claim_ends(staff, serve, monkeypatch):
    tam, uma = serve(staff)
    for marker in (tam, uma):
        marker.open("/next", question="draw")
    held = tam.answer
    assert uma.answer != held
    uma.submit(points="1")
    assert uma.answer != held
    uma.submit(points="1")
    assert "Other markers have the rest open" in uma.text and "open: Tam" in uma.text
    tam.open("/next", question="draw")
    assert tam.answer == held
    monkeypatch.setattr(marking, "now", lambda: now() + timedelta(minutes=11))
    uma.open("/next", question="draw")
    assert uma.answer == held


def test_nobody_overwrites_another_unawares_and_the_history_is_kept(staff, serve):
    tam, uma = serve(staff)
    for marker in (tam, uma):
        marker.find("why", "No idea")
    assert "Tam has this answer open" in uma.text
    tam.submit(points="1", comment="Try.")
    assert "Tam changed this mark while you had it open: 1/6; “Try.”" in uma.submit(409, points="2")
    assert staff.scores("why")["fay"] == 1
    uma.submit(points="2", seen="1")
    tam.mark("why", "No idea", remove="")
    assert staff.scores("why") == NOBODY
    assert all(text in tam.text for text in ("History (3)", "1/6; “Try.”", "2/6", "taken away"))


def test_other_commands_are_seen_and_a_busy_folder_refuses_cleanly(staff, serve, monkeypatch):
    monkeypatch.setattr(live_folder, "LOCK_SECONDS", 0.05)
    tam, _ = serve(staff)
    tam.find("why", "No idea")
    with FileLock(staff.out / ".lock"):
        assert "Another command" in tam.submit(503, points="6")
    staff.adjust("fay,-3,Late")
    tam.submit(points="6")
    tam.open("/student", id="fay")
    assert "93 / 100" in tam.text
    staff.adjust("nobody,1,Why")
    assert "no student has the id" in tam.open("/", 400)
    staff.adjust()
    serve.stop()
    staff.grade()
    assert json.loads((staff.out / "students/fay.json").read_text())["score"] == 96


def test_a_write_that_fails_is_not_confirmed_and_leaves_no_trace(staff, serve, monkeypatch):
    tam, _ = serve(staff)
    tam.find("why", "No idea")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(live_folder.ResultsFolder, "commit_marks", full_disk)
        assert "No space" in tam.submit(503, points="6")
    tam.open("/answers", question="why")
    assert "0 of 4 marked" in tam.text and staff.scores("why") == NOBODY
