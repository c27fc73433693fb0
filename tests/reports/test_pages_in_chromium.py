import made_up_results as made_up
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from grader.files import file_stem
from grader.model.result import Adjustment, Plot
from grader.model.submission import Cell, Flag, Identity, Place, Problem, Receipt
from grader.reports.overview import row_of
from grader.reports.pages import class_page, student_page

ZOE = "Zoë #1 50%"
SQUARE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='900' height='90'/>"
# The lowest WCAG contrast between any text and the background behind it.
CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const ratios = [...document.querySelectorAll("main :not(img)")]
    .map(node => light(getComputedStyle(node).color) / light(behind(node)));
  return [Math.min(...ratios.map(r => Math.max(r, 1 / r))), light(behind(document.body)) > 0.5];
}"""
IS_CUT = """[document.documentElement, ...document.querySelectorAll('main *')]
  .some(node => node.clientWidth && node.scrollWidth > node.clientWidth + 1)"""


@pytest.fixture
def page(browser):
    """A page that must raise no error, break no rule of its policy and fetch nothing."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(200_000)
    complaints = []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
    yield page
    page.close()
    assert complaints == []


@pytest.fixture
def show(page, tmp_path):
    def show(html):
        (tmp_path / "index.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "index.html").as_uri())

    return show


def page_of_class(results=None):
    return class_page([row_of(result) for result in results or made_up.small_class()])


def named(names):
    people = {student: Identity(name, f"{student}@example.edu") for student, name in names.items()}
    return [made_up.result(student, receipt=Receipt(who)) for student, who in people.items()]


def listed(page):
    return page.locator("tbody a").all_text_contents()


def test_the_student_page_explains_and_points_to_the_line(page, show):
    show(student_page(made_up.result(output="hello", plots=(Plot("Fit", SQUARE, "Degree 9."),))))
    expect(page.locator(".score")).to_have_text("60 / 100")
    expect(page.get_by_text(made_up.DIFFERENCE)).to_be_visible()
    for text in (made_up.DOUBLED.message, "X = [[1.0, 2.0]]", "17.5", "hello", "3f2a9c1", "Degree 9."):
        expect(page.get_by_text(text)).to_be_visible()
    assert page.get_by_alt_text("Fit").evaluate("image => image.naturalWidth") == 900
    assert page.locator(".listing pre").last.text_content() == made_up.CODE
    page.get_by_role("link", name="ada.py, line 12").click()
    expect(page.locator("mark:target")).to_have_text(made_up.NAME_ERROR.place.text)
    assert page.locator("a:not([href^='#'])").count() == 0


def test_a_finding_leads_to_its_marked_line(page, show):
    show(student_page(made_up.result("ada", made_up.pinpointed("cost"))))
    expect(page.locator(".wrong")).to_contain_text(f"Line 7: {made_up.SLIP.place.text.strip()}")
    page.get_by_role("link", name="Line 7").click()
    expect(page.locator("mark:target")).to_have_text(made_up.SLIP.place.text)


def test_staff_see_the_mended_line_and_the_hidden_case(page, show):
    best = made_up.result("al", replace(made_up.pinpointed("cost"), score=20.0))
    show(page_of_class([best, made_up.result("bo", made_up.pinpointed("cost"))]))
    expect(page.locator("#mistakes ins")).to_have_text(made_up.MENDED)
    page.locator("thead").get_by_role("button", name="cost").click()
    assert listed(page) == ["bo", "al"]
    page.locator("tbody").get_by_role("button", name="20").press("Enter")
    for text in ("al cost", made_up.MENDED, "b = 4711.0", "4713.0", made_up.HIDDEN.difference):
        expect(page.locator(":popover-open")).to_contain_text(text)


def test_a_marked_line_stands_beside_its_number(page, show):
    def error(file, line):
        return made_up.broken("cost", Problem("Oops.", Place(file, line, cell=4)))

    cells = (Cell(1, "a\nb\nc"), Cell(4, "\r\nfirst\rsecond\nthird\n"))
    errors = error("a.ipynb", 3), error("helper.py", 2), error("a.ipynb", 99)
    show(student_page(made_up.result("ada", *errors, file="a.ipynb", code=cells)))
    assert page.locator("mark").all_text_contents() == ["second\n"]
    mark, numbers = page.locator("mark").bounding_box(), page.locator("pre[aria-hidden]").last.bounding_box()
    assert (mark["y"] - numbers["y"]) / mark["height"] == pytest.approx(2, abs=0.05)
    assert numbers["height"] / mark["height"] == pytest.approx(4, abs=0.05)


def test_the_student_page_by_keyboard(page, show):
    show(student_page(made_up.result()))
    expect(page.locator(".snippet")).to_be_hidden()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".snippet")).to_be_visible()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="On the clipboard")).to_be_focused()
    assert page.evaluate("navigator.clipboard.readText()") == made_up.SNIPPET


