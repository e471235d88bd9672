"""Reads Grid Engine's jobs as records, from the master and from accounting."""
