"""The most that one submission may hold. docs/submissions.md states these."""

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
