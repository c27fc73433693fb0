"""A notebook with written questions goes through `new`, `grade`, the marking screens and `export`."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_raw_cell
from support.commands import grade, grader
from support.stand_in import Staff


def question(name, points, prompt, solution, *tests):
    config = f"# BEGIN QUESTION\nname: {name}\npoints: {points}\nmanual: {not tests}"
    cells = [new_raw_cell(config), new_markdown_cell(prompt), new_raw_cell("# BEGIN SOLUTION"), solution]
    checks = [new_raw_cell("# BEGIN TESTS"), *tests, new_raw_cell("# END TESTS")] if tests else []
    return [*cells, new_raw_cell("# END SOLUTION"), *checks, new_raw_cell("# END QUESTION")]


MASTER = [
    new_code_cell("import matplotlib.pyplot as plt"),
    *question(
        "total", 90, "Add 1 and 2.", new_code_cell("total = 3 # SOLUTION"), new_code_cell("assert total == 3")
    ),
    *question("why", 6, "Why is $n^2$ large?", new_markdown_cell("It grows quadratically.")),
    *question("draw", 4, "Draw the total.", new_code_cell("plt.plot([0, total]) # SOLUTION")),
]


def test_from_notebook_to_gradebook(tmp_path, serve):
    course = tmp_path / "course"
    nbformat.write(new_notebook(cells=MASTER), tmp_path / "master.ipynb")
    grader("new", "essay", "--from", tmp_path / "master.ipynb", "--course", course)

    def handed_in(total, why=None, draw=None):
        notebook = nbformat.read(course / "assignments/essay/essay.ipynb", 4)
        for prompt, answer in (("Add 1", f"total = {total}"), ("Why is", why), ("Draw the", draw)):
            position = next(at for at, cell in enumerate(notebook.cells) if prompt in cell.source)
            notebook.cells[position + 1].source = answer or notebook.cells[position + 1].source
        return nbformat.writes(notebook)

    same = "Since $n \\cdot n$ grows.", "plt.plot([0, total])"
    files = {
        "ada.ipynb": handed_in(3, *same),
        "ben.ipynb": handed_in(3, *same),
        "cyd.ipynb": handed_in(-4, None, same[1]),
        "dov.ipynb": handed_in(12),
    }
    grade(tmp_path, files, name="essay", course=course)
    staff, gradebook = Staff(tmp_path), "Username,Regularization\nada,\nben,\ncyd,\n"
    assert staff.export(gradebook) == {}

    tam, _ = serve(staff)
    tam.open("/answers", question="total")
    assert tam.text.count("fails test 1 1") == 2  # two mistakes, and so no points back for both at once
    tam.follow("fails test 1")
    assert "total = 12" in tam.text or "total = -4" in tam.text
    tam.mark("why", "left blank", points="0")
    tam.mark("draw", "left blank", points="0")
    short = tam.item("why", "Too short", "-1")
    tam.find("why", "Since")
    assert all(text in tam.text for text in ("large?", "quadratically", "2 students, identical"))
    tam.submit(item=short)
    tam.open("/next", question="draw")
    for _ in range(2):  # the same code drew another figure for cyd
        assert 'src="data:image/png' in tam.html
        tam.submit(points="4" if "identical" in tam.text else "1", **{"line-0-1": "Label the axes."})
    assert staff.export(gradebook) == {"ada": "99", "ben": "99", "cyd": "1"}

    grade(tmp_path, {"cyd.ipynb": handed_in(3, "Now I know.", same[1])}, name="essay", course=course)
    assert staff.export(gradebook) == {"ada": "99", "ben": "99"}
    assert "Too short" in staff.page("ada") and "Label the axes." in staff.page("cyd")
    assert "quadratically" not in staff.page("ada")
