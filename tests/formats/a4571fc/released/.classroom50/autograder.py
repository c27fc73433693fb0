"""Runs the public checks of kinds for Classroom 50, in the student's checkout.

Instructors: copy this file to CLASSROOM/autograders/ASSIGNMENT/autograder.py. Files there are public.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

result = Path("result.json")
result.unlink(missing_ok=True)  # one that was committed is not this run's
with tempfile.TemporaryDirectory() as environment:
    subprocess.run([sys.executable, "-P", "-m", "venv", environment], check=True)
    python = [str(Path(environment, "Scripts" if sys.platform == "win32" else "bin", "python")), "-P", "-m"]
    subprocess.run([*python, "pip", "install", "--quiet", "-r", "requirements.txt"], check=True)
    check = subprocess.run([*python, "grader", "check", "--github", "--classroom50"])
# To Classroom 50, a failed check is a result. Any status but 0 means that the run itself broke.
sys.exit(0 if check.returncode in (0, 1) and result.is_file() else 1)
