"""The most that one submission may hold. docs/submissions.md states these."""

from collections.abc import Mapping
from typing import TypeVar

File = TypeVar("File")

MB = 1_000_000

FILE_BYTES = 200 * MB  # one script, notebook or student's zip
TOTAL_BYTES = 300 * MB  # all of them together, unpacked
ENTRIES = 100_000  # files and folders
FOLDER_DEPTH = 40
ZIP_DEPTH = 4

# Past these, files that are not code are left out, and the submission is still graded.
DATA_FILE_BYTES = 10 * MB
DATA_BYTES = 30 * MB
DATA_FILES = 1_000


def data_that_fits(sizes: Mapping[File, int]) -> list[File]:
    """Those of a submission's files, other than code and archives, that are read. The smallest go first."""
    fitting, room = [], DATA_BYTES
    for file in sorted(sizes, key=sizes.__getitem__)[:DATA_FILES]:
        room -= sizes[file]
        if room >= 0 and sizes[file] <= DATA_FILE_BYTES:
            fitting.append(file)
    return fitting
