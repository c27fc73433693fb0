"""What a student of examples/pytorch costs, beside starting Python and importing PyTorch."""

import argparse
import csv
import resource
import shutil
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import run, scratch, show

EXAMPLE = Path(__file__).parents[1] / "examples/pytorch"
GRADER = [sys.executable, "-m", "grader"]
GOAL = 0.1


def cost(command: Sequence[str | Path], folder: Path) -> tuple[float, float]:
    """Seconds on the clock, and seconds of CPU in all of its processes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds = run(command, folder).seconds
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def grade_class(course: Path, count: int, wrong_share: float) -> tuple[float, float]:
    """No two files are alike, so each one is run."""
    folder, scores = course / f"class-{wrong_share}", {}
    folder.mkdir()
    for number in range(count):
        is_wrong = int((number + 1) * wrong_share) > int(number * wrong_share)
        text = (EXAMPLE / "class" / ("ben.py" if is_wrong else "ada.py")).read_text("utf-8")
        (folder / f"s{number}.py").write_text(text.replace("loss", f"loss_{number}"), "utf-8")
        scores[f"s{number}"] = 60 if is_wrong else 100
    out = course / f"out-{wrong_share}"
    seconds = cost([*GRADER, "grade", "classifier", folder, "--out", out, "--jobs", "1"], course)
    with (out / "grades.csv").open(encoding="utf-8", newline="") as file:
        if {row["student"]: float(row["score"]) for row in csv.DictReader(file)} != scores:
            raise SystemExit("A made-up student got the wrong score.")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pytorch", description=__doc__)
    parser.add_argument("--students", type=int, default=200)
    count = parser.parse_args().students
    with scratch() as folder:
        course = shutil.copytree(EXAMPLE, folder / "course")
        run([*GRADER, "build", "classifier"], course)
        imports = [cost([sys.executable, "-c", "import torch"], folder) for _ in range(3)]
        start = tuple(map(statistics.median, zip(*imports, strict=True)))
        rows = [("Python and `import torch`", 1000 * start[0], 1000 * start[1], 1.0)]
        for name, share in [("all right", 0), ("a quarter wrong", 0.25)]:
            clock, cpu = (seconds / count for seconds in grade_class(course, count, share))
            rows.append((f"a student, {name}", 1000 * clock, 1000 * cpu, cpu / start[1]))
    show(f"{count} scripts, one job, start-up included", ["", "ms", "ms of CPU", "share of CPU"], rows)
    if any(row[-1] > GOAL for row in rows[1:]):
        raise SystemExit(f"A student costs more than {GOAL:.0%} of the import.")


if __name__ == "__main__":
    main()
