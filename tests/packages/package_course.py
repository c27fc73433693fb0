"""A small course whose reference is a package, and ways to make a student's copy of it."""

LAYERS = '''\
"""Layers."""

import numpy as np

from .shapes import rows


def affine(x, w):
    """Give the output and a cache."""
    return rows(x) @ w, (x, w)


def affine_backward(dout, cache):
    x, w = cache
    return rows(x).T @ dout


def squash(z):
    return 1 / (1 + np.exp(-z))
'''

MODEL = """\
import numpy as np

from nets import layers
from nets.constants import FLOOR


class Net:
    def __init__(self, w):
        self.w = w

    def scores(self, x, as_loss=False):
        if as_loss:
            return self.loss(x)
        return layers.squash(layers.affine(x, self.w)[0])

    def loss(self, x):
        from ..layers import rows

        return -np.mean(np.log(self.scores(rows(x)) + FLOOR))
"""

STATS = """\
import numpy as np


def variance(x):
    return np.mean((x - np.mean(x)) ** 2)
"""

PACKAGE = {
    "nets/__init__.py": "",
    "nets/shapes.py": "def rows(x):\n    return x.reshape(len(x), -1)\n",
    "nets/layers.py": LAYERS,
    "nets/models/__init__.py": "",
    "nets/models/net.py": MODEL,
    "nets/stats.py": STATS,
}

CHECKS = """\
from hypothesis import strategies as st

from grader import assignment, exercise
from grader.strategies import dense

assignment(data=["nets/constants.py"])
x, w, dout = dense((3, 2), -1, 1), dense((2, 4), -1, 1), dense((3, 4))
few, banned = {"points": 10, "cases": 10}, ["numpy.var", "sorted", "statistics"]


def both_ways(backward, x, w, dout, *, affine):
    return backward(dout, affine(x, w)[1])


exercise("nets.layers:affine", st.tuples(x, w), call=lambda affine, x, w: affine(x, w)[0], **few)
exercise("nets.layers:affine_backward", st.tuples(x, w, dout), call=both_ways, loops=False, **few)
exercise("nets.layers:squash", st.tuples(x), **few)
exercise("nets.models.net:Net.scores", st.tuples(w, x), call=lambda Net, w, x: Net(w).scores(x), **few)
exercise("nets.models.net:Net.loss", st.tuples(w, x), call=lambda Net, w, x: Net(w).loss(x), **few)
exercise("nets.stats:variance", st.tuples(dense(5)), forbid=banned, loops=False, **few)
"""

CONSTANTS = {"nets/constants.py": "FLOOR = 0.01\n"}
COURSE = {
    **{f"solutions/hw/{path}": text for path, text in PACKAGE.items()},
    "solutions/hw/seed": "small",
    "assignments/hw/checks.py": CHECKS,
    "assignments/hw/nets/constants.py": CONSTANTS["nets/constants.py"],
}


def tree(folder, changes=None, without=()):
    """The reference's files below `folder`, with each text of `changes` replaced wherever it is."""
    files = {path: text for path, text in PACKAGE.items() if path not in without}
    for old, new in (changes or {}).items():
        assert any(old in text for text in files.values()), old
        files = {path: text.replace(old, new) for path, text in files.items()}
    return {f"{folder}/{path}": text for path, text in files.items()}


def by_short_name(result):
    return {one["name"].rpartition(":")[2]: one for one in result["exercises"]}


def lost(result):
    """The short names of the exercises that lost points."""
    return {name for name, one in by_short_name(result).items() if one["score"] < one["max_score"]}
