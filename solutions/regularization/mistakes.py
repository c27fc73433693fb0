"""Known mistakes, as wrong versions of one term. A wrong sign or divisor needs no entry: it is fitted."""

import data_mistakes  # noqa: F401
import penalty_mistakes  # noqa: F401
