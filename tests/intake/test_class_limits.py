"""A submission that is damaged, too large or reaches outside itself costs only its own student."""

import os
import stat
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.classes import find_submissions
from support.downloads import write_class, zipped

from grader.errors import RefusedError, SubmissionError, UnreadableError, UsageError
from grader.intake import limits

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def read_ada(path):
    found = {s.student: s for s in find_submissions([path], assignment="ridge")}
    assert found["bob"].read() == {"bob.py": b"b"}
    return found["ada"].read()


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)} if depth else {"ridge.py": "a"})


def encrypted():
    content = bytearray(zipped({"ridge.py": "a"}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (zipped({"ridge.py": "", "../bob.py": ""}), RefusedError, "leaves"),
        (zipped({"a\\..\\..\\bob.py": ""}), RefusedError, "leaves"),
        (zipped({"/ridge.py": ""}), RefusedError, "leaves"),
        (zipped({link("ridge.py"): "../bob.py"}), RefusedError, "leaves"),
        (zipped({"a/" * 2000 + "ridge.py": ""}), RefusedError, "40 levels"),
        (nested(5), RefusedError, "4 levels"),
        (encrypted(), UnreadableError, "password"),
        (zipped({"ridge.py": "abc"}, zipfile.ZIP_STORED).replace(b"abc", b"abd"), UnreadableError, "damaged"),
        (zipped({"ridge.py": "a"}, zipfile.ZIP_BZIP2), UnreadableError, "Deflate"),
        (b"<html>", UnreadableError, "not a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_zip(tmp_path, as_zip, content, error, message):
    with pytest.raises(error, match=message):
        read_ada(write_class(tmp_path / "class", {"ada.zip": content, "bob.py": "b"}, as_zip))


@pytest.mark.parametrize("entry", [{"ada/../bob.py": "x"}, {link("ada/ridge.py"): "../bob.py"}])
def test_an_entry_of_the_class_zip_that_leaves_its_student(tmp_path, entry):
    with pytest.raises(RefusedError, match="leaves"):
        read_ada(write_class(tmp_path / "class", {"bob.py": "b"} | entry, as_zip=True))


@pytest.mark.parametrize(
    ("limit", "value", "files"),
    [
        ("FILE_BYTES", 10_000, {"ridge.py": "0" * 20_000}),
        ("TOTAL_BYTES", 10_000, {f"{n}.py": "0" * 4000 for n in range(3)}),
        ("ENTRIES", 20, {f"{n}.txt": "" for n in range(21)}),
    ],
)
@pytest.mark.parametrize("as_zip", [False, True])
def test_limits(tmp_path, monkeypatch, limit, value, files, as_zip):
    ada = {"ada.zip": zipped(files)} if as_zip else {f"ada/{name}": data for name, data in files.items()}
    path = write_class(tmp_path, ada | {"bob.py": "b"})
    assert len(read_ada(path)) == len(files)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(RefusedError, match="limit"):
        read_ada(path)


def test_a_large_notebook_is_read_and_bulky_data_is_not(tmp_path):
    sizes = {"ridge.ipynb": 50, "data.csv": 1, "video.mp4": 20, "report.pdf": 20}
    path = write_class(tmp_path, {f"ada/{name}": "" for name in sizes} | {"bob.py": "b", "ada/cut.zip": "PK"})
    for name, size in sizes.items():
        os.truncate(path / "ada" / name, size * limits.MB)
    read = {name: len(data) // limits.MB for name, data in read_ada(path).items()}
    assert read == {"ridge.ipynb": 50, "data.csv": 1, "report.pdf": 0, "cut.zip": 0}


@posix_only
@pytest.mark.parametrize(
    ("name", "target"), [("ada.py", "bob.py"), ("ada/ridge.py", "../bob.py"), ("ada/up", "..")]
)
def test_a_link_that_leaves(tmp_path, name, target):
    write_class(tmp_path, {"bob.py": "b"})
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).symlink_to(target)
    with pytest.raises(RefusedError, match="leaves"):
        read_ada(tmp_path)


@posix_only
def test_links_that_stay_inside(tmp_path):
    write_class(tmp_path, {"bob.py": "b", "ada/v2/work.py": "a"})
    for name, target in {"ridge.py": "v2/work.py", "here": ".", "loop": "loop"}.items():
        (tmp_path / "ada" / name).symlink_to(target)
    assert read_ada(tmp_path) == {"ridge.py": b"a", "v2/work.py": b"a"}


@posix_only
def test_a_pipe_is_refused_unopened(tmp_path):
    write_class(tmp_path, {"bob.py": "b"})
    os.mkfifo(tmp_path / "ada.py")
    with pytest.raises(RefusedError, match="ordinary file"):
        read_ada(tmp_path)


def test_names_that_a_zip_does_not_mark_as_utf8(tmp_path):
    (tmp_path / "class.zip").write_bytes(zipped({"josXX.py": ""}).replace(b"XX", "é".encode()))
    assert [s.student for s in find_submissions([tmp_path / "class.zip"], assignment="ridge")] == ["josé"]


CODE = "def cost(): return 1\n"
INNER = zipped({"work/ridge.py": CODE, "work/é.py": CODE})
OUTER = zipped({"ada_101_1_ridge.py": CODE, "bob_102_2_ridge.zip": INNER, "cy/é.py": CODE})


@settings(max_examples=400)
@given(
    inner=st.booleans(),
    edits=st.lists(
        st.tuples(st.integers(0, len(OUTER)), st.integers(0, 4), st.binary(max_size=4)), max_size=4
    ),
    same_length=st.booleans(),
)
def test_a_damaged_zip_gives_right_code_or_a_message(tmp_path_factory, inner, edits, same_length):
    content = bytearray(INNER if inner else OUTER)
    for position, length, data in edits:
        start = position % len(content)
        content[start : start + (len(data) if same_length else length)] = data
    path = tmp_path_factory.getbasetemp() / "damaged.zip"
    path.write_bytes(zipped({"ada.zip": bytes(content), "bob.py": CODE}) if inner else content)
    try:
        found = find_submissions([path], assignment="ridge")
    except UsageError as error:
        assert not inner and "damaged.zip" in str(error)
        return
    for submission in found:
        with suppress(SubmissionError):
            files = submission.read()
            assert all(data == CODE.encode() for name, data in files.items() if name.endswith(".py"))
