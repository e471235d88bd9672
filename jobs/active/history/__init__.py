"""Fills History from the scheduler's accounting, and deletes its jobs when they are old."""
