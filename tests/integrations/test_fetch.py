"""`grader fetch`, on local repositories and on a git server of our own."""

import base64
import json
import os
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from services import RIGHT, WRONG, git, push
from support.commands import course_copy, grader, rows_in, run, write_files
from support.programs import linux_only, program

from grader.errors import UsageError
from grader.intake import limits
from grader.integrations import git as git_module
from grader.integrations.fetch import fetch_class
from grader.integrations.repository_list import read_list

pytestmark = linux_only

TOKEN = "made-up-token-5f2a"
EMPTY = "Content-Length: 0\r\n\r\n"


def fetch(folder, rows, *options, header="student,url", **more):
    write_files(folder, {"list.csv": "\n".join([header, *rows])})
    grader("fetch", folder / "list.csv", "--out", folder / "class", *options, **more)
    record = json.loads((folder / "class/numgrader-fetched.json").read_bytes())
    return {each["student"]: each for each in record["students"]}


def grade(folder):
    grader("grade", "regularization", folder / "class", "--out", folder / "out")
    return rows_in(folder / "out")


def listed(folder, text):
    return read_list(write_files(folder, {"list.csv": text}) / "list.csv")


def commit_tree(repository, entries):
    """Commit a tree that `git add` would refuse. An entry is a mode, a name and an object."""
    tree = tree_of(repository, entries)
    git(repository, "update-ref", "HEAD", git(repository, "commit-tree", tree, "-m", "Made by hand"))


def tree_of(repository, entries):
    raw = b"".join(f"{mode} {name}\0".encode() + bytes.fromhex(sha) for mode, name, sha in entries)
    write_files(repository, {".git/raw": raw})
    return git(repository, "hash-object", "-w", "--literally", "-t", "tree", ".git/raw")


def with_answer(repository):
    push(repository, {"regularization.py": RIGHT})
    return "100644", "regularization.py", git(repository, "rev-parse", "HEAD:regularization.py")


def test_hostile_entries_and_repositories_harm_nothing(tmp_path):
    mark = tmp_path / "mark"
    names = ("hooks", "link", "submodule", "escape", "bomb")
    answer, *_ = [with_answer(tmp_path / name) for name in names]

    push(tmp_path / "hooks", {".gitattributes": "* filter=x export-ignore"})
    git(tmp_path / "hooks", "config", "filter.x.smudge", f"touch {mark}")
    git(tmp_path / "hooks", "config", "uploadpack.packObjectsHook", f"touch {mark};")
    write_files(tmp_path / "hooks", {".git/hooks/post-checkout": f"#!/bin/sh\ntouch {mark}"})
    (tmp_path / "hooks/.git/hooks/post-checkout").chmod(0o755)
    push(course_copy(tmp_path / "course"), {})
    (tmp_path / "link/regularization.py").unlink()
    (tmp_path / "link/regularization.py").symlink_to(
        tmp_path / "course/solutions/regularization/regularization.py"
    )
    push(tmp_path / "link", {"README.md": "See the link."})
    commit_tree(tmp_path / "submodule", [answer, ("160000", "vendor", "1" * 40)])
    inner = tree_of(tmp_path / "escape", [("100644", "mark", answer[2])])
    up = tree_of(tmp_path / "escape", [("40000", "..", inner)])
    commit_tree(tmp_path / "escape", [("40000", "..", up), ("40000", ".git", inner), answer])
    bomb = [answer]
    for _ in range(6):  # a million paths
        tree = tree_of(tmp_path / "bomb", bomb)
        bomb = [("40000", f"d{number}", tree) for number in range(10)]
    commit_tree(tmp_path / "bomb", bomb)
    git(write_files(tmp_path / "empty", {"x": ""}), "init")

    rows = [f"{name},{name}" for name in (*names, "course", "empty")]
    rows += [f"option,--upload-pack=touch {mark}", f"ext,ext::sh -c touch% {mark}", "blank,"]
    rows += [f"ref,hooks,--upload-pack=touch {mark}"]
    fetched = fetch(tmp_path, rows, header="student,url,ref")
    assert not mark.exists()
    assert not [path for path in (tmp_path / "class").rglob("*") if path.is_symlink() or path.name == ".git"]
    assert "too many files" in fetched["bomb"]["flags"][0]["message"]
    outcomes = {student: (row["score"], row["flags"].split()[:1]) for student, row in grade(tmp_path).items()}
    assert outcomes == {
        **dict.fromkeys(("hooks", "escape"), ("100", [])),
        **dict.fromkeys(("bomb", "course", "empty", "option", "ext", "ref", "link"), ("", ["not_fetched"])),
        "submodule": ("100", ["not_fetched"]),
        "blank": ("", ["no_submission"]),
    }


