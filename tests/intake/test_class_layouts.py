"""Folders, zips and course sites' downloads give one submission a student."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.classes import find_submissions
from support.downloads import tarred, write_class, zipped

from grader.errors import UsageError
from grader.intake.filenames import fold
from grader.intake.student_files import read_folder
from grader.model.submission import Identity

COMMIT = "ab" * 20


@pytest.fixture(params=["folder", "zip"])
def find(request, tmp_path):
    def find(files, **options):
        path = write_class(tmp_path / "given", files, as_zip=request.param == "zip")
        return {s.student: s for s in find_submissions([path], assignment="ridge", **options)}

    return find


def files_of(found):
    return {student: submission.read and dict(submission.read()) for student, submission in found.items()}


def kinds(submission):
    return [flag.kind for flag in submission.flags]


@pytest.mark.parametrize("wrapper", ["", "hw3/", "fall/ridge/"])
def test_a_mixed_class_without_its_junk(find, wrapper):
    files = {
        "ada.py": "a",
        "HW1 (2).IPYNB": "b",
        "cy.ipynb.json": "c",
        "di.lee/ridge.py": "d",
        "di.lee/lib/helper.py": "h",
        "di.lee/.ipynb_checkpoints/ridge-checkpoint.py": "",
        "di.lee/env/pyvenv.cfg": "",
        "di.lee/env/lib/x.py": "",
        "di.lee/__pycache__/ridge.pyc": "",
        "ed.zip": zipped({"work\\ridge.py": "e", "__MACOSX/work/._ridge.py": ""}),
        "flo.pdf": "%PDF",
        "gus.hall.tar.gz": tarred({"./ridge.py": "g"}),
        "=SUM(A1).py": "s",
        "._ada.py": "",
        ".DS_Store": "",
        "README.md": "",
        "roster.csv": "",
        "venv/pyvenv.cfg": "",
        "old/grades.csv": "",
        "old/students/ada.json": "",
    }
    found = find({wrapper + name: data for name, data in files.items()} | {"__MACOSX/._x": ""})
    assert list(found) == sorted(found)
    assert files_of(found) == {
        "ada": {"ada.py": b"a"},
        "HW1 (2)": {"HW1 (2).IPYNB": b"b"},
        "cy": {"cy.ipynb.json": b"c"},
        "di.lee": {"ridge.py": b"d", "lib/helper.py": b"h"},
        "ed": {"work/ridge.py": b"e"},
        "flo": {"flo.pdf": b"%PDF"},
        "gus.hall": {"ridge.py": b"g"},
        "=SUM(A1)": {"=SUM(A1).py": b"s"},
    }


@pytest.mark.parametrize(
    "files",
    [
        ["ada/hw1.py"],
        ["ada/ridge.py", "ada/helper.py"],
        ["ada/ridge/ridge.ipynb", "ada/ridge/helper.py"],
        ["ada/hw1.py", "ada/helper.py", "ada/.git/HEAD"],
        ["wrap/ada/ridge.py"],
        ["submissions/ada.py"],
    ],
)
def test_a_class_of_one(find, files):
    assert list(find(dict.fromkeys(files, ""))) == ["ada"]


def test_a_document_beside_the_wrapping_folder(find):
    files = ["submissions/ada.py", "submissions/bob.xlsx", "cy.pdf"]
    assert list(find(dict.fromkeys(files, ""))) == ["ada", "bob", "cy"]


def test_a_lone_file_brings_nothing_and_counts_once(tmp_path):
    write_class(tmp_path, {"ada.py": "a", "helper.py": "h"})
    [ada] = find_submissions([tmp_path / "ada.py"] * 2, assignment="ridge")
    assert (ada.student, ada.read(), ada.flags) == ("ada", {"ada.py": b"a"}, ())


def test_the_results_folder_is_passed_over(tmp_path):
    write_class(tmp_path, {"ada.py": "", "bob.py": "", "out/replacements/ada.py": ""})
    found = find_submissions([tmp_path], assignment="ridge", exclude=[tmp_path / "out"])
    assert [s.student for s in found] == ["ada", "bob"]


@pytest.mark.parametrize("name", ["missing", "empty", "cut.zip"])
def test_a_class_that_is_not_there_is_a_clear_error(tmp_path, name):
    write_class(tmp_path, {"empty/.DS_Store": "", "cut.zip": zipped({"a.py": "a"})[:-30]})
    with pytest.raises(UsageError, match=name):
        find_submissions([tmp_path / name], assignment="ridge")


def test_namesakes_get_ids_that_last(tmp_path):
    def ids(names):
        path = write_class(tmp_path / "class", {name: name for name in names}, as_zip=True)
        return {next(iter(s.read())): s for s in find_submissions([path], assignment="ridge")}

    names = ["ada.py", "Ada.py", "jos\u00e9.py", "jose\u0301.py", "jose.py"]
    before, after = ids(names), ids([*names, "ADA.ipynb"])
    assert len({fold(s.student) for s in after.values()}) == 6
    assert all(before[name].student == after[name].student for name in names)
    assert (before["jose.py"].student, kinds(before["jose.py"])) == ("jose", [])
    assert kinds(before["ada.py"]) == ["ambiguous_identity"]


def test_the_same_name_in_two_sections(tmp_path):
    paths = [write_class(tmp_path / name, {"ada.py": name}) for name in ("one", "two")]
    found = find_submissions(paths, assignment="ridge")
    assert sorted(s.read()["ada.py"] for s in found) == [b"one", b"two"]
    assert found[0].student != found[1].student


@pytest.mark.parametrize(
    ("git", "commit"),
    [
        ({"HEAD": "ref: refs/heads/main\n", "refs/heads/main": COMMIT + "\n"}, COMMIT),
        ({"HEAD": "ref: refs/heads/main\n", "packed-refs": f"# x\n{COMMIT} refs/heads/main\n"}, COMMIT),
        ({"HEAD": COMMIT}, COMMIT),
        ({"HEAD": "ref: ../../bob.py"}, None),
    ],
)
def test_a_clone(find, git, commit):
    files = {f"ridge-ada/.git/{name}": text for name, text in git.items()}
    ada = find(files | {"ridge-ada/ridge.py": "a", "bob.py": COMMIT})["ridge-ada"]
    assert (ada.receipt.commit, ada.read()) == (commit, {"ridge.py": b"a"})
    assert ada.receipt.identity.ids == {"github": "ada"}


def test_canvas(find):
    found = find(
        {
            "lovelaceada_101_999_ridge.py": "old",
            "lovelaceada_LATE_101_1001_ridge-1.py": "new",
            "lovelaceada_LATE_101_1002_my_helper-2.py": "h",
            "lovelaceada_LATE_101_1003_data.csv": "1",
            "garcíajosé_102_1004_a-1.b.py": "j",
            "liwei_103_text.html": "<p>",
            "LATE_anon_a1B2c_1005_ridge.zip": zipped({"ridge.py": "z"}),
            "emailed.py": "e",
        }
    )
    assert files_of(found) == {
        "lovelaceada_101": {"ridge.py": b"new", "my_helper.py": b"h", "data.csv": b"1"},
        "garcíajosé_102": {"a.b.py": b"j"},
        "liwei_103": {"text.html": b"<p>"},
        "anon_a1B2c": {"ridge.py": b"z"},
        "emailed": {"emailed.py": b"e"},
    }
    assert found["lovelaceada_101"].receipt.identity.ids == {"canvas_id": "101"}
    assert [s.receipt.late for s in found.values()] == [True, None, False, False, True]


@pytest.mark.parametrize(
    "names",
    [
        ["hw_1_2_ada", "hw_1_2_bob"],
        ["ada_24_1_hw", "bob_24_1_hw"],
        ["hw_1_20231234_ada", "hw_1_20235678_bob"],
    ],
)
def test_names_that_only_look_like_canvas(find, names):
    assert list(find({f"{name}.py": "" for name in names})) == names


def test_a_download_left_zipped_in_a_folder(find):
    download = zipped({"ada_101_1_ridge.py": "", "bob_102_2_ridge.py": ""})
    assert list(find({"hw3.zip": download})) == ["ada_101", "bob_102"]


def test_moodle(find):
    found = find(
        {
            "Ada Lovelace_11_assignsubmission_file/ridge.py": "a",
            "Ada Lovelace_11_assignsubmission_file/lib/helper.py": "h",
            "Ada Lovelace_11_assignsubmission_onlinetext/onlinetext.html": "t",
            "Ada Lovelace_12_assignsubmission_file_/ridge.py": "b",
            "Participant_13_assignsubmission_file_my_ridge.py": "c",
            "Participant_13_assignsubmission_file_helper.py": "h",
        }
    )
    assert files_of(found) == {
        "Ada Lovelace_11": {"ridge.py": b"a", "lib/helper.py": b"h", "onlinetext.html": b"t"},
        "Ada Lovelace_12": {"ridge.py": b"b"},
        "Participant_13": {"my_ridge.py": b"c", "helper.py": b"h"},
    }
    assert found["Participant_13"].receipt.identity == Identity(site="moodle", ids={"moodle_id": "13"})


def test_blackboard(find):
    ada, bob = "HW_3_a_lee_attempt_2026-12-05-09-00-00", "HW_3_bob_attempt_2026-12-01-09-00-00"
    record = (
        "Name: Ada Lee (a_lee)\r\nAssignment: HW_3\r\n\r\nFiles:\r\n"
        f"\tOriginal filename: hélper.py\r\n\tFilename: {ada}_h233lper.py\r\n\r\n"
        f"\tOriginal filename: ridge.py\r\n\tFilename: {ada}_ridge.py\r\n\r\n"
        f"\tOriginal filename: stolen.py\r\n\tFilename: {bob}_ridge.py\r\n"
    )
    found = find(
        {
            "HW_3_a_lee_attempt_2026-12-04-23-00-00_draft.py": "old",
            f"{ada}.txt": record,
            f"{ada}_h233lper.py": "h",
            f"{ada}_ridge.py": "new",
            f"{bob}_ridge.py": "b",
            "HW_3_cy_attempt_2026-12-01-09-00-00.txt": "Name: Cy (cy)\n",
        }
    )
    assert files_of(found) == {
        "a_lee": {"hélper.py": b"h", "ridge.py": b"new"},
        "bob": {"ridge.py": b"b"},
        "cy": {"submission.txt": b"Name: Cy (cy)\n"},
    }
    assert found["a_lee"].receipt.identity == Identity("Ada Lee", None, "blackboard", {"username": "a_lee"})
    assert found["a_lee"].receipt.submitted_at == "2026-12-05T09:00:00"


def test_brightspace(find):
    found = find(
        {
            "11-7 - Ada King-Noel - Sep 24, 2024 1245 PM/ridge.py": "old",
            "11-7 - Ada King-Noel - Sep 24, 2024 126 PM/ridge.py": "new",
            "11-7 - Ada King-Noel - Sep 9, 2024 926 PM/draft.py": "older",
            "12-7 - Bob Li - Oct 1, 2024 1205 AM - ridge - 2024.py": "b",
            "12-7 - Bob Li - Oct 2, 2024 900 AM - report.pdf": "p",
            "13-7 - Cy Roy - 1 févr. 2024 0900/ridge.py": "c",
            "13-7 - Cy Roy - 2 févr. 2024 0900/ridge.py": "c",
            "index.html": "",
        }
    )
    assert list(files_of(found).values()) == [
        {"ridge.py": b"new"},
        {"ridge - 2024.py": b"b"},
        {"ridge.py": b"c", "copy 1/ridge.py": b"c"},
    ]
    times = [s.receipt.submitted_at for s in found.values()]
    assert times == ["2024-09-24T13:26:00", "2024-10-01T00:05:00", None]
    assert [kinds(s) for s in found.values()] == [[], ["several_candidates"], ["several_candidates"]]


def test_gradescope_with_a_group(find):
    metadata = """---
