"""An autograder for numerical Python."""

__version__ = "0.1.0"
