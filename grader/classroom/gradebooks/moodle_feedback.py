"""The zip that Moodle takes under "Upload multiple feedback files in a zip"."""

import io
import zipfile
from collections.abc import Iterable

from grader.model.result import Result
from grader.reports.student_page import student_page

_MAY_BE_WRONG = {"ambiguous_identity", "grader_fault"}


def has_feedback(result: Result) -> bool:
    return bool(result.receipt.site_folder) and _MAY_BE_WRONG.isdisjoint(flag.kind for flag in result.flags)


def feedback_zip(results: Iterable[Result]) -> bytes:
    """Each student's page, in the folder that their submission came in."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for result in results:
            archive.writestr(f"{result.receipt.site_folder}/feedback.html", student_page(result))
    return content.getvalue()