def test_a_flag_is_said_once_with_a_next_step(page, show):
    said = "ada.py is a PDF."
    exercises = [made_up.broken(name, Problem(said)) for name in "abcd"]
    flagged = made_up.result("ada", *exercises, flags=(Flag("unreadable", said),), checks="hidden")
    for result in (replace(flagged, flags=()), flagged):
        show(student_page(result))
        assert page.locator("main").text_content().count(said) == 1
    expect(page.locator(".flags")).to_contain_text("What to do Check that this is the saved script")
    expect(page.locator(".facts")).to_contain_text("Scored by all checks, public and hidden")
    show(page_of_class([replace(flagged, receipt=Receipt(Identity("Ada Smith")))]))
    expect(page.locator("#flags li")).to_contain_text("Ada Smith ada")


def test_points_with_no_work_are_worded_plainly(page, show):
    given = replace(made_up.ungraded("al"), score=5.0, adjustments=(Adjustment(5.0, "Shown in person"),))
    for html in (student_page(given), page_of_class([given, made_up.result()])):
        show(html)
        assert "not graded" not in page.locator("main").text_content()
    show(page_of_class([given, *made_up.small_class()]))
    counts = "6 students: 4 graded, 1 scored with no file to grade, 1 not graded"
    expect(page.locator("header")).to_contain_text(counts)


def test_all_is_printed_and_no_line_is_cut(page, show):
    """Chromium's own printing sends these events, and lays the page out for print."""
    page.set_viewport_size({"width": 700, "height": 900})
    long_line = f"x = [{'1, ' * 200}]"
    many = [made_up.result(f"s{number}") for number in range(300)]
    for html, shown in (
        (student_page(made_up.result(code=(Cell(None, f"a\n{long_line}"),))), [made_up.SNIPPET, long_line]),
        (page_of_class(many), ["s0", "s299"]),
    ):
        show(html)
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert all(text in page.locator("main").inner_text() for text in shown)
        assert not page.evaluate(IS_CUT)
        page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert len(listed(page)) == 100


def test_a_plot_keeps_its_size_on_a_phone(page, show):
    page.set_viewport_size({"width": 375, "height": 640})
    show(student_page(made_up.result(plots=(Plot("Fit", SQUARE),))))
    assert page.get_by_alt_text("Fit").bounding_box()["width"] >= 640


@pytest.mark.parametrize("width", [375, 1200])
def test_a_long_table_keeps_its_header_and_sorts_by_name(page, show, width):
    page.set_viewport_size({"width": width, "height": 640})
    show(page_of_class(named({f"s{number}": f"Name {90 - number}" for number in range(90)})))
    page.get_by_role("button", name="Name", exact=True).click()
    assert listed(page)[:2] == ["s89", "s88"]
    page.get_by_role("link", name="s5", exact=True).evaluate("link => link.scrollIntoView({block: 'end'})")
    expect(page.locator("thead button").first).to_be_in_viewport()


def test_going_back_finds_the_table_as_it_was(page, show, tmp_path):
    (tmp_path / "students").mkdir()
    (tmp_path / "students/s149.html").write_text(student_page(made_up.result()), encoding="utf-8")
    show(page_of_class([made_up.result(f"{letter}{number}") for letter in "st" for number in range(250)]))
    page.get_by_role("button", name="raised NameError").click()
    page.get_by_role("searchbox").fill("s")
    page.locator("thead button").first.click()
    page.get_by_role("button", name="Next").click()
    before = listed(page)
    page.get_by_role("link", name="s149").click()
    page.go_back()
    expect(page.get_by_role("status")).to_have_text("101–200 of 250")
    expect(page.get_by_role("searchbox")).to_have_value("s")
    expect(page.locator("#chosen")).to_have_text("raised NameError")
    assert listed(page) == before and before[0] == "s149"


def test_the_class_page_has_flags_first_then_charts_and_mistakes(page, show):
    show(page_of_class())
    expect(page.locator("section").first).to_contain_text("cy/d Nothing was handed in.")
    expect(page.locator("section").first).to_contain_text("To post a zero: zero ID.")
    assert [bar for bar in page.locator(".histogram title").all_text_contents() if ": 0" not in bar] == [
        "0 to under 10: 1 student",
        "60 to under 70: 1 student",
        "70 to under 80: 1 student",
        "full marks: 1 student",
    ]
    assert page.locator("#pass-rates b").all_text_contents() == ["25%", "25%", "75%", "75%"]
    page.get_by_role("button", name="raised NameError").press("Enter")
    assert listed(page) == ["007", "ada"]
    page.keyboard.press("Enter")
    assert len(listed(page)) == 5


