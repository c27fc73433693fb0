"""Which attempts are found in sections, in lone files and in downloads of any language."""

import os
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.downloads import tarred, write_class, zipped, zipped_in

from grader.errors import RefusedError, SubmissionError, UnreadableError
from grader.intake import limits
from grader.intake.downloads import find_attempts
from grader.intake.student_files import read_parts
from grader.model.submission import Identity

CODE = "def cost(X):\n    return 1\n"


@pytest.fixture(params=["folder", "zip"])
def find(request, tmp_path):
    def find(files):
        files = files if isinstance(files, dict) else dict.fromkeys(files, CODE)
        return find_attempts([write_class(tmp_path / "given", files, request.param == "zip")], "ridge")

    return find


def students(attempts):
    return sorted(f"{one.section}/{one.student}".lstrip("/") for one in attempts)


def zip_of(*names):
    return zipped(dict.fromkeys(names, CODE))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("sec1/ada.py sec2/li.py", "sec1/ada sec2/li"),
        ("A/ada.py A/li.py B/li.py B/bob.ipynb", "A/ada A/li B/bob B/li"),
        ("mon/ada.py mon/bob.py mon/cy.py tue/li.py", "mon/ada mon/bob mon/cy tue/li"),
        ("A/ada/ridge.py A/bob/hw.py B/cy/ridge.py B/di/ridge.py eve.py", "A/ada A/bob B/cy B/di eve"),
        ("hw3/A/in/ada.py hw3/A/in/bob.py hw3/B/in/cy.py hw3/B/in/di.py", "A/ada A/bob B/cy B/di"),
        ("submissions/ada.py submissions/bob.py cy.py di.py", "cy di submissions/ada submissions/bob"),
        ("x/ada_101_1_hw.py y/Bob_7_assignsubmission_file/hw.py", "x/ada_101 y/Bob_7"),
        # These are students.
        ("ada/draft.py ada/final.py bob/hw.py", "ada bob"),
        ("ada/part1.py ada/part2.py bob/part1.py bob/part2.py", "ada bob"),
        ("ada/a.py ada/a_old.py bob/b.py bob/b(2).ipynb", "ada bob"),
        ("ada/ridge.py ada/x.py ada/y.py bob/ridge.py bob/z.py bob/w.py", "ada bob"),
        ("ada/hw.py ada/week1.py ada/week2.py ada/week3.py bob/hw.py", "ada bob"),
        ("ada/hw.py ada/a.py ada/b.py bob/hw.py bob/c.py cy/hw.py cy/d.py", "ada bob cy"),
        ("ada_section2/hw.py Seck/hw.py bob/Downloads/hw.py", "Seck ada_section2 bob"),
    ],
)
def test_sections_are_told_from_students(find, files, expected):
    assert students(find(files.split())) == expected.split()


def test_students_whose_files_define_different_things_are_no_sections(find):
    files = {f"{who}/{who}{n}.py": f"def f{n}(): ..." for who in ("ada", "bob") for n in "xy"}
    assert students(find(files)) == ["ada", "bob"]


def test_two_canvas_zips_in_one_folder(find):
    found = find(
        {
            "a.zip": zip_of("ada_101_900_hw.py", "bob_102_901_hw.py"),
            "b.zip": zip_of("cy_103_902_hw.py", "ada_LATE_101_950_hw-1.py"),
            "di.zip": zip_of("hw.py"),
        }
    )
    assert students(found) == ["a.zip/ada_101", "a.zip/bob_102", "b.zip/ada_101", "b.zip/cy_103", "di"]
    assert [(a.order, a.receipt.late) for a in found if a.owner == "canvas 101"] == [
        (900, False),
        (950, True),
    ]


def test_a_section_has_the_same_students_however_it_is_reached(tmp_path):
    write_class(tmp_path, {"sec1/li.py": CODE, "sec2.zip": zip_of("li.py")})
    apart = find_attempts([tmp_path / "sec1", tmp_path / "sec2.zip"], "ridge")
    assert len({a.owner for a in apart}) == 2
    assert [a.owner for a in find_attempts([tmp_path], "ridge")] == [a.owner for a in apart]