def test_history_is_left_behind_and_a_huge_commit_refused(tmp_path, monkeypatch):
    for name in ("now", "once"):
        push(tmp_path / name, {"regularization.py": RIGHT, "data.bin": os.urandom(2 * limits.MB)})
    push(tmp_path / "once", {"data.bin": b""})
    monkeypatch.setattr(limits, "TOTAL_BYTES", limits.MB)
    students = listed(tmp_path, "student,url\nnow,now\nonce,once")
    now, once = fetch_class(students, tmp_path / "class", "localhost", lambda *_: None)
    assert once.commit and not once.flags
    assert not now.commit and "limit of 1 MB" in now.flags[0].message


@pytest.mark.parametrize(("limit", "words"), [("SECONDS", "took more than"), ("MEMORY_BYTES", "of memory")])
def test_git_is_stopped_at_its_limits(tmp_path, monkeypatch, limit, words):
    slow = write_files(tmp_path, {"bin/git": "#!/bin/sh\nexec sleep 20"}) / "bin/git"
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", str(slow.parent), prepend=os.pathsep)
    monkeypatch.setattr(git_module, limit, 0)
    [ada] = fetch_class(
        listed(tmp_path, "student,url\nada,bin"), tmp_path / "class", "localhost", lambda *_: None
    )
    assert words in ada.flags[0].message


def test_a_ref_is_graded_and_a_student_who_left_the_list_stays(tmp_path):
    deadline = push(tmp_path / "ada", {"regularization.py": WRONG})
    push(tmp_path / "ada", {"regularization.py": RIGHT})
    push(tmp_path / "bob", {"regularization.py": RIGHT})
    fetch(tmp_path, [f"ada,ada,{deadline}", "../README,bob"], header="student,url,commit")
    rows = grade(tmp_path)
    assert rows["ada"]["commit"] == deadline and rows["ada"]["score"] != rows["../README"]["score"] == "100"
    fetch(tmp_path, ["ada,ada"])
    assert [row["score"] for row in grade(tmp_path).values()] == ["100", "100"]


def test_an_interrupted_fetch_leaves_no_stale_grade(tmp_path):
    push(tmp_path / "ada", {"regularization.py": RIGHT})
    fetch(tmp_path, ["ada,ada"])

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch_class(read_list(tmp_path / "list.csv"), tmp_path / "class", "localhost", interrupt)
    row = grade(tmp_path)["ada"]
    assert (row["score"], row["flags"]) == ("", "not_fetched")


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    program("git")
    write_files(tmp_path, {"list.csv": "student,url\nada,nowhere", "class/ada.py": RIGHT})
    assert "empty folder" in grader("fetch", "list.csv", "--out", "class", cwd=tmp_path, expect=2).stderr
    assert [path.name for path in (tmp_path / "class").iterdir()] == ["ada.py"]


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("https://example.org/ada/hw.git", "https://example.org/ada/hw.git"),
        ("example.org/ada/hw/", "https://example.org/ada/hw"),
        ("<HTTP://Example.org/ada/hw?tab=readme>", "https://example.org/ada/hw"),
        ("https://token@example.org/ada/hw", "https://example.org/ada/hw"),
        ("git@example.org:ada/hw.git", "git@example.org:ada/hw.git"),
        ("ssh://git@example.org:2222/ada/hw", "ssh://git@example.org:2222/ada/hw"),
        ("https://ada:password@example.org/ada/hw", None),
        ("ssh://-oProxyCommand=x/y", None),
        ("git@example.org:-x", None),
        ("git://example.org/ada/hw", None),
        ("fd::3", None),
        ("x" * 5000, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_addresses_as_people_type_them(tmp_path, typed, url):
    [ada] = listed(tmp_path, f"Student,Email,Repository\nada,ada@example.org,{typed}")
    assert ada.student == "ada"
    assert (ada.url, bool(ada.flags)) == (url, url is None)
    assert "ada:password" not in repr(ada)


def test_a_list_as_a_spreadsheet_saves_it(tmp_path):
    text = "Week 3;;\r\n;;\r\nName;E-Mail;Repo URL\r\nZoë Müller;zoe@example.org; example.org/z/hw \r\n;;\r\n"
    [zoe] = listed(tmp_path, text.encode("cp1252"))
    assert (zoe.student, zoe.identity.name, zoe.url) == (
        "zoe@example.org",
        "Zoë Müller",
        "https://example.org/z/hw",
    )


def test_a_roster_does_not_hide_a_shared_repository(tmp_path):
    with_answer(tmp_path / "repository")
    fetch(tmp_path, ["bob,repository", "eve,repository"])
    roster = write_files(tmp_path, {"roster.csv": "username\nbob\neve\n"}) / "roster.csv"
    grader("grade", "regularization", tmp_path / "class", "--out", tmp_path / "out", "--roster", roster)
    assert [row["flags"] for row in rows_in(tmp_path / "out").values()] == ["shared_repository"] * 2


def test_only_a_group_may_share_a_repository(tmp_path):
    rows = "a,x.org/1\nb,git@x.org:1.git\nc,x.org/2,p\nd,x.org/2,P\ne,x.org/3\nf,x.org/4,p\ng,x.org/4,q"
    assert [each.student for each in listed(tmp_path, f"student,url,team\n{rows}") if each.flags] == [*"abfg"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student,url\nada,x.org/1\nAda,x.org/2", "line 3: Ada is listed above"),
        ("student,url\n,x.org/1", "line 2: this repository has no student"),
        ("ada,x.org/1", "no header row"),
        ("", "lists no students"),
    ],
)
def test_an_unclear_list_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        listed(tmp_path, text)


