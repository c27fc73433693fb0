"""A class of made-up students with written answers, and a marker who sends the forms that a browser would.

Only the running of students' code is left out: each script says, in a comment, what the checks would find.
"""

import json
import re
from html import unescape
from urllib.parse import parse_qs, urlsplit

from msgspec.structs import replace
from support.processes import started
from support.stand_in import Staff, StandInPool, command, manifest, work

from grader.classroom.folder import current_results, open_folder
from grader.cli import marking
from grader.grading.results import bare_result
from grader.model.result import Counterexample, ExerciseResult, Finding
from grader.model.submission import Cell, Place
from grader.model.written import MarkingGuide, WrittenAnswer

DOT = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
OTHER_DOT = DOT.replace("AAP///", "AAP//A")
FAULTY, MENDED = "    return total / m", "    return total / (2 * m)"
GUIDES = (
    MarkingGuide(
        "why",
        6,
        "Why does a large $\\lambda$ **underfit**?",
        WrittenAnswer("It shrinks $w$ to nought."),
        "Be kind.",
    ),
    MarkingGuide("draw", 4, "Draw the cost.", WrittenAnswer(code=(Cell(1, "plt.plot(model_costs)"),))),
)


def script(why="", draw="", figure=DOT, slip=None, signature=None, cell=3, name=""):
    """`slip` is the mistake in the exercise `cost`. With only a `signature`, its cause is not known."""
    said = json.dumps(
        {"why": why, "draw": draw, "figure": figure, "slip": slip, "signature": signature, "cell": cell}
    )
    return f"# {name}\n#{said}\ndef cost(total, m):\n{FAULTY}\n\n{work(0)}"


class WrittenPool(StandInPool):
    """The exercise `cost` is worth 90, of which a wrong answer gets 60."""

    def __init__(self):
        self.changes = {}  # what a regrade finds differently, for everyone

    def grade(self, task):
        said = json.loads(task.work.cells[0].text.split("\n")[1][1:]) | self.changes
        cost = ExerciseResult("cost", "passed", 90, 90)
        if said["slip"] or said["signature"]:
            place = Place(task.work.file, 4, text=FAULTY)
            findings = (
                (Finding(None, "Look at this line.", said["slip"], place, MENDED),) if said["slip"] else ()
            )
            hidden = Counterexample({"m": 4711}, 1.0, 2.0)
            cost = replace(
                cost,
                status="failed",
                score=said.get("score", 60),
                diagnosis=findings,
                hidden_example=hidden,
                signature=said["signature"],
            )
        code = (Cell(said["cell"], said["draw"]),)
        answers = {
            "why": WrittenAnswer(said["why"], blank=not said["why"]),
            "draw": WrittenAnswer(code=code, figures=(said["figure"],))
            if said["draw"]
            else WrittenAnswer(blank=True),
        }
        written = (
            ExerciseResult(each.exercise, "unmarked", 0, each.points, answer=answers[each.exercise])
            for each in GUIDES
        )
        result = bare_result(manifest(), task.student, cost.score, hidden=True)
        result = replace(result, modules=said.get("modules", {}))
        return replace(
            result,
            file=task.work.file,
            code=task.work.cells,
            flags=task.work.flags,
            exercises=(cost, *written),
        )


class Instructor(Staff):
    def __init__(self, folder, files, **options):
        super().__init__(folder)
        self.pool = WrittenPool()
        self.grade("class", files={f"class/{name}": text for name, text in files.items()}, **options)
        with open_folder(self.out) as results:
            results.record.settings.guides = GUIDES
            results.record.save_settings()
            results.record.commit()

    def regrade(self, **changes):
        self.pool.changes, self.context = changes, self.context + "+"
        self.grade()

    def scores(self, question):
        """By student, from the record. None where it is unmarked."""
        return {
            student: None if each.status == "unmarked" else each.score
            for student, result in current_results(self.out).items()
            for each in result.exercises
            if each.name == question
        }

    def marks(self, action, name, *options):
        return command(marking, "marks", self.out, action, self.folder / name, "--by", "Tam", *options)

    def serving(self, *options):
        """Runs `grader review`. Read its links with `links_of`."""
        return started("review", self.out, "--by", "Tam", *(options or ("--port", 0)))


def links_of(server):
    lines = []
    for line in server.stdout:
        lines.append(line)
        if "Ctrl-C" in line:
            return re.findall(r"http://\S+", "".join(lines))
    raise AssertionError("".join(lines))


class Marker:
    """Follows the links and sends the forms of the application's own screens."""

    def __init__(self, client, token):
        self.client, self.token = client, token

    def _show(self, response, status):
        assert response.status_code == status, response.text[-1500:]
        if status == 200:
            self.html, self.address = response.text, response.request.url
            self.text = " ".join(
                unescape(re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", self.html)).split()
            )
        return response.text

    def open(self, path_, status=200, **query):
        response = self.client.get(path_, query_string={"token": self.token, **query}, follow_redirects=True)
        return self._show(response, status)

    def post(self, address, status=200, **form):
        headers = {"Accept": "text/plain"}
        return self._show(
            self.client.post(address, data=form, headers=headers, follow_redirects=True), status
        )

    def follow(self, words):
        links = re.findall(r'(?s)<a [^>]*?href="(/[^"]*)"[^>]*>(.*?)</a>', self.html)
        address = next(address for address, text in links if words in unescape(text))
        return self._show(self.client.get(unescape(address), follow_redirects=True), 200)

    def find(self, question, words):
        self.open("/answers", question=question)
        self.follow(words)

    def submit(self, status=200, **form):
        """The screen's main form: a mark or a decision."""
        action = re.search(r'<form id="(?:mark|decide)"[^>]* action="([^"]*)"', self.html)[1]
        seen = re.search(r'name="seen" value="(\w*)"', self.html)[1]
        return self.post(unescape(action), status, **({"seen": seen} | form))

    def mark(self, question, words, **form):
        self.find(question, words)
        self.submit(**form)

    def item(self, question, text, points, status=200, **form):
        """Gives the number of the rubric's last item, or else the refusal."""
        said = self.post(
            f"/rubric?token={self.token}&question={question}", status, text=text, points=points, **form
        )
        return "".join(re.findall(r'name="item" value="(\d+)"', said)[-1:]) if status == 200 else said

    @property
    def answer(self):
        return parse_qs(urlsplit(self.address).query).get("answer", [None])[0]
