import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.stand_in import manifest

from grader.errors import UnreadableError
from grader.intake.file_choice import choose_script
from grader.intake.student_files import choose_work
from grader.loading.dependencies import Plan
from grader.loading.statements import Source, read_statements

TODO = "# YOUR CODE HERE\n    raise NotImplementedError"


def script(cost=TODO, slope=TODO, doc="Doc."):
    return (
        f'import numpy as np\n\n\ndef cost(X):\n    """{doc}"""\n    {cost}\n\n\n'
        f'def slope(\n    X,\n):\n    r"""{doc}"""\n    {slope}\n'
    )


def notebook(text):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in text.split("\n\n\n")]})


STUB = script()
WORKED = script("return 1", "return 2")
OTHER = script("return 1", "return 3")
RELEASED = {
    "hw.py": STUB,
    "hw.ipynb": notebook(script(doc="An earlier wording.")),
    "checks.py": "cost = exercise('cost')\ndef test_cost(cost): pass",
    "plots.py": "from hw import cost, slope",
    "test_hw.py": "from checks import *",
    "conftest.py": "",
    "README.md": "```\ndef cost(X):\n    ...\n```",
    "assignment.json": '{"exercises": ["cost", "slope"]}',
    "cases/cost.json": "{}",
    ".grader/example.py": OTHER,
}


def pick(files):
    files = {name: data if isinstance(data, bytes) else data.encode() for name, data in files.items()}
    return choose_script(files, assignment="hw", exercises=["cost", "slope"], stub=STUB)[0]


def kinds(work):
    return [flag.kind for flag in work.flags]


@pytest.mark.parametrize("rest", [{}, RELEASED], ids=["alone", "in the released folder"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hw.py", WORKED),
        ("hw.ipynb", notebook(WORKED)),
        ("HW1 (2).IPYNB", notebook(WORKED)),
        ("hw1.ipynb.json", notebook(WORKED)),
        ("hw1.py.txt", WORKED),
        ("answers.txt", WORKED),
        ("answers", WORKED),
        ("HW3 J. Doe", WORKED),
        ("hw.ipnyb", notebook(WORKED)),
        ("hw.text", WORKED.encode("utf-16")),
        ("hw.md", f"# Mine\n\n```python\n{WORKED}```\n"),
        ("week 3/mine.py", script(slope="return 2")),
        ("test_mine.py", WORKED),
        ("mine.py", "cost = lambda X: 1"),
        ("mine.py", "def cost(X): return 1"),
        ("mine.py", "def cost(X)\n    return ("),
        ("mine.py", "def costs(X):\n    return 1"),
    ],
)
def test_the_worked_file_is_found(rest, name, text):
    work = pick(rest | {name: text})
    assert (work.file, work.flags, work.beside) == (name, (), {})


@pytest.mark.parametrize("files", [{"hw.py": STUB}, RELEASED, RELEASED | {"hw.m": "function J = cost(X)"}])
def test_an_untouched_stub_is_flagged(files):
    work = pick(files)
    assert (work.file[:3], kinds(work)) == ("hw.", ["untouched"])


@pytest.mark.parametrize("fence", ["```{python}", "```python", "```", "~~~py", "```{code-cell} ipython3"])
def test_markdown_gives_its_python_blocks_on_their_own_lines(fence):
    text = f"It's mine\n{fence}\n{WORKED}{fence[:3]}\ndef slope is next\n```r\ncost = 1\n```\n"
    work = pick(RELEASED | {"hw.qmd": text})
    assert (work.file, work.flags, work.cells[0].text.rstrip()) == ("hw.qmd", (), f"\n\n{WORKED.rstrip()}")


CONFLICT = "<<<<<<< HEAD\n    return 1\n=======\n    return 2\n>>>>>>> main\n"


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"hw.py": f"def cost(X):\n{CONFLICT}"}, "hw.py, line 2"),
        ({"hw.ipynb": notebook(f"{WORKED}\n\n\n{CONFLICT}")}, "hw.ipynb, cell 4, line 2"),
        ({"hw.py": "import tools\n" + WORKED, "tools.py": f"def f():\n{CONFLICT}"}, "tools.py, line 2"),
    ],
)
def test_a_merge_conflict_is_named(files, place):
    (flag,) = pick(files).flags
    assert flag.message.startswith(f"{place} is a git conflict marker")


@pytest.mark.parametrize(
    "files",
    [
        {"hw.py": script("return 1", "return 2", doc=f"\n{CONFLICT}")},
        {"hw.py": WORKED, "hw.py.bak": OTHER, "hw.html": f"<pre>{OTHER}", "scratch.py": CONFLICT},
        {"hw.py": script("return 1"), "README.md": f"```\n{OTHER}```", "out.json": json.dumps({"a": OTHER})},
    ],
)
def test_what_cannot_change_the_grade_is_not_flagged(files):
    work = pick(files)
    assert (work.file, work.flags) == ("hw.py", ())


def test_unfinished_work_beside_an_unopened_archive_is_flagged():
    assert kinds(pick({"hw.py": script("return 1"), "rest.7z": ""})) == ["unreadable"]


@pytest.mark.parametrize(
    ("winner", "loser", "text"),
    [
        ("z.py", "hw.py", script("return 5")),
        ("hw.py", "a.py", OTHER),
        ("z.py", "old/a.py", OTHER),
        ("HW (10).py", "hw (9).py", OTHER),
        ("hw-Copy1.py", "hw.py", OTHER),
        ("a.py", "b.py", OTHER),
        ("a.py", "a-1.py", OTHER),
    ],
)
def test_two_worked_files_are_settled_by_rule_and_flagged(winner, loser, text):
    for files in ({winner: WORKED, loser: text}, {loser: text, winner: WORKED}):
        work = pick(files)
        assert (work.file, kinds(work)) == (winner, ["several_candidates"])
        assert loser in work.flags[0].message


