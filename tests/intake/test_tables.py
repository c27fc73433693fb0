"""A table gives the same cells in whichever encoding it was saved."""

import pytest

from grader.errors import UsageError
from grader.intake.tables import read_sheet

PLAIN = ["Ada Lovelace", "Bob Smith", "Cy Roy"] * 5


def read(path, content):
    path.write_bytes(content)
    return read_sheet(path, lambda row: row[0] == "name", "a name")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", "Zoë Núñez"),
        ("cp1252", "Søren Møller, Renée Lefèvre, Iñaki Peña"),
        ("mac_roman", "François Côté, João Conceição"),
        ("cp1250", "Łukasz Wójcik"),
        ("cp1250", "Jiří Dvořák, Győző Erdős"),
        ("cp1251", "Анна Ли"),
        ("cp1253", "Μαρία Νίκου"),
        ("cp932", "十川 太郎, 山田 花子"),
        ("cp949", "김민수, 이서연, 박지훈"),
        ("cp950", "陳怡君, 林志豪"),
        ("gbk", "王伟, 李娜, 赵磊"),
        ("utf-8", "Zoë"),
        ("utf-8-sig", "Zoë"),
        ("utf-16-be", "王伟"),
    ],
)
def test_a_few_names_among_plain_ones(tmp_path, encoding, names):
    people = [*PLAIN, *names.split(", ")]
    text = "name,email,score\r\n" + "".join(f"{name},s@example.edu,0\r\n" for name in people)
    sheet = read(tmp_path / "roster.csv", text.encode(encoding))
    assert [row[0] for row in sheet.rows] == people
    assert sheet.edited(2, dict.fromkeys(sheet.rows, "7")) == text.replace(",0", ",7").encode(encoding)


@pytest.mark.parametrize(("encoding", "name"), [("cp1257", "Jānis Ozols"), ("cp1250", "Ola Gamoń")])
def test_a_lone_name_that_could_be_another_is_refused(tmp_path, encoding, name):
    with pytest.raises(UsageError, match=f"ambiguous.*{name}.*CSV UTF-8"):
        read(tmp_path / "roster.csv", "\n".join(["name", *PLAIN, name]).encode(encoding))


def test_invisible_characters_are_not_part_of_a_cell(tmp_path):
    sheet = read(tmp_path / "roster.csv", "name,id\nAda\xa0Lovelace\u200b,\xa0ada\0\n".encode())
    assert sheet.rows[0].cells == ("Ada Lovelace", "ada")
