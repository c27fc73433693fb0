"""What crosses between the two processes, and how it is compared."""

import collections
import datetime
from contextlib import closing, suppress
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.execution.arguments import Unpacked, pack
from grader.execution.launchers import SubprocessLauncher
from grader.execution.limits import TimeBudget, Watchdog
from grader.execution.protocol import Batch
from grader.execution.remote_session import Exposure, RemoteSession
from grader.model.submission import Cell, Work
from grader.values.comparison import Pairing, lined_up, targets_of
from grader.values.display import Display, contrast, imports_for, path_to, source_of
from grader.values.outline import outline_of
from grader.values.tolerance import tolerances
from grader.values.tree import MALFORMED, Wire, from_wire, to_wire

seeded = settings(suppress_health_check=list(HealthCheck))

Point = collections.namedtuple("Point", "x y")
ZONES = st.sampled_from([None, datetime.UTC, ZoneInfo("Europe/Oslo")])
MOMENTS = st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2100, 1, 1), timezones=ZONES)
DTYPES = ["?", "i1", "i8", "u8", "f2", "f4", "f8", "c16", "U3", "S2", "M8[D]", "M8[M]", "M8[ns]", "m8[s]"]
SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
KEYS = (
    st.none()
    | st.integers()
    | st.text(max_size=3)
    | st.dates()
    | st.tuples(st.integers(), st.text(max_size=1))
)
COLUMNS = {
    "float64": st.floats(-9, 9) | st.just(np.nan),
    "int64": st.integers(-(2**63), 2**63 - 1),
    "bool": st.booleans(),
    "Int64": st.none() | st.integers(-(2**62), 2**62),
    "boolean": st.none() | st.booleans(),
    "string": st.none() | st.text("ab", max_size=2),
    "str": st.text("ab", max_size=2),
    "category": st.sampled_from(["low", "high", None]),
    "object": st.sampled_from([None, np.nan, "a", 1, 2.5, (1, 2)]),
    "datetime64[s]": st.sampled_from([None, "2024-01-05", "1999-12-31 23:59"]),
    "datetime64[us, Europe/Oslo]": st.sampled_from([None, "2024-01-05", "2024-07-01 12:00"]),
    "timedelta64[ms]": st.sampled_from([None, "1 days", "3 s"]),
    "period[M]": st.sampled_from(["2024-01", "2025-06"]),
}


@st.composite
def tables(draw):
    rows = draw(st.integers(0, 3))

    def column():
        dtype = draw(st.sampled_from(sorted(COLUMNS)))
        return pd.Series(draw(st.lists(COLUMNS[dtype], min_size=rows, max_size=rows)), dtype=dtype)

    index = draw(
        st.sampled_from(
            [
                pd.RangeIndex(rows),
                pd.Index([7, 2, 5][:rows], dtype="int64"),
                pd.Index(list("xyz")[:rows], name="key"),
                pd.date_range("2024-01-01", periods=rows),
                pd.MultiIndex.from_arrays([list("aab")[:rows], [1, 2, 1][:rows]], names=["p", "q"]),
            ]
        )
    )
    if draw(st.booleans()):
        return column().set_axis(index).rename(draw(st.sampled_from([None, "price"])))
    return pd.DataFrame({name: column() for name in draw(st.sampled_from(["b", "ba", [2, 1]]))}).set_axis(
        index
    )


LEAVES = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | st.complex_numbers(),
    st.text(max_size=3) | st.binary(max_size=3) | st.integers(2**53, 10**400),
    st.dates() | MOMENTS | st.timedeltas() | st.times(),
    st.sampled_from(
        [Decimal("1.10"), Fraction(1, 3), range(2, 9, 3), pd.NA, pd.NaT, pd.Timestamp("2024-01-05")]
    ),
    arrays.arrays(st.sampled_from(DTYPES), SHAPES),
    st.sampled_from(DTYPES).flatmap(lambda dtype: arrays.arrays(dtype, ())).map(lambda array: array[()]),
    st.sets(KEYS, max_size=3) | st.frozensets(st.integers(), max_size=3),
    tables(),
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.dictionaries(KEYS, inner, max_size=2),
        st.builds(Point, inner, inner),
        st.lists(inner, max_size=2).map(collections.deque),
        st.dictionaries(KEYS, inner, max_size=2).map(collections.OrderedDict),
    ),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def echoed():
    """Stores a value as a case, sends it to a student's function that returns it, and gives the reply."""
    work = Work("echo.py", (Cell(None, "def echo(value):\n    return value\n"),))
    with closing(SubprocessLauncher(["pandas"])) as launcher, closing(Watchdog(1024)) as watchdog:
        session = RemoteSession(
            work, launcher, watchdog, given="", wanted=["echo"], data={}, everything=False
        )

        def echo(value):
            batch = Batch("echo", pack(from_wire(to_wire([(value,)]))), 10_000)
            return session.answer(batch, 1, TimeBudget(60), Exposure.SHOWN).answers

        yield echo
        session.close()


