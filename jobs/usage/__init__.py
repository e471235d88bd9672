"""Measures what jobs, nodes and clusters use, and shows it in charts and reports.

The charts are defined in `charts/`.
"""
