"""Reaching a cluster's scheduler and files as one user."""
