"""`grader review` as a real server, in a real browser."""

import http.server
import signal
import threading
from urllib.parse import urlsplit

import pytest
from made_up_class import Instructor, links_of, script
from playwright.sync_api import expect
from support.commands import grader

GRADEBOOK = "Username,Regularization\nada,\nfay,\n"


@pytest.fixture
def visit(browser):
    """Opens a link in a browser of its own, in which no script may fail and no policy be broken."""
    pages, complaints = [], []

    def visit(link):
        pages.append(page := browser.new_page())
        page.set_default_timeout(200_000)
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda said: "Content Security" in said.text and complaints.append(said.text))
        page.goto(link)
        return page

    yield visit
    for page in pages:
        page.close()
    assert complaints == []


def keys(page, *presses):
    """A press that begins with a space is text to type."""
    page.wait_for_load_state()  # a new page shows its text before it listens for keys
    for press in presses:
        page.keyboard.type(press[1:]) if press.startswith(" ") else page.keyboard.press(press)


def address_of(page):
    """`page.url` may not yet know of a change that a script has made."""
    return page.evaluate("location.href")


def save(page):
    before = address_of(page)
    keys(page, "Enter")
    page.wait_for_function("before => location.href !== before", arg=before)


def test_two_markers_by_keyboard_and_a_killed_server(staff, visit):
    with staff.serving("--port", 0, "--marker", "Uma") as server:
        own, invited = links_of(server)
        assert [each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"] == [
            "127.0.0.1"
        ]
        tam, uma = visit(own), visit(invited)
        for page in (tam, uma):
            keys(page, "j", "Enter")
            expect(page.locator("#work")).to_be_visible()
        expect(tam.locator("#work")).to_contain_text("Left blank")
        expect(uma.locator("#work")).to_contain_text("The answer")

        keys(uma, "a", " Vague", "Tab", " -2", "Enter")
        expect(uma.get_by_role("checkbox", name="Vague")).to_be_checked()
        expect(uma.locator("#points")).to_have_attribute("placeholder", "4")
        keys(uma, "c", " Say what shrinks.")
        first = address_of(uma)
        save(uma)
        keys(tam, "z")
        save(tam)
        assert (
            len({first.split("&token")[0], *(address_of(page).split("&token")[0] for page in (tam, uma))})
            == 3
        )
        expect(tam.locator("#progress")).to_contain_text("2 of 4 marked")

        keys(tam, "1", "c", " shri", "ArrowDown", "Enter")
        expect(tam.locator("#comment")).to_have_value("Say what shrinks.")
        keys(tam, "Escape", "Shift+Digit1", " -1", "Enter")
        expect(tam.locator("#points")).to_have_attribute("placeholder", "5")
        second = address_of(tam)
        save(tam)
        expect(tam.get_by_text("Other markers have the rest open.")).to_be_visible()
        server.kill()
        server.wait()

    marked = staff.scores("why")
    assert set(marked.values()) == {0, 5, None} and marked["dev"] == 0
    keys(uma, "p", " 2.5", "Enter")
    expect(uma.get_by_role("dialog")).to_contain_text("may not be saved")
    keys(uma, "Enter")

    with staff.serving("--port", urlsplit(own).port) as server:
        (renewed,) = links_of(server)
        assert tam.goto(own).status == 403
        tam.goto(f"{address_of(uma).split('&token')[0]}&{urlsplit(renewed).query}")
        keys(tam, "f")
        save(tam)
        keys(uma, "Enter")
        expect(uma.get_by_role("dialog")).to_contain_text("Tam changed this mark while you had it open: 6/6")
        keys(uma, "Tab")
        save(uma)
        expect(uma.get_by_text("This question is all marked.")).to_be_visible()

        keys(uma, "Enter")
        expect(uma.locator("h1")).to_contain_text("draw")
        for presses in (["z"], ["f"], ["l", "ArrowDown", "Enter", " Label it.", "Enter", "p", " 3"]):
            keys(uma, *presses)
            save(uma)
        tam.goto(f"{second.split('&token')[0]}&{urlsplit(renewed).query}")
        expect(tam.get_by_role("checkbox", name="Vague")).to_be_checked()
        assert "being reviewed already" in grader("review", staff.out, "--port", 0, expect=2).stderr
        server.send_signal(signal.SIGTERM)
        assert server.wait() == 0 and server.stdout.read() == ""

    assert staff.scores("why") == {
        student: 2.5 if points is None else points for student, points in marked.items()
    }
    assert staff.export(GRADEBOOK) == {student: staff.table()[student] for student in ("ada", "fay")}
    assert "Label it." in staff.page("ada") + staff.page("cyd")


