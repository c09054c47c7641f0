"""The printed summary, methods paragraph, figure and HTML page of a result."""

# Importing a module registers its implementations of `_support.generics`.
from . import figure, fpca_report, html, report, summary  # noqa: F401
