"""grader canvas, with made-up students on the made-up site of canvas_site.py."""

import io
import json
import os
import subprocess
import sys

import pytest
from canvas_site import DUE, EARLY, HANG_UP, LATE, ON_TIME, TOKEN, Site
from filelock import FileLock
from msgspec.structs import replace
from support.commands import grader, reference_of, results_in
from support.stand_in import Staff, work

from grader.cli.main import main
from grader.intake import limits
from grader.integrations.canvas import connection, fetch
from grader.model.result import ExerciseResult

ADA, BEN, CY, DI = "lovelaceada_101", "royben_102", "liécy_103", "lidi_104"
THROTTLED = [(429, b"429 Too Many Requests"), (403, b"403 Forbidden (Rate Limit Exceeded)")]
BROKEN = (500, {"errors": [{"message": "An error occurred."}]})
ALWAYS = 1000


class Course(Staff):
    def __init__(self, folder, capsys, monkeypatch):
        super().__init__(folder)
        self.site, self.waits, self.printed = Site(), [], ""
        self._capsys, self._monkeypatch = capsys, monkeypatch
        monkeypatch.setenv("GRADER_CANVAS_TOKEN", TOKEN)
        monkeypatch.setattr(connection, "sleep", self.waits.append)

    def hand_in(self, *scores):
        """Enrols students from 101 on. None is for one who hands in nothing."""
        names = ["Ada Lovelace", "Ben Roy", "Cy Lié", "Di Li", "Ed Lam", "Flo Ng"]
        for number, (name, score) in enumerate(zip(names, scores, strict=False), 101):
            self.site.enrol(number, name)
            if score is not None:
                self.site.submit(number, {"hw.py": work(score)})

    def canvas(self, *arguments, expect=0, typed=""):
        self._monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        status = main(["canvas", *map(str, arguments)])
        said = "".join(self._capsys.readouterr())
        self.printed += said
        assert status == expect, said
        return said

    def fetch(self, url=None, **how):
        return self.canvas("fetch", url or self.site.url, "--out", self.folder / "class", **how)

    def fetch_and_grade(self, **options):
        self.fetch()
        self.grade("class", **options)
        return self.table()

    def post(self, *options, **how):
        return self.canvas(
            "post", self.out, self.site.url, *options, *["--yes"] * ("typed" not in how), **how
        )

    def pages(self, *students):
        """What each of these students, and nobody else, should have been sent."""
        return {int(s.split("_")[1]): [(self.out / f"students/{s}.html").read_bytes()] for s in students}


@pytest.fixture
def course(tmp_path, capsys, monkeypatch, caplog):
    """Every test also shows that the token stayed in the requests to Canvas."""
    caplog.set_level("DEBUG")
    course = Course(tmp_path, capsys, monkeypatch)
    yield course
    course.site.close()
    files = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    logged = "".join(record.getMessage() for record in caplog.get_records("call"))
    elsewhere = [r.raw.encode() + r.body for r in course.site.requests if r.server != "canvas"]
    for place in (files, course.printed.encode(), logged.encode(), *elsewhere):
        assert TOKEN[5:].encode() not in place
    assert b"SIGNED" not in files + course.printed.encode()


@pytest.fixture
def site(course):
    return course.site


def test_from_canvas_and_back_with_the_real_commands(course, site):
    site.enrol(101, "Ada Lovelace")
    site.enrol(102, "Ben Roy")
    site.submit(101, {"regularization-1.py": reference_of("regularization")})
    peek = "import os\ndef compute_cost_linear_reg(*_):\n    raise ValueError(os.getenv({!r}, 'unset'))\n"
    site.submit(102, {"hw.py": peek.format("GRADER_CANVAS_TOKEN")}, LATE)
    course.printed += grader("canvas", "fetch", site.url, "--out", course.folder / "class").stdout
    for out, options in ((course.out, []), (course.folder / "open", ["--no-isolation"])):
        grader("grade", "regularization", course.folder / "class", "--out", out, *options)
        assert "ValueError: unset" in json.dumps(results_in(out)[BEN])
    course.post()
    assert site.scores() == {101: 20, 102: 0} and site.pages() == course.pages(ADA, BEN)
    assert site.count("store GET") == site.count("store POST") == 2