class OtherSite(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers.get("Referer"), self.headers.get("Cookie")))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def other_site():
    """A site of the test's own, on another port."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}", server.seen
        server.shutdown()


def test_students_text_runs_nothing_and_another_site_gets_nothing(tmp_path, visit, other_site):
    elsewhere, seen = other_site
    ran = "window.ran=1"
    parts = [
        f"Start <script>{ran}</script><img src=x onerror={ran}>",
        f"<svg onload={ran}><script>{ran}</script></svg> <iframe src='{elsewhere}/frame'></iframe>",
        f"![a]({elsewhere}/picture) [b](javascript:{ran}) [leave]({elsewhere}/link)",
        "<style>main{display:none}</style><input name=points value=6>",
        "<p id=mark class=edit style='color:red' data-key=f>c</p>",
        rf"$\text{{</mtext></math><img src=x onerror={ran}>}}$ $\href{{javascript:{ran}}}{{d}}$",
        r"$\hspace{9999em}x$ $\def\a{\a\a}\a$",
        f"<math><mtext><table><mglyph><style><img src=x onerror={ran}></style></mglyph></table></math>",
        f"{'long' * 99} end",
    ]
    text, drawn = "\n\n".join(parts), f"<image href='{elsewhere}/svg'/>"
    figure = f"data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' onload='top.{ran}'>{drawn}</svg>"
    staff = Instructor(
        tmp_path,
        {"ada.py": script(text, f"</code><script>{ran}</script>", figure, slip=text), "<b>.py": "%PDF"},
    )
    with staff.serving() as server:
        (link,) = links_of(server)
        origin, token = link.split("/?")
        page = visit(link)
        page.set_viewport_size({"width": 375, "height": 700})
        paths = [
            "/?",
            "/flags?",
            "/class?",
            "/markers?",
            "/student?id=ada&",
            "/student?id=<b>&",
            "/file?attempt=2&path=ada.py&",
        ]
        paths += ["/answers?question=why&", *(f"/next?question={name}&" for name in ("cost", "draw", "why"))]
        for address in (
            (staff.out / "students/ada.html").as_uri(),
            *(origin + path + token for path in paths),
        ):
            assert page.goto(address).ok
            assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 375], address
        expect(page.locator("#work .prose")).to_contain_text("end")
        assert (
            page.locator(
                "#work .prose :is([id], [class], [style], [data-key], [src], input, svg, iframe)"
            ).count()
            == 0
        )
        assert seen == []

        action = page.locator("#mark").get_attribute("action").replace(f"&{token}", "")
        page.get_by_role("link", name="leave").click()
        page.wait_for_url(f"{elsewhere}/link")
        assert seen[0] == ("/link", None, None)
        statuses = []
        page.on(
            "response", lambda response: response.url.startswith(origin) and statuses.append(response.status)
        )
        read = page.evaluate(
            "address => fetch(address, {credentials: 'include'}).then(() => true, () => false)", origin
        )
        fields = "<input name=seen value=0><input name=points value=6><button>Go</button>"
        page.set_content(f"<form method=post action='{origin}{action}'>{fields}")
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("no valid token")
        assert not read and set(statuses) == {403}
    assert staff.scores("why")["ada"] is None


def test_ticks_that_come_back_with_the_page_show_their_points(staff, visit):
    with staff.serving() as server:
        (link,) = links_of(server)
        page = visit(link.replace("/?", "/next?question=why&"))
        keys(page, "a", " Clear", "Tab", " 2", "Enter")
        expect(page.get_by_role("checkbox", name="Clear")).to_be_checked()
        page.once("dialog", lambda unsaved: unsaved.accept())
        page.get_by_role("link", name="Who wrote it").click()
        expect(page.locator("h1")).to_contain_text("Who wrote it")
        page.go_back()
        expect(page.locator("#points")).to_have_attribute("placeholder", "2")
