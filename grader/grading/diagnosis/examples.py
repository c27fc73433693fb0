"""The smallest public case that an answer gets wrong, with a snippet that reproduces it."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from grader.execution.arguments import Arguments
from grader.grading.answers import Comparison
from grader.grading.cases import Cases
from grader.model.assignment import ExerciseSpec
from grader.model.names import split_name
from grader.model.result import Counterexample
from grader.values import tensors
from grader.values.comparison import Mismatch, Pairing
from grader.values.display import Display, contrast, imports_for, path_to, source_of
from grader.values.outline import Grid, Record, item_of, length_of, outline_of
from grader.values.tree import MALFORMED, Wire, to_wire

_LARGEST_PASTED = 2_000  # entries in the arguments of a snippet
_LONGEST_SHOWN_WHOLE = 120  # characters of an argument that was changed


def failing_case(batch: Comparison, *, by_size: bool = False) -> int | None:
    """The first case that shows the gravest kind of failure. The diagnostic cases are in order of size."""
    cases = batch.cases
    overwritten = [] if batch.reply.overwritten is None else [batch.reply.overwritten]
    failing = (
        batch.raised
        or batch.nones
        or batch.miscalculated
        or batch.mismatched
        or sorted(batch.changed.values())
        or overwritten
    )
    if not failing and batch.alignment.order and len(batch.vector) == len(cases.numbers):
        return int(cases.case_of[(~cases.close(batch.vector)).argmax()])  # one on which the order shows
    if by_size and not batch.raised:  # a scored batch ends at its first exception
        nodes = outline_of(cases.stored.arguments).nodes
        failing = sorted(failing, key=lambda case: nodes[case].stop - nodes[case].start)
    return failing[0] if failing else None


def example_in(batch: Comparison, case: int, after: Wire | None = None) -> Counterexample:
    """`after` holds the case's arguments, as the call left them."""
    cases = batch.cases
    if case in batch.raised:
        return example_of(batch.spec, cases, case)
    expected, got = displays_of(batch)
    mismatch = None if batch.rejected is not None else _first_difference(batch, case)
    example = example_of(
        batch.spec, cases, case, mismatch.expected.start if mismatch else None, tuple(batch.changed)
    )
    example = replace(
        example, got=got.json(batch.outline.nodes[case], mismatch.got.start if mismatch else None)
    )
    differences = list(_changes(batch, case, after)) if after else []
    if mismatch and mismatch.expected != cases.outline.nodes[case]:
        differences.insert(0, f"{subject_of(batch, case, mismatch)} {contrast(mismatch, expected, got)}.")
    return replace(example, difference="\n".join(differences) or None)


def _changes(batch: Comparison, case: int, after: Wire) -> Iterator[str]:
    """A sentence for each argument that the call changed."""
    with suppress(*MALFORMED):
        old, new = Display(batch.cases.stored.arguments), Display(after)
        for name in batch.changed:
            position = batch.spec.parameters.index(name)
            was, now = item_of(old.outline.nodes[case], position), item_of(new.outline.nodes[0], position)
            pairing = Pairing(old.outline, new.outline, ordered=True)
            mismatch = pairing.pair(was, now)
            before, since = old.text(was), new.text(now)
            if max(len(before), len(since)) >= _LONGEST_SHOWN_WHOLE:
                if mismatch is None:
                    numbers = batch.cases.stored.arguments.vector()[was.start : was.stop]
                    sources = pairing.sources[was.start : was.stop]
                    at = int((np.nan_to_num(numbers) != np.nan_to_num(after.vector()[sources])).argmax())
                    entries = (Grid(one, one + 1, ()) for one in (was.start + at, int(sources[at])))
                    mismatch = Mismatch(next(entries), next(entries), "entry")
                name += path_to(mismatch.expected, was)
                show = Display.text if mismatch.reason in ("entry", "type") else Display.words
                before, since = show(old, mismatch.expected), show(new, mismatch.got)
            if before != since:
                yield f"Before the call, {name} is {before}. After it, {name} is {since}."


