"""The application and its server: tokens, errors, and the screens about the whole class."""

import ipaddress
import logging
import signal
import socket
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from flask import Blueprint, Flask, Response, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from grader.classroom.folder import open_folder
from grader.classroom.mark_tables import TABLES
from grader.classroom.marking import ConflictError
from grader.errors import UsageError
from grader.reports.pages import CLASS_ASSETS, class_values
from grader.reports.text import inert
from grader.review import marking_screens, student_screens
from grader.review.access import (
    NotFoundError,
    Site,
    invite,
    is_owner,
    marker,
    new_token,
    screen,
    site,
    token_digest,
)
from grader.review.live_folder import BusyError, LiveFolder

_LARGEST_REQUEST = 20_000_000  # bytes
_HEADERS = {
    # Each page adds a policy of its own, which names its one style sheet and script.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_REFUSAL = (
    "This address has no valid token. Open the link that `grader review` printed, or the one that you were "
    "sent. The link of whoever starts the server is new each time.\n"
)

screens = Blueprint("course", __name__)


def serve(
    path: Path, host: str, port: int, owner: str, markers: Sequence[str], say: Callable[[str], None]
) -> None:
    """Serve a results folder until the process is interrupted. Each of `markers` who has no link gets one."""
    with open_folder(path, writing=False):
        pass  # refuses a folder that holds no class, and migrates an old one
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path / ".review.lock", blocking=False))
        except Timeout:
            raise UsageError(f"{path} is being reviewed already. Ask for a link to that server.") from None
        listener = stack.enter_context(_listen(host, port))
        folder, token = stack.enter_context(LiveFolder(path)), new_token()
        with folder.transaction() as marking:
            new = [name for name in dict.fromkeys(markers) if name not in folder.invited]
            tokens = {name: invite(marking.record, name, owner) for name in new}
        application = make_application(Site(folder, owner, token_digest(token)))
        # Markers who wait a moment for one another are no fault.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            application, sockets=[listener], threads=8, max_request_body_size=_LARGEST_REQUEST
        )
        sys.setswitchinterval(0.001)  # so that writing the views holds up no request
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        address = _address(listener)
        lines = [f"Open {address}/?token={token}"]
        lines += [f"For {name}: {address}/?token={each}" for name, each in tokens.items()]
        lines += [f"{name} keeps the link that they have." for name in markers if name not in tokens]
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            lines.append("Other machines can connect, and nothing is encrypted. See docs/review.md.")
        say("\n".join([*lines, "A link lets its holder see and change grades. Press Ctrl-C to stop."]))
        server.run()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port} of {host}: {error.strerror}. Try --port 0."
        ) from error


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_application(running: Site) -> Flask:
    application = Flask(__name__, static_folder=None)
    application.extensions["site"] = running
    for blueprint in (screens, marking_screens.screens, student_screens.screens):
        application.register_blueprint(blueprint)
    return application


@screens.before_app_request
def require_token() -> Response | None:
    g.marker = site().marker_with(request.args.get("token", ""))
    return None if g.marker else Response(_REFUSAL, 403, mimetype="text/plain")


@screens.app_url_defaults
def add_token(endpoint: str, values: dict[str, Any]) -> None:
    values.setdefault("token", request.args["token"])


@screens.after_app_request
def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


@screens.app_errorhandler(UsageError)
@screens.app_errorhandler(HTTPException)
def refuse(error: UsageError | HTTPException) -> Response:
    """A form that our script sent gets the bare message, and shows it above what the marker has entered."""
    if isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or ""
    else:
        statuses = {NotFoundError: 404, ConflictError: 409, BusyError: 503}
        status, message = statuses.get(type(error), 400), inert(str(error))
    headers = {"Version": str(error.version)} if isinstance(error, ConflictError) else {}
    if request.headers.get("Accept") == "text/plain" or not g.get("marker"):
        return Response(message, status, headers, "text/plain")
    return Response(screen("error.html", message=message), status, headers)


@screens.get("/")
def home() -> str:
    with site().folder.transaction() as marking:
        rows, questions = site().folder.rows(), marking.questions.values()
        given = Counter(mark.who for each in questions for mark in marking.marks.in_force(each.name))
        return screen(
            "home.html",
            blank=marking.record.settings.blank,
            path=site().folder.path,
            questions=[(each, marking.progress(each), marking.holders(each).values()) for each in questions],
            students=len(rows),
            flagged=sum(bool(row.flags) for row in rows),
            unmarked=sum(bool(row.unmarked) for row in rows),
            ready=sum(row.score is not None and not (row.flags or row.unmarked) for row in rows),
            given=given.most_common(),
        )


@screens.get("/class")
def whole_class() -> str:
    with site().folder.transaction():
        rows = site().folder.rows()
    return screen(
        "class.html",
        (*CLASS_ASSETS, "review/menu.css", "review/menu.js"),
        link=lambda row: url_for("students.student", id=row.student),
        **class_values(rows),
    )


@screens.route("/markers", methods=["GET", "POST"])
def markers() -> ResponseReturnValue:
    if not is_owner():
        return Response(screen("error.html", message="Only whoever started the server gives out links."), 403)
    name, link = " ".join(request.form.get("name", "").split()), None
    with site().folder.transaction() as marking:
        record = marking.record
        if request.method == "POST" and "remove" in request.form:
            record.settings.markers.pop(name, None)
            record.save_settings()
            record.save_claim(name, None)
            return redirect(url_for(".markers"), 303)
        if request.method == "POST":
            if name in record.settings.markers and "renew" not in request.form:
                raise UsageError(f"{name} has a link already. Give each marker a name of their own.")
            link = url_for(".home", token=invite(record, name, site().owner), _external=True)
        return screen("markers.html", invited=sorted(record.settings.markers), name=name, link=link)


@screens.get("/<any(marks, rubrics):table>.csv")
def download(table: str) -> Response:
    with site().folder.transaction() as marking:
        content = TABLES[table][0](marking)
    return Response(content, headers={"Content-Disposition": "attachment"}, mimetype="text/csv")


@screens.post("/<any(marks, rubrics):table>.csv")
def upload(table: str) -> ResponseReturnValue:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        request.files["file"].save(path)
        try:
            with site().folder.transaction() as marking:
                done = TABLES[table][1](marking, path, marker(), overwrite="replace" in request.form)
        except UsageError as error:
            raise type(error)(str(error).replace(str(path), "The file")) from None
    return redirect(url_for(".home", said=done), 303)
