"""Download, grade and export through the commands, for a made-up class on each course site."""

import zipfile
from pathlib import Path

import pytest
from support.commands import ROOT, grader
from support.downloads import write_class
from support.programs import linux_only

# Three students: one right, one who earned a zero, and the second's namesake, whose file cannot be read.
DOWNLOADS = {
    "canvas": ["garcíajosé_101_1_hw-1.py", "liwei_LATE_102_2_hw.py", "liwei_103_3_hw.ipynb"],
    "moodle": [
        "José García_11_assignsubmission_file/hw.py",
        "Wei Li_12_assignsubmission_file/hw.py",
        "Wei Li_13_assignsubmission_file/hw.ipynb",
    ],
    "blackboard": [
        "HW_jg_attempt_2026-12-01-09-00-00_hw.py",
        "HW_wli1_attempt_2026-12-01-09-00-00_hw.py",
        "HW_wli2_attempt_2026-12-01-09-00-00_hw.ipynb",
    ],
    "brightspace": [
        "11-7 - José García - Dec 1, 2026 900 AM/hw.py",
        "12-7 - Wei Li - Dec 1, 2026 900 AM/hw.py",
        "13-7 - Wei Li - Dec 1, 2026 900 AM/hw.ipynb",
    ],
}
GRADEBOOKS = {
    "canvas": """Student;ID;SIS User ID;SIS Login ID;Section;Regularization (8)
    Points Possible;;;;;12,50
García, José;101;1;jg;A;{}
Li, Wei;102;2;wli1;A;{}
Li, Wei;103;3;wli2;A;
""",
    "moodle": """Identifier;"Full name";Grade;"Maximum Grade";"Last modified (grade)"
"Participant 11";"José García";{};12,50;-
"Participant 12";"Wei Li";{};12,50;-
"Participant 13";"Wei Li";;12,50;-
""",
    "blackboard": """"Last Name";"First Name";"Username";"HW [Total Pts: 12,5 Score] |2"
"García";"José";"jg";"{}"
"Li";"Wei";"wli1";"{}"
"Li";"Wei";"wli2";""
""",
    "brightspace": """OrgDefinedId;HW Points Grade <Numeric MaxPoints:12,5>;End-of-Line Indicator
#1;{};#
#2;{};#
#3;;#
""",
}
BRIGHTSPACE_ROSTER = (
    "OrgDefinedId,Name,Submission\n1,José García,\n2,Wei Li,Wei Li_12-7\n3,Wei Li,Wei Li_13-7\n"
)


@linux_only
@pytest.mark.parametrize("site", DOWNLOADS)
def test_download_grade_and_export(tmp_path, site):
    work = [
        (ROOT / "solutions/regularization/regularization.py").read_bytes(),
        (ROOT / "assignments/regularization/regularization.py")
        .read_bytes()
        .replace(b"raise NotImplementedError", b"return None"),
        b'{"cells": [',
    ]
    download = write_class(tmp_path / "download", dict(zip(DOWNLOADS[site], work, strict=True)), as_zip=True)
    gradebook = GRADEBOOKS[site].format("", "")
    roster = BRIGHTSPACE_ROSTER if site == "brightspace" else gradebook
    write_class(tmp_path, {"gradebook.csv": gradebook, "roster.csv": roster})
    feedback = ["--feedback", "feedback.zip"] if site == "moodle" else []

    options = "--course", ROOT, "--out", "out", "--roster", "roster.csv"
    grader("grade", "regularization", download, *options, cwd=tmp_path)
    shown = grader("export", "out", "gradebook.csv", "--out", "filled.csv", *feedback, cwd=tmp_path).stdout

    assert (tmp_path / "filled.csv").read_bytes() == GRADEBOOKS[site].format("12,5", "0").encode()
    assert "Left as they were (1)" in shown and "is flagged: unreadable" in shown
    if feedback:
        with zipfile.ZipFile(tmp_path / "feedback.zip") as pages:
            assert pages.namelist() == [f"{Path(name).parent}/feedback.html" for name in DOWNLOADS[site]]
