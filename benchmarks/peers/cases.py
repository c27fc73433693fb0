"""The test that both peers run, on our public and hidden cases."""

from pathlib import Path
from textwrap import dedent


def source_of_test(exercise: str, cases: Path) -> str:
    """Shapes, then values, stopping at the first wrong case. `cases` is a pickle, the quickest to load."""
    pairs = "zip(expected, got, strict=True)" if "gradient" in exercise else "[(expected, got)]"
    return dedent(f"""\
        import pickle
        import numpy

        with open({str(cases)!r}, "rb") as file:
            cases = pickle.load(file)[{exercise!r}]
        for arguments, expected in cases:
            got = {exercise}(*arguments)
            for right, answer in {pairs}:
                assert numpy.shape(answer) == numpy.shape(right)
                assert numpy.allclose(answer, right, rtol=1e-5, atol=1e-7)
        """)
