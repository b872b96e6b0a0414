"""Plots, which are public as `rbridge.plots`, and the HTML report."""
