"""Reads and writes the keywords of a LoadLeveler job command file."""
