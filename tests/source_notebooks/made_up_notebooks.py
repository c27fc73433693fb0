"""A made-up Otter master and a made-up nbgrader source notebook, and ways to fill in their stubs."""

import json
import textwrap


def cell(kind, text, output=None, **metadata):
    made = {"cell_type": kind, "metadata": metadata, "source": textwrap.dedent(text).strip("\n")}
    if kind == "code":
        shown = {
            "output_type": "execute_result",
            "execution_count": 1,
            "metadata": {},
            "data": {"text/plain": output},
        }
        made |= {"execution_count": None, "outputs": [shown] if output else []}
    return made


def code(text, output=None, **metadata):
    return cell("code", text, output, **metadata)


def text(words, **metadata):
    return cell("markdown", words, **metadata)


def notebook(*cells):
    flat = [one for item in cells for one in (item if isinstance(item, list) else [item])]
    return json.dumps({"cells": flat, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def block(name, *cells):
    return [cell("raw", f"# BEGIN {name}"), *cells, cell("raw", f"# END {name}")] if cells else []


def question(name, prompt, solution, *tests, settings=""):
    opening = cell("raw", f"# BEGIN QUESTION\nname: {name}\n{settings}")
    return [
        opening,
        text(prompt),
        *block("SOLUTION", solution),
        *block("TESTS", *tests),
        cell("raw", "# END QUESTION"),
    ]


def flags(name, points=None, **kinds):
    return {
        "nbgrader": {
            "grade_id": name,
            "schema_version": 3,
            **kinds,
            **({"points": points} if points is not None else {}),
        }
    }


def answer(name, source):
    return code(source, **flags(name, solution=True))


def graded(name, points, source):
    return code(source, **flags(name, points, grade=True, locked=True))


def cells_of(data):
    return [one | {"source": "".join(one["source"])} for one in json.loads(data)["cells"]]


def edited(data, replacements, *, without=(), bare=False):
    """The notebook with each text replaced once, without the cells that hold any of `without`.

    With `bare`, its cells lose their metadata and ids, as they do when they are pasted.
    """
    cells = [one for one in cells_of(data) if not any(part in one["source"] for part in without)]
    for old, new in replacements.items():
        found = next(one for one in cells if old in one["source"])
        found["source"] = found["source"].replace(old, new, 1)
    if bare:
        cells = [cell(one["cell_type"], "") | {"source": one["source"]} for one in cells]
    return notebook(cells)


MODEL_ANSWER = "One very tall plant pulls the mean upwards, and it leaves the median where it was before."
HEIGHTS = {"heights.csv": "1.5\n2.5\n3.0\n9.0\n"}
OTTER = notebook(
    cell(
        "raw",
        """
        # ASSIGNMENT CONFIG
        files: [heights.csv, absent.png]
        solutions_pdf: true
        generate: {seed: 7, token: s3cr3t-t0ken}
        """,
    ),
    text("# Plants\n\nA made-up lab."),
    code("import numpy as np\n%matplotlib inline\nheights = np.loadtxt('heights.csv')"),
    code("def near(a, b):\n    return abs(a - b) < 1e-6"),
    code("an_error_on_purpose + 1"),
    question(
        "mean",
        "Set `average` to the mean height.",
        code("average = heights.mean() # SOLUTION"),
        code("# It should be between the least and the greatest.\n1 < average < 9", "np.True_"),
        code("# HIDDEN\nnp.isclose(average, 4.0000000417)", "True"),
        code("# HIDDEN\nassert near(average, 4.0000000418)"),
        settings="points: 3",
    ),
    text("The name `average` is now used again."),
    code("average = 'gone'"),
    question(
        "scale",
        "Write `scale(x)`, which doubles and adds one.",
        code("def scale(x):\n    # BEGIN SOLUTION\n    return 2 * x + 1\n    # END SOLUTION"),
        code(
            '""" # BEGIN TEST CONFIG\npoints: 0.5\nfailure_message: Try it by hand.\n'
            '""" # END TEST CONFIG\nscale(np.float64(1))',
            "3.0",
        ),
        code(
            '""" # BEGIN TEST CONFIG\npoints: 1.5\nhidden: true\n""" # END TEST CONFIG\n'
            "expected = 183555\nassert scale(91777) == expected"
        ),
    ),
    question(
        "draw",
        "Draw one number into `drawn`.",
        code("np.random.seed(7) # SEED\ndrawn = np.random.rand() # SOLUTION"),
        code("0 <= drawn < 1", "True"),
        code("# HIDDEN\nround(drawn, 4)", "0.0763"),
        settings="points: 2\nall_or_nothing: true",
    ),
    question(
        "why", "Why is the mean above the median?", text(MODEL_ANSWER), settings="manual: true\npoints: 4"
    ),
    text("That is all."),
)
OTTER_ANSWERS = {
    "average = ...": "average = sum(heights) / len(heights)",
    "    ...": "    return x + x + 1",
    "drawn = ...": "drawn = np.random.random()",
    "_Type your answer here, replacing this text._": "Because of the $9$.",
}

NBGRADER = notebook(
    text("# Squares\n\nA made-up problem set."),
    code("import numpy as np\nfrom helpers import require_sorted\nlimit = 4", **flags("setup", locked=True)),
    text("Write `squares(n)`. It raises ValueError below 1."),
    answer(
        "squares",
        """
        def squares(n):
            ### BEGIN SOLUTION
            if n < 1:
                raise ValueError("too few")
            return [i * i for i in range(1, n + 1)]
            ### END SOLUTION
        """,
    ),
    graded(
        "squares_values",
        2,
        """
        from nose.tools import assert_equal, assert_raises
        first = squares(limit)
        assert_equal(first, [1, 4, 9, 16])
        require_sorted(first)
        assert_raises(ValueError, squares, 0)
        ### BEGIN HIDDEN TESTS
        assert_equal(squares(5171)[-1], 26739241)
        ### END HIDDEN TESTS
        """,
    ),
    text("Write `total(n)` with `squares`, and set `both` to twice `first`."),
    answer(
        "total",
        """
        def total(n):
            ### BEGIN SOLUTION
            return sum(squares(n))
            ### END SOLUTION
        ### BEGIN SOLUTION
        both = first + first
        ### END SOLUTION
        """,
    ),
    graded(
        "uses_squares",
        1,
        """
        kept = squares
        del squares
        try:
            total(1)
        except NameError:
            pass
        else:
            raise AssertionError("total does not call squares")
        finally:
            squares = kept
        """,
    ),
    graded("partial", 2, "score = (total(3) == 14) + (len(both) == 8)\nscore"),
    graded(
        "autotest",
        1,
        "### AUTOTEST total(2)\n### BEGIN HIDDEN TESTS\n### HASHED AUTOTEST total(33); both\n"
        "### END HIDDEN TESTS",
    ),
    text("Write the class `Tally`, and save `tally.txt`."),
    answer(
        "tally",
        """
        class Full(Exception):
            pass

        class Tally(list):
            ### BEGIN SOLUTION
            def add(self, item):
                if len(self) == 2:
                    raise Full("no room")
                print("added", item)
                self.append(item)
            def __mul__(self, times):
                return len(self) * times
            ### END SOLUTION

        ### BEGIN SOLUTION
        open("tally.txt", "w").write("two")
        ### END SOLUTION
        """,
    ),
    graded(
        "objects",
        3,
        """
        import contextlib, inspect, io
        one = Tally()
        with contextlib.redirect_stdout(io.StringIO()) as out:
            one.add(1); one.add(2)
        assert out.getvalue() == "added 1\\nadded 2\\n"
        assert isinstance(one, Tally) and isinstance(one, list) and type(one) is Tally and one * 3 == 6
        try:
            one.add(3)
        except Full as error:
            assert str(error) == "no room"
        else:
            assert False
        assert "raise" in inspect.getsource(Tally.add) and "Tally" in dir()
        assert open("tally.txt").read() == "two"
        """,
    ),
    text("Say why the squares grow."),
    text(f"BEGIN SOLUTION\n{MODEL_ANSWER}\nEND SOLUTION", **flags("explain", 2, grade=True, solution=True)),
    text(
        "Tell a story.\nBEGIN MARK SCHEME\nA dragon earns one mark.\nEND MARK SCHEME",
        **flags("story", 1, task=True, locked=True),
    ),
)
HELPERS = {
    "helpers.py": "def require_sorted(items):\n    assert items == sorted(items)\n",
    "answers.txt": "not for students",
}
