"""A made-up Canvas on loopback, with a second server as its file store.

It follows Canvas's API docs and source (instructure/canvas-lms): lists come in pages of a capped size, files
are served through a redirect, uploads take three steps, and a group's members get each other's grade.
"""

import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

TOKEN = "1234~MadeUpTokenOfTheInstructor"
DUE = "2027-03-02T07:59:59Z"
EARLY, ON_TIME, LATE = "2027-02-27T10:00:00Z", "2027-03-01T10:00:00Z", "2027-03-03T10:00:00Z"
TEACHER, TEST_STUDENT = 1, 999
PAGE_SIZE = 2
HANG_UP = object()


@dataclass
class Request:
    server: str
    method: str
    path: str
    fields: dict
    headers: dict
    body: bytes
    raw: str  # the request line and the headers

    def get(self, name):
        return self.fields.get(name, [None])[-1]


@dataclass
class Student:
    id: int
    name: str
    attempts: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    score: float | None = None
    excused: bool = False
    group: int | None = None
    sections: tuple = ("A",)
    due: str = DUE
    status: str | None = None


@dataclass
class Fault:
    """Answers the requests that fit `pattern` with `answer`, or with what it gives if it is a function."""

    pattern: str
    answer: object
    times: int
    after: bool  # whether the request is carried out first


