"""Reads LSF's jobs as records, from the queue and from the event files."""
