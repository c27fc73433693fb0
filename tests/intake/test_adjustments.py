"""adjustments.csv as staff type it."""

import pytest

from grader.classroom.adjustments import adjusted, read_adjustments
from grader.errors import UsageError
from grader.model.result import Adjustment, Result
from grader.model.submission import Flag

HEADER = "student,points,reason\n"


@pytest.fixture
def read(tmp_path):
    def read(text, students=("josé", "bob")):
        (tmp_path / "adjustments.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_adjustments(tmp_path / "adjustments.csv", students)

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'josé,-2.5,"late, twice"\n',
        HEADER + "JOSE\u0301, −2.5, late, twice",
        HEADER + '"josé" , "-2,5" , "late, twice" \n',
        "Week 3\r\n\r\nReason;Student;Points\r\nlate, twice;josé;-2,5\r\n;;\r\n".encode("cp1252"),
        "student\tpoints\treason\njosé\t-2.50\tlate, twice\n".encode("utf-16"),
    ],
)
def test_however_it_was_saved(read, text):
    assert read(text) == {"josé": (Adjustment(-2.5, "late, twice"),)}


def test_no_file_and_no_rows_mean_none(read, tmp_path):
    assert read_adjustments(tmp_path / "adjustments.csv", ["bob"]) == read("") == read(HEADER) == {}


@pytest.mark.parametrize(
    ("student", "cell"),
    [("=1+1", "'=1+1"), ("=1+1", "=1+1"), ("a;-b", "a;'-b"), ("a\x1bb", "a b"), ("007", "7")],
)
def test_an_id_copied_from_the_grades(read, student, cell):
    assert list(read(f"{HEADER}{cell},1,why\n", [student, "bob"])) == [student]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("eve,1,why", "no student"),
        (",1,why", "no student"),
        ("bob,1,", "needs a reason"),
        ("bob,,why", "clear number"),
        ("bob,10%,why", "clear number"),
        ("bob,nan,why", "clear number"),
        ('bob,"1,250",why', "clear number"),
        ("bob,2,5,why", "write 2.5"),
    ],
)
def test_an_unclear_row_names_its_line(read, row, message):
    with pytest.raises(UsageError, match=f"line 5.*{message}"):
        read(f'{HEADER}bob,1,"two\nlines"\n\n{row}\n')


@pytest.mark.parametrize(
    ("raw", "flag", "points", "score"),
    [
        (80, None, [0.1, 0.2], 80.3),
        (100, None, [5], 105),
        (3, None, [-10], 0),
        (0, "unreadable", [40], 40),
        (None, "no_submission", [70], 70),
        (None, "no_submission", [-5], None),
        (None, "grader_fault", [5], None),
    ],
)
def test_the_score_follows_from_the_raw_score(raw, flag, points, score):
    flags = (Flag(flag, ""),) if flag else ()
    result = Result(assignment="ridge", student="bob", score=raw, raw_score=raw, max_score=100, flags=flags)
    adjustments = tuple(Adjustment(each, "why") for each in points)
    once = adjusted(result, adjustments)
    assert (once.score, once.raw_score, once.flags) == (score, raw, flags)
    assert adjusted(once, adjustments) == once
    assert adjusted(once, ()) == result