def test_fetch_gets_attempts_times_lateness_and_who_is_missing(course, site):
    course.hand_in(None, 60, None, None)
    site.submit(101, {"hw.py": work(10)}, EARLY)
    site.submit(101, {"hw-1.py": work(90), "data.csv": "1,2"}, LATE)
    site.submit(999, {"hw.py": work(100)})
    site.students[104].excused, site.students[103].sections = True, ("A", "C")
    assert "2 of 3 students handed something in, 1 of them late" in course.fetch()
    course.grade("class")
    assert course.table() == {ADA: "90", BEN: "60", CY: "no_submission"}
    assert {s: row["section"] for s, row in course.rows().items()} == {ADA: "A", BEN: "A", CY: "A, C"}
    receipt = results_in(course.out)[ADA]["receipt"]
    assert (receipt["submitted_at"], receipt["late"]) == ("2027-03-03T10:00:00+00:00", True)
    assert receipt["identity"]["ids"] == {"canvas_id": "101", "username": "u101"}
    assert results_in(course.out)[ADA]["file"] == "hw.py"

    site.submit(103, {"hw.py": work(30)})
    assert "Fetched 1 new file " in course.fetch() and site.count("store GET") == 5
    assert course.grade("class").graded == 1 and course.table()[CY] == "30"


def test_a_due_time_respects_canvass_extensions_even_if_they_come_later(course, site):
    course.hand_in(10, 20)
    for number in (101, 102):
        site.submit(number, {"hw.py": work(90)}, LATE)
    site.students[101].due = "2027-03-05T00:00:00Z"
    assert course.fetch_and_grade(due=DUE) == {ADA: "90", BEN: "20"}
    site.students[102].due = "2027-03-05T00:00:00Z"
    assert course.fetch_and_grade() == {ADA: "90", BEN: "90"}
    site.students[102].due = DUE
    assert course.fetch_and_grade() == {ADA: "90", BEN: "20"}
    course.grade(forget=["due"])
    assert [each["receipt"]["late"] for _, each in sorted(results_in(course.out).items())] == [False, True]


def test_an_old_file_that_is_handed_in_again_counts_and_downloads_mix_with_fetches(course, site):
    course.hand_in(None)
    [first] = site.submit(101, {"hw.py": work(10)}, EARLY)
    course.grade("zip", files={f"zip/{ADA}_{first}_hw.py": 10})
    course.post()
    site.submit(101, {"hw-1.py": work(20)}, ON_TIME)
    site.submit(101, {"hw.py": first}, LATE)
    assert course.fetch_and_grade() == {ADA: "10"} and course.rows()[ADA]["submitted_at"].startswith(
        LATE[:13]
    )
    course.grade("later", files={f"later/{ADA}_6000_hw-2.py": 70})
    assert course.table() == {ADA: "70"}


def test_typed_text_is_flagged_and_displaces_no_code(course, site):
    course.hand_in(50, None)
    for number in (101, 102):
        site.submit(number, "<p>See my email.</p>", LATE)
    table = course.fetch_and_grade()
    assert table[ADA] == "50 several_candidates" and "unreadable" in table[BEN]


@pytest.mark.parametrize(
    "name", ["../../../up.py", "/root.py", "..\\a.py", "C:x\0\n.py", "é" * 300 + ".py", ".."]
)
def test_a_files_name_stays_inside(course, site, name):
    site.enrol(101, "../Ada /Lovelace")
    site.submit(101, {name: work(40)})
    assert course.fetch_and_grade() == {ADA: "40"}
    fetched = [path for path in course.folder.rglob("*") if path.is_file() and course.out not in path.parents]
    assert {path.parent.relative_to(course.folder).as_posix() for path in fetched} == {
        "class",
        "class/canvas-files",
    }
    graded = results_in(course.out)[ADA]["file"]
    assert not set(graded) & set("/\\:\0\n") and graded != ".." and len(graded.encode()) < 255


def test_files_past_the_limits_stay_in_canvas(course, site, monkeypatch):
    monkeypatch.setattr(fetch, "_STUDENT_BYTES", 100)
    course.hand_in(None, None, None, None)
    huge = [
        *site.submit(101, {"hw.py": work(10)}),
        site.submit(102, {"hw.py": work(20), "talk.mp4": "x"})[1],
        *site.submit(104, {"hw.py": work(5)}, EARLY),
    ]
    site.files[huge[0]]["size"], site.files[huge[1]]["size"] = (
        limits.FILE_BYTES + 1,
        limits.DATA_FILE_BYTES + 1,
    )
    site.submit(104, {"hw.py": work(40)})
    [liar] = site.submit(103, {"hw.py": work(30) + "#" * 500_000})
    site.files[liar]["size"] = 90
    assert f"{CY}: hw.py was not fetched. The file does not have the size" in course.fetch(expect=1)
    course.grade("class")
    assert course.table() == {ADA: "0 refused", BEN: "20", CY: "not_fetched", DI: "40"}
    assert site.count(f"GET /files/({'|'.join(map(str, huge))})") == 0
    assert len(list(course.folder.glob("class/canvas-files/*"))) == 2


