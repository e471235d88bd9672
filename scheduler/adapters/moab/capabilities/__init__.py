"""Moab's optional capabilities, such as a job's details."""
