"""`grader fetch`"""

import argparse
import os
import re
import shutil
from pathlib import Path

from tqdm import tqdm

from grader.errors import UsageError
from grader.integrations.fetching import fetch_class
from grader.integrations.git import TOKEN_VARIABLE
from grader.integrations.repository_list import read_list
from grader.reports.inert import inert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("list", type=Path, metavar="CSV", help="a student and a repository's URL in each row")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the class's folder, for `grade`"
    )
    parser.add_argument(
        "--token-host",
        type=_host,
        default=os.environ.get("GITHUB_SERVER_URL", "github.com"),
        metavar="HOST",
        help=f"the only host that is sent ${TOKEN_VARIABLE} (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    listed = read_list(args.list)
    if not shutil.which("git"):
        raise UsageError("Fetching needs git, which is not installed.")
    with tqdm(total=len(listed), unit=" repositories", leave=False, disable=None) as bar:
        fetched = fetch_class(listed, args.out, args.token_host, bar.update)
    for each in fetched:
        for flag in each.flags:
            print(inert(f"{each.student}: {flag.message}"))
    count = sum(each.commit is not None for each in fetched)
    print(f"Fetched {count} of {len(fetched)} into {args.out}.")
    return 0 if count else 1


def _host(text: str) -> str:
    host = text.removeprefix("https://").rstrip("/").lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*(:\d+)?", host):
        raise argparse.ArgumentTypeError("must be a host's name, such as gitlab.com")
    return host