@pytest.mark.parametrize("answer", [*THROTTLED, BROKEN, HANG_UP, (200, b"[{", {"Content-Length": 99})])
def test_a_list_that_fails_midway_is_asked_for_again(course, site, answer):
    course.hand_in(10, 20, 30)
    site.fail("submissions page=2", answer, times=3)
    assert course.fetch_and_grade() == {ADA: "10", BEN: "20", CY: "30"} and course.waits == [1, 2, 4]


def test_a_list_that_cannot_be_finished_writes_nothing(course, site):
    course.hand_in(10, 20, 30)
    site.fail("submissions page=2", THROTTLED[0], ALWAYS)
    assert "still throttling" in course.fetch(expect=2) and not (course.folder / "class").exists()


@pytest.mark.parametrize(
    "answer",
    [BROKEN, (404, b""), (200, b"def f", {"Content-Length": len(work(90))}), (200, b"<p>Log in</p>")],
)
def test_an_attempt_that_did_not_arrive_holds_the_score_until_it_does(course, site, answer):
    course.hand_in(10, 20)
    course.fetch_and_grade()
    [new] = site.submit(101, {"hw.py": work(90)}, LATE)
    site.fail(f"store GET /{new}", answer, ALWAYS)
    assert f"{ADA}: hw.py was not fetched" in course.fetch(expect=1)
    course.grade("class")
    assert course.table() == {ADA: "10 not_fetched", BEN: "20"}
    site.faults.clear()
    assert course.fetch_and_grade() == {ADA: "90", BEN: "20"}


def test_a_dead_site_is_not_waited_out_for_every_student(course, site):
    course.hand_in(10, 20, 30, 40, 50, 60)
    site.fail("store", (503, b""), ALWAYS)
    assert "Run this again" in course.fetch(expect=2) and site.count("store") == 3 * 7
    site.faults.clear()
    course.fetch_and_grade()
    site.fail("PUT", (503, b""), ALWAYS)
    assert "Run this again" in course.post(expect=2) and site.count("PUT") == 3


def killed_at(course, pattern, *arguments):
    """Runs the command until Canvas has carried out such a request, and kills it before it hears so."""

    def kill(_):
        process.kill()
        return HANG_UP

    course.site.fail(pattern, kill, after=True)
    command = [sys.executable, "-m", "grader", "canvas", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ)
    assert process.wait(900) not in (0, 1, 2) or sys.platform == "win32"


def test_both_commands_go_on_after_being_killed(course, site):
    course.hand_in(10, 20, 30)
    killed_at(course, "store GET /5001", "fetch", site.url, "--out", course.folder / "class")
    course.grade("class")
    assert course.table() == {ADA: "10", BEN: "not_fetched", CY: "not_fetched"}
    assert course.fetch_and_grade() == {ADA: "10", BEN: "20", CY: "30"}
    killed_at(course, "PUT .*/102", "post", course.out, site.url, "--yes")
    assert site.scores() == {101: 2, 102: 4}
    assert "Posted to 1 of 1 student" in course.post()
    assert site.scores() == {101: 2, 102: 4, 103: 6} and site.pages() == course.pages(ADA, BEN, CY)


def test_the_folder_must_be_this_assignments(course, site):
    course.hand_in(10)
    course.write({"class/mine.py": "kept"})
    assert "were not fetched" in course.fetch(expect=2)
    (course.folder / "class/mine.py").unlink()
    course.fetch(f"{site.origin}/courses/7/gradebook/speed_grader?assignment_id=8&student_id=101")
    assert "holds the submissions of" in course.fetch(site.url + "1", expect=2)
    with FileLock(course.folder / "class/.lock"):
        assert "Another run" in course.fetch(site.url + "?module_item_id=3", expect=2)
    for content, message in (('{"format": 2}', "later version"), ('{"format": 1, "stu', "is damaged")):
        course.write({"class/numgrader-canvas.json": content})
        assert message in course.fetch(expect=2)


