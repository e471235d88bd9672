"""Reads and writes the parts of an HTCondor submit file."""
