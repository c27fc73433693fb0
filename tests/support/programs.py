"""What some tests need from the machine."""

import os
import shutil
import sys

import pytest
from support.commands import run

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def program(name):
    """Its path. Without it the test is skipped, but never in CI."""
    found = shutil.which(name)
    if not found or run(found, "version" if name == "openssl" else "--version", expect=None).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {name}")
    return found
