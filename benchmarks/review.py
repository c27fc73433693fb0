"""Time marking in a large class: the next answer in Chromium, and a rubric change that rescores everyone.

The server, the record and the browser are real. The made-up results are stored without running any code.
"""

import argparse
import base64
import io
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from matplotlib.figure import Figure
from msgspec.structs import replace
from playwright.sync_api import Page, sync_playwright

from benchmarks.measuring import scratch, show
from benchmarks.students import COURSE
from grader.classroom.folder import current_results, open_folder
from grader.classroom.jobs import Task
from grader.classroom.marking import MarkEntry, Marking
from grader.classroom.run import Given, grade_class
from grader.grading.results import bare_result
from grader.model.course import Folders
from grader.model.result import ExerciseResult, Result
from grader.model.submission import Cell
from grader.model.written import MarkingGuide, WrittenAnswer

MANIFEST = Folders.find(COURSE, "regularization").require_built()
WORDS = ["the", "penalty", "shrinks", "each", "weight", "so", "variance", "falls", r"$\frac{\lambda}{2m}w^2$"]
# From pressing Enter until the frame after the screen's element has been replaced.
TIME_ENTER = """selector => {
  const old = document.querySelector(selector);
  window.timed = new Promise(resolve => addEventListener("keydown", ({ timeStamp }) => {
    new MutationObserver((_, observer) => {
      if (old.isConnected) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    }).observe(document.body, { childList: true, subtree: true });
  }, { once: true }));
}"""


class MadeUpPool:
    """Gives each student a different answer, of 120 words with formulas, some code and a figure."""

    width = 1

    def __init__(self) -> None:
        figure, image = Figure(), io.BytesIO()
        figure.subplots().plot([9, 5, 3, 2, 1])
        figure.savefig(image)
        self._figure = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"

    def grade(self, task: Task) -> Result:
        text = " ".join(random.Random(task.student).choices(WORDS, k=120))
        answer = WrittenAnswer(text, (Cell(3, "plt.plot(costs)\n" * 10),), figures=(self._figure,))
        checked = (ExerciseResult(f"part_{number}", "passed", 10, 10) for number in range(9))
        exercises = (*checked, ExerciseResult("why", "unmarked", 0, 10, answer=answer))
        result = bare_result(MANIFEST, task.student, 90, hidden=True)
        return replace(result, file=task.work.file, code=task.work.cells, exercises=exercises)

    def prove(self, students: int) -> None:
        pass

    def close(self) -> None:
        pass


def write_class(folder: Path, students: int, unmarked: int) -> None:
    """All but `unmarked` students have the rubric's one item already."""
    (folder / "class").mkdir()
    for number in range(students):
        (folder / f"class/s{number}.py").write_text(f"def compute_cost_linear_reg():\n    return {number}\n")
    with open_folder(folder / "out", assignment=MANIFEST.name) as results:
        results.record.settings.guides = (MarkingGuide("why", 10, "Why?", WrittenAnswer(" ".join(WORDS))),)
        grade_class(results, Given([folder / "class"]), MANIFEST, "made up", MadeUpPool())
        marking = Marking(results.standings())
        question = marking.questions["why"]
        marking.save_item(question, "Names the penalty", 1, "Tam")
        for number, answer in enumerate(question.queue[:-unmarked]):
            marking.give(question, answer, None, MarkEntry((1,), comment=f"Comment {number % 50}"), "Tam", 0)
        results.commit_marks(marking.changed)


def timed_enter(page: Page, replaced: str) -> float:
    page.evaluate(TIME_ENTER, replaced)
    page.keyboard.press("Enter")
    return page.evaluate("window.timed")


def wait_for_views(out: Path) -> float:
    start = time.perf_counter()
    while not (out / "grades.csv").exists():
        if time.perf_counter() - start > 120:
            raise SystemExit("The views were not written again.")
        time.sleep(0.05)
    return 1000 * (time.perf_counter() - start)


def measure(page: Page, out: Path, answers: int, changes: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {"save, and show the next answer": [], "change an item's points": []}
    page.get_by_role("link", name="why").click()
    page.wait_for_selector("#work img")
    for _ in range(answers):
        page.keyboard.press("1")
        times["save, and show the next answer"].append(timed_enter(page, "main"))
    for change in range(changes):
        wait_for_views(out)  # so that there are as many pages to remove as there can be
        page.keyboard.press("Shift+Digit1")
        page.keyboard.type(str(2 + change % 2))
        times["change an item's points"].append(timed_enter(page, "#rubric"))
        if change == changes - 1:
            times["until every page is written again"] = [wait_for_views(out)]
    scores = [result.score for result in current_results(out).values() if not result.unmarked]
    if set(scores) != {92 + (changes - 1) % 2}:
        raise SystemExit("The rubric's change did not reach everyone.")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.review", description=__doc__)
    parser.add_argument("--students", type=int, default=2000)
    parser.add_argument("--answers", type=int, default=40, help="how many to mark")
    parser.add_argument("--changes", type=int, default=3, help="how often to change the rubric")
    options = parser.parse_args()
    with scratch() as folder, sync_playwright() as playwright:
        write_class(folder, options.students, options.answers + 1)
        command = [sys.executable, "-m", "grader", "review", folder / "out", "--port", "0", "--by", "Tam"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(re.findall(r"http\S+", server.stdout.readline())[0])
                times = measure(page, folder / "out", options.answers, options.changes)
            finally:
                server.terminate()
    rows = [(name, len(each), statistics.median(each), max(each)) for name, each in times.items()]
    show(f"Review, {options.students:,} students", ["step", "times", "median, ms", "slowest, ms"], rows)


if __name__ == "__main__":
    main()
