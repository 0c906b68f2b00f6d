"""The report as one self-contained web page, and its plots."""

from bee_audit.report.html.document import render_notebook_frame, render_page
from bee_audit.report.html.plotting import Plot, Plots, build_plots

__all__ = ["Plot", "Plots", "build_plots", "render_notebook_frame", "render_page"]