def test_a_class_zip_in_a_folder_may_be_larger_than_a_students(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    files = {"ada.py": "a", "bob.py": "b", "cy.pdf": "0" * 20_000}
    write_class(tmp_path, {"hw3.zip": zipped(files, zipfile.ZIP_STORED)})
    found = find_attempts([tmp_path], "ridge")
    assert (students(found), read_parts(found[0].parts)) == (["ada", "bob", "cy"], {"ada.py": b"a"})


@pytest.mark.parametrize(
    ("names", "owner", "files"),
    [
        (["emile_LATE_102_950_hw-1.py"], "canvas 102", "hw.py"),
        (["emile_102_950_hw-1.py", "emile_102_951_tools.py"], "canvas 102", "hw.py tools.py"),
        (["emile_102_950_hw.zip"], "canvas 102", "hw.py"),
        (["Emile_7_assignsubmission_file/hw.py"], "moodle Emile_7", "hw.py"),
        (["HW_emile_poging_2026-10-01-09-00-00_hw.py"], "blackboard emile", "hw.py"),
        (["hw_10_1001_ada.py"], "/hw_10_1001_ada.py", "hw_10_1001_ada.py"),
        (["emile_2026_10_01.py"], "/emile_2026_10_01.py", "emile_2026_10_01.py"),
        (["emile.tgz"], "/emile.tgz", "hw.py"),
    ],
)
def test_what_is_given_alone_keeps_its_student(tmp_path, names, owner, files):
    packed = {".zip": zip_of("hw.py"), ".tgz": tarred({"hw.py": CODE})}
    write_class(tmp_path, {name: packed.get(name[-4:], CODE) for name in names})
    [attempt] = find_attempts([tmp_path / name.split("/")[0] for name in names], "ridge")
    assert attempt.owner.removeprefix(tmp_path.as_posix()) == owner
    assert sorted(read_parts(attempt.parts)) == files.split()


@pytest.mark.parametrize("is_zip", [False, True])
@pytest.mark.parametrize("names", ["assignment.json checks.py cases/f.json hw.py", "nets/layers.py demo.py"])
@pytest.mark.parametrize(("outer", "inner"), [("ada", ""), ("late", "ada/")])
def test_one_students_copy_alone_is_no_class(tmp_path, outer, inner, names, is_zip):
    given = write_class(tmp_path / outer, {inner + name: CODE for name in names.split()}, is_zip)
    assert students(find_attempts([given], "ridge", packages=["nets"])) == ["ada"]


def test_canvas_drops_no_file(find):
    names = ["part-1.py", "part-2.py", "helper-0f8fad5b-d9cb-469f-a165-70867728950e.py", "fold-1.csv"]
    [ada] = find({f"ada_101_{900 + n}_{name}": name for n, name in enumerate(names)})
    assert {path: data.decode() for path, data in read_parts(ada.parts).items()} == {
        "part-1.py": "part-1.py",
        "part.py": "part-2.py",
        "helper.py": names[2],
        "fold.csv": "fold-1.csv",
        "fold-1.csv": "fold-1.csv",
    }


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("byronada_101_900_hw kingada_101_950_tools bob_102_901_hw", "bob_102 kingada_101"),
        ("byronada_101_900_hw kingada_101_950_hw-1", "kingada_101"),
        ("liwei_101_900_hw liwei_102_901_hw", "liwei_101 liwei_102"),
        ("ada_101_900_hw bob cy", "ada_101 bob cy"),
        ("hw_10_1001_ada hw_10_1002_ben", None),
        ("uebung_101_1001_ada uebung_101_1002_ben", None),
        ("cs_101_1001_ada cs_102_1002_ben", None),
        ("ada_24_10_hw bob_24_11_hw", None),
    ],
)
def test_canvas_is_told_from_look_alikes(find, names, expected):
    assert students(find([f"{name}.py" for name in names.split()])) == (expected or names).split()


