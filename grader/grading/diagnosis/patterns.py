"""Describes which of a lens's entries are wrong: where in the answer, and on what kind of input."""

import numpy as np

from grader.grading.stored.assignment import Material
from grader.grading.verdicts.locating import Lens

_LEAST_CASES = 3  # fewer could be right by chance


def which_entries(material: Material, lens: Lens, wrong: np.ndarray) -> str:
    """A sentence that follows a finding, if the answer has named parts."""
    names, ladder = material.spec.returns, material.ladder
    if not names:
        return ""
    parts, indices, sizes = ladder.layout[:, lens.plus]
    places = []
    for part in sorted(set(parts[wrong].tolist())):
        name, within = names[part], wrong & (parts == part) & (sizes > 1)
        first, last = indices[within] == 0, indices[within] == sizes[within] - 1
        if not within.any() or len(ladder.parts[-1][part]) != 1:
            places.append(name)
        elif first.all():
            places.append(f"{name}[0] only")
        elif last.all():
            places.append(f"the last entry of {name} only")
        elif not first.any():
            places.append(f"{name} after its first entry")
        elif not last.any():
            places.append(f"{name} before its last entry")
        else:
            places.append(f"all of {name}")
    return f" This shows in {' and '.join(places)}." if places else ""


def which_inputs(material: Material, lens: Lens, wrong: np.ndarray, present: np.ndarray) -> str:
    """A clause that follows "is wrong", if there is a kind of input on which it never is."""
    cases = material.ladder.case_of[lens.plus]

    def always_right(kind: list[bool]) -> bool:
        of_kind = np.array(kind)[cases] & present
        return len(set(cases[of_kind].tolist())) >= _LEAST_CASES and not wrong[of_kind].any()

    for name, values in zip(
        material.spec.parameters, zip(*material.ladder.arguments, strict=False), strict=False
    ):
        if always_right([isinstance(value, np.ndarray) and value.dtype.kind == "f" for value in values]):
            return f" when {name} holds integers: look for an array that takes its type from {name}"
    for name, sizes in material.study.sizes.items():
        if always_right([size == 1 for size in sizes]):
            return f", though not on the cases with {name} = 1: check your sums and loops first"
    return ""
