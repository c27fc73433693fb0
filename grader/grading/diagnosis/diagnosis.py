"""From an answer's outputs on public cases to what is right and wrong with it."""

from collections.abc import Collection

from grader.grading.diagnosis.interface import interface_findings
from grader.grading.diagnosis.naming import Namer
from grader.grading.stored.assignment import Material
from grader.grading.verdicts.comparing import Comparison
from grader.grading.verdicts.locating import Location
from grader.model.result import Finding


def diagnose(
    material: Material, comparison: Comparison, doubted: Collection[str]
) -> tuple[list[str], list[Finding]]:
    """Sentences on what is right, and findings. A term in `doubted` failed elsewhere, so is not praised."""
    findings = interface_findings(comparison)
    location = Location(comparison)
    if comparison.miscalculated:
        if comparison.cases is material.ladder:
            findings += _name_mistakes(material, location)
        else:
            findings += [
                Finding(term.name, f"Your {term.label} is wrong on some inputs, such as the one shown.")
                for term in material.spec.terms
                if location.right[term.name] is False
            ] or [Finding(None, "Your answer is wrong on some inputs, such as the one shown.")]
    blamed = {finding.where for finding in findings}
    right = [
        f"Your {term.label} is right."
        for term in material.spec.terms
        if location.right[term.name] and term.name not in {*doubted, *blamed} and None not in blamed
    ]
    if comparison.miscalculated and comparison.rejected is None:
        wrong_parts = set(comparison.cases.layout[0][~comparison.close].tolist())
        right += [
            f"{name} is right." for part, name in enumerate(material.spec.returns) if part not in wrong_parts
        ]
    return right, findings


def _name_mistakes(material: Material, location: Location) -> list[Finding]:
    comparison, namer = location.comparison, Namer(material, location)
    if known := namer.whole_mistake():
        return [known]
    if comparison.rejected is not None:
        reason = comparison.rejected[comparison.miscalculated[0]][:500]
        return [Finding(None, reason or "Your answer is not one that the exercise accepts.")]
    if rounding := namer.rounding():
        return rounding
    return (namer.terms() if False in location.right.values() else []) or namer.whole_answer()