@pytest.mark.parametrize("how", ["next", "redirect"])
def test_the_api_is_not_followed_to_another_host(course, site, how):
    course.hand_in(10)
    target = f"{site.store}/api/v1/courses/7/assignments/8/submissions?from={site.origin}/api/v1/"
    answers = {
        "next": (200, [], {"Link": f'<{target}>; rel="next"'}),
        "redirect": (307, b"", {"Location": target}),
    }
    site.fail("GET .*submissions", answers[how])
    assert f"points away from itself, to {site.store}," in course.fetch(expect=2)
    assert site.count("store") == 0


def test_a_file_on_another_host_is_fetched_without_the_token_or_a_proxy(course, site, monkeypatch):
    course.hand_in(10, 20)
    site.files[5000]["url"] = f"{site.store}/5000"
    site.files[5001]["url"] = f"{site.origin}@{site.store.removeprefix('http://')}/5001"
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", site.store)
    assert course.fetch_and_grade() == {ADA: "10", BEN: "20"} and site.count("store") == 2


def test_what_is_wrong_with_a_token_or_an_address_is_said_without_either(course, site, monkeypatch):
    course.hand_in(10)
    site.fail("GET", (400, {"errors": [{"message": f"Bad header: Bearer {TOKEN}\x1b[2J"}]}))
    assert "Canvas answered 400. Bad header" in course.fetch(expect=2)
    site.fail("GET", (200, b"<html>Log in</html>"))
    assert "not what Canvas's API gives" in course.fetch(expect=2)
    assert "no such course" in course.fetch(site.url + "9", expect=2)
    for url in (site.url.replace("//", f"//me:{TOKEN}@"), f"{site.origin}/courses/7?access_token={TOKEN}"):
        assert "address of the assignment's page" in course.fetch(url, expect=2)
    for token, message in (("", "Set GRADER"), (f"{TOKEN}\nx", "no token has"), (f"{TOKEN}0", "expired")):
        monkeypatch.setenv("GRADER_CANVAS_TOKEN", token)
        assert message in course.fetch(expect=2)
    monkeypatch.setenv("GRADER_CANVAS_TOKEN", f" {TOKEN}\r\n")
    course.fetch(f"{site.url}?access_token={TOKEN}")


def test_plain_http_is_only_for_this_machine():
    with pytest.raises(connection.UsageError, match="https://"):
        connection.parse_address("http://canvas.example.edu/courses/7/assignments/8")
    address = connection.parse_address("https://Canvas.Example.edu:443/courses/7/assignments/8/submissions/3")
    assert str(address) == "https://canvas.example.edu/courses/7/assignments/8"


def test_post_shows_the_changes_and_asks_first(course, site):
    course.hand_in(62.5, 100)
    site.students[102].score = 12.0
    course.fetch_and_grade()
    for typed in ("", "\n", "no\n"):
        said = course.post(typed=typed, expect=1)
        assert f"{ADA} (Ada Lovelace): 12.5, with a new page" in said and "12 is replaced by 20" in said
        assert "HW 3, out of 20" in said and "scaled from" in said and "Nothing was posted" in said
    assert site.count("POST|PUT") == 0
    course.post(typed="y\n")
    assert site.scores() == {101: 12.5, 102: 20}


@pytest.mark.parametrize("storage", ["s3", "instfs", "local"])
def test_only_what_differs_is_posted_again(course, site, storage):
    site.storage = storage
    course.hand_in(10, 20)
    site.submit(101, {"hw.py": work(50)}, LATE)
    course.fetch_and_grade()
    course.post()
    first = course.pages(ADA, BEN)
    assert site.pages() == first and site.students[101].comments[0]["attempt"] == "2"
    course.context = "a regrade"
    course.fetch_and_grade()
    assert "nothing to post" in course.post(typed="") and site.count("PUT") == 2

    course.adjust(f"{ADA},5,a fine plot")
    site.students[102].score = 0.0
    course.post()
    assert site.scores() == {101: 11, 102: 4} and site.pages()[102] == first[102]
    assert [b"a fine plot" in page for page in site.pages()[101]] == [False, True]
    course.adjust()
    site.students[101].comments.append(site.students[101].comments[0] | {"id": 9000, "author_id": 101})
    course.post()
    assert site.scores()[101] == 10 and site.pages()[101][-1:] == first[101] and len(site.pages()[101]) == 4


