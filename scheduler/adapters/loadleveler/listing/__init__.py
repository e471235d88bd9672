"""Reads LoadLeveler's steps as records."""