@pytest.mark.parametrize(
    "copy", [script("return 1  # one", "return 2", "Mine.") + "X = 5", script("return 1")]
)
def test_the_same_work_twice_needs_no_flag(copy):
    work = pick({"hw.ipynb": notebook(WORKED), "hw.py": copy})
    assert (work.file, work.flags) == ("hw.ipynb", ())


def test_the_same_functions_with_different_constants_are_flagged():
    text = script("return K", "return 2")
    assert kinds(pick({"a.py": text + "K = 1", "b.py": text + "K = 2"})) == ["several_candidates"]


def test_staff_choose_between_files():
    files = {"hw.py": WORKED, "old/b.py": "import tools\n" + OTHER, "old/tools.py": ""}
    files = {name: text.encode() for name, text in files.items()}
    work, _ = choose_work(files, manifest(), "old/b.py")
    assert (work.file, work.flags, list(work.beside)) == ("old/b.py", (), ["tools.py"])
    with pytest.raises(UnreadableError, match=r"c\.py was chosen.*old/b\.py"):
        choose_work(files, manifest(), "c.py")


def test_prose_is_not_an_import():
    assert kinds(pick({"hw.py": '"""\nfrom old notes"""\n' + WORKED, "old.py": OTHER})) == [
        "several_candidates"
    ]


@pytest.mark.parametrize("helper", ["def cost(X):\n    return 1", OTHER])
def test_a_helper_is_no_rival(helper):
    work = pick({"main.py": "from hw import cost\ndef slope(X):\n    return 2", "hw.py": helper})
    assert (work.file, work.flags, list(work.beside)) == ("main.py", (), ["hw.py"])


def test_a_file_that_only_uses_the_work_is_not_graded():
    work = pick({"hw.ipynb": notebook("from mine import *\nprint(cost(1))"), "mine.py": WORKED})
    assert (work.file, work.flags) == ("mine.py", ())


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("mine.ipynb", notebook(WORKED)[:20], "cut off"),
        ("hw.ipynb", "", "empty"),
        ("mine.py", "<html>", "HTML"),
        ("mine.pdf", "%PDF", "not a script"),
        ("mine.rar", "Rar!", "not a script"),
        ("mine.ipnyb", notebook(WORKED)[:-9], "cut off"),
        ("mine.py", "import marimo\napp = marimo.App()\n@app.cell\ndef _():\n    def cost(X): ...", "marimo"),
    ],
)
def test_damaged_work_beside_a_stub_is_flagged(name, data, cause):
    (flag,) = pick(RELEASED | {name: data}).flags
    assert flag.kind == "unreadable"
    assert name in flag.message
    assert cause in flag.message


def test_damage_beside_work_is_flagged_only_if_it_may_hold_work():
    assert kinds(pick({"hw.py": WORKED, "hw.ipynb": notebook(OTHER)[:-9]})) == ["unreadable"]
    assert (
        kinds(pick({"hw.py": script("return 1"), "Untitled.ipynb": notebook(""), "a.py": "", "hw.pdf": ""}))
        == []
    )


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no Python"),
        ({"data.csv": "1,2"}, "data.csv"),
        ({"hw.pdf": "%PDF"}, "PDF"),
        ({"a.py": "", "b": ""}, "empty"),
    ],
)
def test_nothing_to_grade(files, cause):
    with pytest.raises(UnreadableError, match=cause):
        pick(files)


def test_only_what_the_code_can_use_lies_beside_it():
    uses = 'import tools, common\nload("my data.csv"); load(f"{n}.npy"); listdir("parts/")  # not notes.txt\n'
    wanted = {
        "tools.py": "import deep",
        "deep.py": "open('k.txt')",
        "k.txt": "",
        "my data.csv": "",
        "1.npy": "",
        "parts/a": "",
    }
    unused = {"notes.txt": "", "big.csv": "", "other.py": "x = 1", "other.ipynb": notebook("x = 1")}
    files = {f"week/{name}": text for name, text in ({"hw.py": uses + WORKED} | wanted | unused).items()}
    assert pick(files | {"common.py": "x = 1"}).beside.keys() == {*wanted, "common.py"}


JUNK = [
    b'"""',
    b"'",
    b"(",
    b"]",
    b"\\",
    b"\0",
    b"\xff",
    b"\n",
    b"\r",
    b"\t",
    b"%",
    b"!",
    b"@",
    b"{",
    b"\\ud800",
    b";",
    b"\f",
]
damage = st.tuples(
    st.floats(0, 1), st.sampled_from([0, 0, 1, 9, 999]), st.sampled_from(JUNK) | st.binary(max_size=3)
)


@settings(max_examples=500)
@given(st.sampled_from([WORKED, notebook(WORKED)]), st.lists(damage, min_size=1, max_size=4), st.booleans())
def test_damage_gives_work_or_a_clear_message(text, damages, alone):
    data = text.encode()
    for where, removed, inserted in damages:
        at = int(where * len(data))
        data = data[:at] + inserted + data[at + removed :]
    try:
        work = pick({"mine.py": data} | ({} if alone else RELEASED))
    except UnreadableError as error:
        assert alone
        assert str(error).startswith("mine.py ")
    else:
        statements = read_statements(Source(work.file, work.cells, "graded"))
        assert all(not statement.error or statement.error.place.line > 0 for statement in statements)
        assert Plan(statements, ["cost", "slope"], hurried=False).kept <= set(statements)