@pytest.mark.parametrize("word", ["poging", "Versuch", "försök", "尝试"])
def test_blackboard_in_any_language(find, word):
    ada = f"HW_3_a_lee_{word}_2026-12-05-09-00-00"
    names = [f"{ada}_ridge.py", f"{ada}_tools.py", f"HW_3_bob_{word}_2026-12-01-09-00-00_ridge.py"]
    found = find(dict.fromkeys(names, CODE) | {f"{ada}.txt": "Naam: Ada Lee (a_lee)\r\n"})
    assert {a.student: sorted(read_parts(a.parts)) for a in found} == {
        "a_lee": ["ridge.py", "tools.py"],
        "bob": ["ridge.py"],
    }


def test_a_name_before_a_time_is_not_blackboards_word(find):
    assert len(find([f"hw_1_{name}_2026-12-05-09-00-00_final.py" for name in ("ada", "bob")])) == 2


@pytest.mark.parametrize("end", [" - ", "/"])
@pytest.mark.parametrize(
    ("middle", "name", "user", "time"),
    [
        ("N0123456 - Ada Lovelace- Oct 1, 2026 926 PM", "Ada Lovelace", "N0123456", "2026-10-01T21:26:00"),
        ("20261234 - Ada King-Noel - Oct 1, 2026 926 PM", "Ada King-Noel", "20261234", "2026-10-01T21:26:00"),
        ("ada7 - Oct 1, 2026 926 PM", "ada7", "ada7", "2026-10-01T21:26:00"),
        ("Ada Lovelace- 1 okt. 2026 2126", "Ada Lovelace", None, None),
        ("N0123456 - Ada Lovelace - 2026年10月1日 2126", "Ada Lovelace", "N0123456", None),
    ],
)
def test_brightspace_in_any_form(find, middle, name, user, time, end):
    [ada] = find([f"101-900 - {middle}{end}{file}" for file in ("hw - 2026 v2.py", "tools.py")])
    ids = {"brightspace_id": "101-900"} | ({"brightspace_user": user} if user else {})
    assert (ada.receipt.identity, ada.receipt.submitted_at) == (
        Identity(name, None, "brightspace", ids),
        time,
    )
    assert sorted(read_parts(ada.parts)) == ["hw - 2026 v2.py", "tools.py"]


def test_moodles_default_group(find):
    found = find(["Default group_assignsubmission_file/a.py", "Default group_assignsubmission_file_b.py"])
    assert [(a.student, sorted(read_parts(a.parts))) for a in found] == [("Default group", ["a.py", "b.py"])]


@pytest.mark.parametrize(("name", "count", "kept"), [("Deelnemer", 2, False), ("Wei Li", 2, True)])
def test_moodles_blind_marking_in_any_language(find, name, count, kept):
    found = find([f"{name}_{number}_assignsubmission_file/hw.py" for number in range(count)])
    assert [a.receipt.identity.name for a in found] == [name if kept else None] * count


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp932", ["十川 太郎", "十河 花子", "山田 表"]),
        ("cp850", ["Søren Møller", "José García", "Zoë Núñez"]),
        ("gbk", ["王伟", "李娜", "张敏"]),
        ("cp866", ["Иван Петров", "Ольга Смирнова"]),
        ("cp852", ["Łukasz Wójcik", "Jiří Dvořák"]),
        ("utf-8", ["José", "王伟"]),
    ],
)
def test_a_zip_from_windows(tmp_path, encoding, names):
    (tmp_path / "class.zip").write_bytes(zipped_in(encoding, {f"{name}.py": CODE for name in names}))
    assert students(find_attempts([tmp_path / "class.zip"], "ridge")) == sorted(names)


@pytest.mark.skipif(os.name != "posix" or os.uname().sysname != "Linux", reason="needs names of any bytes")
def test_names_on_disk_that_do_not_decode_stay_apart(tmp_path):
    write_class(tmp_path, {os.fsdecode(name): CODE for name in (b"l\xe9.py", b"l\xe8.py")})
    assert students(find_attempts([tmp_path], "ridge")) == ["l%E8", "l%E9"]


