"""What the reference's structure says of a wrong answer: a slip that gives the same numbers, or a step."""

from grader.grading.diagnosis.public_answers import PublicAnswers
from grader.grading.diagnosis.relations import PieceClaim
from grader.model.case_files import Slip, Variant
from grader.model.names import listed
from grader.values.sketches import are_apart, is_same, is_telling

_WORDS: dict[Slip, tuple[str, str]] = {
    "missing term": ("lacks a term", "Something{} should be added or subtracted."),
    "missing factor": ("lacks a factor", "A multiplication by something{} is missing."),
    "missing divisor": ("lacks a division", "A division by something{} is missing."),
    "missing step": ("lacks one step", "One operation on something{} is missing, or its result is not used."),
    "negated term": ("has a term of the wrong sign", "Look at the part{}."),
    "doubled term": ("has a term that is twice what it should be", "Look at the part{}."),
    "halved term": ("has a term that is half what it should be", "Look at the part{}."),
}
_MOST_NAMES = 3  # more say nothing


def variant_claim(answers: PublicAnswers, part: int, wrong_parts: set[int]) -> PieceClaim | None:
    """A slip that accounts for every wrong part is likelier than one that accounts for this part alone."""
    got, right = answers.sketches, answers.layout.right_sketches
    if got is None or not are_apart(got[part], right[part]) or not is_telling(got[part]):
        return None
    variants = [one for one in answers.exercise.structure.variants if is_same(one.parts[part], got[part])]
    variants.sort(key=lambda one: -sum(is_same(one.parts[other], got[other]) for other in wrong_parts))
    return _worded(variants[0]) if variants else None


def _worded(variant: Variant) -> PieceClaim:
    fact, hint = _WORDS[variant.slip]
    if variant.depends_on and len(variant.depends_on) <= _MOST_NAMES:
        source = listed(variant.depends_on)
    elif variant.made_of == "sizes":
        source = "the size of the input"
    elif variant.made_of == "constants" and variant.slip != "missing step":
        return PieceClaim(
            f"{fact}, and is otherwise right", hint.format(" that is constant"), f"{fact}, a constant"
        )
    else:
        return PieceClaim(
            f"{fact}, and is otherwise right", "Go through the steps, and find what you left out.", fact
        )
    return PieceClaim(
        f"{fact}, and is otherwise right", hint.format(f" that depends on {source}"), f"{fact} in {source}"
    )


def step_claim(answers: PublicAnswers, part: int) -> PieceClaim | None:
    got, layout = answers.sketches, answers.layout
    if got is None or not is_telling(got[part]) or not are_apart(got[part], layout.right_sketches[part]):
        return None
    for name, sketch in layout.argument_sketches.items():
        if is_same(got[part], sketch):
            return PieceClaim(
                f"holds just the numbers of the argument {name}", "Check what you return.", f"is only {name}"
            )
    for name, sketch in zip(answers.exercise.spec.returns, layout.right_sketches, strict=False):
        if is_same(got[part], sketch):
            return PieceClaim(f"holds the numbers that belong in {name}", "Check what you return.")
    if any(is_same(got[part], step) for step in answers.exercise.structure.steps):
        hint = "A right solution works this value out too, but it is not the one that is asked for."
        return PieceClaim("is only a step on the way", hint)
    return None