class GitHost(BaseHTTPRequestHandler):
    """Serves the repositories in a folder to whoever has the token."""

    def answer(self):
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        self.server.heard.append(f"{given} {self.path}")
        path, _, query = self.path.partition("?")
        if path.startswith("/moved") and self.server.elsewhere:
            self.wfile.write(
                f"HTTP/1.0 302 Found\r\nLocation: {self.server.elsewhere}{self.path}\r\n{EMPTY}".encode()
            )
        elif not given.endswith(f":{TOKEN}"):
            self.wfile.write(f"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=git\r\n{EMPTY}".encode())
        else:
            variables = {
                **{
                    "GIT_PROJECT_ROOT": self.server.root,
                    "GIT_HTTP_EXPORT_ALL": "1",
                    "PATH": os.environ["PATH"],
                },
                **{"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command},
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = subprocess.run(
                ["git", "http-backend"], input=body, env=variables, capture_output=True
            ).stdout
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n" % len(reply.partition(b"\r\n\r\n")[2]) + reply
            )

    do_GET = do_POST = answer


@contextmanager
def git_host(root):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(root / "certificate.pem", root / "key.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHost) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.root, server.heard, server.url = root, [], f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_the_token_reaches_only_its_own_host_and_no_file(tmp_path):
    commit = push(tmp_path / "ada", {"regularization.py": RIGHT})
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run(program("openssl"), *request.split(), "-keyout", "key.pem", "-out", "certificate.pem", cwd=tmp_path)
    write_files(tmp_path, {".gitconfig": "[credential]\nhelper = store"})
    variables = {
        **{"GRADER_GIT_TOKEN": TOKEN, "HOME": str(tmp_path), "no_proxy": "127.0.0.1"},
        **{"GIT_SSL_CAINFO": str(tmp_path / "certificate.pem"), "GIT_TRACE": str(tmp_path / "commands")},
    }
    with git_host(tmp_path) as ours, git_host(tmp_path) as other:
        ours.elsewhere, other.elsewhere = other.url, None
        rows = [f"ada,{ours.url}/ada", f"eve,{other.url}/ada", f"moved,{ours.url}/moved"]
        fetched = fetch(tmp_path, rows, "--token-host", ours.url, env=variables)
    assert {name: each["commit"] for name, each in fetched.items()} == {
        "ada": commit,
        "eve": None,
        "moved": None,
    }
    assert any("/moved" in heard for heard in other.heard), fetched["moved"]
    assert TOKEN not in str(other.heard)
    assert "remote-https" in (tmp_path / "commands").read_text("utf-8")
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()
    ]
