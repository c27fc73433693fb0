"""What crosses between the two processes."""

from contextlib import suppress

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.execution.answers import MALFORMED, Answers
from grader.execution.arguments import Unpacked, pack
from grader.execution.protocol import Answered
from grader.values import forms, plain

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=1, max_side=3)
numeric = arrays.arrays(st.sampled_from([bool, np.int32, np.int64, np.float32, float, complex]), shapes)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats() | st.text(max_size=3) | numeric,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=6,
)
json_trees = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 10**12)
    | st.sampled_from(["array", "<f8", "O", "AAAAAAAAAAA="]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["array", "scalar", "objects", "tuple", "dict", "set", "float"]),
            inner,
            max_size=1,
        )
    ),
    max_leaves=8,
)


@seeded
@given(values)
def test_values_keep_their_types(value):
    assert repr(plain.loads(plain.dumps(value))) == repr(value)


@seeded
@given(arrays.arrays(float, shapes, elements=st.floats(-9, 9)))
def test_any_sequence_of_a_shape_has_the_same_form(array):
    for same in (array, array.tolist(), array.astype(object), np.asfortranarray(array).reshape(array.shape)):
        found = []
        assert forms.flatten(same, found, 1000) == list(array.shape)
        assert found == array.ravel().tolist()
    assert forms.rebuild(list(array.shape), iter(found)) == array.tolist()


@seeded
@given(st.lists(st.tuples(values, numeric), min_size=1, max_size=3), st.data())
def test_arguments_arrive_whole_and_a_change_is_noticed(cases, data):
    unpacked = Unpacked(pack(cases))
    assert repr(unpacked.cases) == repr(cases)
    assert unpacked.changed() == {}
    case = data.draw(st.integers(0, len(cases) - 1))
    array = unpacked.cases[case][1]
    array[...] = array == 0
    assert unpacked.changed() == {1: case}


@seeded
@given(json_trees, json_trees, st.integers(0, 24))
def test_a_forged_reply_is_refused_or_consistent(found_forms, found_values, length):
    text = msgspec.json.encode
    reply = Answered(text(found_forms), bytes(length), False, text(found_values), None, {}, "")
    with suppress(*MALFORMED):
        answers = Answers(reply, 2)
        assert len(answers.forms) == 2
        assert answers.starts[-1] == len(answers.numbers)
