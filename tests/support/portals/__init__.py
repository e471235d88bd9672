"""Jobdeck itself, inside the test's process or as processes of its own."""