def example_of(
    spec: ExerciseSpec, cases: Cases, case: int, around: int | None = None, watch: tuple[str, ...] = ()
) -> Counterexample:
    """A case with no answer of the student's.

    `around` is the entry to show, if the expected value is large.
    """
    inputs = Display(cases.stored.arguments)
    node = inputs.outline.nodes[case]
    arguments = {
        name: inputs.json(item_of(node, at)) for at, name in enumerate(spec.parameters[: length_of(node)])
    }
    expected = Display(cases.stored.expected, _noise(cases)).json(cases.outline.nodes[case], around)
    if node.stop - node.start > _LARGEST_PASTED:
        return Counterexample(arguments, expected, None)
    return Counterexample(
        arguments,
        expected,
        None,
        snippet(
            spec, cases.arguments[case], f"should be {expected!r}"[:200], watch, cases.stored.expected.forms
        ),
    )


def snippet(
    spec: ExerciseSpec, arguments: Arguments, comment: str, watch: tuple[str, ...] = (), answers: bytes = b""
) -> str:
    """Python that calls the function on these arguments, and then prints those named in `watch`.

    `answers` are the wire forms of some answers, which show what libraries there are to seed.
    """
    names = spec.parameters[: len(arguments)]
    lines = [f"{name} = {source_of(value)}" for name, value in zip(names, arguments, strict=True)]
    lines[:0] = ["import numpy as np", *imports_for("\n".join(lines))]
    if spec.seeded:
        lines.append("import random; random.seed(0); np.random.seed(0)")
        lines += filter(None, (one.SEED for one in tensors.held_in(to_wire(arguments).forms, answers)))
    for module, definition, _ in map(split_name, (spec.name, *spec.uses.values())):
        lines[1:1] = [f"from {module} import {definition}"] if module else []
    function = split_name(spec.name).definition
    call = f"{function}({', '.join(names)})"
    if spec.call:
        lines.append(spec.call)
        call = f"call({', '.join([function, *names, *(f'{key}={key}' for key in spec.uses)])})"
    lines.append(f"print({call})  # {comment}")
    return "\n".join([*lines, *(f"print({name})  # should be as it was" for name in watch)])


def displays_of(batch: Comparison) -> tuple[Display, Display]:
    """For the expected answers, and for the student's."""
    return Display(batch.cases.stored.expected, _noise(batch.cases)), Display(
        batch.reply.answers, _noise(batch.cases)
    )


def subject_of(batch: Comparison, case: int, mismatch: Mismatch) -> str:
    """The name of a mismatch's place, such as "grad[2]" or "result['b1']"."""
    whole, place = batch.cases.outline.nodes[case], mismatch.expected
    if place == whole:
        return "Your answer"
    if not isinstance(whole, Record):
        for name, part in zip(batch.spec.returns, batch.cases.parts[case], strict=False):
            if place == part or (part.start <= place.start < part.stop):
                return name + path_to(place, part)
    return f"result{path_to(place, whole)}".replace("result, row", "Row")


def _first_difference(batch: Comparison, case: int) -> Mismatch | None:
    node, sources = batch.cases.outline.nodes[case], batch.alignment.sources
    wrong = (batch.present & ~batch.close)[node.start : node.stop]
    mismatch = batch.alignment.mismatches.get(case)
    if not wrong.any() or (mismatch and mismatch.expected.start <= node.start + wrong.argmax()):
        return mismatch
    target = node.start + int(wrong.argmax())
    source = target if sources is None else int(sources[target])
    return Mismatch(Grid(target, target + 1, ()), Grid(source, source + 1, ()), "entry")


def _noise(cases: Cases) -> float:
    return float(cases.tolerance[cases.tolerance > 0].min(initial=1)) / 100
