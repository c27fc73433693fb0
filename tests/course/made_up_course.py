"""Grades made-up answers to one assignment, with the hidden checks and with the public ones."""

import json
import runpy

from support.commands import ROOT, exercises_of, grade, grader, student_folder

from grader.grading.assignment import Assignment


def edited(script, *changes):
    """`changes` alternate old and new text."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in script, old
        script = script.replace(old, new)
    return script


def stub_of(name):
    return (ROOT / "assignments" / name / f"{name}.py").read_text("utf-8")


def hidden_results(folder, name, scripts):
    return grade(
        folder, {f"{student}.py": text for student, text in scripts.items()}, "--no-pinpoint", name=name
    )


def public_result(folder, name, script):
    folder = student_folder(folder, name)
    (folder / f"{name}.py").write_text(script, "utf-8")
    return json.loads(
        grader("check", f"{name}.py", "--json", "--no-pinpoint", cwd=folder, expect=None).stdout
    )


def failures(result):
    """The mistakes named in each exercise that lost points."""
    return {
        name: [finding["mistake"] for finding in exercise["diagnosis"]]
        for name, exercise in exercises_of(result).items()
        if exercise["score"] < exercise["max_score"]
    }


def reference_functions(name):
    return runpy.run_path(ROOT / "solutions" / name / f"{name}.py")


def every_case(name):
    """By exercise, all arguments that are stored: public and hidden, with twins, examples and advice."""
    exercises = Assignment(ROOT / "assignments" / name, ROOT / "solutions" / name).exercises
    return {
        exercise: [
            case
            for cases in (one.public, one.hidden, one.diagnostic, one.sample, one.advice)
            for case in cases.arguments
        ]
        for exercise, one in exercises.items()
    }


def scored_cases(name, exercise):
    """Public and hidden, each with its expected answer."""
    exercise = Assignment(ROOT / "assignments" / name, ROOT / "solutions" / name).exercises[exercise]
    sides = exercise.public, exercise.hidden
    return [pair for cases in sides for pair in zip(cases.arguments, cases.expected, strict=True)]
