"""Explains why a job waits, is held or has failed, and what its owner can do about it."""