def test_post_gives_the_scores_that_export_does(course, site):
    course.hand_in(33.33, 100, None, None, 70, 80)
    site.submit(104, {"hw.ipynb": '{"cells": ['})
    course.fetch_and_grade()
    site.students[105].excused = True
    site.enrol(107, "Gil New")
    course.decide("withdraw", "ngflo_106")
    course.adjust(f"{BEN},10,extra credit")

    def exported():
        rows = [f"{s.name},{n},,,A,{'EX' * s.excused}" for n, s in site.students.items()]
        cells = course.export(
            "\n".join(["Student,ID,SIS User ID,SIS Login ID,Section,Regularization (8)", *rows])
        )
        return {n: float(cells[s.name]) for n, s in site.students.items() if cells.get(s.name, "EX") != "EX"}

    site.assignment["points_possible"] = 110
    assert "two ways" in course.post(expect=2)
    assert "not scaled" in course.post("--no-scale") and site.scores() == {101: 33.33, 102: 110}
    course.post("--scale")
    assert site.scores() == {101: 36.66, 102: 121}
    site.assignment["points_possible"] = 100
    said = course.post()
    assert site.scores() == exported() and site.pages().keys() == {101, 102}
    for remark in (
        f"{CY}: is flagged",
        f"{DI}: is flagged",
        "lamed_105: is marked EX",
        "New, Gil: has no result",
    ):
        assert remark in said
    course.decide("zero", CY)
    course.decide("accept", DI)
    course.post()
    assert (
        site.scores() == exported() == {101: 33.33, 102: 110, 103: 0, 104: 0} and site.students[105].excused
    )


def test_a_student_with_an_unmarked_answer_gets_nothing_yet(course, site, monkeypatch):
    grade, essay = course.pool.grade, ExerciseResult("essay", "unmarked", 0, 10)
    monkeypatch.setattr(
        course.pool, "grade", lambda task: replace(grade(task), exercises=(essay,) * (task.student == ADA))
    )
    course.hand_in(50, 60)
    course.fetch_and_grade()
    assert f"{ADA}: has 1 unmarked answer" in course.post()
    assert site.scores() == {102: 12} and site.pages() == course.pages(BEN)


def test_work_from_elsewhere_is_matched_by_login_and_namesakes_get_nothing(course, site):
    course.hand_in(None)
    site.enrol(102, "Wei Li")
    site.enrol(103, "Wei Li")
    course.grade("mail", files={"mail/u101.py": 50, "mail/Wei Li.py": 100})
    assert "cannot be told from a namesake" in course.post()
    assert site.scores() == {101: 10} and site.pages().keys() == {101}


def test_anonymous_grading_shows_no_names(course, site):
    course.hand_in(50)
    site.assignment["anonymize_students"] = True
    assert course.fetch_and_grade() == {"anon_101": "50"}
    course.post()
    assert site.scores() == {101: 10} and "Lovelace" not in course.printed + course.page("anon_101")
    site.assignment["anonymize_students"] = False
    assert course.fetch_and_grade() == {"anon_101": "50"}


def test_work_that_came_after_the_fetch_holds_the_score(course, site):
    course.hand_in(10, 20, None)
    course.fetch_and_grade()
    course.decide("zero", CY)
    for number in (101, 103):
        site.submit(number, {"hw.py": work(100)}, LATE)
    assert course.post().count("that the record lacks") == 2 and site.scores() == {102: 4}
    course.fetch_and_grade()
    course.post()
    assert site.scores() == {101: 20, 102: 4, 103: 20}


def test_another_assignments_address_is_refused(course, site):
    course.hand_in(10, 20)
    course.fetch_and_grade()
    course.hand_in(None, None)
    site.submit(101, {"next.py": work(5)}, LATE)
    assert "None of the graded work" in course.post(expect=2) and not site.scores()


@pytest.mark.parametrize(
    "setting",
    [
        {"published": False},
        {"moderated_grading": True},
        {"grading_type": "pass_fail"},
        {"points_possible": None},
    ],
)
def test_an_assignment_that_takes_no_points_is_refused(course, site, setting):
    course.hand_in(10)
    course.fetch_and_grade()
    site.assignment |= setting
    assert "'HW 3' is" in course.post(expect=2) and site.count("POST|PUT") == 0


