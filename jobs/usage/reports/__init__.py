"""Interprets the samples: a job's usage, advice for its owner, and the report on a cluster."""
