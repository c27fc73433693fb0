"""Who may use the application, and what every screen needs of a request.

Each request carries a token in its address, and the token names the marker. There is no cookie: a browser
would send one along with another site's requests, and to every other port of the same host.
"""

import hashlib
import hmac
import secrets
from typing import Any

from flask import current_app, g, request, url_for
from msgspec import Struct

from grader.classroom.record import ClassRecord
from grader.errors import UsageError
from grader.reports.pages import STUDENT_ASSETS, render
from grader.review.live_folder import LiveFolder

ASSETS = (*STUDENT_ASSETS, "review/menu.css", "review/review.css", "review/menu.js", "review/review.js")

_LONGEST_NAME = 60


class Site(Struct):
    """One running application. Its owner is whoever started it, and their token is stored nowhere."""

    folder: LiveFolder
    owner: str
    owner_digest: str

    def marker_with(self, token: str) -> str | None:
        given = token_digest(token)
        markers = [(self.owner, self.owner_digest), *self.folder.invited.items()]
        return next((name for name, digest in markers if hmac.compare_digest(digest, given)), None)


class NotFoundError(UsageError):
    """The address names something that the class does not have, or no longer has."""


def new_token() -> str:
    return secrets.token_hex(20)


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def invite(record: ClassRecord, name: str, owner: str) -> str:
    """Gives the token of a new link for a marker. Any link that they had stops working."""
    if not (name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
        raise UsageError(f"A marker needs a name, of {_LONGEST_NAME} characters at most.")
    if name == owner:
        raise UsageError(f"{name} is your own name. Each marker needs a name of their own.")
    token = new_token()
    record.settings.markers[name] = token_digest(token)
    record.save_settings()
    return token


def site() -> Site:
    found: Site = current_app.extensions["site"]
    return found


def marker() -> str:
    """Who made this request."""
    return str(g.marker)


def is_owner() -> bool:
    return hmac.compare_digest(token_digest(request.args["token"]), site().owner_digest)


def screen(name: str, assets: tuple[str, ...] = ASSETS, /, **values: Any) -> str:
    """One of this package's templates, filled in."""
    common = {"url": url_for, "marker": marker(), "is_owner": is_owner(), "endpoint": request.endpoint}
    return render(f"review/{name}", assets, served=True, **common, **values)


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise UsageError(f"{text[:40]!r} is not a whole number.")
    return int(text)
