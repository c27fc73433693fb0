"""A result as JUnit XML, with a test case for each exercise."""

from collections import Counter
from xml.etree import ElementTree

from grader.model.result import Result
from grader.reports.terminal import render_exercise, render_remarks
from grader.reports.text import NOT_GRADED, inert, marking_note, status_of, verdict


def junit_xml(result: Result) -> bytes:
    """All text is made inert, which also spells out each character that XML cannot hold."""
    root = ElementTree.Element("testsuites")
    suite = _add(root, "testsuite", name=result.assignment)
    case_of = {"classname": result.assignment, **({"file": result.file} if result.file else {})}
    remarks = render_remarks(result)
    if result.score is None or not result.exercises:
        # With no test case, a file that could not be read would look like a pass.
        case = _add(suite, "testcase", name="submission", **case_of)
        _add(case, "error", remarks, message=result.flags[0].message if result.flags else NOT_GRADED)
    for exercise in result.exercises:
        case = _add(suite, "testcase", name=exercise.name, **case_of)
        text = render_exercise(exercise, result.file, colour=False)
        if (status := status_of(exercise)) == "passed":
            _add(case, "system-out", text)
        elif status == "unmarked":
            _add(case, "skipped", text, message=marking_note(exercise))
        else:
            tag = "failure" if status == "failed" else "error"
            _add(
                case,
                tag,
                f"{text}\n\n{remarks}".rstrip(),
                message=verdict(exercise, result.file),
                type=status,
            )
    counts = Counter(element.tag for element in suite.iter())
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        suite.set(attribute, str(counts[tag]))
    if counts["skipped"]:
        suite.set("skipped", str(counts["skipped"]))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _add(parent: ElementTree.Element, tag: str, text: str = "", /, **attributes: str) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {key: inert(value) for key, value in attributes.items()})
    element.text = inert(text)
    return element
