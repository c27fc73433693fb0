"""The words and number formats that all reports share."""

from grader.model.result import ExerciseResult, Result, Status

NOT_GRADED = "not graded"

STATUS_WORDS: dict[Status, str] = {
    "passed": "passed",
    "failed": "failed",
    "missing": "missing",
    "error": "error",
    "timeout": "timed out",
}


def status_of(exercise: ExerciseResult) -> Status:
    """A check that carries no points can fail in an exercise that has full marks."""
    if exercise.status == "passed" and not all(check.passed for check in exercise.checks):
        return "failed"
    return exercise.status


def points(value: float) -> str:
    """85, 12.5 or 8.33."""
    return f"{value:z.2f}".rstrip("0").rstrip(".")


def signed(value: float) -> str:
    return f"+{points(value)}" if value > 0 else points(value)


def out_of(score: float | None, max_score: float) -> str:
    return NOT_GRADED if score is None else f"{points(score)}/{points(max_score)}"


def percent(part: float, whole: float) -> int:
    """Rounds to 0 only for none and to 100 only for all."""
    if part <= 0 or whole <= 0:
        return 0
    return 100 if part >= whole else min(max(round(100 * part / whole), 1), 99)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def flag_title(kind: str) -> str:
    return kind.replace("_", " ")


def heading(result: Result) -> str:
    title = result.title or result.assignment
    return f"{title} (version {result.version})" if result.version else title


def tally(result: Result) -> str:
    passed = sum(status_of(exercise) == "passed" for exercise in result.exercises)
    return f"{passed} of {counted(len(result.exercises), 'exercise')} passed"


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def verdict(exercise: ExerciseResult) -> str:
    """Why an exercise did not pass, in one line."""
    reasons = [finding.message for finding in exercise.diagnosis]
    if exercise.error:
        reasons.append(exercise.error.message)
    failed = ", ".join(check.name for check in exercise.checks if not check.passed)
    return clipped(" ".join(" ".join(reasons).split()) or f"Failed: {failed or exercise.name}", 300)