def test_canvass_late_policy_takes_nothing_from_work_that_was_on_time(course, site):
    course.hand_in(50, None)
    site.late_policy = 3
    for number in (101, 102):
        site.submit(number, {"hw.py": work(100)}, LATE)
    course.fetch_and_grade(due=DUE)
    said = course.post()
    assert f"{ADA}: is graded as on time" in said and f"{BEN}: 3 of 20" in said and site.scores() == {102: 20}
    site.students[101].status = "none"
    assert "Posted to 1 of 1" in course.post() and site.scores() == {101: 10, 102: 20}


def test_no_members_score_overwrites_anothers(course, site):
    course.hand_in(*[None] * 6)
    site.assignment["group_category_id"] = 3
    for number, group in {101: 1, 102: 1, 104: 2, 105: 2, 106: 2}.items():
        site.students[number].group = group
    site.submit(101, {"hw.py": work(50)})
    site.submit(104, {"hw.py": work(80)})
    site.students[103].group, site.students[106].excused = 1, True  # Cy joins after the group has handed in
    assert course.fetch_and_grade()[CY] == "50" and site.count("store GET") == 2
    assert course.rows()[CY]["group"] == "Team 1"
    course.adjust(f"{BEN},-10,did not help")
    assert course.post().count("is in Team 1") == 3 and site.scores() == {104: 16, 105: 16}
    site.assignment["grade_group_students_individually"] = True
    course.post()
    course.grade()
    assert site.scores() == {101: 10, 102: 8, 103: 10, 104: 16, 105: 16} and site.students[106].excused
    assert site.pages() == course.pages(ADA, BEN, CY, DI, "lamed_105")


@pytest.mark.parametrize(
    "step", ["comments/files", "files_api", "create_success", "GET .*submissions/102", "PUT"]
)
def test_a_step_that_is_throttled_or_fails_posts_nothing_twice(course, site, step):
    course.hand_in(10, 20, 30)
    course.fetch_and_grade()
    for answer in THROTTLED:
        site.fail(step, answer)
    site.fail(step, HANG_UP, after=True)
    site.fail(step, (504, b"Gateway Timeout"), after=True)
    assert "Posted to 3 of 3" in course.post()
    assert site.scores() == {101: 2, 102: 4, 103: 6} and site.pages() == course.pages(ADA, BEN, CY)


@pytest.mark.parametrize(
    ("step", "answer", "message"),
    [
        ("PUT .*/102", (400, {"error": "Cannot grade this submission at this time"}), "Cannot grade this"),
        ("PUT .*/102", BROKEN, "answered 500"),
        ("PUT .*/102", (200, {"user_id": 102}), "does not show what was sent"),
        ("102/comments/files", (401, {"errors": [{"message": "user not authorized"}]}), "the right to"),
    ],
)
def test_one_students_failure_is_listed_and_the_next_run_mends_it(course, site, step, answer, message):
    course.hand_in(10, 20, 30)
    course.fetch_and_grade()
    site.fail(step, answer)
    said = course.post(expect=1)
    assert message in said.partition(f"Not posted (1):\n  {BEN}")[2] and site.scores() == {101: 2, 103: 6}
    course.post()
    assert site.scores() == {101: 2, 102: 4, 103: 6} and site.pages() == course.pages(ADA, BEN, CY)


def test_what_changes_in_canvas_during_a_post_is_not_overwritten(course, site):
    course.hand_in(10, 20, 30, 40)
    course.fetch_and_grade()

    def meanwhile(_):
        site.students[102].excused, site.students[103].score = True, 19.0
        site.submit(104, {"hw.py": work(100)}, LATE)

    site.fail("PUT .*/101", meanwhile)
    assert course.post(expect=1).count("has changed in Canvas") == 3
    assert site.scores() == {101: 2, 103: 19} and site.pages() == course.pages(ADA)


def test_a_post_from_another_machine_at_the_same_moment_doubles_no_comment(course, site):
    course.hand_in(10, 20)
    course.fetch_and_grade()
    site.fail("PUT .*/101", None, after=True)  # so it is carried out twice
    course.post()
    assert site.count("DELETE") == 1 and site.pages() == course.pages(ADA, BEN)


def test_two_posts_do_not_run_at_once(course, site):
    course.hand_in(10)
    course.fetch_and_grade()
    with FileLock(course.out / ".post.lock"):
        assert "Another run" in course.post(expect=2) and not site.scores()
