"""Stand-ins for git hosting and for GitHub's runner, which run the workflows' own commands."""

import os
import re
import shutil
import sysconfig
import tempfile
import venv
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from support.answers import LINEAR_COST, REFERENCE, with_body
from support.commands import run, write_files
from support.programs import program

RIGHT = REFERENCE
DEFAULT_BRANCH = "github.event.repository.default_branch"  # the one that the first run was on
FIRST = LINEAR_COST


def doing(*lines, answer="right(X, y, w, b, lambda_)"):
    """A made-up answer that is right, but for what its first function does."""
    return with_body(FIRST, "\n".join([*lines, f"return {answer}"]))


WRONG = doing(answer="right(X, y, w, b, 2 * lambda_)")


def git(repository, *arguments):
    identity = (
        "-c",
        "user.name=Made Up",
        "-c",
        "user.email=made.up@example.org",
        "-c",
        "commit.gpgsign=false",
    )
    return run(program("git"), *identity, *arguments, cwd=repository).stdout.strip()


def push(repository, files):
    """Commit these files and all other changes, and give the commit."""
    repository.mkdir(parents=True, exist_ok=True)
    git(write_files(repository, files), "init", "--quiet")
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "--allow-empty", "--message", "Work")
    return git(repository, "rev-parse", "HEAD")


def fresh_python(folder):
    """Variables for a Python without the grader. It borrows our libraries, so pip has nothing to download."""
    venv.create(folder, symlinks=True)
    return {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": sysconfig.get_path("purelib"),
        "PIP_NO_INDEX": "1",
    }


@dataclass
class Run:
    passed: bool = True
    log: str = ""
    summary: str = ""
    artifacts: dict[str, Path] = field(default_factory=dict)
    given_secret: list[str] = field(default_factory=list)  # the jobs


class Runner:
    """Each job gets a new clone, at the same path. The `uses` steps are imitated."""

    def __init__(self, folder):
        self.folder, self.workspace, self.temp = folder, folder / "work", folder / "temp"
        self._python = fresh_python(folder / "python")
        self._known = {}

    def run(self, repository, workflow, secrets=(), private=True, event="schedule", decision=""):
        workflow = yaml.safe_load((repository / ".github/workflows" / workflow).read_bytes())
        self._repository, self._run = repository, Run()
        branch = git(repository, "branch", "--show-current")
        self._variables = {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_ACTOR": "made-up-staff",
            "GITHUB_REF": f"refs/heads/{branch}",
        }
        self._known = {
            "inputs.decision": decision,
            DEFAULT_BRANCH: self._known.get(DEFAULT_BRANCH, branch),
            "runner.temp": str(self.temp),
            "github.event.repository.private": str(private).lower(),
            **{f"secrets.{name}": value for name, value in dict(secrets).items()},
        }
        for name, job in workflow["jobs"].items():
            if not self._is_wanted(job):
                continue
            for folder in (self.workspace, self.temp):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            for step in job["steps"]:
                self._step(step, workflow.get("env", {}))
            if "secrets." in str(job):
                self._run.given_secret.append(name)
            for output, value in job.get("outputs", {}).items():
                self._known[f"needs.{name}.outputs.{output}"] = self._filled(value)
        return self._run

    def _filled(self, text):
        return re.sub(r"\$\{\{ (.*?) }}", lambda match: self._known.get(match[1], ""), str(text))

    def _is_wanted(self, part):
        terms = {term for term in part.get("if", "").strip("${} ").split(" && ") if term}
        return (self._run.passed or "!cancelled()" in terms) and all(
            map(self._known.get, terms - {"!cancelled()"})
        )

    def _step(self, step, variables):
        if not self._is_wanted(step):
            return
        if "uses" in step:
            self._imitate(
                step["uses"], {key: self._filled(value) for key, value in step.get("with", {}).items()}
            )
            return
        files = write_files(self._new_folder(), dict.fromkeys(("ENV", "OUTPUT", "PATH", "STEP_SUMMARY"), ""))
        variables = {
            **self._python,
            **self._variables,
            **{f"GITHUB_{path.name}": str(path) for path in files.iterdir()},
            **{"GITHUB_WORKSPACE": str(self.workspace), "RUNNER_TEMP": str(self.temp)},
            **{name: self._filled(value) for name, value in (variables | step.get("env", {})).items()},
        }
        folder = self.workspace / self._filled(step.get("working-directory", ""))
        done = run("bash", "-ec", step["run"], cwd=folder, env=variables, expect=None)
        self._run.passed &= done.returncode == 0
        self._run.log += done.stdout + done.stderr
        self._run.summary += (files / "STEP_SUMMARY").read_text("utf-8")
        for name, value in re.findall("(.*?)=(.*)", (files / "OUTPUT").read_text("utf-8")):
            self._known[f"steps.{step['id']}.outputs.{name}"] = value

    def _imitate(self, action, options):
        paths = options.get("path", "").splitlines()
        match action.partition("@")[0].removeprefix("actions/"):
            case "checkout":
                branch = ("--branch", options["ref"]) if "ref" in options else ()
                git(self.workspace, "clone", "--quiet", *branch, self._repository, options.get("path", "."))
            case "upload-artifact":
                artifact = self._run.artifacts[options["name"]] = self._new_folder()
                for path in (self.workspace / path for path in paths):
                    _copy(path, artifact if path.is_dir() else artifact / path.name)
            case "download-artifact":
                _copy(self._run.artifacts[options["name"]], Path(options["path"]))
            case other:
                assert other == "setup-python"

    def _new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))


def _copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
