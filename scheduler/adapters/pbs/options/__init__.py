"""Reads and writes qsub's options, and the values that have a syntax of their own."""
