"""Decides when a cluster is polled, and keeps the database's copy of its nodes and queues."""
