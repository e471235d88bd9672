"""Queries that a worker puts to a cluster for a user, such as for a job's processes."""