def assert_same(one, other):
    assert type(one).__name__ == type(other).__name__
    if isinstance(one, pd.DataFrame | pd.Series):
        (pd.testing.assert_frame_equal if one.ndim == 2 else pd.testing.assert_series_equal)(
            one, other, check_exact=True
        )
    elif isinstance(one, dict):
        assert_same(list(one.items()), list(other.items()))
    elif isinstance(one, list | tuple | collections.deque):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, set | frozenset):
        assert one == other
    else:
        assert (repr(one), getattr(one, "dtype", None)) == (repr(other), getattr(other, "dtype", None))


def difference(expected, got, ordered=True):
    """None if the answer is right, and otherwise the first place where it is not."""
    wires = [value if isinstance(value, Wire) else to_wire([value]) for value in (expected, got)]
    (right, given), vector = map(outline_of, wires), wires[0].vector()
    pairing = Pairing(right, given, ordered=ordered)
    if mismatch := pairing.pair(right.nodes[0], given.nodes[0]):
        return (
            f"{path_to(mismatch.expected, right.nodes[0])} {contrast(mismatch, *map(Display, wires))}".strip()
        )
    with np.errstate(all="ignore"):
        gaps = np.abs(lined_up(vector, wires[1].vector(), pairing.sources) - targets_of(vector))
        return None if (gaps <= tolerances(right, vector, 1e-4, 1e-6)).all() else "a number"


@settings(seeded, max_examples=300)
@given(VALUES)
def test_any_value_comes_back_equal_and_of_the_same_type(echoed, value):
    reply = echoed(value)
    assert_same(from_wire(reply)[0], value)
    assert difference(value, reply) is None
    msgspec.json.encode(Display(reply).json(outline_of(reply).nodes[0]))


def with_one_leaf_changed(value, data):
    """The least change that matters: 1 for an integer, one unit for a date, and 1% or 0.01 for a float."""
    if isinstance(value, pd.DataFrame):
        name = data.draw(st.sampled_from(list(value)))
        changed = value.copy()
        changed[name] = with_one_leaf_changed(value[name], data)
        return changed
    if isinstance(value, pd.Series):
        items = with_one_leaf_changed(
            [None if item is pd.NA else item for item in value.astype(object)], data
        )
        return pd.Series(items, value.index, dtype=object)
    if isinstance(value, np.ndarray):
        items = with_one_leaf_changed(list(value.ravel()), data)
        return np.fromiter(items, object).reshape(value.shape)
    if isinstance(value, dict):
        return dict(zip(value, with_one_leaf_changed(list(value.values()), data), strict=True))
    if isinstance(value, list | tuple | set | frozenset | range | collections.deque):
        assume(value)
        items, at = list(value), data.draw(st.integers(0, len(value) - 1))
        items[at] = with_one_leaf_changed(items[at], data)
        return (
            {tuple(one) if isinstance(one, list) else one for one in items}
            if isinstance(value, set | frozenset)
            else items
        )
    if value is None or pd.isna(value):
        return 0
    if isinstance(value, str | bytes):
        return value + (b"x" if isinstance(value, bytes) else "x")
    if isinstance(value, np.datetime64 | np.timedelta64):
        return (np.asarray(value).view(np.int64) ^ 1).view(value.dtype)
    if isinstance(value, datetime.date | datetime.timedelta):
        step = datetime.timedelta(1 if type(value) is datetime.date else 0, 0, 1)
        with suppress(OverflowError):
            return value + step
        return value - datetime.timedelta(1)
    if isinstance(value, datetime.time):
        return value.replace(microsecond=value.microsecond ^ 1)
    if isinstance(value, int | np.integer | np.bool_ | pd.Period):
        return (value if isinstance(value, pd.Period) else int(value)) + 1
    number = complex(value)
    return number * 0.99 - (0.01 if number.real >= 0 else -0.01) if np.isfinite(number) else 0


@settings(seeded, max_examples=300)
@given(VALUES, st.data())
def test_a_change_to_any_one_leaf_is_noticed(echoed, value, data):
    assert difference(value, echoed(with_one_leaf_changed(value, data)))


@settings(seeded, max_examples=100)
@given(VALUES)
def test_a_snippet_makes_an_equal_value(value):
    source, namespace = source_of(value), {"np": np}
    assume("deque" not in source and "OrderedDict" not in source)  # their items are written by repr
    exec("\n".join(imports_for(source)), namespace)
    assert difference(value, eval(source, namespace)) is None


