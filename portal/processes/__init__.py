"""Starts the long-running processes of a personal portal and of a site."""
