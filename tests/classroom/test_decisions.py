"""`grader decide`, and what `export` then posts. All students are made up."""

import pytest
from support.stand_in import work

from grader.errors import UsageError

GRADEBOOK = "Username,Regularization\nada,\nbob,\ncy,\neve,\n"
SECRET = "Told us about an illness"


@pytest.fixture
def staff(staff):
    """Bob has two files of different work, Cy has nothing, and Eve is not on the roster."""
    files = {"c/ada.py": 90, "c/bob/one.py": 60, "c/bob/two.py": 70, "c/eve.py": 50}
    staff.grade("c", files=files, roster="username\nada\nbob\ncy\n")
    return staff


def test_decisions_are_honoured_survive_reruns_stay_private_and_can_be_undone(staff):
    before = staff.table()
    assert staff.export(GRADEBOOK) == {"ada": "90"}
    for decision in ("accept eve", "zero --flag no_submission", "withdraw ada", "choose bob --file two.py"):
        shown = staff.decide(*decision.split(), why=SECRET)
    assert "Next: grader grade regularization" in shown
    assert staff.export(GRADEBOOK) == {"cy": "0", "eve": "50"}
    staff.context = "a changed assignment"
    staff.grade("c")
    assert staff.export(GRADEBOOK) == {"bob": "70", "cy": "0", "eve": "50"}
    assert [row["decisions"] for row in staff.rows().values()] == ["file", "zero", "accept"]
    assert all(SECRET not in staff.page(each) and "Tam" not in staff.page(each) for each in staff.rows())
    assert [path.name for path in staff.out.glob("*/ada.*")] == ["ada.json"]

    staff.decide("undo", 1, 2, 3, 4, why="A mistake")
    staff.grade()
    assert staff.table() == before and not list(staff.out.glob("withdrawn/*"))
    listed = staff.decide()
    assert listed.count(SECRET) == listed.count("undone by Tam") == 4 and "1. accept eve (Tam, 20" in listed


def test_no_decision_covers_later_work(staff):
    for decision in ("accept eve", "zero cy", "choose bob --file two.py", "choose ada --attempt 1"):
        staff.decide(*decision.split())
    changed = {"c/eve.py": work(50, "other work"), "c/cy.py": 30, "c/bob/one.py": 100, "c/ada.py": 95}
    staff.grade("c", files={path: text for path, text in changed.items() if "cy" not in path})
    staff.grade("c", files=changed)
    table = staff.table()
    assert table.pop("bob").endswith("several_candidates")
    assert table == {"ada": "90 several_attempts", "cy": "30", "eve": "50 not_on_roster"}


def test_an_accepted_namesake_is_flagged_again_when_a_third_comes(staff):
    staff.grade("two", files={"two/eve.py": 20})
    staff.decide("accept", "eve")
    assert staff.postable()["eve"] == 50
    staff.grade("three", files={"three/eve.py": 30})
    assert "eve" not in staff.postable()


def test_namesakes_are_told_apart_or_joined(staff):
    staff.grade("two", files={"two/eve.py": 20}, forget=["roster"])
    [other] = (student for student in staff.table() if student.startswith("eve-"))
    assert f"May be the same student as {other}" in staff.decide("show", "eve")
    staff.adjust("eve,1,One", f"{other},2,Two")
    staff.decide("different", "eve", other)
    assert staff.postable() == {"ada": 90, "eve": 51, other: 22}
    assert staff.export(GRADEBOOK) == {"ada": "90"}  # nothing shows which of them is the gradebook's Eve
    with pytest.raises(UsageError, match="Decision 1 says that they differ"):
        staff.decide("same", "eve", other)
    staff.decide("undo", 1)
    staff.decide("same", "eve", other)
    assert staff.postable() == {"ada": 90, "eve": 23} and not list(staff.out.glob(f"students/{other}*"))
    staff.decide("undo", 2)
    assert "Two" not in staff.page("eve") and "One" not in staff.page(other)


def test_a_join_by_the_roster_stays_undone(staff):
    staff.grade("late", files={"late/cy.py": 100})
    assert "same cy, cy-" in staff.decide("show", "cy")
    staff.decide("undo", 1)
    staff.grade("late", "c")
    assert staff.table()["cy"] == "no_submission ambiguous_identity"


def test_a_stranger_can_be_said_to_be_an_absent_student(staff):
    staff.decide("zero", "cy")
    staff.decide("same", "cy", "eve")
    assert staff.export(GRADEBOOK) == {"ada": "90", "cy": "50"}


def test_a_withdrawn_student_stays_out_but_their_new_work_is_kept(staff):
    staff.decide("withdraw", "ada")
    assert staff.grade("c", files={"c/ada.py": 100}).remarks == {"Withdrawn, but handed in new work": ["ada"]}
    assert "ada" not in staff.table()
    staff.decide("undo", 1)
    staff.grade()
    assert staff.table()["ada"] == "100"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("accept eve nobody", "no student has the id 'nobody'"),
        ("accept eve ada", "ada has no flag"),
        ("accept cy", "no score to accept"),
        ("zero cy ada", "ada handed in work"),
        ("zero --flag refused", "Nobody has the flag"),
        ("choose bob", "--attempt N or --file PATH"),
        ("choose bob --attempt 1", "cannot count for bob"),
        ("choose bob --file three.py", "holds one.py, two.py"),
        ("same ada ada", "two or more"),
        ("undo 7", "no decision 7"),
        ("undo ada", "numbers"),
        ("withdraw", "Name the students"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused_whole(staff, arguments, words):
    with pytest.raises(UsageError, match=words):
        staff.decide(*arguments.split())
    assert "0 decisions" in staff.decide()


def test_a_decision_needs_a_reason(staff):
    with pytest.raises(UsageError, match="--why"):
        staff.decide("accept", "eve", why=" ")