def test_no_hand_in_is_taken_for_staffs(find):
    theirs = ["ada/pyvenv.cfg", "ada/src/hw.py", "ada/tools.py", "ada/bin/x.py", "bob/pyvenv.cfg"]
    tables = ["classen.xlsx", "lister.csv", "class_list.xlsx", "2026-10-01T1200_Grades-CS101.csv"]
    found = find([*theirs, *tables, "pyvenv.cfg", "bin/activate", "my-env/pyvenv.cfg", "my-env/bin/x.py"])
    assert students(found) == ["ada", "bob", "classen", "lister"]
    assert sorted(read_parts(found[0].parts)) == ["src/hw.py", "tools.py"]


def tar_link(target, kind=tarfile.SYMTYPE):
    info = tarfile.TarInfo("work/ridge.py")
    info.type, info.linkname = kind, target
    return info


@pytest.mark.parametrize("link", [tar_link("v2.py"), tar_link("work/v2.py", tarfile.LNKTYPE)])
def test_a_link_within_a_tar(find, link):
    ada, _ = find({"ada.tar": tarred({"work/v2.py": "a", link: ""}, "w"), "bob.py": ""})
    assert read_parts(ada.parts) == {"work/ridge.py": b"a", "work/v2.py": b"a"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"../bob.py": ""}, "leaves"),
        ({tar_link("../../bob.py"): ""}, "leaves"),
        ({tar_link("", tarfile.FIFOTYPE): ""}, "ordinary"),
        ({"ridge.py": "0" * 200_000}, "limit"),
    ],
)
def test_a_bad_tar_costs_only_its_student(find, monkeypatch, files, message):
    monkeypatch.setattr(limits, "TOTAL_BYTES", 100_000)
    ada, bob = find({"ada.tgz": tarred(files), "bob.py": "b"})
    assert read_parts(bob.parts) == {"bob.py": b"b"}
    with pytest.raises(RefusedError, match=message):
        read_parts(ada.parts)


def test_a_tar_with_a_huge_header_is_not_parsed(find):
    info = tarfile.TarInfo("ridge.py")
    info.pax_headers = {"comment": "x" * 50_000}
    ada, _ = find({"ada.tgz": tarred({info: CODE}), "bob.py": ""})
    with pytest.raises(UnreadableError, match="damaged"):
        read_parts(ada.parts)


TAR = tarred({"work/é.py": CODE, "work/ridge.py": CODE}, "w")


@settings(max_examples=150)
@given(st.integers(0, 3000), st.binary(max_size=4), st.booleans())
def test_a_damaged_tar_gives_files_or_a_message(tmp_path_factory, at, noise, cut):
    path = tmp_path_factory.getbasetemp() / "ada.tar"
    path.write_bytes(TAR[:at] + noise + (b"" if cut else TAR[at + len(noise) :]))
    attempts = find_attempts([path], "ridge")  # two, if the damage renames one file's folder
    assert attempts
    for attempt in attempts:
        with suppress(SubmissionError):
            assert all(len(data) == len(CODE) for data in read_parts(attempt.parts).values())


FOLDERS = [
    "sec1",
    "A",
    "ada",
    "submissions",
    "ridge",
    "Cy_7_assignsubmission_file",
    "1-2 - Di - Oct 1, 2026 926 PM",
]
FILES = ["ridge", "bob", "li", "eve_101_900_hw", "eve_101_901_hw-1", "HW_flo_poging_2026-10-01-09-00-00_hw"]
paths = st.tuples(st.lists(st.sampled_from(FOLDERS), max_size=3), st.sampled_from(FILES))


@settings(max_examples=200)
@given(st.lists(paths, min_size=1, max_size=8))
def test_every_script_belongs_to_exactly_one_attempt(tmp_path_factory, tree):
    files = {"/".join([*folders, f"{name}.py"]): f"{CODE}# {n}" for n, (folders, name) in enumerate(tree)}
    found = find_attempts([write_class(tmp_path_factory.getbasetemp() / "any", files, True)], "ridge")
    read = [data.decode() for attempt in found for data in read_parts(attempt.parts).values()]
    assert sorted(read) == sorted(files.values())
