"""Signing in, API tokens and a site's audit log."""
