"""`python -m grader`"""

import os
import sys

# `-m` puts the current folder first, where a student's numpy.py or random.py would replace the real one.
if sys.path and sys.path[0] in ("", os.getcwd()):  # noqa: PTH109
    del sys.path[0]

from grader.cli.main import main

sys.exit(main())
