"""The connection to Canvas: which requests get the token, which are tried again, and what failures say.

canvasapi builds the requests and follows the pages. It has no timeouts or retries, and would send the token
with any URL. So it is never given the token: `_Transport` adds that to each request that is for Canvas.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any
from urllib.parse import urljoin, urlsplit

import msgspec
import requests
from canvasapi.requester import Requester
from msgspec import Struct
from requests.adapters import HTTPAdapter

from grader.errors import UsageError

TOKEN_VARIABLE = "GRADER_CANVAS_TOKEN"

_WAITS = (1, 2, 4, 8, 16, 32)  # seconds before each further try
_TIMEOUT = (15, 120)  # seconds to connect, and of silence after that
_MOST_OUTAGES = 3  # students who fail in a row, after which the site is taken to be down
_ADDRESS = re.compile(
    r"(?P<site>https://[a-z0-9][a-z0-9.-]*(?::\d+)?|http://(?:127\.0\.0\.1|localhost)(?::\d+)?)"
    r"/courses/(?P<course>[0-9~]+)/"
    r"(?:assignments/|gradebook/speed_grader\?(?:.*&)?assignment_id=)(?P<assignment>[0-9~]+)(?:[/?#&].*)?"
)


class CanvasError(UsageError):
    """A request failed. The message holds neither the token nor a signed URL."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_outage(self) -> bool:
        """Whether the next student's request would probably fail too."""
        return self.status is None or self.status == 429 or self.status >= 500


class Outages:
    """Lets a command go on past one student's failure, but not wait out a dead site for every student."""

    def __init__(self) -> None:
        self._in_a_row: set[str] = set()

    def note(self, student: str, error: CanvasError | None) -> None:
        self._in_a_row = self._in_a_row | {student} if error and error.is_outage else set()

    @property
    def too_many(self) -> bool:
        return len(self._in_a_row) >= _MOST_OUTAGES


class Address(Struct, frozen=True):
    """Where an assignment is."""

    site: str  # such as https://canvas.example.edu
    course: str
    assignment: str

    def __str__(self) -> str:
        return f"{self.site}/courses/{self.course}/assignments/{self.assignment}"


def parse_address(url: str) -> Address:
    match = _ADDRESS.fullmatch(url.strip().lower())
    if not match:  # it is not quoted, since it may hold a password or a token
        raise UsageError(
            "Give the address of the assignment's page, as your browser shows it: "
            "https://canvas.example.edu/courses/123/assignments/4567. It must begin with https://."
        )
    return Address(_site_of(match["site"]), match["course"], match["assignment"])


def _site_of(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.lower().rpartition("@")[2]
    return f"{parts.scheme}://{host.removesuffix(':443') if parts.scheme == 'https' else host}"


def read_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token:
        raise UsageError(
            f"Set {TOKEN_VARIABLE} to an access token of your own. "
            "Canvas makes one under Account, Settings, New Access Token."
        )
    if not re.fullmatch(r"[!-~]+", token):  # http.client's own complaint would quote it
        raise UsageError(f"{TOKEN_VARIABLE} holds a space or another character that no token has.")
    return token


class CanvasConnection(Requester):  # type: ignore[misc]
    """canvasapi's requester, on our transport."""

    def __init__(self, site: str, token: str) -> None:
        super().__init__(site, "")
        self._session = self.session = requests.Session()
        transport = _Transport(site, token)
        for scheme in ("https://", "http://"):
            self.session.mount(scheme, transport)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Replaces the libraries' exceptions, whose messages quote signed URLs."""
    try:
        yield
    except (requests.JSONDecodeError, msgspec.ValidationError):
        raise CanvasError("The site's answer is not what Canvas's API gives. Check the address.") from None
    except requests.RequestException as error:
        raise CanvasError(f"A transfer failed ({type(error).__name__}).") from None


class _Transport(HTTPAdapter):
    """Sees every request, and each step of a redirect, just before it is sent."""

    def __init__(self, site: str, token: str) -> None:
        super().__init__()
        self._site, self._token = site, token

    def send(  # type: ignore[override]
        self, request: requests.PreparedRequest, **options: Any
    ) -> requests.Response:
        url = request.url or ""
        site = _site_of(url)
        is_api = url.startswith(f"{self._site}/api/")
        request.headers.pop("Authorization", None)
        # A download may need the token. An upload must not have it, even where Canvas itself stores files.
        if is_api or (url.startswith(f"{self._site}/") and request.method == "GET"):
            request.headers["Authorization"] = f"Bearer {self._token}"
        if site.startswith("http:"):
            if self._site.startswith("https:"):
                raise CanvasError(f"Canvas points to {site}, which is not encrypted.")
            options["proxies"] = {}  # a proxy could read the token
        response = self._send_patiently(request, site, options | {"timeout": _TIMEOUT})
        if response.status_code >= 400:
            raise self._refusal(response, site)
        if is_api:
            self._require_same_site(response)
        return response

    def _send_patiently(
        self, request: requests.PreparedRequest, site: str, options: dict[str, Any]
    ) -> requests.Response:
        # A PUT adds a comment, and may have done so though it failed. A throttled one has done nothing.
        repeatable = request.method != "PUT"
        waits = list(_WAITS)
        while True:
            try:
                response = super().send(request, **options)
                if not options.get("stream") or response.status_code >= 400:
                    _ = response.content  # read here, so that an answer that breaks off is tried again
            except requests.exceptions.SSLError:
                raise CanvasError(f"The certificate or the encryption of {site} is at fault.") from None
            except requests.RequestException as error:
                if not (repeatable and waits):
                    raise CanvasError(f"{site} did not answer ({type(error).__name__}).") from None
            else:
                if not (waits and (_is_throttled(response) or (repeatable and response.status_code >= 500))):
                    return response
            sleep(waits.pop(0))

    def _refusal(self, response: requests.Response, site: str) -> CanvasError:
        status = 429 if _is_throttled(response) else response.status_code
        if site != self._site:
            return CanvasError(f"Canvas's file store, {site}, answered {status}.", status)
        if status == 401 and "WWW-Authenticate" in response.headers:
            return CanvasError(f"Canvas does not accept {TOKEN_VARIABLE}. It may have expired.")
        said = re.search(r'"(?:message|error)": ?"([^"]*)', response.text.replace(self._token, "..."))
        advice = {
            401: "You may not have the right to do this",
            403: "You may not have the right to do this",
            404: "It has no such course, assignment, student or file",
            429: "It is still throttling requests",
        }
        reason = ": ".join(filter(None, [advice.get(status), said and said[1][:200].rstrip(".")]))
        return CanvasError(f"Canvas answered {status}.{f' {reason}.' if reason else ''}", status)

    def _require_same_site(self, response: requests.Response) -> None:
        """A list that went on elsewhere would be cut short, and students would go missing."""
        target = response.links.get("next", {}).get("url")
        if response.is_redirect:
            target = urljoin(response.url, response.headers["Location"])
        if target and not target.startswith(f"{self._site}/api/v1/"):
            elsewhere = _site_of(urljoin(response.url, target)).replace(self._token, "...")
            raise CanvasError(
                f"The API at {self._site} points away from itself, to {elsewhere}, which was not followed. "
                "If that is your Canvas, give the assignment's address there."
            )


def _is_throttled(response: requests.Response) -> bool:
    """Canvas answers 429, and earlier versions 403."""
    status = response.status_code
    return status == 429 or (status == 403 and "Rate Limit Exceeded" in response.text)