def serve(name, handle):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            form = body.decode() if "urlencoded" in self.headers.get("Content-Type", "") else ""
            fields, raw = parse_qs(f"{url.query}&{form}"), f"{self.requestline}\n{self.headers}"
            answer = handle(Request(name, self.command, url.path, fields, dict(self.headers), body, raw))
            if answer is HANG_UP:
                return
            status, content, headers = (*answer, {})[:3]
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for header in ({"Content-Length": len(content)} | headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server, f"http://127.0.0.1:{server.server_port}"


class Site:
    def __init__(self):
        self.assignment = {"name": "HW 3", "points_possible": 20.0, "due_at": DUE, "published": True}
        self.students, self.files, self.requests, self.faults = {}, {}, [], []
        self.late_policy = None  # the points that a late submission loses
        self.storage = "s3"  # or "instfs", which answers 201, or "local"
        self._ids = itertools.count(5000)
        self._canvas, self.origin = serve("canvas", self._handle)
        self._store, self.store = serve("store", self._handle)
        self.url = f"{self.origin}/courses/7/assignments/8"
        self.enrol(TEST_STUDENT, "Test Student")

    def close(self):
        for server in (self._canvas, self._store):
            server.shutdown()
            server.server_close()

    def enrol(self, number, name, **facts):
        self.students[number] = Student(number, name, **facts)

    def submit(self, number, files, time=ON_TIME):
        """`files` is typed text, or gives each name its content, or the id of a file that is used again."""
        attempt = {"submitted_at": time, "submission_type": "online_text_entry", "body": files}
        if not isinstance(files, str):
            ids = [self._add_file(name, content) for name, content in files.items()]
            attempt = {"submitted_at": time, "submission_type": "online_upload", "files": ids}
        for member in self._with_group(self.students[number]):
            member.attempts.append(attempt | {"attempt": len(member.attempts) + 1})
        return attempt.get("files")

    def fail(self, pattern, answer, times=1, after=False):
        self.faults.append(Fault(pattern, answer, times, after))

    def scores(self):
        return {number: each.score for number, each in self.students.items() if each.score is not None}

    def pages(self):
        """The files that are attached to each student's comments."""
        return {
            number: [self.files[file]["content"] for comment in each.comments for file in comment["files"]]
            for number, each in self.students.items()
            if each.comments
        }

    def count(self, pattern):
        return sum(bool(re.search(pattern, f"{r.server} {r.method} {r.path}")) for r in self.requests)

    def _add_file(self, name, content, **more):
        if isinstance(content, int):
            return content
        content = content.encode() if isinstance(content, str) else content
        number = next(self._ids)
        self.files[number] = {"name": name, "content": content, "size": len(content), **more}
        return number

    def _with_group(self, student):
        return [s for s in self.students.values() if s is student or (s.group and s.group == student.group)]

    def _handle(self, request):
        self.requests.append(request)
        line = f"{request.server} {request.method} {request.path} page={request.get('page')}"
        for fault in self.faults:
            if fault.times and re.search(fault.pattern, line):
                fault.times -= 1
                if fault.after:
                    self._route(request)
                answer = fault.answer(request) if callable(fault.answer) else fault.answer
                if answer is not None:
                    return answer
        return self._route(request)

    def _route(self, request):
        if request.path == "/files_api":
            return self._receive(request)
        if request.server == "store":
            return 200, self.files[int(request.path.split("/")[-1])]["content"]
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            challenge = {"WWW-Authenticate": 'Bearer realm="canvas-lms"'}
            return 401, {"errors": [{"message": "Invalid access token."}]}, challenge
        course, ours = "/api/v1/courses/7", "/api/v1/courses/7/assignments/8"
        routes = {
            f"GET {ours}": lambda _: (200, self.assignment),
            f"GET {ours}/submissions": self._submissions,
            rf"GET {ours}/submissions/(\d+)": lambda r, n: (200, self._json(self.students[n], r)),
            rf"PUT {ours}/submissions/(\d+)": self._update,
            rf"POST {ours}/submissions/(\d+)/comments/files": self._announce,
            rf"DELETE {ours}/submissions/(\d+)/comments/(\d+)": self._delete_comment,
            f"GET {course}/users": self._users,
            f"GET {course}/sections": self._sections,
            f"GET {course}/groups": self._groups,
            f"GET {course}/late_policy": self._late_policy,
            r"GET /api/v1/groups/(\d+)/users": self._members,
            r"GET /api/v1/files/(\d+)(?:/create_success)?": self._confirm,
            r"GET /files/(\d+)/download": lambda _, n: (
                302,
                b"",
                {"Location": f"{self.store}/{n}?sig=SIGNED"},
            ),
        }
        for route, answer in routes.items():
            if match := re.fullmatch(route, f"{request.method} {request.path}"):
                return answer(request, *map(int, match.groups()))
        return 404, {"errors": [{"message": "The specified resource does not exist."}]}

    def _paged(self, request, items):
        page = int(request.get("page") or 1)
        links = {"current": page, "first": 1} | ({"next": page + 1} if page * PAGE_SIZE < len(items) else {})
        queries = {rel: urlencode(request.fields | {"page": n}, doseq=True) for rel, n in links.items()}
        urls = (f'<{self.origin}{request.path}?{query}>; rel="{rel}"' for rel, query in queries.items())
        return 200, items[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], {"link": ",".join(urls)}

    def _submissions(self, request):
        return self._paged(request, [self._json(each, request) for _, each in sorted(self.students.items())])

    def _users(self, request):
        made_up = request.get("enrollment_type[]") == "student_view"
        return self._paged(request, [{"id": n} for n in self.students if (n == TEST_STUDENT) == made_up])

    def _sections(self, request):
        sections = [{"id": number, "name": name} for number, name in enumerate("ABC")]
        for section in sections if request.get("include[]") == "students" else ():
            members = [{"id": s.id} for s in self.students.values() if section["name"] in s.sections]
            section["students"] = members or None
        return self._paged(request, sections)

    def _delete_comment(self, _, user, number):
        comments = self.students[user].comments
        return 200, comments.pop([each["id"] for each in comments].index(number))

    def _groups(self, request):
        numbers = sorted({each.group for each in self.students.values() if each.group})
        groups = [{"id": n, "name": f"Team {n}", "group_category_id": 3} for n in numbers]
        return self._paged(request, [*groups, {"id": 0, "name": "Tutorial", "group_category_id": 4}])

    def _members(self, request, group):
        return self._paged(request, [{"id": s.id} for s in self.students.values() if group in (0, s.group)])

    def _late_policy(self, _):
        if self.late_policy is None:
            return 404, {"errors": [{"message": "The specified resource does not exist."}]}
        return 200, {"late_policy": {"late_submission_deduction_enabled": True}}

    def _attempt(self, student, attempt):
        data = {"user_id": student.id, "attempt": None, "submitted_at": None, "cached_due_date": student.due}
        data |= {key: value for key, value in attempt.items() if key != "files"}
        data["late"] = (data["submitted_at"] or "") > student.due and student.status != "none"
        if "files" in attempt:
            data["attachments"] = [
                {
                    "id": number,
                    "display_name": self.files[number]["name"],
                    "size": self.files[number]["size"],
                    "url": self.files[number].get("url", f"{self.origin}/files/{number}/download?v=SIGNED"),
                }
                for number in attempt["files"]
            ]
        return data

    def _json(self, student, request):
        included = request.fields.get("include[]", [])
        history = [self._attempt(student, each) for each in student.attempts or [{}]]
        lost = self.late_policy if history[-1]["late"] and student.score else None
        data = history[-1] | {"excused": student.excused or None, "entered_score": student.score}
        data |= {"points_deducted": lost, "score": student.score and student.score - (lost or 0)}
        if "submission_history" in included:
            data["submission_history"] = history
        if "submission_comments" in included:
            data["submission_comments"] = student.comments[::-1]
        if "user" in included and not self.assignment.get("anonymize_students"):
            sortable = ", ".join(reversed(student.name.rsplit(" ", 1)))
            names = {"name": student.name, "sortable_name": sortable, "login_id": f"u{student.id}"}
            data["user"] = {"id": student.id, "sis_user_id": None, **names}
        return data

    def _announce(self, request, user):
        number = self._add_file(request.get("name"), b"", announced_for=user, ready=False)
        host = self.origin if self.storage == "local" else self.store
        return 200, {"upload_url": f"{host}/files_api", "upload_params": {"key": number, "sig": "SIGNED"}}

    def _receive(self, request):
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        parts = {
            part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in BytesParser().parsebytes(head + request.body).get_payload()
        }
        if list(parts) != ["key", "sig", "file"] or "Authorization" in request.headers:
            return 400, b"The signature does not match."
        number = int(parts["key"])
        self.files[number]["content"] = parts["file"]
        if self.storage == "instfs":
            self.files[number]["ready"] = True
            return 201, b"", {"Location": f"{self.origin}/api/v1/files/{number}"}
        return 303, b"", {"Location": f"{self.origin}/api/v1/files/{number}/create_success?uuid=SIGNED"}

    def _confirm(self, _, number):
        self.files[number]["ready"] = True
        return 200, {"id": number, "display_name": self.files[number]["name"]}

    def _update(self, request, user):
        student = self.students[user]
        if grade := request.get("submission[posted_grade]"):
            together = not self.assignment.get("grade_group_students_individually")
            for member in self._with_group(student) if together else [student]:
                if member is student or not member.excused:
                    member.score, member.excused = float(grade), False
        files = list(map(int, request.fields.get("comment[file_ids][]", [])))
        if any((self.files[n]["announced_for"], self.files[n]["ready"]) != (user, True) for n in files):
            return 401, {"errors": [{"message": "user not authorized to perform that action"}]}
        if said := request.get("comment[text_comment]"):
            comment = {"id": next(self._ids), "author_id": TEACHER, "comment": said, "files": files}
            for member in (
                self._with_group(student) if request.get("comment[group_comment]") == "true" else [student]
            ):
                member.comments.append(comment | {"attempt": request.get("comment[attempt]")})
        return 200, self._json(student, request)