MEANS = pd.Series([1.5, 2.5], pd.Index(["Lima", "Oslo"], name="city"))
FRAME = pd.DataFrame({"a": [1, 2], "b": ["x", None]}, [4, 9])


@pytest.mark.parametrize(
    ("expected", "got"),
    [
        (np.eye(2), [(1, 0), np.array([False, True])]),
        (np.zeros((0, 3)), []),
        (28, 28.000000000000004),
        (2**60, 2.0**60),
        (np.datetime64("2024-01-05"), np.datetime64("2024-01-05T00:00:00.000000000")),
        (datetime.date(2024, 1, 5), pd.Timestamp("2024-01-05")),
        (np.timedelta64(1, "D"), datetime.timedelta(hours=24)),
        (np.array(["NaT"], "M8[D]"), [None]),
        ({1: "a", 2: "b"}, {2.0: "b", np.int64(1): "a"}),
        ({1, 10, 2}, frozenset(np.array([2, 10, 1]))),
        (MEANS, MEANS.to_dict()),
        (MEANS.to_dict(), MEANS[::-1]),
        (FRAME, FRAME.reset_index(drop=True)[["b", "a"]]),
        (FRAME, {"a": [1, 2], "b": ["x", None]}),
        (pd.Series([1.0, np.nan]), pd.Series([1, None], dtype="Int64")),
    ],
)
def test_other_ways_to_write_a_right_answer(expected, got):
    assert difference(expected, got) is None


@pytest.mark.parametrize(
    ("expected", "got", "words"),
    [
        ((100_000, 2.5), (100_005, 2.5), "a number"),
        (2**60 + 1, 2.0**60, "should be 1152921504606846977"),
        ([1.0, np.nan], [1.0, 0.0], "a number"),
        (None, np.nan, "should be None"),
        (np.datetime64("2024-01-05"), "2024-01-05", "should be 2024-01-05, but it is '2024-01-05'"),
        (np.timedelta64(3, "D"), 3, "should be 3 days"),
        ({1: "a"}, {"1": "a"}, "lacks the key 1, and should not have the key '1'"),
        ({"W": [1], "b1": [2, 3]}, {"W": [1], "b1": [[2, 3]]}, "['b1'] should be an array of shape (2,)"),
        ([("M", 2), ("F", 1)], [("F", 1), ("M", 2)], "[0][0] should be 'M', but it is 'F'"),
        ({1, 2}, [1, 2], "should be a set"),
        (MEANS, MEANS.set_axis(["Lima", "Pune"]), "row 1 should be 'Oslo', but it is 'Pune'"),
        (MEANS, MEANS[::-1], "has its rows in another order"),
        (MEANS, MEANS.to_numpy(), "should have the row labels 'Lima', 'Oslo', but it has none"),
        (FRAME, FRAME.rename(columns={"b": "c"}), "lacks the column 'b'"),
        (FRAME, FRAME.fillna("y"), "['b'], row 9, should be NaN, but it is 'y'"),
    ],
)
def test_a_difference_is_described_by_its_path(expected, got, words):
    assert words in difference(expected, got)


def test_rows_in_any_order_are_matched_by_label():
    assert difference(MEANS, MEANS[::-1], ordered=False) is None
    assert difference(MEANS, MEANS.set_axis(MEANS.index[::-1]), ordered=False) == "a number"


@settings(seeded, max_examples=100)
@given(
    st.lists(
        st.tuples(VALUES, arrays.arrays(st.sampled_from([bool, int, float]), 2)), min_size=1, max_size=3
    ),
    st.data(),
)
def test_a_change_to_an_argument_is_noticed(cases, data):
    unpacked = Unpacked(pack(cases))
    assert unpacked.changed() == {}
    case = data.draw(st.integers(0, len(cases) - 1))
    array = unpacked.cases[case][1]
    array[...] = array == 0
    assert unpacked.changed() == {1: case}


@settings(seeded, max_examples=300)
@given(VALUES, st.data())
def test_a_forged_reply_is_refused_or_can_be_compared_and_shown(value, data):
    wire = to_wire([value])
    forms = bytearray(wire.forms)
    forms[data.draw(st.integers(0, len(forms) - 1))] = data.draw(st.integers(0, 255))
    forged = Wire(bytes(forms), wire.entries, wire.is_complex)
    try:
        (node,) = outline_of(forged).nodes
    except MALFORMED:
        return
    assert isinstance(difference(wire, forged) or "", str)
    assert len(msgspec.json.encode(Display(forged).json(node))) < 100_000