submission_1:
  :submitters:
  - :name: Ada Lovelace
    :sid: '0123'
    :email: ada@example.edu
  - :name: José García
    :email: jose@example.edu
  :results:
    output: 'two

      lines'
  :history:
  - :created_at: 2026-12-01 12:00:00.000000000 -08:00
  :created_at: 2026-12-05 12:00:00.000000000 -08:00
submission_3:
  :submitters:
  - :email: cy@example.edu
"""
    files = {"submission_metadata.yml": metadata, "submission_1/ridge.py": "a", "submission_2/ridge.py": "b"}
    found = find({f"assignment_9_export/{name}": data for name, data in files.items()})
    assert files_of(found) == {
        "ada@example.edu": {"ridge.py": b"a"},
        "jose@example.edu": {"ridge.py": b"a"},
        "cy@example.edu": None,
        "submission_2": {"ridge.py": b"b"},
    }
    receipt = found["ada@example.edu"].receipt
    assert (receipt.identity.ids, receipt.submitted_at) == (
        {"student_id": "0123"},
        "2026-12-05T12:00:00-08:00",
    )


def test_nbgrader_grades_only_this_assignment(find):
    found = find(
        {
            "source/ps2/ridge.ipynb": "solution",
            "submitted/ada/ps1/intro.ipynb": "other",
            "submitted/ada/ps1/timestamp.txt": "2026-11-01 10:00:00.000000 UTC",
            "submitted/ada/ps2/ridge.ipynb": "a",
            "submitted/ada/ps2/timestamp.txt": "2026-12-01 10:00:00.000000 UTC",
            "submitted/bob/ps1/intro.ipynb": "other",
        }
    )
    assert found["ada"].read()["ridge.ipynb"] == b"a"
    assert found["ada"].receipt.submitted_at == "2026-12-01T10:00:00+00:00"
    assert (found["bob"].read, kinds(found["bob"]), len(found)) == (None, ["no_submission"], 2)


def test_a_replacement_keeps_the_identity(find, tmp_path):
    folder = write_class(tmp_path / "replacements", {"ADA_101.ipynb": "new", "bob_102/ridge.py": "dir"})
    found = find({"ada_LATE_101_1_ridge.py": "old", "bob_102_2_ridge.py": "old"}, replacements=folder)
    assert files_of(found) == {"ada_101": {"ADA_101.ipynb": b"new"}, "bob_102": {"ridge.py": b"dir"}}
    assert (found["ada_101"].receipt.replacement, found["ada_101"].receipt.late) == ("ADA_101.ipynb", True)


@pytest.mark.parametrize(("names", "message"), [(["eve.py"], "nobody"), (["ada.py", "ada.zip"], "Keep one")])
def test_an_unclear_replacement_is_an_error(find, tmp_path, names, message):
    folder = write_class(tmp_path / "replacements", dict.fromkeys(names, ""))
    with pytest.raises(UsageError, match=message):
        find({"ada.py": ""}, replacements=folder)


def test_threads_read_their_own_students(find):
    found = find({f"s{number}.py": f"s{number}" * 5000 for number in range(100)})
    with ThreadPoolExecutor(8) as pool:
        read = list(pool.map(lambda submission: submission.read(), found.values()))
    assert read == [{f"{student}.py": student.encode() * 5000} for student in found]


def test_a_folder_that_is_also_a_virtual_environment(tmp_path):
    write_class(tmp_path, {"ridge.py": "a", "pyvenv.cfg": "", "bin/activate_this.py": "", ".git/HEAD": ""})
    assert read_folder(tmp_path) == {"ridge.py": b"a"}
