"""One offline page for browsing decisions."""

from lorepipe.report.html.page import render

__all__ = ["render"]
