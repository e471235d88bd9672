"""Connections to a cluster's scheduler and files, each made as one user."""
