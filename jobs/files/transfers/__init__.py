"""Streams files between a cluster and a browser or API client, without holding them in memory."""
