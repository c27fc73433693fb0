import json
import shutil
from contextlib import suppress
from itertools import count

import pytest
from support.commands import grader, write_files
from support.releases import PUBLIC, contents, edit, with_cells

from grader.authoring.release.update import update
from grader.errors import UsageError
from grader.files import write_whole
from grader.model.assignment import Manifest, read_stored

WORK = "def total(x):\n    return abs(x).sum()\n"


@pytest.fixture
def mine(sums, tmp_path):
    return shutil.copytree(sums / "old", tmp_path / "my folder")


def version_in(folder):
    return read_stored(folder / "assignment.json", Manifest).version


@pytest.mark.parametrize("worked", ["sums.py", "sums.ipynb", "sums-standalone.ipynb"])
def test_the_checks_change_and_the_work_does_not(sums, mine, tmp_path, worked):
    if worked == "sums.py":
        write_files(mine, {worked: WORK})
    else:
        with_cells(mine / worked, mine / worked, WORK)
    write_files(mine, {"notes.txt": "mine", "cases/mine.json": "{}"})
    own = {name: (mine / name).read_bytes() for name in (worked, "notes.txt", "cases/mine.json")}
    said = grader("update", shutil.make_archive(tmp_path / "fix", "zip", sums, "new"), cwd=mine).stdout
    assert f"from version {version_in(sums / 'old')} to {version_in(sums / 'new')}" in said
    assert "\n  - Add the squares.\n  + Add the absolute values.\n" in said
    assert f"Make the same change in {worked}.\n  -     factor = 1  #" in said
    assert contents(mine) == contents(sums / "new") | own
    result = json.loads(grader("check", "--json", cwd=mine, expect=1).stdout)
    assert (result["file"], result["score"], result["flags"]) == (worked, 6, [])
    assert "already" in grader("update", sums / "new", cwd=mine).stdout


def test_notes_in_a_released_file_survive_and_a_deleted_stub_stays_away(sums, mine):
    write_files(mine, {"README.md": "my notes", "README.md.bak": "earlier notes"})
    (mine / "sums.ipynb").unlink()
    said = grader("update", sums / "new", cwd=mine).stdout
    assert "README.md.2.bak" in said and "+ Add the absolute values." in said and "my notes" not in said
    after = contents(mine)
    assert (after["README.md.bak"], after["README.md.2.bak"]) == (b"earlier notes", b"my notes")
    assert "sums.ipynb" not in after


def test_other_line_ends_and_lost_hidden_files_change_nothing(sums, mine, tmp_path):
    for name in ("sums.py", "checks.py", "README.md"):
        write_files(mine, {name: (mine / name).read_bytes().replace(b"\n", b"\r\n")})
    update(mine, shutil.copytree(sums / "new", tmp_path / "new", ignore=shutil.ignore_patterns(".*")))
    assert contents(mine).keys() == contents(sums / "new").keys()
    assert "factor = 1.0" in (mine / "sums.py").read_text("utf-8")


def test_an_earlier_grader_is_removed(sums, mine):
    wheel = next(mine.glob("vendor/*.whl"))
    wheel.rename(wheel.with_name("earlier.whl"))
    edit(mine / "release.json", wheel.name, "earlier.whl")
    update(mine, sums / "new")
    assert contents(mine) == contents(sums / "new")


def test_a_plain_copy_of_the_assignment_can_be_updated(sums, tmp_path):
    mine = write_files(shutil.copytree(sums / "course" / PUBLIC, tmp_path / "mine"), {"sums.py": WORK})
    update(mine, sums / "new")
    assert contents(mine).items() >= (contents(sums / "new") | {"sums.py": WORK.encode()}).items()


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        ("release.json", '"name": "sums"', '"name": "other"', "is the assignment other"),
        ("release.json", '"version": "v2', '"version": "v0', "is older"),
        ("release.json", '"sizes.py"', '"../sizes.py"', "outside the folder"),
        ("release.json", "{", "", "cannot be read"),
        ("cases/total.json", "scored", "", "missing or was changed"),
    ],
)
def test_a_wrong_source_changes_nothing(sums, mine, tmp_path, path, old, new, message):
    source = shutil.copytree(sums / "new", tmp_path / "new")
    edit(source / path, old, new)
    assert message in grader("update", source, cwd=mine, expect=2).stderr
    assert contents(mine) == contents(sums / "old")


def test_a_file_of_the_students_own_is_never_replaced(sums, mine):
    edit(mine / "release.json", '"sizes.py"', '"gone.py"')
    before = contents(write_files(mine, {"sizes.py": "mine = 1"}))
    assert "Rename" in grader("update", sums / "new", cwd=mine, expect=2).stderr
    assert contents(mine) == before


def test_an_update_that_is_cut_short_mixes_no_versions_and_can_be_finished(sums, tmp_path):
    for allowed in count():
        mine = write_files(shutil.copytree(sums / "old", tmp_path / str(allowed)), {"sums.py": WORK})
        writes = count()

        def write(path, data, allowed=allowed, writes=writes):
            if next(writes) == allowed:
                raise KeyboardInterrupt
            write_whole(path, data)

        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr("grader.authoring.release.update.write_whole", write)
            update(mine, sums / "new")
            break
        with suppress(UsageError):
            source = sums / ("old" if version_in(mine) == version_in(sums / "old") else "new")
            assert contents(mine / "cases") == contents(source / "cases")
        update(mine, sums / "new")
        assert contents(mine) == contents(sums / "new") | {"sums.py": WORK.encode()}
    assert allowed > 4
