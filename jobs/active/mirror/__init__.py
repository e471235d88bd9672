"""Keeps the mirror, which is the database's copy of each queue, up to date.

Every poll calls `updating.update`. The other modules are its steps.
"""
