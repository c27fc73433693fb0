"""The queue of flags, students' files, and who may ask for any of it."""

import json

from made_up_class import DOT, Instructor, Marker, script
from support.processes import wait_until

from grader.classroom.folder import current_results


def test_the_queue_is_settled_one_student_after_another(tmp_path, serve):
    files = {"ada.py": script("A"), "ben.py": "%PDF-1.4", "zed.py": script("Z")}
    roster = "username,name\nada,Ada Lovelace\nben,Ben Okri\ncyd,Cyd Ng\ndev,Dev Rao\n"
    staff = Instructor(tmp_path, files, roster=roster)
    tam, uma = serve(staff)
    for marker in (tam, uma):
        marker.open("/flags")
        marker.follow("zed")
    assert "Flag 1 of 4" in tam.text
    assert "a reason" in tam.submit(400, choice="accept", why=" ")
    assert "Choose what to do" in tam.submit(400, choice="zero", why="No")
    tam.submit(choice="accept", why="An auditor")
    assert "Reload" in uma.submit(400, choice="withdraw", why="Unknown")
    assert "Ben Okri" in tam.text and tam.text.count("is a PDF") == 1
    tam.follow("ben.py")
    assert "%PDF-1.4" in tam.text
    tam.follow("Back to")
    tam.submit(choice="withdraw", why="Left")
    tam.post("/flags?token=secret", id=["cyd", "dev"], why="Reminded twice")
    assert "Nothing is flagged" in tam.text and "accept zed (Tam" in tam.text
    wait_until((staff.out / "grades.csv").exists)
    assert staff.postable()["cyd"] == 0 and "ben" not in staff.rows()

    tam.mark("why", "Z", points="3")
    zed = current_results(staff.out)["zed"]
    assert (zed.score, zed.flags) == (93, ())
    tam.open("/flags")
    tam.follow("withdraw ben")
    tam.submit(choice="undo 2", why="Came back")
    wait_until((staff.out / "grades.csv").exists)
    assert staff.table()["ben"] == "0 unreadable"


def test_a_groups_work_is_shared_once_staff_say_so(tmp_path, serve):
    staff = Instructor(tmp_path, {"ada.py": script("A")}, roster="username,group\nada,1\nben,1\n")
    tam, _ = serve(staff)
    tam.open("/student", id="ben")
    tam.submit(choice="share", why="A pair")
    assert current_results(staff.out)["ben"].file == "ada.py"


def test_namesakes_are_joined_and_keep_a_personal_mark(staff, serve):
    tam, _ = serve(staff)
    tam.open("/student", id="fay")
    tam.follow("Mark it")
    tam.submit(points="2")
    assert "Your mark is 2/6" in tam.text
    staff.grade("late", files={"late/fay.py": script("No idea.", name="again")})
    tam.open("/flags")
    tam.follow("fay-")
    tam.submit(choice="same fay", why="She wrote to us")
    wait_until((staff.out / "grades.csv").exists)
    assert staff.scores("why")["fay"] == 2 and len(staff.rows()) == 6
    tam.open("/student", id="fay")
    tam.submit(choice="attempt 6", why="The first was meant")
    assert "Attempt 6 counts" in tam.text


def test_a_file_is_shown_as_text_or_sent_as_a_download(tmp_path, serve):
    outputs = [
        {"data": {"text/html": "<script>ran()</script>", "text/plain": ["a ", "table"]}},
        {"data": {"image/gif": DOT.partition(",")[2]}},
        {"data": {"image/svg+xml": "<svg onload='ran()'/>"}},
    ]
    cells = [
        {"cell_type": "markdown", "source": "# Title"},
        {"cell_type": "code", "source": "1", "outputs": outputs},
    ]
    page = "<svg onload='ran()'><script>ran()</script></svg>"
    files = {
        "hw.py": script(),
        "n.ipynb": json.dumps({"cells": cells}),
        "a.svg": page,
        "odd.json": '{"cells": [1]}',
        "b.bin": b"PK\3\4\0\0",
    }
    tam, _ = serve(
        Instructor(
            tmp_path, {f"ada/{name}": content for name, content in files.items()} | {"ben.py": script()}
        )
    )
    shown = {
        "n.ipynb": "Title Cell 2 1 1 a table",
        "a.svg": page,
        "odd.json": '{"cells": [1]}',
        "b.bin": "not text",
    }
    for name, text in shown.items():
        tam.open("/student", id="ada")
        tam.follow(name)
        assert text in tam.text
        assert "<script>ran" not in tam.html and "<svg onload" not in tam.html
        assert (DOT in tam.html) == (name == "n.ipynb")
    sent = tam.client.get("/file?token=secret&attempt=1&path=a.svg&download=1")
    assert (sent.text, sent.mimetype) == (page, "application/octet-stream")
    assert sent.headers["Content-Disposition"].startswith("attachment")
    tam.open("/file", 404, attempt=1, path="../record.sqlite")


def test_every_address_needs_a_token(staff, serve):
    tam, _ = serve(staff)
    rules = [
        rule.rule.replace("<any(marks, rubrics):table>", "marks")
        for rule in tam.client.application.url_map.iter_rules()
    ]
    assert len(rules) > 12
    for path in (*rules, "/nothing"):
        for query in ("", "?token=", "?token=secre", "?token=%ff"):
            for method in ("GET", "POST", "OPTIONS"):
                response = tam.client.open(path + query, method=method)
                assert response.status_code == 403
                assert "Set-Cookie" not in response.headers and "ada" not in response.text


def test_only_the_owner_gives_out_links_and_the_record_holds_none(staff, serve):
    tam, uma = serve(staff)
    uma.open("/markers", 403)
    uma.post(f"/markers?token={uma.token}", 403, name="Eve")
    assert "has a link already" in tam.post("/markers?token=secret", 400, name="Uma")
    tam.post("/markers?token=secret", name="Vic")
    vic = Marker(tam.client, tam.text.split("?token=")[1].split()[0])
    vic.mark("why", "No idea", points="1")
    assert vic.token.encode() not in (staff.out / "record.sqlite").read_bytes()
    tam.post("/markers?token=secret", name="Vic", remove="")
    vic.open("/", 403)
    tam.open("/")
    assert "Marks by Vic : 1" in tam.text
    tam.open("/class")
    tam.follow("fay")
    assert "Your mark is 1/6" in tam.text