def test_sorting_by_mouse_and_keyboard_keeps_the_ungraded_last(page, show):
    show(page_of_class())
    page.get_by_role("button", name="Score").click()
    assert listed(page) == ["007", "ada", "bo", ZOE, "cy/d"]
    page.get_by_role("searchbox").focus()
    for key in ("Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    assert listed(page) == [ZOE, "bo", "ada", "007", "cy/d"]
    expect(page.locator("[aria-sort=descending]")).to_have_text("Score")


def test_search(page, show):
    show(page_of_class())
    found = {"BRONTE zoe": [ZOE], "zb@": [ZOE], "late": ["bo"], "twice": [], "(.*": []}
    for query, students in found.items():
        page.get_by_role("searchbox").fill(query)
        assert listed(page) == students
    expect(page.get_by_role("status")).to_have_text("No student matches.")

    names = ["Ed Lam", "Fred Kalam", "Ada Smith", "Søren Groß", "Łucja O’Neil-Đorđević", "王小明", "Lam Vu"]
    show(page_of_class(named({f"s{number}": name for number, name in enumerate(names)})))
    queries = ["Ed Lam", "alam", "Smith, Ada", "soren gross", "lucja oneil dordevic", "小明", "s6@"]
    for number, query in enumerate(queries):
        page.get_by_role("searchbox").fill(query)
        assert listed(page) == [f"s{number}"]


def test_links_lead_to_each_student(page, show, tmp_path):
    (tmp_path / "students").mkdir()
    for result in made_up.small_class():
        path = tmp_path / "students" / f"{file_stem(result.student)}.html"
        path.write_text(student_page(result), encoding="utf-8")
    for student, score in ((ZOE, "100 / 100"), ("cy/d", "Not graded"), ("007", "5 / 100")):
        show(page_of_class())
        page.locator("tbody").get_by_role("link", name=student).press("Enter")
        expect(page.locator(".score")).to_have_text(score)
    expect(page.locator("main")).to_contain_text("0/100 before adjustments")


def test_ten_thousand_students_are_shown_a_page_at_a_time(page, show):
    show(page_of_class([made_up.result(f"s{number}", made_up.right("cost")) for number in range(10_000)]))
    page.get_by_role("button", name="Next").click()
    assert listed(page) == [f"s{number}" for number in range(100, 200)]
    expect(page.get_by_role("status")).to_have_text("101–200 of 10,000")
    page.get_by_role("searchbox").fill("s9999")
    assert listed(page) == ["s9999"]


def test_a_class_in_which_nobody_was_graded(page, show):
    show(page_of_class([made_up.ungraded("cy")]))
    assert listed(page) == ["cy"]
    show(class_page([]))
    expect(page.locator("header")).to_contain_text("0 students")


def both_pages(text):
    result = made_up.saying(text)
    return student_page(result), page_of_class([result, *made_up.small_class()])


def test_students_text_stays_text(page, show):
    elements = (
        "[...document.querySelectorAll(':not(span)')].map(node => [node.tagName, node.attributes.length])"
    )
    for hostile, plain in zip(both_pages(made_up.HOSTILE), both_pages("<"), strict=True):
        show(plain)
        structure = page.evaluate(elements)
        show(hostile)
        assert page.evaluate(elements) == structure
        assert page.evaluate("window.ran") is None
        expect(page.locator("main")).to_contain_text("<script>window.ran=1</script>")


def test_the_policy_stops_a_script_that_is_not_ours(browser):
    page = browser.new_page()
    for html in both_pages("x"):
        page.goto("about:blank")
        page.set_content(html.replace("<main>", "<main><script>window.ran = 1</script>"))
        assert page.evaluate("window.ran") is None
    page.close()


def test_a_phone_never_scrolls_sideways(page, show):
    page.set_viewport_size({"width": 320, "height": 640})
    for html in (*both_pages("long" * 50), student_page(made_up.result(plots=(Plot("Fit", SQUARE),)))):
        show(html)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_legible(page, show, scheme):
    page.emulate_media(color_scheme=scheme)
    for html in (*both_pages("x"), student_page(made_up.result())):
        show(html)
        contrast, is_light = page.evaluate(CONTRAST)
        assert contrast >= 4.5
        assert is_light == (scheme == "light")
