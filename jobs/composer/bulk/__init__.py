"""Submits, moves, archives and deletes many jobs together.

Each action first makes a plan, which says what it would do and what it would skip. A preview shows
that plan, and a confirmation makes the plan again for the jobs that the preview showed.
"""
