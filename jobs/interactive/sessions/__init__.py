"""Launches sessions, follows them to their end, and tells their owners."""
